import gzip
import io
import zlib

import pytest
from fastwarc.stream_io import BrotliWriter, ZstdWriter
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.streams.http_client import is_public
from blobproc_assets.warc.payloads import Payload, PayloadTooLarge, PayloadUndecodable
from blobproc_assets.warc.records import DamagedRecord, IntactRecord, scan_records
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_record,
    build_response,
    encode_chunked,
    gzip_records,
)

PDF = build_minimal_pdf(size=20_000)
RECORDS = [build_response(f"http://example.org/{n}", build_minimal_pdf(n)) for n in range(4)]


def read_body(record):
    payload = Payload.from_record(record, 2**30)
    try:
        return b"".join(payload), payload.truncated
    except (PayloadUndecodable, PayloadTooLarge) as error:
        return type(error), False


def scan_bytes(data, offset=0):
    return list(scan_records(io.BytesIO(data), read_body, offset))


def get_bodies(results):
    return [result.value[0] for result in results if isinstance(result, IntactRecord)]


def encode_with(writer, data):
    class UnclosedBuffer(io.BytesIO):
        def close(self):
            pass

    with writer(buffer := UnclosedBuffer()) as stream:
        stream.write(data)
    return buffer.getvalue()


CHUNKED, GZIP = "Transfer-Encoding: chunked", "Content-Encoding: gzip"
ENCODINGS = {
    "plain": ("Server: x", PDF),
    "chunked": (CHUNKED, encode_chunked(PDF)),
    "falsely declared chunked": (CHUNKED, PDF),
    "undeclared chunked": ("Server: x", encode_chunked(PDF)),
    "gzip": (GZIP, gzip.compress(PDF)),
    "falsely declared gzip": (f"{GZIP}\r\nContent-Length: 99999", PDF),
    "undeclared double gzip": ("Server: x", gzip.compress(gzip.compress(PDF))),
    "gzip and chunked": (f"{GZIP}\r\n{CHUNKED}", encode_chunked(gzip.compress(PDF))),
    "zlib": ("Content-Encoding: deflate", zlib.compress(PDF)),
    "deflate": ("Content-Encoding: deflate", zlib.compress(PDF, wbits=-15)),
    "brotli": ("Content-Encoding: br", encode_with(BrotliWriter, PDF)),
    "zstd": ("Content-Encoding: zstd", encode_with(ZstdWriter, PDF)),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_decodes_to_same_bytes(encoding):
    http_headers, body = ENCODINGS[encoding]
    assert scan_bytes(build_response("http://a/", body, http_headers))[0].value == (PDF, False)


@pytest.mark.parametrize("encoding", ["chunked", "gzip", "gzip and chunked", "zlib", "brotli"])
def test_truncated_encoding_yields_flagged_prefix(encoding):
    http_headers, body = ENCODINGS[encoding]
    start, truncated = scan_bytes(build_response("http://a/", body[:8000], http_headers))[0].value
    assert truncated
    assert start
    assert PDF.startswith(start)


def test_truncation_is_detected_from_header_and_content_length():
    data = build_response("http://a/", PDF, Truncated="length") + build_response(
        "http://a/", PDF, "Content-Length: 30000"
    )
    assert [result.value[1] for result in scan_bytes(data)] == [True, True]


def test_bare_line_feeds_and_interim_responses_are_parsed():
    block = b"HTTP/1.1 100 Continue\n\nHTTP/1.0  200\nTransfer-Encoding: chunked\n\n" + encode_chunked(PDF)
    assert get_bodies(scan_bytes(build_record("response", "http://a/", block))) == [PDF]


def test_encoded_body_is_rejected_if_corrupt_or_a_bomb():
    damaged_bytes = bytearray(gzip.compress(PDF))
    damaged_bytes[-6] ^= 1
    bomb = gzip.compress(gzip.compress(bytes(2**20)) * 80)
    data = build_response("http://a/", bytes(damaged_bytes), GZIP) + build_response("http://a/", bomb, GZIP)
    assert get_bodies(scan_bytes(data)) == [PayloadUndecodable, PayloadTooLarge]


@pytest.mark.parametrize("pack", [bytes, gzip_records])
def test_offsets_and_lengths_frame_each_record(pack):
    data = b"".join(map(pack, RECORDS))
    for number, record in enumerate(scan_bytes(data)):
        assert get_bodies(scan_bytes(data[record.offset : record.offset + record.length])) == [
            build_minimal_pdf(number)
        ]
        assert len(scan_bytes(data, record.resume_at)) == 3 - number


@pytest.mark.parametrize("pack", [bytes, gzip_records])
@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:-400], lambda data: data[:600] + data[700:], lambda data: b"?" + data[1:]]
)
def test_scan_reports_offset_of_damage_and_resynchronizes(pack, corrupt):
    first, second, *remaining = map(pack, RECORDS)
    results = scan_bytes(b"".join([first, corrupt(second), *remaining]))
    assert [result.offset for result in results if isinstance(result, DamagedRecord)] == [len(first)]
    assert get_bodies(results) == [build_minimal_pdf(0), build_minimal_pdf(2), build_minimal_pdf(3)]


