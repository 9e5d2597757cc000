import io
import json
import random
import string
import textwrap
import threading

import pymupdf
import pytest
from PIL import Image, ImageOps

from blobproc_assets import process_pdf
from blobproc_assets.derive import tesseract
from blobproc_assets.derive.ocr import idle_cores, reader
from blobproc_assets.derive.ocr.images import PageImage, prepare_image
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.ocr.rendering import render_for_ocr
from blobproc_assets.derive.producers import get_pdf_producer_version
from blobproc_assets.derive.request import Checkpoints
from blobproc_assets.errors import Outage
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets.settings.derive import OcrSettings
from blobproc_assets_tests.support import executables, samples
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_page_pdf,
    build_raw_pdf,
    concatenate_pdfs,
    derive_all,
    derive_text,
    extract_text,
    format_font,
    format_lines,
    format_text,
    format_unicode_map,
)

FIRST_LINE = samples.SCAN_TEXT[0]
FRENCH = (
    "Le gardien du phare écrivait chaque matin la hauteur de la mer à côté",
    "de la fenêtre, et ses cahiers sont déjà devenus une très grande série.",
)


@pytest.fixture
def ocr():
    executables.require_executable("tesseract")
    return OcrSettings()


@pytest.fixture
def engine_calls(monkeypatch):
    """The image of each call to the engine."""
    images, call_engine = [], reader.call_engine

    def record_call(function, timeout_s):
        images.append(function.args[1])
        return call_engine(function, timeout_s)

    monkeypatch.setattr(reader, "call_engine", record_call)
    return images


def add_stamp(pdf, position, text):
    document = pymupdf.open(stream=pdf)
    document[0].insert_text(position, text, fontsize=7)
    return samples.to_bytes(document)


def build_outlined_text_pdf():
    svg = pymupdf.open(stream=build_page_pdf((72, 200, "\n".join(PROSE))))[0].get_svg_image()
    return pymupdf.open(stream=svg.encode(), filetype="svg").convert_to_pdf()


def test_scan_without_ocr_defers_only_text_and_tei():
    derivatives = derive_all(samples.build_scan())
    pending = {asset for asset, derivative in derivatives.items() if derivative.status is not Status.SUCCESS}
    assert pending == {Asset.TEXT, Asset.TEI, Asset.MARKDOWN}
    assert all(
        (derivatives[asset].status, derivatives[asset].flags) == ("needs-ocr", {"needs-ocr"})
        for asset in pending
    )


@pytest.mark.parametrize(
    ("pdf", "status", "pages"),
    [
        (concatenate_pdfs(samples.build_paper(), samples.build_scan()), Status.SUCCESS, 1),
        (
            concatenate_pdfs(samples.build_paper(page_count=1), samples.build_scan(), samples.build_scan()),
            Status.NEEDS_OCR,
            2,
        ),
        (
            add_stamp(samples.build_scan(), (20, 232), "Downloaded from the harbour library"),
            Status.NEEDS_OCR,
            1,
        ),
        (add_stamp(samples.build_scan(), (100, 120), "A slide with words on a picture"), Status.SUCCESS, 0),
        (build_outlined_text_pdf(), Status.NEEDS_OCR, 1),
    ],
    ids=["one-scanned-page", "mostly-scans", "stamp", "slide", "outlines"],
)
def test_ocr_is_requested_per_page(pdf, status, pages):
    text = derive_text(pdf)
    assert text.status == status
    assert text.figures.get("ocr_pages", 0) == pages
    assert (Flag.NEEDS_OCR in text.flags) == bool(pages)


