"""Reading a file by byte ranges gives the results of a sequential read."""

import gzip
import os
import random
from contextlib import closing

import pytest

from blobproc_assets.importers import job, range_reader, reader_process
from blobproc_assets.importers.events import ResumePoint
from blobproc_assets.importers.payload_filter import PayloadFilter
from blobproc_assets.importers.range_reader import RangeReader, ReadTask
from blobproc_assets.importers.reader_process import ReaderProcesses
from blobproc_assets.importers.spooler import SpooledDocument, Spooler
from blobproc_assets.importers.warc_reader import WarcReader
from blobproc_assets.spool.files import Spool
from blobproc_assets_tests.spool.test_spool import drain_journal
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_response,
    build_revisit,
    build_segments,
    build_warc,
    compress_zstd,
    compute_digest,
    gzip_records,
    load_captures,
    run_import,
    write_file,
)

WARC_READER = WarcReader(PayloadFilter(2**20), "test")
COMPRESSORS = {"warc.gz": gzip_records, "warc.zst": compress_zstd, "warc": bytes}


@pytest.fixture(scope="module")
def processes():
    with ReaderProcesses() as pool:
        yield pool


def generate_archive(rng, extension):
    """Mix plain records with nested archives, shared members, blank lines and damage."""
    compress = COMPRESSORS[extension]

    def build_document():
        number = rng.getrandbits(32)
        return build_response(f"http://a/{number}.pdf", build_minimal_pdf(number, rng.randint(10, 3000)))

    def build_nested_archive():
        body = b"\0" * 70_000 * rng.randint(0, 1) + b"".join(compress(build_document()) for _ in range(4))
        record = build_response("http://a/nested", b"tar" + body, "Content-Type: application/x-tar")
        return gzip.compress(record, 0) if extension == "warc.gz" else compress(record)

    def build_corrupt_record():
        data = bytearray(rng.choice([compress(build_document()), build_nested_archive()]))
        data[rng.randrange(len(data))] ^= 0xFF
        return bytes(data)

    builders = [
        *[lambda: compress(build_document())] * 5,
        build_nested_archive,
        build_nested_archive,
        build_corrupt_record,
        lambda: compress(build_document())[: rng.randint(1, 300)],
        lambda: compress(build_document() + build_document() + build_document()),
        lambda: compress(build_revisit("http://a/", Payload_Digest=f"sha1:{compute_digest(b'a')}")),
        lambda: b"".join(map(compress, build_segments("http://a/s", build_minimal_pdf(), [500]))),
        lambda: rng.choice([b"\r\n", b"\x1f\x8b\x08", rng.randbytes(2000), build_document()]),
    ]
    return b"".join(rng.choice(builders)() for _ in range(rng.randint(1, 25)))


def read_sequentially(path, offset=0):
    with path.open("rb") as file:
        return list(Spooler(None).iter_results(str(path), WARC_READER.iter_events(file, str(path), offset)))


def omit_resume_points(results):
    return [result for result in results if not isinstance(result, ResumePoint)]


def get_positions(results):
    return [result.position for result in results if isinstance(result, ResumePoint)]


def list_partials(spool_root):
    return list(spool_root.glob(".blobproc/partial/*"))


@pytest.mark.parametrize("extension", COMPRESSORS)
@pytest.mark.parametrize("seed", range(12))
def test_ranges_give_the_sequential_results(processes, tmp_path, monkeypatch, extension, seed):
    rng, spool = random.Random(seed), Spool(tmp_path / "spool")
    path = write_file(tmp_path / f"a.{extension}", generate_archive(rng, extension))
    size, offset = path.stat().st_size, rng.choice([0, 0, *get_positions(read_sequentially(path))[:1]])
    monkeypatch.setattr(reader_process, "RANGE_BYTES", size // rng.randint(2, 40) + 1)
    task = ReadTask(WARC_READER, str(path), offset, spool.root)

    results = list(processes.iter_results(task, size, rng.randint(2, 3), lambda _: True))

    expected = read_sequentially(path, offset)
    assert omit_resume_points(results) == omit_resume_points(expected)
    assert set(get_positions(results)) <= set(get_positions(expected))
    assert get_positions(results) == sorted(get_positions(results))
    sha1s = [result.sha1 for result in expected if isinstance(result, SpooledDocument)]
    assert sorted(receipt.sha1 for receipt in drain_journal(spool.journal)) == sorted(sha1s)
    assert {file.sha1 for file in spool.walk()} == set(sha1s)


def test_prefetch_is_bounded_and_commits_only_once_its_offset_is_confirmed(tmp_path, monkeypatch):
    monkeypatch.setattr(range_reader, "MAX_PREFETCHED_DOCUMENTS", 3)
    monkeypatch.setattr(range_reader, "_BATCH_DURATION_S", 60)
    path, spool = write_file(tmp_path / "a.warc.gz", build_warc(6)), Spool(tmp_path / "spool")
    with closing(RangeReader()) as reader:
        reader.prefetch(ReadTask(WARC_READER, str(path), 1, spool.root, 2**20))
        staged_inodes = {partial.stat().st_ino for partial in list_partials(spool.root)}
        assert len(staged_inodes) == 3
        assert spool.count_files() == 0
        reader.read_batch(ReadTask(WARC_READER, str(path), len(build_warc(1)), spool.root, 2**20))
    assert spool.count_files() == 5
    assert staged_inodes < {file.stat.st_ino for file in spool.walk()}


def test_cancellation_leaves_no_prefetched_document(tmp_path, monkeypatch):
    monkeypatch.setattr(reader_process, "RANGE_BYTES", len(build_warc(2)))
    path, spool, results = write_file(tmp_path / "a.warc.gz", build_warc(8)), Spool(tmp_path / "spool"), []
    task = ReadTask(WARC_READER, str(path), 0, spool.root)
    with ReaderProcesses() as pool:
        for result in pool.iter_results(task, path.stat().st_size, 2, lambda _: not results):
            results.append(result)
    assert 0 < spool.count_files() <= 2
    assert not list_partials(spool.root)


def test_import_joins_segments_and_revisits_across_ranges(installation, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MIN_BYTES_FOR_PROCESSES", 0)
    monkeypatch.setattr(reader_process, "RANGE_BYTES", 1500)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    pdf, segmented_pdf = build_minimal_pdf(0), build_minimal_pdf("segmented", 6000)
    revisit = build_revisit("http://a/again", Payload_Digest=f"sha1:{compute_digest(pdf)}")
    segments = build_segments("http://a/s", segmented_pdf, [2000, 4000])
    path = write_file(tmp_path / "a.warc.gz", gzip_records(revisit, *segments) + build_warc(5))
    report = run_import(installation, path)
    assert report.state == "complete"
    assert report.documents == 6
    assert report.bytes_read == path.stat().st_size
    assert len(load_captures(installation, pdf)) == 2
    assert len(load_captures(installation, segmented_pdf)) == 1