def test_single_member_gzip_is_read_without_record_lengths():
    results = scan_bytes(gzip.compress(b"".join(RECORDS)))
    assert get_bodies(results) == list(map(build_minimal_pdf, range(4)))
    assert {result.length for result in results} == {None}


@pytest.mark.parametrize("fields", [b"", b" 200 - - 0 a.arc"])
def test_both_arc_versions_are_read(fields):
    block = b"HTTP/1.0 200 OK\r\n\r\n" + PDF
    line = b"http://a/b c.pdf 192.0.2.1 20080430204825 application/pdf%s %d\n" % (fields, len(block))
    data = b"filedesc://a.arc 0.0.0.0 20080430204825 text/plain 4\n1 0\n\n" + line + block + b"\n"
    _, record = scan_records(
        io.BytesIO(data), lambda record: (record.url, record.get_time().year, read_body(record)[0])
    )
    assert record.value == ("http://a/b c.pdf", 2008, PDF)


@given(st.integers(0, 9000), st.integers(0, 3000), st.binary(max_size=20))
def test_gzip_corruption_never_yields_wrong_bytes_or_silent_loss(start, length, insert):
    data = gzip_records(*RECORDS)
    results = scan_bytes(data[: start % len(data)] + insert + data[start % len(data) + min(length, 500) :])
    assert set(get_bodies(results)) <= set(map(build_minimal_pdf, range(4)))
    assert len(get_bodies(results)) == 4 or any(isinstance(result, DamagedRecord) for result in results)


@given(
    st.sampled_from([http_headers for http_headers, _ in ENCODINGS.values()]),
    st.sampled_from([b"", b"5\r\n"]),
    st.binary(),
)
def test_arbitrary_body_does_not_affect_next_record(http_headers, start, body):
    assert get_bodies(scan_bytes(build_response("http://a/", start + body, http_headers) + RECORDS[0]))[
        1
    ] == build_minimal_pdf(0)


def test_private_and_reserved_addresses_are_not_public():
    addresses = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 ::
        fe80::1%1 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::127.0.0.1"""
    assert list(filter(is_public, addresses.split())) == []


def test_global_addresses_are_public():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


@pytest.mark.parametrize(
    ("raw_date", "expected"),
    [
        ("2016", "2016-01-01T00:00"),
        ("2016-03", "2016-03-01T00:00"),
        ("2016-03-11T23:24Z", "2016-03-11T23:24"),
    ],
)
def test_warc_date_of_any_granularity_is_parsed(raw_date, expected):
    data = build_response("http://a/", PDF, Date=raw_date)
    [record] = scan_records(io.BytesIO(data), lambda record: record.get_time())
    assert record.value.isoformat() == f"{expected}:00+00:00"
