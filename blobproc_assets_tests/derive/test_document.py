import gc
import hashlib
import io
import json
import subprocess
import sys

import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from blobproc_assets.derive import document
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.pdf import structs
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.producers import get_extractor_version, get_pdf_producer_version
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.pdf_builder import (
    build_page_pdf,
    build_unmapped_font_pdf,
    derive_all,
    derive_json,
    derive_text,
    extract_text,
)

PAPER = samples.build_paper()
NO_PAGES = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[]/Count 0>>endobj\n"
    b"trailer<</Root 1 0 R>>\n%%EOF"
)


def test_paper_yields_all_derivatives_in_extractor_order():
    derivatives = derive_all(PAPER)
    assert list(derivatives) == ["text", "metadata", "weblinks", "markdown", "tei", "thumbnail"]
    for asset, derivative in derivatives.items():
        assert derivative.status == "success"
        assert derivative.producer == get_pdf_producer_version(asset)
        assert derivative.flags == set()
    text = derivatives[Asset.TEXT].content.decode()
    assert text.startswith(samples.TITLE)
    assert text.endswith("\f")
    assert text.count("\f") == 2
    assert json.loads(derivatives[Asset.WEBLINKS].content) == [samples.get_paper_url()]
    assert samples.TITLE.encode() in derivatives[Asset.TEI].content
    assert (
        f'ident="blobproc" version="{get_extractor_version(Asset.TEI)}"'.encode()
        in derivatives[Asset.TEI].content
    )
    assert 0 < derivatives[Asset.TEI].figures["confidence"] <= 1


def test_metadata_has_go_blobproc_fields_for_any_asset_selection():
    metadata = derive_json(PAPER, Asset.METADATA)
    assert metadata == json.loads(derive_all(PAPER)[Asset.METADATA].content)
    assert metadata["title"] == samples.TITLE
    assert metadata["language"] == "en"
    assert metadata["pages"] == 2
    assert metadata["words"] == len(extract_text(PAPER).split())
    assert metadata["fileinfo"]["sha256hex"] == hashlib.sha256(PAPER).hexdigest()
    assert metadata["pdfextra"] == {
        "page0height": 842,
        "page0width": 595,
        "page_count": 2,
        "pdf_version": "1.7",
    }
    assert metadata["metadata"]["pdfinfo"]["page_size"] == "595 x 842 pts (A4)"


@pytest.mark.parametrize("info_title", ["Notes on the Northern Tides", "Microsoft Word - v3.doc"])
def test_info_title_that_contradicts_page_title_is_only_in_pdfinfo(info_title):
    pdf = pymupdf.open(stream=PAPER)
    pdf.set_metadata({"title": info_title, "creationDate": "D:20190607013012+02'00'"})
    metadata = derive_json(pdf.tobytes(), Asset.METADATA)
    assert metadata["title"] == samples.TITLE
    assert metadata["metadata"]["pdfinfo"]["title"] == info_title
    assert metadata["metadata"]["pdfinfo"]["creation_date"] == "2019-06-07T01:30:12+02:00"


def test_derivatives_are_computed_lazily():
    steps = []
    request = DeriveRequest(frozenset({Asset.TEXT, Asset.THUMBNAIL}), LimitSettings())
    results = document.derive_assets(PAPER, request, lambda *step: steps.append(step))
    next(results)
    assert steps == [("open", 0), ("text", 1), ("text", 2)]
    next(results)
    assert steps[3:] == [("thumbnail", 1)]


