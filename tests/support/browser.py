"""Headless Chromium, from the system's packages."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.services import program

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def browser_page(url, **context):
    """A page, and the list of what goes wrong in its console."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page = browser.new_context(base_url=url, **context).new_page()
        page.set_default_timeout(300_000)
        errors = []
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page, errors
        browser.close()
