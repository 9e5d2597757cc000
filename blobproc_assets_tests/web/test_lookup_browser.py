"""The lookup page in Chromium without JavaScript. The tests share one receiver and one browser."""

import os
import socket
import threading
from contextlib import contextmanager
from unittest import mock

import pytest
import uvicorn

from blobproc_assets.derive.blocks import Heading, Table
from blobproc_assets.derive.markdown import write_markdown
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.web.access_token import load_token
from blobproc_assets.web.app import build_app
from blobproc_assets.web.lookup import paging
from blobproc_assets_tests.support.browser import launch_browser
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.support.indexed_documents import add_document, commit_derivative, register_capture

TITLE = "Sediment transport in tidal estuaries"
LONG_REASON = f"cannot read {'x' * 120}.pdf"


def populate_archive(installation):
    sha1 = add_document(installation, TITLE, author="Ada Okafor", url=f"https://example.org/{'a' * 200}.pdf")
    table = Table([[f"Station{number}" for number in range(30)]] * 2, {})
    commit_derivative(
        installation, sha1, Asset.MARKDOWN, write_markdown([Heading("Methods", 1), table]).encode()
    )
    for number in range(2):
        add_document(installation, f"Dunes {number}", abstract="On sediment")
    insert_documents(installation, generate_sha1s(2), text={"status": "parse-error", "reason": LONG_REASON})
    encrypted_row = {"status": "encrypted", "reason": "the PDF needs a password"}
    [sha1] = insert_documents(installation, generate_sha1s(1, "encrypted"), text=encrypted_row)
    register_capture(installation, sha1, "https://locked.example/a.pdf")


@contextmanager
def serve_in_thread(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def shared_page(tmp_path_factory):
    with mock.patch.dict(os.environ, {"BLOBPROC_CONFIG": os.devnull}, clear=True):
        settings = load_settings({"data_dir": tmp_path_factory.mktemp("lookup")})
    with Installation(settings) as installation:
        installation.create_directories()
        populate_archive(installation)
        with serve_in_thread(build_app(installation)) as url, launch_browser() as browser:
            page = browser.new_page(base_url=url, java_script_enabled=False)
            page.goto(f"/?token={load_token(settings)}")
            yield page


@pytest.fixture(params=[320, 1280], ids=["phone", "desktop"])
def page(shared_page, request):
    shared_page.set_viewport_size({"width": request.param, "height": 700})
    shared_page.goto("/")
    return shared_page


def follow_link(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def check_on_first_screen(page, text):
    box = page.get_by_text(text).first.bounding_box()
    assert box["x"] + box["width"] <= page.viewport_size["width"]
    assert box["y"] < page.viewport_size["height"]


def test_search_ranks_pages_and_opens_a_document(page, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    page.get_by_role("searchbox").fill("SEDIMENT")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.get_by_role("heading", level=2).first.inner_text() == TITLE
    follow_link(page, "Next page")
    assert page.get_by_role("heading", level=2).count() == 1
    follow_link(page, "First page")
    follow_link(page, TITLE)
    check_on_first_screen(page, "Ada Okafor")
    assert page.get_by_role("heading", name="Methods").is_visible()
    assert page.get_by_role("cell", name="Station29").count() == 1


def test_failures_are_grouped_and_filtered_with_reasons_on_screen(page):
    follow_link(page, "By reason")
    assert page.get_by_role("heading", level=2).all_inner_texts() == ["2 documents", "1 document"]
    check_on_first_screen(page, LONG_REASON)
    follow_link(page, "Failed")
    page.get_by_text("Filters").click()
    page.get_by_label("Host").fill("locked.example")
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()
    assert page.get_by_role("heading", level=2).count() == 1
    check_on_first_screen(page, "the PDF needs a password")
    follow_link(page, "By host")
    assert page.get_by_role("heading", level=2).inner_text() == "1 document from locked.example"
    follow_link(page, "Newest document")
    check_on_first_screen(page, "Upload a copy without a password")