def test_ocr_output_reaches_every_derivative(ocr):
    scan = samples.build_scan(lines=(*samples.SCAN_TEXT, "See https://example.org/tides for more."))
    pdf = concatenate_pdfs(samples.build_paper(page_count=1), add_stamp(scan, (20, 232), "Harbour library"))
    derivatives = derive_all(pdf, ocr=ocr, requires_searchable_pdf=True)
    text = derivatives[Asset.TEXT]
    first, second, _ = text.content.decode().split("\f")
    assert first + "\f" == extract_text(samples.build_paper(page_count=1))
    assert FIRST_LINE in second
    assert second.count("Harbour library") == 1
    assert text.status == Status.SUCCESS
    assert text.flags == {Flag.OCR}
    assert text.producer.startswith(f"{get_pdf_producer_version(Asset.TEXT)} tesseract/")
    assert text.producer.endswith("=eng")
    assert "https://example.org/tides" in json.loads(derivatives[Asset.WEBLINKS].content)
    assert b"harbour master" in derivatives[Asset.TEI].content
    assert FIRST_LINE in " ".join(extract_text(text.searchable_pdf).split())


@pytest.mark.parametrize("rotation", [90, 180, 270, 4])
def test_rotated_or_skewed_scan_yields_upright_searchable_pdf(ocr, rotation):
    text = derive_text(samples.build_scan(rotation=rotation), ocr=ocr, requires_searchable_pdf=True)
    assert FIRST_LINE.encode() in text.content
    blocks = pymupdf.open(stream=text.searchable_pdf)[0].get_text("dict", flags=0)["blocks"]
    assert blocks[0]["lines"][0]["dir"] == pytest.approx((1, 0), abs=0.05)


def test_force_ocr_replaces_existing_text_layer(ocr):
    document = pymupdf.open(stream=samples.build_scan())
    document[0].insert_text((100, 120), "an older and much worse reading", render_mode=3)
    assert derive_text(document.tobytes(), ocr=ocr).flags == set()
    text = derive_text(document.tobytes(), ocr=ocr, force_ocr=True, requires_searchable_pdf=True)
    assert FIRST_LINE.encode() in text.content
    assert "worse" not in text.content.decode() + extract_text(text.searchable_pdf)


def test_detected_language_is_added_if_installed(ocr):
    if problem := tesseract.find_missing_dependency(OcrSettings(languages=("fra",))):
        pytest.skip(problem)
    text = derive_text(samples.build_scan(lines=FRENCH), ocr=ocr)
    assert "côté" in text.content.decode()
    assert text.producer.endswith("languages=eng+fra")


def test_each_tiff_frame_is_a_page(ocr):
    pixmap = pymupdf.open(stream=samples.build_scan())[0].get_pixmap(dpi=200, colorspace="gray")
    frame = Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples)
    frame.save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=[Image.new("L", (99, 99), 255)])
    assert derive_text(tiff.getvalue()).status is Status.NEEDS_OCR
    derivatives = derive_all(tiff.getvalue(), [Asset.TEXT, Asset.MARKDOWN], ocr=ocr)
    assert FIRST_LINE in derivatives[Asset.TEXT].content.decode()
    assert derivatives[Asset.TEXT].content.endswith(b"\f\f")
    assert FIRST_LINE in derivatives[Asset.MARKDOWN].content.decode()


def test_large_page_is_rendered_within_max_pixels():
    page = PdfFile(build_page_pdf(width=14400, height=14400)).load_page(0)
    assert render_for_ocr(page, None, max_pixels=1_000_000)[0].size == (1000, 1000)


def test_page_timeout_fails_only_that_page(ocr):
    settings = OcrSettings(page_timeout="1ms")
    assert derive_text(samples.build_scan(), ocr=settings).status is Status.TIMEOUT
    text = derive_text(concatenate_pdfs(samples.build_paper(), samples.build_scan()), ocr=settings)
    assert text.status is Status.SUCCESS
    assert Flag.DAMAGED_PAGES in text.flags
    assert "page 3" in text.reason
    assert "page_timeout" in text.reason


