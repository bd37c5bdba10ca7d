"""Fixtures for tests in a browser. tests/support/browser.py has `sign_in` and `PHONE`."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_page, served
from tests.support.scripted import scripted_farm

# A test that cares about a page's status reads it from the response.
_REFUSAL = "Failed to load resource: the server responded with a status of 4"


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright's event loop holds the main thread while it lives."""
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(request, tmp_path, sqlite_template):
    """An empty scripted farm at `site.url`. An indirect parameter gives it settings.

    A module whose tests only read may define a `site` of its own, once, with `served`.
    """
    folder = shutil.copytree(sqlite_template, tmp_path / "farm")
    with scripted_farm(folder, **getattr(request, "param", {})) as api, served(api):
        yield api


@pytest.fixture
def new_page(browser, site):
    """Takes a context's options, such as `viewport`. An error in a console fails the test."""
    opened = []

    def new_page(**context):
        page, errors = open_page(browser, site.url, **context)
        opened.append((page, errors))
        page.on("response", lambda response: _note_missing_file(response, errors))
        return page

    yield new_page
    for page, _ in opened:
        page.context.close()
    assert [error for _, errors in opened for error in errors if _REFUSAL not in error] == []


@pytest.fixture
def page(new_page):
    return new_page()


def _note_missing_file(response, errors):
    if response.status >= 400 and "/static/" in response.url:
        errors.append(f"{response.status} for {response.url}")
