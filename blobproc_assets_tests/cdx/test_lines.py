import gzip
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.cdx import lines
from blobproc_assets.cdx.lines import BadLine, CdxLine
from blobproc_assets.errors import InputError

DIGEST = "VL2MMHO4YXUKFWV63YHTWSBM3GXKSQ2N"
FIRST_FIELDS = f"org,example)/a 20200102030405 http://example.org/a application/pdf 200 {DIGEST}"
LINE = f"{FIRST_FIELDS} - - 12 34 a.warc.gz"
EXPECTED = CdxLine(*LINE.split())


def parse_lines(data, on_bad=None):
    return list(lines.read_lines(io.BytesIO(data if isinstance(data, bytes) else data.encode()), on_bad))


@pytest.mark.parametrize(
    ("text", "differences"),
    [
        (LINE, {}),
        (f"{FIRST_FIELDS} - - 34 a.warc.gz", {"length": "-"}),
        (f"{FIRST_FIELDS} - 34 a.warc.gz", {"length": "-"}),
        (f"{FIRST_FIELDS} 12", {"offset": "-", "filename": "-"}),
        (f"{LINE} 5 6 b", {"original_length": "5", "original_offset": "6", "original_filename": "b"}),
        (LINE.replace(DIGEST, f"sha1:{DIGEST}"), {}),
        (LINE.replace("20200102030405", "2020"), {"timestamp": "20200101000000"}),
        (LINE.replace("20200102030405", "20200000000000"), {"timestamp": "20200101000000"}),
        (LINE.replace(" ", "\t"), {}),
        (
            " CDX a b a m s k r M V g u\n"
            f"{FIRST_FIELDS.replace('org,example)', 'http://example.org')} - - 34 a.warc.gz <id>",
            {"urlkey": "-", "length": "-"},
        ),
        (
            'org,example)/a 20200102030405 {"url": "http://example.org/a", "mimetype": "application/pdf", '
            f'"status": 200, "digest": "sha1:{DIGEST}", "length": 12, "offset": "34", '
            '"filename": "a.warc.gz", "note": "a  b"}',
            {"extra": '{"note": "a  b"}'},
        ),
    ],
)
def test_every_layout_yields_the_same_fields(text, differences):
    assert parse_lines(text) == [EXPECTED._replace(**differences)]


def test_properties_convert_field_types():
    assert EXPECTED.sha1 == "aaf4c61ddcc5e8a2dabede0f3b482cd9aea9434d"
    assert EXPECTED.captured_at == datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert EXPECTED.warc_offset == 34
    assert EXPECTED.warc_length == 12
    assert EXPECTED._replace(digest="sha256:00").sha1 is None


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_legends_comments_and_blank_lines_are_skipped(newline):
    text = newline.join(
        ["\ufeff CDX N b a m s k r M S V g", "# a note", "", f" {LINE}  ", "!meta 0 {}", LINE]
    )
    assert parse_lines(text) == [EXPECTED] * 2


@pytest.mark.parametrize(
    ("bad_line", "reason"),
    [
        ("two words", "found 2"),
        (LINE.rpartition(" ")[0], "file name"),
        (f"{FIRST_FIELDS} - - 12", "file name"),
        (LINE.replace("20200102", "20201302"), "invalid timestamp"),
        (LINE.replace("030405", "030405123"), "invalid timestamp"),
        (LINE.replace(" 34 ", " 3x "), "offset"),
        ("a 2020 {broken", "JSON"),
        ("a 2020 {}", "no URL"),
        pytest.param("x" * 300_000, "longer than", id="long"),
    ],
)
def test_bad_line_error_has_line_number(bad_line, reason):
    text = f"{LINE}\n\n{bad_line}\n{LINE}\n"
    with pytest.raises(BadLine, match=f"line 3: .*{reason}"):
        parse_lines(text)
    bad_lines = []
    assert parse_lines(text, bad_lines.append) == [EXPECTED] * 2
    assert [error.number for error in bad_lines] == [3]


def test_non_utf8_bytes_are_percent_encoded():
    assert parse_lines(LINE.replace("org/a", "org/é").encode("latin-1"))[0].url == "http://example.org/%E9"


@given(st.integers(0, len(LINE) + 20))
def test_gzip_members_may_end_anywhere(offset):
    data = f"{LINE}\n{LINE}\n".encode()
    assert parse_lines(gzip.compress(data[:offset]) + gzip.compress(data[offset:])) == [EXPECTED] * 2


def test_zipnum_member_without_final_newline_is_parsed():
    assert parse_lines(gzip.compress(LINE.encode()) * 3) == [EXPECTED] * 3


def test_gzip_is_rejected_if_truncated_or_a_bomb():
    with pytest.raises(InputError, match="truncated"):
        parse_lines(gzip.compress(LINE.encode())[:-9])
    with pytest.raises(InputError, match="expands"):
        parse_lines(gzip.compress((b"#" * 100_000 + b"\n") * 400))


@given(st.integers(0, len(LINE)), st.binary(max_size=8) | st.text(max_size=8).map(str.encode))
def test_corrupt_line_is_rejected_or_has_printable_fields(offset, noise):
    for line in parse_lines(LINE[:offset].encode() + noise + LINE[offset:].encode(), lambda _: None):
        assert line.captured_at
        assert not set("".join(line).encode()) & set(range(32))


def test_corpus_files_have_expected_line_counts(corpus):
    counts = {"iana.cdx": 171, "iana.cdxj": 171, "sandcrawler-papers.cdx": 12, "zipnum-sample.cdx.gz": 188}
    actual_counts = {
        file.name: len(parse_lines(file.read_bytes())) for file in (corpus / "crawl").glob("*.cdx*")
    }
    assert counts.items() <= actual_counts.items()
