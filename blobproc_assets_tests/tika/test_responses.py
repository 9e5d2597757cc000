import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from blobproc_assets.models import Status
from blobproc_assets.tika.responses import CONTENT, ContentHandler, ParseResult, build_metadata, detect_type


@pytest.mark.parametrize(
    ("prefix", "name", "expected_type"),
    [
        (b"From a@example.org Mon\nReceived: by example.org\n\tid 1\n", "", "message/rfc822"),
        (b"From: here to there\nis a long way", "", "text/plain"),
        (b'<?xml version="1.0"?>\n<html>', "", "text/html"),
        ("<html>".encode("utf-16"), "", "text/html"),
        (b"<html>", "paper.pdf", "application/pdf"),
        (b"\0\1\2", "", ""),
    ],
)
def test_undeclared_type_is_detected(prefix, name, expected_type):
    assert detect_type(prefix, name) == expected_type


@given(st.text(), st.text())
def test_text_and_title_are_escaped_in_xhtml(text, title):
    result = ParseResult(Status.SUCCESS, "", "", f"{text}<b>", {"title": f"{title}<b>"}, "", 1, name=title)
    tree = etree.fromstring(build_metadata(result, ContentHandler.XML)[CONTENT])
    assert {etree.QName(node).localname for node in tree.iter()} <= {
        "html",
        "head",
        "meta",
        "title",
        "body",
        "div",
        "p",
    }
