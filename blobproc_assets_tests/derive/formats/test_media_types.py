import mimetypes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.models import MAIL_TYPE, Status
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.office_builder import (
    build_docx,
    build_mail,
    build_png,
    build_zip,
    format_paragraph,
)
from blobproc_assets_tests.support.pdf_builder import derive_all, derive_text, extract_text

DOCX = build_docx(format_paragraph("High water"))


@pytest.mark.parametrize(
    ("data", "declared_type", "expected"),
    [
        pytest.param(rb"{\rtf1\ansi Caf\'e9 by the sea\par}", "", "Café by the sea", id="rtf"),
        pytest.param(
            b"<p>High water</p><p>Low</p>", "Text/HTML; charset=utf-8", "High water\n\nLow", id="html"
        ),
        pytest.param(b"a\tb\r\nsemi-\r\nfinal", "text/plain", "a\tb\nsemi-\nfinal", id="plain"),
        pytest.param(build_mail().as_bytes(), MAIL_TYPE, "Subject: Tide tables\n\nSee the file.", id="mail"),
    ],
)
def test_other_format_yields_text_unless_declared_as_pdf(data, declared_type, expected):
    assert extract_text(data, declared_type=declared_type) == f"{expected}\n\f"
    assert derive_text(data, declared_type="application/pdf").status is Status.NOT_PDF


def test_truncated_office_file_is_a_parse_error():
    assert derive_text(DOCX[:300], declared_type=OFFICE_TYPES["docx"]).status is Status.PARSE_ERROR


def test_signature_overrides_declared_type():
    assert extract_text(samples.build_paper(), declared_type="text/html") == extract_text(
        samples.build_paper()
    )
    assert extract_text(DOCX, declared_type="text/plain") == extract_text(DOCX)


@pytest.mark.parametrize(
    ("data", "status"),
    [
        pytest.param(build_zip({"inner.pdf": samples.build_paper()}), Status.NOT_PDF, id="zip"),
        pytest.param(build_mail().as_bytes(), Status.NOT_PDF, id="undeclared-mail"),
        pytest.param(DOCX.replace(b"<w:document", b"\0" * 11), Status.PARSE_ERROR, id="damaged-docx"),
        pytest.param(build_png()[:20], Status.PARSE_ERROR, id="damaged-png"),
        pytest.param(
            b"GIF89a\xff\xff\xff\xff\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\x08\0;", Status.TOO_LARGE, id="huge-gif"
        ),
    ],
)
def test_unreadable_file_gets_status_and_reason(data, status):
    text = derive_text(data)
    assert text.status is status
    assert text.reason


@given(
    st.sampled_from(
        [b"", b"{\\rtf1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xff\xd8\xff", b"II*\0", b"Subject: "]
    ),
    st.binary(max_size=80),
    st.sampled_from(["", "text/html", "text/plain", MAIL_TYPE]),
)
def test_any_bytes_yield_content_or_reason(signature, suffix, declared_type):
    for derivative in derive_all(signature + suffix, declared_type=declared_type).values():
        is_success = derivative.status is Status.SUCCESS
        assert derivative.content is not None if is_success else derivative.reason.encode()


def test_office_corpus_yields_text_or_precise_status(corpus):
    for path in (corpus / "office").iterdir():
        text = derive_text(path.read_bytes(), declared_type=mimetypes.guess_type(path)[0] or "")
        if "password" in path.name:
            assert text.status is Status.ENCRYPTED
        elif path.suffix in (".png", ".tif"):
            assert text.status is Status.NEEDS_OCR
        else:
            assert text.status is Status.SUCCESS, path.name
            assert text.figures["words"], path.name
