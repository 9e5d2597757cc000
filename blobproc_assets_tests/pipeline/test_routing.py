from dataclasses import replace

import pytest

from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.derive.producers import get_pdf_producer_version
from blobproc_assets.models import PDF_TYPE, Asset, Derivative, Flag, Lane, Priority, Status, utc_now
from blobproc_assets.pipeline import routing

SHA1 = "0" * 40
LOCAL, OCR, GROBID = Lane.LOCAL, Lane.OCR, Lane.GROBID
GROBID_PRODUCER = "grobid/0.8.2 consolidate=0"

PENDING_TEI = DerivativeRow(SHA1, Asset.TEI)
BUILTIN_TEI = DerivativeRow(SHA1, Asset.TEI, Status.SUCCESS, get_pdf_producer_version(Asset.TEI))
GROBID_TEI = DerivativeRow(SHA1, Asset.TEI, Status.SUCCESS, GROBID_PRODUCER)
PENDING_TEXT = DerivativeRow(SHA1, Asset.TEXT)
PENDING_THUMBNAIL = DerivativeRow(SHA1, Asset.THUMBNAIL)


def build_parse(status=Status.SUCCESS, media_type=PDF_TYPE, **text_fields):
    """Return a parse in which text and TEI have `status`, and the other assets succeeded."""
    parsed = {asset: Derivative(asset, Status.SUCCESS, get_pdf_producer_version(asset)) for asset in Asset}
    return parsed | {
        Asset.TEXT: replace(parsed[Asset.TEXT], status=status, **text_fields),
        Asset.TEI: replace(parsed[Asset.TEI], status=status),
        Asset.METADATA: replace(parsed[Asset.METADATA], figures={"media_type": media_type}),
    }


PARSES = {
    "paper": build_parse(),
    "html": build_parse(media_type="text/html"),
    "encrypted": build_parse(Status.ENCRYPTED),
    "scan": build_parse(Status.NEEDS_OCR, flags=frozenset({Flag.NEEDS_OCR})),
    "partial-scan": build_parse(flags=frozenset({Flag.NEEDS_OCR})),
    "searchable": build_parse(searchable_pdf=b"%PDF"),
}


def build_document(*rows, force_ocr=False):
    derivatives = {row.asset: row for row in rows}
    return Document(SHA1, 1, "upload", utc_now(), force_ocr=force_ocr, derivatives=derivatives)


@pytest.mark.parametrize(
    ("row", "parse", "lane", "mode", "expected_status", "expected_lane"),
    [
        (PENDING_TEXT, "paper", LOCAL, "only", "success", None),
        (PENDING_TEXT, "scan", LOCAL, None, "needs-ocr", OCR),
        (PENDING_TEXT, "partial-scan", LOCAL, None, "success", OCR),
        (PENDING_TEXT, "scan", OCR, None, "needs-ocr", None),
        (PENDING_THUMBNAIL, "scan", LOCAL, None, "success", None),
        (PENDING_TEI, "paper", LOCAL, None, "success", None),
        (PENDING_TEI, "scan", LOCAL, None, "needs-ocr", OCR),
        (PENDING_TEI, "paper", LOCAL, "only", None, GROBID),
        (PENDING_TEI, "partial-scan", LOCAL, "only", None, GROBID),
        (PENDING_TEI, "scan", LOCAL, "only", "needs-ocr", OCR),
        (PENDING_TEI, "html", LOCAL, "only", "not-pdf", None),
        (PENDING_TEI, "encrypted", LOCAL, "only", "encrypted", None),
        (PENDING_TEI, "searchable", OCR, "only", None, GROBID),
        (PENDING_TEI, "paper", OCR, "only", "empty-pdf", None),
        (PENDING_TEI, "paper", LOCAL, "upgrade", "success", GROBID),
        (PENDING_TEI, "html", LOCAL, "upgrade", "success", None),
        (PENDING_TEI, "scan", LOCAL, "upgrade", "needs-ocr", OCR),
        (BUILTIN_TEI, "paper", LOCAL, "upgrade", None, GROBID),
        (BUILTIN_TEI, "searchable", OCR, "upgrade", "success", GROBID),
        (GROBID_TEI, "paper", LOCAL, None, None, None),
        (GROBID_TEI, "searchable", OCR, "upgrade", None, GROBID),
    ],
)
def test_parse_result_route(row, parse, lane, mode, expected_status, expected_lane):
    assets = routing.select_assets_to_parse({row.asset: row}, lane, mode)
    route = routing.route_parse_result(row, {asset: PARSES[parse][asset] for asset in assets}, lane, mode)
    assert (route.derivative and route.derivative.status) == expected_status
    assert route.lane is expected_lane


