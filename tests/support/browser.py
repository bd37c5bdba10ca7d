"""Headless Chromium, from the system's packages, and a scripted farm that it can reach."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import sync_playwright

from tests.support.api import ADMIN_TOKEN
from tests.support.services import eventually, program

PHONE = {"width": 375, "height": 740}
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_OFFLINE)
        yield browser
        browser.close()


def open_page(browser, url, **context):
    """A page with cookies of its own, and the list of what goes wrong in its console."""
    page = browser.new_context(base_url=url, **context).new_page()
    errors = []
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    return page, errors


@contextmanager
def browser_page(url, **context):
    """For a farm with real workers, which may take minutes to answer."""
    with chromium() as browser:
        page, errors = open_page(browser, url, **context)
        page.set_default_timeout(300_000)
        yield page, errors


@contextmanager
def served(api):
    """The scripted farm, with the `url` of a loopback port. Nothing runs in the background."""
    server = uvicorn.Server(uvicorn.Config(api.app, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        api.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started, pause=0.005)
            yield api
        finally:
            server.should_exit = True
            thread.join()


def sign_in(page, token=ADMIN_TOKEN):
    """Gives the page's browser the cookie, without leaving the page."""
    response = page.request.post("/sign-in", form={"token": token}, max_redirects=0)
    assert response.status == 303, response.text()
