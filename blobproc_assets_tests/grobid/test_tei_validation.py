import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.grobid.client import ResponseKind, classify_response
from blobproc_assets.grobid.tei_validation import EmptyTei, MalformedTei, TeiSummary, summarize_tei
from blobproc_assets.models import Status
from blobproc_assets_tests.support.fake_grobid import build_expected_tei

VALID_TEI = build_expected_tei("abc")


def build_tei(text, doctype=""):
    return f'{doctype}<TEI xmlns="http://www.tei-c.org/ns/1.0"><text>{text}</text></TEI>'.encode()


def test_summary_has_fields_of_valid_tei():
    assert summarize_tei(VALID_TEI) == TeiSummary(
        version="0.8.2",
        revision="0.8.2",
        title="Document abc",
        authors=("Author One", "Author Two"),
        abstract="This is the abstract of document abc.",
        references=10,
        body_characters=len(" ".join(["Section A paragraph of document abc."] * 10)),
    )


@pytest.mark.parametrize(
    ("xml", "expected_type"),
    [
        (b" \n", EmptyTei),
        (build_tei("<body> </body><back><listBibl><!-- none --></listBibl></back>"), EmptyTei),
        (build_tei("<back><div>Only an annex</div></back>"), TeiSummary),
        (build_tei('<body><p xml:id="a">One</p><p xml:id="a">Two</p></body>'), TeiSummary),
        (build_tei("<body>R & D</body>"), MalformedTei),
        (b"[NO_BLOCKS] PDF parsing resulted in empty content", MalformedTei),
        (b"<html><body>503</body></html>", MalformedTei),
        (build_tei("<body>&word;</body>", '<!DOCTYPE TEI [<!ENTITY word "expanded">]>'), MalformedTei),
    ],
)
def test_xml_is_classified_as_valid_empty_or_malformed(xml, expected_type):
    assert isinstance(summarize_tei(xml), expected_type)


@given(st.integers(0, len(VALID_TEI.rstrip()) - 1))
def test_truncated_response_is_retryable_failure(length):
    response = classify_response(200, VALID_TEI[:length])
    assert response.kind == ResponseKind.FAILED
    assert response.tei is None


@given(
    st.sampled_from([200, 204, 302, 400, 500, 503]), st.integers(0, len(VALID_TEI)), st.binary(max_size=20)
)
def test_any_response_has_tei_or_reason(status_code, offset, noise):
    response = classify_response(status_code, VALID_TEI[:offset] + noise + VALID_TEI[offset:])
    assert (response.tei is not None) == (response.status == Status.SUCCESS) == (not response.reason)
    assert status_code == 200 or response.tei is None


def test_error_code_is_read_from_json_body():
    assert classify_response(409, b'{"type": "NO_BLOCKS", "code": 409}').status == Status.NEEDS_OCR


def test_real_grobid_output_is_valid(corpus):
    summaries = [summarize_tei(path.read_bytes()) for path in (corpus / "papers").glob("*.tei.xml")]
    assert summaries
    assert all(summary.version and summary.body_characters for summary in summaries)
    assert sum(
        bool(summary.title and summary.authors and summary.references) for summary in summaries
    ) > 0.8 * len(summaries)