def test_missing_language_raises_outage(ocr):
    settings = OcrSettings(languages=("eng", "no_such"))
    assert tesseract.find_missing_dependency(ocr) == ""
    assert "tesseract-ocr-no-such" in tesseract.find_missing_dependency(settings)
    with pytest.raises(Outage, match="no_such"):
        derive_text(samples.build_scan(), ocr=settings)


def test_missing_tesseract_raises_outage(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "tesseract-ocr" in tesseract.find_missing_dependency(OcrSettings())
    with pytest.raises(Outage, match="install"):
        derive_text(samples.build_scan(), ocr=OcrSettings())


@pytest.mark.parametrize(
    ("text_pages", "scale", "needs_ocr"), [(3, 0.6, False), (3, 1, True), (1, 0.6, True)]
)
def test_small_image_among_text_pages_is_a_figure(text_pages, scale, needs_ocr):
    document = pymupdf.open(stream=samples.build_paper(page_count=text_pages))
    page, pixmap = document.new_page(), pymupdf.open(stream=samples.build_scan())[0].get_pixmap()
    page.insert_image(page.rect * scale, pixmap=pixmap, keep_proportion=False)
    assert (Flag.NEEDS_OCR in process_pdf(samples.to_bytes(document), ocr=None).flags) is needs_ocr


@pytest.mark.parametrize(
    ("scale", "position", "text_options", "status"),
    [
        (1, (300, 300), {}, Status.NEEDS_OCR),
        (0.75, (72, 820), {}, Status.NEEDS_OCR),
        (1, (300, 300), {"render_mode": 3}, Status.SUCCESS),
        (1, (300, 300), {"overlay": False}, Status.SUCCESS),
    ],
    ids=["stamp", "footer", "invisible layer", "layer beneath"],
)
def test_stamp_on_scan_is_not_a_text_layer(scale, position, text_options, status):
    document, pixmap = pymupdf.open(), pymupdf.open(stream=samples.build_scan())[0].get_pixmap()
    page = document.new_page()
    page.insert_image(page.rect * scale, pixmap=pixmap, keep_proportion=False)
    page.insert_text(position, "Received 3 March 2021 by the registry", **text_options)
    assert process_pdf(samples.to_bytes(document), ocr=None).status is status


@pytest.mark.parametrize("rotation", [0, 90])
def test_unmapped_words_are_replaced_in_place_by_ocr(ocr, rotation):
    operators = "(Ships avoid the ) Tj /M 12 Tf (northern channel) Tj /H 12 Tf ( in winter storms.) Tj"
    pdf = build_raw_pdf(
        format_lines(PROSE[:3])
        + format_text(operators, y=650, font="H", size=12)
        + format_lines(PROSE[3:], y=630),
        fonts={"M": format_font("Helvetica-Bold", "/ToUnicode {0}")},
        streams=[format_unicode_map(dict.fromkeys(b"northern channel", "\ufffd"))],
        page_entries=f"/Rotate {rotation}",
    )
    derivatives = derive_all(pdf, ocr=ocr)
    sentence = "Ships avoid the northern channel in winter storms."
    assert (
        derivatives[Asset.TEXT].content.decode().split()
        == " ".join((*PROSE[:3], sentence, *PROSE[3:])).split()
    )
    assert derivatives[Asset.TEXT].flags == {Flag.OCR}
    assert derivatives[Asset.TEXT].figures["ocr_pages"] == 1


def test_interrupted_scan_resumes_from_its_checkpoints(ocr, engine_calls):
    pdf = concatenate_pdfs(samples.build_scan(), samples.build_scan(lines=PROSE[:2]))
    checkpoints = Checkpoints()
    expected_text = extract_text(pdf, ocr=ocr, checkpoints=checkpoints)
    first_key, second_key = checkpoints.values
    engine_calls.clear()
    resumed = Checkpoints({first_key: checkpoints.values[first_key], second_key: b'["trunc'})
    assert extract_text(pdf, ocr=ocr, checkpoints=resumed) == expected_text
    assert len(engine_calls) == 1


def test_result_does_not_depend_on_the_worker_count(ocr):
    pdf = concatenate_pdfs(
        samples.build_scan(rotation=180), samples.build_scan(lines=PROSE[:2], rotation=180)
    )
    assert extract_text(pdf, ocr=OcrSettings(workers=2)) == extract_text(pdf, ocr=OcrSettings(workers=1))


@pytest.fixture
def two_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(idle_cores, "get_cpu_count", lambda: 2)
    monkeypatch.setattr(idle_cores, "create_user_temp_directory", lambda name: tmp_path)


def test_items_share_idle_cores_and_keep_their_order(two_cores):
    barrier = threading.Barrier(2, timeout=60)

    def wait_for_other_item(item):
        barrier.wait()
        return item

    assert list(idle_cores.map_on_idle_cores(wait_for_other_item, range(6), max_threads=4)) == list(range(6))


def test_items_run_sequentially_when_other_documents_hold_every_core(two_cores):
    with idle_cores._try_lock_core(), idle_cores._try_lock_core():
        barrier = threading.Barrier(2, timeout=0.1)
        with pytest.raises(threading.BrokenBarrierError):
            list(idle_cores.map_on_idle_cores(lambda item: barrier.wait(), range(2), max_threads=2))


@pytest.mark.parametrize(("font_size", "expected_dpi"), [(5, 300), (12, 200)])
def test_resolution_fits_the_text(font_size, expected_dpi):
    page = pymupdf.open().new_page()
    page.insert_textbox(page.rect, " ".join(PROSE * 6), fontsize=font_size, fontname="tiro")
    image = page.get_pixmap(dpi=300, colorspace="gray").pil_image()
    assert prepare_image(PageImage(image, 300), 0).dpi == expected_dpi


def test_light_text_on_a_dark_page_is_read(ocr):
    image = pymupdf.open(stream=samples.build_scan())[0].get_pixmap(dpi=200, colorspace="gray").pil_image()
    ImageOps.invert(image).save(png := io.BytesIO(), "PNG")
    assert FIRST_LINE in extract_text(png.getvalue(), ocr=ocr)


def build_garbled_pdf(texts_by_code, repeat_count):
    """Return a page of shuffled words in a font with a wrong Unicode map, and the words."""
    words = " ".join(PROSE).split() * repeat_count
    random.Random(1).shuffle(words)
    content = "".join(
        format_text(f"({line}) Tj", y=760 - 16 * index, font="M", size=12)
        for index, line in enumerate(textwrap.wrap(" ".join(words), 70))
    )
    fonts = {"M": format_font("Times-Roman", "/ToUnicode {0}")}
    return build_raw_pdf(content, fonts=fonts, streams=[format_unicode_map(texts_by_code)]), words


CODES = (string.ascii_letters + " .,").encode()


@pytest.mark.parametrize(
    "texts_by_code",
    [
        {code: chr(0xE000 + code) for code in CODES},
        {code: chr(0xC0 + index) for index, code in enumerate(CODES)},
    ],
    ids=["private use", "cipher"],
)
def test_garbled_font_is_decoded_from_a_sample_of_its_lines(ocr, engine_calls, texts_by_code):
    pdf, words = build_garbled_pdf(texts_by_code, repeat_count=9)
    text = derive_text(pdf, ocr=ocr, requires_searchable_pdf=True)
    assert text.content.decode().split() == words
    assert text.flags == {Flag.OCR}
    assert sum(image.height for image in engine_calls) < 1200  # The page has 2,300 rows at 200 dpi.
    assert extract_text(text.searchable_pdf).split() == words


def test_font_that_maps_all_glyphs_to_one_code_is_read_page_by_page(ocr):
    pdf, words = build_garbled_pdf(dict.fromkeys(CODES, "\ue000"), repeat_count=2)
    assert extract_text(pdf, ocr=ocr).split() == words
