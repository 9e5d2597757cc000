"""A Chromium page that can resolve only the loopback address."""

import uuid
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from blobproc_assets_tests.support.executables import require_executable

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Without a GPU, Dagster's spinners would keep a core busy.
_DISABLE_ANIMATIONS = """
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::before, ::after { animation-iteration-count: 1 !important }");
    document.adoptedStyleSheets = [sheet];
"""


@contextmanager
def launch_browser():
    executable = require_executable("chromium-headless-shell")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def open_browser_page(base_url, token=""):
    with launch_browser() as browser:
        page = browser.new_page(base_url=base_url, viewport={"width": 1400, "height": 860})
        page.add_init_script(_DISABLE_ANIMATIONS)
        page.set_default_timeout(60_000)
        if token:
            page.request.get("/server_info", params={"token": token}, timeout=120_000)  # Sets the cookie.
        yield page


def navigate_to(page, path):
    """Open `path` with the router of Dagster's app, since a page load costs seconds of CPU."""
    leave_page(page)
    _push_path(page, path)


def leave_page(page):
    """Open an empty page of the app, so that no locator matches the current one and its polling ends."""
    _push_path(page, f"/runs/{uuid.UUID(int=0)}")
    page.get_by_text("No run found").wait_for()


def _push_path(page, path):
    page.evaluate(
        "url => {history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate', history))}", path
    )
