"""Segmented WARC records."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.catalog import imports
from blobproc_assets.importers import job
from blobproc_assets.importers.blobfetch import BlobfetchJob
from blobproc_assets.settings.imports import ImportSettings
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_response,
    build_segments,
    build_zstd_frames,
    gzip_records,
    load_captures,
    run_import,
    write_file,
)

PDF, OTHER_PDF = build_minimal_pdf(), build_minimal_pdf(1)
SEGMENTS = build_segments("http://a/", PDF, [500, 1200])
ENCODERS = {
    "plain.warc": lambda *records: b"".join(records),
    "members.warc.gz": gzip_records,
    "whole.warc.gz": lambda *records: gzip.compress(b"".join(records)),
    "frames.warc.zst": lambda *records: b"".join(build_zstd_frames(*records)),
}


@pytest.mark.parametrize("in_processes", [False, True])
def test_segments_in_separate_files_are_joined_once(installation, tmp_path, monkeypatch, in_processes):
    monkeypatch.setattr(job, "MIN_BYTES_FOR_PROCESSES", 0 if in_processes else 2**30)
    write_file(tmp_path / "in/a.warc.gz", gzip_records(*SEGMENTS[1:], build_response("http://b/", OTHER_PDF)))
    first_path = write_file(tmp_path / "in/b.warc", SEGMENTS[0])
    report = run_import(installation, tmp_path / "in", keep_pointers=True)
    assert report.state == "complete"
    assert report.documents == 2
    [capture] = load_captures(installation, PDF)
    assert capture.warc == str(first_path)
    assert not capture.truncated
    assert not capture.holds_original
    assert run_import(installation, tmp_path / "in", keep_pointers=True).already_imported == 2


def test_missing_segment_is_reported_until_its_file_arrives(installation, tmp_path):
    write_file(tmp_path / "in/a.warc", SEGMENTS[0] + SEGMENTS[2])
    report = run_import(installation, tmp_path / "in")
    assert report.truncated == 1
    assert report.problems[0].reason.startswith("segment 2 of the record")
    write_file(tmp_path / "in/b.warc", SEGMENTS[1])
    assert run_import(installation, tmp_path / "in").state == "complete"
    assert len(load_captures(installation, PDF)) == 1
    assert list(imports.iter_truncated_urls(installation.catalog)) == []


def test_segments_are_joined_again_when_one_file_was_read_partly(create_installation, site):
    second = b"".join(SEGMENTS[1:]) + build_response("http://b/", build_minimal_pdf(2, 3_000_000))
    cut_response = (200, {"Content-Length": len(second)}, second[:2_500_000])
    site.pages = {"/a.warc": SEGMENTS[0], "/b.warc": [second, cut_response, (404, {}, b""), second]}
    installation, urls = create_installation(), [f"{site.url}/a.warc", f"{site.url}/b.warc"]
    assert run_import(installation, *urls).state == "partial"
    assert len(load_captures(installation, PDF)) == 1
    assert run_import(installation, *urls).state == "complete"


def test_continuation_without_first_segment_is_reported(installation, tmp_path):
    report = run_import(installation, write_file(tmp_path / "a.warc", b"".join(SEGMENTS[1:])))
    assert report.documents == 0
    assert report.problems[0].reason.startswith("segment 1 of the record")


def test_truncation_header_of_last_segment_marks_the_capture(installation, tmp_path):
    segments = build_segments("http://a/", PDF[:1500], [500], Truncated="length")
    assert run_import(installation, write_file(tmp_path / "a.warc", b"".join(segments))).truncated == 1


def test_cdx_line_of_first_segment_yields_the_whole_document(installation, tmp_path):
    write_file(tmp_path / "a.warc", b"".join(SEGMENTS))
    line = f"a)/ 20260501120000 http://a/ application/pdf 200 - - - {len(SEGMENTS[0])} 0 a.warc\n"
    assert run_import(installation, write_file(tmp_path / "a.cdx", line)).state == "complete"
    assert len(load_captures(installation, PDF)) == 1


@given(
    split_offsets=st.lists(st.integers(0, len(PDF)), min_size=1, max_size=5).map(sorted),
    name=st.sampled_from(list(ENCODERS)),
    random=st.randoms(use_true_random=False),
)
def test_any_split_and_order_yields_the_original_bytes(tmp_path_factory, split_offsets, name, random):
    records = build_segments("http://a/", PDF, split_offsets)
    records += build_segments("http://b/", OTHER_PDF, split_offsets)
    random.shuffle(records)
    directory, split_index = tmp_path_factory.mktemp("segments"), random.randrange(1, len(records))
    write_file(directory / f"1-{name}", ENCODERS[name](*records[:split_index]))
    write_file(directory / f"2-{name}", ENCODERS[name](*records[split_index:]))
    deliveries = []
    sinks = [lambda content, url: deliveries.append((url, content.read()))]
    with FileOpener(ImportSettings(), None, None) as opener:
        BlobfetchJob(opener, sinks, None, pytest.fail).run(str(directory))
    assert sorted(deliveries) == [("http://a/", PDF), ("http://b/", OTHER_PDF)]
