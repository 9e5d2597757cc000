import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.bibliography.file_names import get_file_name
from blobproc_assets.bibliography.record import BibliographicRecord, parse_doi
from blobproc_assets.bibliography.tei_header import read_record
from blobproc_assets.models import Capture

GROBID_TEI = """<?xml version="1.0" encoding="UTF-8"?>
<TEI xml:space="preserve" xmlns="http://www.tei-c.org/ns/1.0"><teiHeader xml:lang="en"><fileDesc>
<titleStmt><title level="a" type="main">Tides &amp; Dunes</title></titleStmt>
<publicationStmt><date type="published" when="2019-03-04">4 March 2019</date></publicationStmt>
<sourceDesc><biblStruct><analytic>
  <author><persName><forename type="first">Zoë</forename><forename type="middle">M</forename>
    <surname>Núñez</surname></persName><email>z@example.org</email></author>
  <author><affiliation><orgName>An Institute</orgName></affiliation></author>
  <title level="a" type="main">Tides &amp; Dunes</title></analytic>
  <monogr><title level="j" type="main">Coastal Studies</title><title level="j" type="abbrev">C. S.</title>
    <imprint><biblScope unit="volume">12</biblScope><biblScope unit="issue">3</biblScope>
    <date/></imprint></monogr>
  <idno type="MD5">00</idno><idno type="DOI">10.5555/ABC.1</idno></biblStruct></sourceDesc></fileDesc>
<profileDesc><textClass><keywords><term>sand</term><term>sea level</term></keywords></textClass>
<abstract><div><p><s>First.</s><s>Second.</s></p></div></abstract></profileDesc></teiHeader>
<text><back><div><listBibl><biblStruct xml:id="b0"/><biblStruct xml:id="b1"/></listBibl></div></back></text>
</TEI>""".encode()


def test_grobid_header_gives_every_field():
    assert read_record(GROBID_TEI) == BibliographicRecord(
        title="Tides & Dunes",
        authors=("Zoë M Núñez",),
        doi="10.5555/abc.1",
        date="2019-03-04",
        venue="Coastal Studies",
        volume="12",
        issue="3",
        abstract="First. Second.",
        keywords=("sand", "sea level"),
        reference_count=2,
    )


@given(st.integers(0, len(GROBID_TEI)), st.binary(max_size=4))
def test_damaged_tei_gives_a_record(offset, damage):
    assert isinstance(
        read_record(GROBID_TEI[:offset] + damage + GROBID_TEI[offset + 3 :]), BibliographicRecord
    )


@pytest.mark.parametrize(
    "text", ["10.5555", "doi", "https://example.org/10.5555/a", "10.5555/a b", "10.5555/a%00b"]
)
def test_other_text_is_not_a_doi(text):
    assert parse_doi(text) is None


@pytest.mark.parametrize(
    ("captures", "expected_name"),
    [
        ([], ""),
        ([Capture("upload", "https://example.org")], ""),
        ([Capture("upload", "https://example.org/a/caf%C3%A9.pdf?x=/y#z")], "café.pdf"),
        (
            [Capture("upload", "https://example.org/1"), Capture("files", record_id="a/50%25.pdf")],
            "50%25.pdf",
        ),
    ],
)
def test_file_name_comes_from_a_path_or_else_a_url(captures, expected_name):
    assert get_file_name(captures) == expected_name