@pytest.mark.parametrize("mode", ["only", "upgrade"])
def test_tei_failure_before_grobid_records_the_text_version(mode):
    route = routing.route_parse_result(PENDING_TEI, PARSES["encrypted"], LOCAL, mode)
    assert route.producer_version == get_pdf_producer_version(Asset.TEXT)


@pytest.mark.parametrize(
    ("row", "mode", "expected_assets"),
    [
        (PENDING_THUMBNAIL, "only", {"thumbnail"}),
        (PENDING_TEI, None, {"tei", "text"}),
        (PENDING_TEI, "only", {"metadata", "text"}),
        (PENDING_TEI, "upgrade", {"tei", "metadata", "text"}),
    ],
)
def test_assets_to_parse(row, mode, expected_assets):
    assert routing.select_assets_to_parse({row.asset: row}, LOCAL, mode) == expected_assets


@pytest.mark.parametrize(
    ("document", "status", "expected_status", "expected_lane"),
    [
        (build_document(), Status.SUCCESS, "success", None),
        (build_document(), Status.BAD_PDF, "bad-pdf", None),
        (build_document(), Status.NEEDS_OCR, "needs-ocr", OCR),
        (build_document(force_ocr=True), Status.NEEDS_OCR, "empty-pdf", None),
        (build_document(GROBID_TEI), Status.NEEDS_OCR, "needs-ocr", None),
    ],
)
def test_grobid_result_route(document, status, expected_status, expected_lane):
    route = routing.route_grobid_result(document, Derivative(Asset.TEI, status, GROBID_PRODUCER))
    assert route.derivative.status == expected_status
    assert route.lane is expected_lane
    assert route.force_ocr == (expected_lane is OCR)


READABLE_PDF = build_document(
    DerivativeRow(SHA1, Asset.TEXT, Status.SUCCESS),
    DerivativeRow(SHA1, Asset.METADATA, Status.SUCCESS, figures={"media_type": PDF_TYPE}),
)


@pytest.mark.parametrize(
    ("document", "asset", "mode", "expected_lane"),
    [
        (READABLE_PDF, Asset.TEXT, "only", LOCAL),
        (READABLE_PDF, Asset.TEI, None, LOCAL),
        (READABLE_PDF, Asset.TEI, "only", GROBID),
        (READABLE_PDF, Asset.TEI, "upgrade", LOCAL),
        (build_document(), Asset.TEI, "only", LOCAL),
        (build_document(BUILTIN_TEI), Asset.TEI, "upgrade", GROBID),
        (build_document(force_ocr=True), Asset.TEXT, None, OCR),
        (build_document(force_ocr=True), Asset.THUMBNAIL, None, LOCAL),
    ],
)
def test_retry_lane(document, asset, mode, expected_lane):
    assert routing.choose_retry_lane(document, asset, mode) is expected_lane


def test_upgrades_rank_after_reruns_with_lowest_confidence_first():
    lowest, middle, highest = map(routing.get_upgrade_priority, (0, 0.5, 1))
    assert Priority.RERUN < lowest < middle < highest
    assert Priority.from_rank(highest) is Priority.RERUN
