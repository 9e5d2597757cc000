import pymupdf
import pytest

from blobproc_assets import process_pdf
from blobproc_assets.models import Flag
from blobproc_assets_tests.support import samples


def build_notice(text):
    document = pymupdf.open()
    document.new_page().insert_textbox((72, 72, 520, 700), text)
    return document


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("This document is protected.", True),
        ("This file has been encrypted for your company. Install a supported PDF viewer to open it.", True),
        ("Please wait... If nothing happens, your viewer does not support forms of this kind.", True),
        ("This document is protected by copyright.", False),
        ("Minutes of the board. This file is encrypted with the usual key, which the clerk keeps.", False),
    ],
)
def test_notice_that_asks_for_another_viewer_is_a_placeholder(text, expected):
    assert (Flag.PLACEHOLDER in process_pdf(build_notice(text).tobytes(), assets=["text"]).flags) is expected


@pytest.mark.parametrize(
    ("build_file", "expected"), [(samples.build_encrypted_pdf, True), (samples.build_paper, False)]
)
def test_portfolio_without_a_readable_file_is_a_placeholder(build_file, expected):
    document = build_notice("Diese Datei ist geschützt")
    document.embfile_add("content.pdf", build_file())
    document.xref_set_key(document.pdf_catalog(), "Collection", "<< /View /H >>")
    assert (Flag.PLACEHOLDER in process_pdf(document.tobytes(), assets=["text"]).flags) is expected
