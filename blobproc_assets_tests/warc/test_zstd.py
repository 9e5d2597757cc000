import io
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.streams.ranged_file import FileUnreadable
from blobproc_assets.warc.payloads import Payload
from blobproc_assets.warc.records import DamagedRecord, IntactRecord, scan_records
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_response,
    build_skippable_frame,
    build_zstd_frames,
    compress_zstd,
    train_zstd_dictionary,
)

PDFS = [build_minimal_pdf(seed) for seed in range(4)]
RECORDS = [build_response(f"http://a/{index}", pdf) for index, pdf in enumerate(PDFS)]
EXTENSION_FRAME = build_skippable_frame(b"padding", 0x184D2A50)


def scan_bytes(data, offset=0):
    def read_body(record):
        return b"".join(Payload.from_record(record, 2**30))

    return list(scan_records(io.BytesIO(data), read_body, offset, "a.warc.zst"))


def compress_in_frames(data, split_offsets):
    offsets = [0, *sorted(offset % len(data) for offset in split_offsets), len(data)]
    return b"".join(compress_zstd(data[start:end]) for start, end in pairwise(offsets))


@pytest.mark.parametrize("dictionary_form", ["absent", "raw", "compressed"])
def test_each_record_is_readable_at_its_offset(dictionary_form):
    header, *frames = build_zstd_frames(*RECORDS)
    if dictionary_form == "raw":
        header = build_skippable_frame(train_zstd_dictionary().dict_content)
    elif dictionary_form == "absent":
        header, frames = b"", list(map(compress_zstd, RECORDS))
    data = header + EXTENSION_FRAME.join(frames)
    records = scan_bytes(data)
    assert [record.value for record in records] == PDFS
    assert [record.length for record in records] == list(map(len, frames))
    for index, record in enumerate(records):
        assert [later.value for later in scan_bytes(data, record.offset)] == PDFS[index:]


def test_records_larger_than_the_buffers_have_exact_lengths():
    pdfs = [build_minimal_pdf(size=3_000_000), b"%PDF-" + bytes(5_000_000), PDFS[0]]
    frames = [compress_zstd(build_response("http://a/", pdf)) for pdf in pdfs]
    records = scan_bytes(b"".join(frames))
    assert [record.value for record in records] == pdfs
    assert [record.length for record in records] == list(map(len, frames))


def test_record_with_separate_body_and_terminator_frames_is_addressable():
    records = [compress_in_frames(record, [1000, -4]) for record in RECORDS]
    assert [record.length for record in scan_bytes(b"".join(records))] == list(map(len, records))


@given(st.lists(st.integers(0, 10_000), max_size=12))
def test_frame_boundaries_do_not_affect_the_records(split_offsets):
    data = compress_in_frames(b"".join(RECORDS), split_offsets)
    records = scan_bytes(data)
    assert [record.value for record in records] == PDFS
    for index, record in enumerate(records):
        resumed_values = [later.value for later in scan_bytes(data, record.resume_at)]
        assert resumed_values[len(resumed_values) - len(PDFS[index + 1 :]) :] == PDFS[index + 1 :]


@given(st.integers(0, 9000), st.integers(0, 500), st.binary(max_size=20))
def test_corruption_never_yields_wrong_bytes_or_silent_loss(start, length, insertion):
    header, *frames = build_zstd_frames(*RECORDS)
    data = b"".join(frames[:-1])
    start %= len(data)
    records = scan_bytes(header + data[:start] + insertion + data[start + length :] + frames[-1])
    bodies = [record.value for record in records if isinstance(record, IntactRecord)]
    assert set(bodies) <= set(PDFS)
    assert bodies[-1] == PDFS[-1]
    assert bodies == PDFS or any(isinstance(record, DamagedRecord) for record in records)


@pytest.mark.parametrize(
    "header",
    [
        build_skippable_frame(b"not a dictionary"),
        build_skippable_frame(compress_zstd(bytes(40 * 2**20))),
        build_skippable_frame(bytes(100_000))[:20],
    ],
    ids=["invalid", "oversized", "truncated"],
)
def test_bad_dictionary_makes_the_file_unreadable(header):
    with pytest.raises(FileUnreadable, match="Zstandard dictionary"):
        scan_bytes(header + compress_zstd(RECORDS[0]))