@pytest.mark.parametrize(
    ("data", "options", "status", "expected_reason"),
    [
        (b"", {}, Status.NOT_PDF, "empty"),
        (samples.build_html_page(), {}, Status.NOT_PDF, "HTML"),
        (b"<html><pre>%PDF-1.4\n1 0 obj</pre></html>", {}, Status.NOT_PDF, "HTML"),
        (b"\x89PNG\r\n\x1a\n", {"declared_type": "application/pdf"}, Status.NOT_PDF, "image/png"),
        (samples.build_encrypted_pdf(), {}, Status.ENCRYPTED, "password"),
        (NO_PAGES, {}, Status.EMPTY_PDF, "no pages"),
        (b"%PDF-1.4\n", {}, Status.PARSE_ERROR, "cannot be parsed"),
        (PAPER, {"limits": LimitSettings(max_pages=1)}, Status.TOO_LARGE, "max_pages"),
        (PAPER, {"limits": LimitSettings(max_file_size=99)}, Status.TOO_LARGE, "max_file_size"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_bad_document_yields_each_asset_a_failure_status(data, options, status, expected_reason, capfd):
    derivatives = derive_all(data, **options)
    assert len(derivatives) == len(document.EXTRACTORS)
    for derivative in derivatives.values():
        assert derivative.status == status
        assert derivative.content is None
        assert expected_reason in derivative.reason
    captured = capfd.readouterr()
    assert not captured.out
    assert not captured.err
    assert not pymupdf.TOOLS.mupdf_warnings()


@pytest.mark.parametrize("junk", [b"\xef\xbb\xbf\n", b"Warning: headers already sent\n" * 200], ids=len)
def test_junk_before_header_is_ignored(junk):
    assert extract_text(junk + PAPER) == extract_text(PAPER)


def test_junk_after_eof_marker_is_not_truncation():
    text = derive_text(PAPER + b"<p>Served in 3 ms</p>" * 200)
    assert text.status == Status.SUCCESS
    assert text.flags == {Flag.REPAIRED}


def test_blank_page_succeeds_with_empty_text():
    text = derive_text(build_page_pdf())
    assert text.status == Status.SUCCESS
    assert text.content == b"\f"
    assert text.flags == set()


@pytest.mark.parametrize(
    "truncated_pdf",
    [samples.build_truncated_pdf(), samples.build_truncated_pdf()[:-25]],
    ids=["stream", "dictionary"],
)
def test_truncated_file_keeps_text_and_lists_lost_pages(truncated_pdf):
    text = derive_text(truncated_pdf)
    assert text.flags == {Flag.TRUNCATED, Flag.REPAIRED, Flag.DAMAGED_PAGES}
    assert samples.TITLE.encode() in text.content
    assert "truncated" in text.reason
    assert "4, 5, 6" in text.reason


@pytest.mark.parametrize("truncated_pdf", [PAPER[:60], PAPER[:500], samples.build_scan()[:9000]], ids=len)
def test_truncated_file_without_text_is_a_parse_error(truncated_pdf):
    text = derive_text(truncated_pdf)
    assert text.status is Status.PARSE_ERROR
    assert Flag.TRUNCATED in text.flags
    assert Flag.NEEDS_OCR not in text.flags


def test_layout_error_fails_only_tei_and_markdown(monkeypatch):
    monkeypatch.setattr("blobproc_assets.derive.layout.pages.read_page_layout", lambda *_: 1 / 0)
    failed_assets = {
        asset for asset, result in derive_all(PAPER).items() if result.status is not Status.SUCCESS
    }
    assert failed_assets == {Asset.TEI, Asset.MARKDOWN}


@pytest.mark.parametrize("failure", [MemoryError, OSError])
def test_system_failure_is_raised(monkeypatch, failure):
    def raise_failure(source):
        raise failure

    monkeypatch.setitem(document.EXTRACTORS, Asset.TEXT, raise_failure)
    with pytest.raises(failure):
        derive_text(PAPER)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_rotated_cropped_page_keeps_text_and_aspect_ratio(rotation):
    def rotate_and_crop(page):
        page.set_cropbox(pymupdf.Rect(50, 100, 450, 700))
        page.set_rotation(rotation)

    derivatives = derive_all(
        build_page_pdf((60, 120, "top line"), (380, 690, "bottom line"), change=rotate_and_crop)
    )
    assert derivatives[Asset.TEXT].content.split() == b"top line bottom line".split()
    thumbnail = Image.open(io.BytesIO(derivatives[Asset.THUMBNAIL].content))
    assert thumbnail.format == "JPEG"
    assert thumbnail.size == (180, 120) if rotation % 180 else (180, 270)
    assert thumbnail.convert("L").getextrema()[0] < 230


def test_thumbnail_converts_cmyk_with_icc_profiles():
    pdf = build_page_pdf(change=lambda page: page.draw_rect(page.rect, fill=(1, 0, 1, 0)))
    _, green, _ = Image.open(io.BytesIO(derive_all(pdf)[Asset.THUMBNAIL].content)).getpixel((90, 90))
    assert 140 < green < 190  # 255 without colour profiles


def test_thumbnail_does_not_depend_on_prior_text_extraction():
    pdf = build_page_pdf(
        change=lambda page: page.insert_text((50, 400), "Wjf|", fontsize=200, fill_opacity=0.5)
    )
    assert derive_all(pdf)[Asset.THUMBNAIL] == derive_all(pdf, [Asset.THUMBNAIL])[Asset.THUMBNAIL]


def test_fonts_are_released_with_their_document():
    pdf = PdfFile(build_unmapped_font_pdf())
    page = pdf.load_page(0)
    page.prepare_fonts()
    stext, _ = page.extract()
    del pdf, page
    font_addresses = [char.font for line in structs.iter_lines(stext) for char in line.iter_chars()]
    font = structs.FontStruct.from_address(font_addresses[0])
    assert font.refs == font_addresses.count(font_addresses[0])  # Only the characters refer to it.


def test_document_is_freed_without_garbage_collection():
    gc.freeze()  # Hides the objects of earlier tests.
    gc.disable()
    try:
        for data in (
            PAPER,
            samples.build_scan(),
            samples.build_truncated_pdf(),
            PAPER[:500],
            samples.build_encrypted_pdf(),
        ):
            derive_all(data)
        assert not any(isinstance(instance, PdfFile | TextBlock) for instance in gc.get_objects())
    finally:
        gc.enable()
        gc.unfreeze()


@pytest.mark.parametrize(("page", "size"), [((14400, 14400), (180, 180)), ((3, 14000), (1, 300))])
def test_thumbnail_of_extreme_page_size_fits_bounds(page, size):
    thumbnail = derive_all(build_page_pdf(width=page[0], height=page[1]), [Asset.THUMBNAIL])[Asset.THUMBNAIL]
    assert Image.open(io.BytesIO(thumbnail.content)).size == size


@given(
    st.lists(st.tuples(st.integers(0, len(PAPER)), st.binary(max_size=8)), max_size=5), st.integers(0, 2000)
)
def test_corrupted_pdf_yields_storable_outcomes(changes, removed_size):
    data = bytearray(PAPER)
    for offset, noise in changes:
        data[offset : offset + len(noise)] = noise
    for derivative in derive_all(bytes(data[: len(data) - removed_size])).values():
        assert derivative.content if derivative.status is Status.SUCCESS else derivative.reason.encode()
        assert "Error:" not in derivative.reason  # Only unexpected exceptions include their type name.


def test_lightweight_modules_do_not_import_pymupdf():
    imports = "from blobproc_assets.derive import producers, request, tesseract"
    subprocess.run(
        [sys.executable, "-c", f"import sys; {imports}; assert 'pymupdf' not in sys.modules"], check=True
    )


def test_hard_corpus_yields_expected_outcomes(corpus):
    expected = {
        "not-a-valid-pdf": ("parse-error", set()),
        "user-password-aes256": ("encrypted", set()),
        "damaged-page": ("success", {"repaired", "damaged-pages", "unmapped-glyphs"}),
        "irm-placeholder": ("success", {"incomplete", "placeholder"}),
        "long-thesis": ("success", {"unmapped-glyphs"}),
        "rtl-arabic": ("success", {"unmapped-glyphs", "needs-ocr"}),
        "image-first-page": ("success", {"needs-ocr"}),
        "font-no-unicode": ("needs-ocr", {"needs-ocr", "garbled"}),
        "scan-ocr-layer": ("success", set()),
        **dict.fromkeys(("scan", "huge", "tiny", "text-as-outlines"), ("needs-ocr", {"needs-ocr"})),
        "": ("success", set()),
    }
    for path in (corpus / "hard").glob("*.pdf"):
        text = derive_text(path.read_bytes())
        status, flags = next(outcome for prefix, outcome in expected.items() if path.name.startswith(prefix))
        assert text.status == status, path.name
        assert text.flags == flags, path.name
