from datetime import datetime, timedelta, timezone

import pymupdf
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from blobproc_assets.derive.pdf.dates import to_iso_date
from blobproc_assets.models import Asset
from blobproc_assets_tests.support.pdf_builder import build_page_pdf, derive_json

TIMESTAMPS = st.datetimes(datetime.fromisoformat("1990-01-01"), datetime.fromisoformat("2060-01-01")).map(
    lambda timestamp: timestamp.replace(microsecond=0)
)
TIME_ZONES = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
LOCAL_FORMATS = [
    "D:%Y%m%d%H%M%S",
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
    "%Y:%m:%d %H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%A, %B %d, %Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
]


@seed(1)
@given(TIMESTAMPS, st.sampled_from(LOCAL_FORMATS))
def test_local_date_round_trips(timestamp, date_format):
    assert to_iso_date(timestamp.strftime(date_format)) == timestamp.isoformat()


@seed(1)
@given(
    TIMESTAMPS,
    TIME_ZONES,
    st.sampled_from(["D:%Y%m%d%H%M%S%z", "%Y-%m-%dT%H:%M:%S%:z", "%a, %d %b %Y %H:%M:%S %z"]),
)
def test_date_with_time_zone_round_trips(timestamp, time_zone, date_format):
    timestamp = timestamp.replace(tzinfo=time_zone)
    assert to_iso_date(timestamp.strftime(date_format)) == timestamp.isoformat()


@seed(1)
@given(st.text("0123456789D:+-'Z/.T MarGMT", max_size=30) | st.text(max_size=12))
def test_arbitrary_text_yields_iso_date_or_nothing(text):
    iso_date = to_iso_date(text)
    assert iso_date == (iso_date and datetime.fromisoformat(iso_date).isoformat())


@pytest.mark.parametrize(
    ("raw_date", "expected"),
    [
        ("D:20190607013012-03'30'", "2019-06-07T01:30:12-03:30"),
        ("D:20190607013012+2'00'", "2019-06-07T01:30:12+02:00"),
        ("D:20190607013012Z00'00'", "2019-06-07T01:30:12+00:00"),
        ("D:20190607013012+99'00'", "2019-06-07T01:30:12"),
        ("D:201906", "2019-06-01T00:00:00"),
        ("D:191010714093000", "2001-07-14T09:30:00"),
        ("Fri Jun 07 01:30:12 GMT+0200 2019", "2019-06-07T01:30:12+02:00"),
        ("Fri Jun  7 01:30:12 CEST 2019", "2019-06-07T01:30:12"),
        ("6/27/2019 1:30", "2019-06-27T01:30:00"),
    ],
)
def test_date_is_converted_to_iso(raw_date, expected):
    assert to_iso_date(raw_date) == expected


@pytest.mark.parametrize(
    "raw_date",
    ["D:00000000000000Z", "D:16010101000000Z", "D:20191340", "D:2019060", "6/7/2019", "June 2019", "today"],
)
def test_invalid_or_ambiguous_date_is_empty(raw_date):
    assert to_iso_date(raw_date) == ""


def test_invalid_info_dates_are_replaced_from_xmp_or_omitted():
    document = pymupdf.open(stream=build_page_pdf((72, 100, "Tides")))
    document.set_metadata({"creationDate": "unknown", "modDate": "unknown"})
    document.set_xml_metadata(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/"'
        ' xmp:CreateDate="2021-04-09T08:00:00.5Z"/></rdf:RDF>'
    )
    pdfinfo = derive_json(document.tobytes(), Asset.METADATA)["metadata"]["pdfinfo"]
    assert pdfinfo["creation_date"] == "2021-04-09T08:00:00+00:00"
    assert "mod_date" not in pdfinfo
