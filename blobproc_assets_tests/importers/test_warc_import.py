import gzip
import io
import os
import zipfile
from random import Random

import pytest

from blobproc_assets.catalog import derivatives, imports
from blobproc_assets.catalog.schema.imports import revisits
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import originals, takedown
from blobproc_assets.errors import InputError, SpoolUnavailable
from blobproc_assets.importers import job, reader_process
from blobproc_assets.importers.report import load_recent_reports, load_report
from blobproc_assets.maintenance.verification import verify_objects
from blobproc_assets.models import Asset, Status
from blobproc_assets.options import FetchOptions
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.warc_builder import (
    DATE,
    build_minimal_pdf,
    build_response,
    build_revisit,
    build_warc,
    build_zstd_frames,
    compress_zstd,
    compute_digest,
    encode_chunked,
    gzip_records,
    load_captures,
    run_import,
    write_file,
)

HTML = "Content-Type: text/html"


def test_one_pdf_in_four_encodings_is_one_document(installation, tmp_path):
    paper = samples.build_paper()
    warc = gzip_records(
        build_response("http://a/plain", paper),
        build_response("http://a/chunked", encode_chunked(paper), "Transfer-Encoding: chunked"),
        build_response("http://a/gzipped", gzip.compress(paper), "Content-Encoding: gzip"),
        build_response("http://a/mislabelled", paper, HTML),
        build_response("http://a/login.pdf", samples.build_html_page()),
        build_response("http://a/gone.pdf", build_minimal_pdf(), status=404),
    )
    report = run_import(installation, write_file(tmp_path / "a.warc.gz", warc), label="crawl-1")
    assert report.state == "complete"
    assert report.records == 6
    assert report.documents == 4
    assert report.new == 1
    assert report.skipped == {"not-pdf": 1, "http-status": 1}
    assert [capture.source for capture in load_captures(installation, paper)] == ["crawl-1"] * 4
    assert installation.spool.count_files() == 1
    assert load_report(installation.catalog, report.id) == report


def test_all_formats_import_detects_type_by_content(installation, tmp_path):
    prefixed_pdf = b"<html><body>Notice</body></html>\n" + samples.build_paper()
    warc = build_response("http://a/1", samples.build_html_page(), HTML) + build_response(
        "http://a/2", prefixed_pdf, HTML
    )
    path = write_file(
        tmp_path / "a.warc", warc + build_response("http://a/3", b"var x", "Content-Type: text/css")
    )
    assert run_import(installation, path).new == 1
    assert run_import(installation, path, all_formats=True).new == 1
    pipeline_driver.finish_documents(
        installation, compute_sha1(prefixed_pdf), compute_sha1(samples.build_html_page())
    )
    assert samples.TITLE.encode()[:20] in pipeline_driver.read_stored(
        installation, compute_sha1(prefixed_pdf), "text"
    )
    assert b"Please sign in" in pipeline_driver.read_stored(
        installation, compute_sha1(samples.build_html_page()), "text"
    )


def test_file_is_reread_only_if_changed(installation, warc_file):
    run_import(installation, warc_file)
    second = run_import(installation, warc_file)
    assert second.already_imported == 1
    assert second.records == 0
    assert run_import(installation, warc_file, again=True).new == 0
    assert len(load_captures(installation, build_minimal_pdf(1))) == 1
    assert run_import(installation, write_file(warc_file, build_warc(3))).new == 1


def test_dry_run_counts_documents_and_stores_nothing(installation, warc_file):
    assert run_import(installation, warc_file, dry_run=True).new == 2
    assert installation.spool.count_files() == 0
    assert load_recent_reports(installation.catalog) == []


@pytest.mark.parametrize("in_processes", [False, True])
def test_cancelled_import_resumes_from_checkpoint(create_installation, tmp_path, monkeypatch, in_processes):
    path, first = write_file(tmp_path / "a.warc.gz", build_warc(80)), create_installation()
    monkeypatch.setattr(reader_process, "RANGE_BYTES", len(build_warc(15)))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    monkeypatch.setattr(job, "MIN_BYTES_FOR_PROCESSES", 0 if in_processes else 2**30)
    import_job = job.ImportJob(first, FetchOptions(sources=[str(path)]))

    def cancel_midway(*_):
        if import_job.report.records > 20:
            imports.cancel_import(first.catalog, import_job.report.id)
            first.stopping.wait()

    with monkeypatch.context() as patch:
        patch.setattr(job, "wait_for_disk_space", cancel_midway)
        cancelled_report = import_job.run()
    resumed_report = run_import(create_installation(), path)
    assert cancelled_report.state == "cancelled"
    assert resumed_report.state == "complete"
    assert resumed_report.resumed == 1
    assert first.spool.count_files() == 80
    assert len(load_captures(first, build_minimal_pdf(79))) == 1
    assert 0 < resumed_report.records < 60


def test_corrupt_record_makes_every_import_partial(installation, tmp_path):
    intact_warc = build_warc(1)
    path = write_file(
        tmp_path / "a.warc.gz",
        intact_warc + gzip_records(build_response("http://a/", build_minimal_pdf(8)))[:-300] + build_warc(2),
    )
    report = run_import(installation, path)
    assert report.state == "partial"
    assert report.new == 2
    assert [(problem.where, problem.offset) for problem in report.problems] == [(str(path), len(intact_warc))]
    assert run_import(installation, path).state == "partial"


def test_revisits_are_linked_in_either_order(installation, tmp_path):
    chunked_body = encode_chunked(build_minimal_pdf())
    revisits = [
        build_revisit("http://a/by-digest", Payload_Digest=f"sha1:{compute_digest(build_minimal_pdf())}"),
        build_revisit("http://a/by-digest-as-sent", Payload_Digest=f"sha1:{compute_digest(chunked_body)}"),
        build_revisit(
            "http://a/by-date",
            Payload_Digest=compute_digest(b""),
            Refers_To_Target_URI="http://a/",
            Refers_To_Date=DATE,
        ),
        build_revisit("http://a/page", HTML, Payload_Digest=compute_digest(b"page")),
    ]
    first_report = run_import(installation, write_file(tmp_path / "1.warc.gz", gzip_records(*revisits)))
    assert first_report.revisits == 4
    assert first_report.linked == 0
    assert installation.spool.count_files() == 0
    original = build_response("http://a/", chunked_body, "Transfer-Encoding: chunked")
    assert run_import(installation, write_file(tmp_path / "2.warc", original)).linked == 3
    assert run_import(installation, write_file(tmp_path / "3.warc", revisits[1])).linked == 1
    assert len(load_captures(installation, build_minimal_pdf())) == 5


def test_truncated_urls_are_listed_until_fetched_completely(installation, tmp_path):
    unflagged_pdf = samples.build_truncated_pdf()
    warc = build_response("http://a/1", build_minimal_pdf()[:900], Truncated="length") + build_response(
        "http://a/2", unflagged_pdf
    )
    assert run_import(installation, write_file(tmp_path / "a.warc", warc)).truncated == 1
    pipeline_driver.finish_documents(installation, compute_sha1(unflagged_pdf))
    assert sorted(imports.iter_truncated_urls(installation.catalog)) == ["http://a/1", "http://a/2"]
    pipeline_driver.receive_document(installation, build_minimal_pdf(), "http://a/1")
    assert list(imports.iter_truncated_urls(installation.catalog)) == ["http://a/2"]


def test_oversized_and_forgotten_documents_are_skipped(create_installation, tmp_path):
    installation = create_installation({"imports.max_size": 5000})
    takedown.forget_document(installation, compute_sha1(build_minimal_pdf(1)))
    warc = build_response("http://a/0", build_minimal_pdf(0, 6000)) + build_response(
        "http://a/1", build_minimal_pdf(1)
    )
    assert run_import(installation, write_file(tmp_path / "a.warc", warc)).skipped == {
        "too-large": 1,
        "forgotten": 1,
    }
    assert installation.spool.count_files() == 0


def build_wacz(warc, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        archive.writestr("datapackage.json", "{}")
        archive.writestr("archive/1.warc.gz", build_warc(1))
        archive.writestr("archive/2.warc.gz", warc)
    return data.getvalue()


def build_multi_wacz(*wacz_files, method=zipfile.ZIP_STORED):
    """Follows the collection download of webrecorder/browsertrix: the WACZ files, then the manifest."""
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for index, content in enumerate(wacz_files):
            archive.writestr(f"{index}.wacz", content)
        archive.writestr("datapackage.json", '{"profile": "multi-wacz-package"}')
    return data.getvalue()


def read_original(installation, data):
    with originals.open_original(
        installation, derivatives.load_document(installation.catalog, compute_sha1(data))
    ) as file:
        return file and file.read()


@pytest.mark.parametrize(
    "name", ["a.warc.gz", "a.warc.zst", "stored.wacz", "deflated.wacz", "multi.wacz", "multi-deflated.wacz"]
)
@pytest.mark.parametrize("is_remote", [False, True])
def test_pointer_replaces_stored_copy(installation, tmp_path, site, name, is_remote):
    warc = build_warc(2) + gzip_records(
        build_response("http://a/", encode_chunked(build_minimal_pdf(9)), "Transfer-Encoding: chunked")
    )
    method = zipfile.ZIP_DEFLATED if "deflated" in name else zipfile.ZIP_STORED
    data = build_wacz(warc, method) if "wacz" in name else warc
    if "multi" in name:
        data = build_multi_wacz(data, method=method)
    elif "zst" in name:
        records = (build_response(f"http://a/{seed}", build_minimal_pdf(seed)) for seed in (0, 9, 1))
        data = b"".join(build_zstd_frames(*records))
    site.pages[f"/{name}"] = data
    source = f"{site.url}/{name}" if is_remote else write_file(tmp_path / name, data)
    assert run_import(installation, source, keep_pointers=True).new == 3
    pipeline_driver.finish_documents(installation, sha1 := compute_sha1(build_minimal_pdf(9)), assets=["pdf"])
    row = pipeline_driver.load_derivative(installation, sha1, "pdf")
    assert row.status == Status.SUCCESS
    assert row.key is None
    assert pipeline_driver.read_stored(installation, sha1, "pdf") is None
    assert sha1 not in installation.spool
    assert read_original(installation, build_minimal_pdf(9)) == build_minimal_pdf(9)


def test_broken_pointer_falls_back_to_copy(installation, warc_file):
    run_import(installation, warc_file, keep_pointers=True)
    pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(0)), assets=["pdf"])
    warc_file.unlink()
    pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(1)), assets=["pdf"])
    assert read_original(installation, build_minimal_pdf(0)) is None
    assert pipeline_driver.read_stored(
        installation, compute_sha1(build_minimal_pdf(1)), "pdf"
    ) == build_minimal_pdf(1)


@pytest.mark.parametrize("has_run", [False, True])
def test_import_without_pointers_stores_copy(installation, warc_file, has_run):
    run_import(installation, warc_file, keep_pointers=True)
    if has_run:
        pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(0)), assets=["pdf"])
    run_import(installation, warc_file)
    pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(0)), assets=["pdf"])
    assert pipeline_driver.read_stored(
        installation, compute_sha1(build_minimal_pdf(0)), "pdf"
    ) == build_minimal_pdf(0)


def test_later_pointer_does_not_waive_copy(installation, warc_file):
    run_import(installation, warc_file)
    run_import(installation, warc_file, keep_pointers=True)
    pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(0)), assets=["pdf"])
    assert pipeline_driver.read_stored(
        installation, compute_sha1(build_minimal_pdf(0)), "pdf"
    ) == build_minimal_pdf(0)


def test_verify_reads_through_pointers(installation, warc_file):
    run_import(installation, warc_file, keep_pointers=True)
    pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf(0)), assets=["pdf"])
    intact = verify_objects(installation, [Selection(Asset.PDF)])
    warc_file.unlink()
    damaged = verify_objects(installation, [Selection(Asset.PDF)])
    assert intact.checked == 1
    assert intact.damaged_objects == []
    assert damaged.lost_originals == 1
    assert damaged.damaged_objects[0].object == f"{compute_sha1(build_minimal_pdf(0))} in {warc_file}"


@pytest.mark.parametrize("name", ["a.warc.gz", "a.wacz", "a.cdx"])
def test_repeated_import_restores_lost_original(installation, tmp_path, name):
    pdf = build_minimal_pdf(9)
    sha1, warc = compute_sha1(pdf), gzip_records(build_response("http://a/", pdf))
    write_file(tmp_path / "a.warc.gz", warc)
    write_file(tmp_path / "a.wacz", build_wacz(warc))
    fields = f"application/pdf 200 {compute_digest(pdf)} - - {len(warc)} 0 a.warc.gz"
    write_file(tmp_path / "a.cdx", f"a)/ 20260501120000 http://a/ {fields}\n")
    revisit = build_revisit("http://a/again", Payload_Digest=compute_digest(pdf))
    sources = [tmp_path / name, write_file(tmp_path / "revisits.warc", revisit)]
    run_import(installation, *sources)
    pipeline_driver.finish_documents(installation, sha1, assets=["pdf"])
    installation.store.delete(installation.layout.locate(Asset.PDF, sha1))
    verify_objects(installation, [Selection(Asset.PDF)])
    pipeline_driver.finish_documents(installation, sha1, assets=["pdf"])

    assert run_import(installation, *sources).already_imported == 1
    pipeline_driver.finish_documents(installation, sha1, assets=["pdf"])
    assert pipeline_driver.read_stored(installation, sha1, "pdf") == pdf
    assert run_import(installation, *sources).already_imported == 2


def test_revisit_of_forgotten_document_is_discarded(installation, tmp_path):
    takedown.forget_document(installation, compute_sha1(build_minimal_pdf(0)))
    revisit = build_revisit(
        "http://a/again.pdf", Payload_Digest=f"sha1:{compute_digest(build_minimal_pdf(0))}"
    )
    assert run_import(installation, write_file(tmp_path / "a.warc.gz", gzip_records(revisit))).revisits == 1
    with installation.catalog.connect() as connection:
        assert connection.execute(revisits.select()).all() == []


@pytest.mark.parametrize("name", ["a.warc.zst", "no-extension"])
def test_zstd_warc_is_imported_with_and_without_dictionary(installation, tmp_path, name):
    large_record = build_response("http://a/0", b"%PDF-" + Random(0).randbytes(200_000))
    write_file(tmp_path / "in/1" / name, compress_zstd(large_record))
    frames = build_zstd_frames(build_response("http://a/1", build_minimal_pdf()))
    report = run_import(installation, tmp_path / "in", write_file(tmp_path / name, b"".join(frames)))
    assert report.state == "complete"
    assert report.new == 2


@pytest.mark.parametrize("name", ["crawl#1.wacz", "no-extension"])
def test_multi_wacz_yields_the_documents_of_every_inner_file(installation, tmp_path, name):
    warcs = [gzip_records(build_response("http://a/", build_minimal_pdf(seed))) for seed in (7, 8)]
    path = write_file(tmp_path / name, build_multi_wacz(*map(build_wacz, warcs)))
    assert run_import(installation, path).new == 3
    [capture] = load_captures(installation, build_minimal_pdf(8))
    assert capture.warc == f"{path}#./1.wacz#archive/2.warc.gz"


def test_import_continues_after_reporting_corrupt_inner_wacz(installation, tmp_path):
    path = write_file(tmp_path / "a.wacz", build_multi_wacz(b"corrupt" * 9, build_wacz(build_warc(2))))
    report = run_import(installation, path)
    assert report.new == 2
    assert "'0.wacz' is corrupt" in report.problems[0].reason


def test_import_fails_when_full_spool_is_not_drained(create_installation, tmp_path):
    pipeline_driver.receive_document(create_installation(), build_minimal_pdf(7))
    installation = create_installation(
        {"server.min_free_disk_percent": 100, "imports.backpressure_timeout": "0"}
    )
    with pytest.raises(SpoolUnavailable, match="no run has drained"):
        run_import(installation, write_file(tmp_path / "a.warc.gz", build_warc(30)))
    assert load_recent_reports(installation.catalog)[0].state == "failed"
    assert installation.spool.count_files() == 1
    assert run_import(create_installation(), tmp_path / "a.warc.gz").documents == 30


def test_invalid_options_are_rejected(installation, tmp_path):
    for source, options in [
        (tmp_path / "missing", {}),
        (installation.spool.root, {}),
        ("s3://bucket/", {"delete_source": True}),
        ("http://user:secret@127.0.0.1/a.warc", {}),
    ]:
        with pytest.raises(InputError):
            run_import(installation, source, **options)
    assert (
        "unsupported format"
        in run_import(installation, write_file(tmp_path / "notes", "Hello")).problems[0].reason
    )


def test_import_works_on_postgresql(create_installation, postgres_url, tmp_path):
    installation = create_installation({"catalog_url": postgres_url})
    warc = build_revisit(
        "http://a/again", Payload_Digest=compute_digest(build_minimal_pdf())
    ) + build_response("http://a/", build_minimal_pdf(), Truncated="time")
    write_file(tmp_path / "in/a.warc", warc)
    write_file(tmp_path / "in/b.pdf", build_minimal_pdf(1))
    report = run_import(installation, tmp_path / "in", delete_source=True)
    assert report.state == "complete"
    assert report.new == 2
    assert report.linked == 1
    assert report.deleted == 1
    assert run_import(installation, tmp_path / "in").already_imported == 1
    assert sorted(imports.iter_truncated_urls(installation.catalog)) == ["http://a/", "http://a/again"]
    assert imports.count_urls_by_label(installation.catalog) == {"import": 0}


def test_corpus_archive_counts_match_warcio(installation, corpus):
    from warcio.archiveiterator import ArchiveIterator

    damaged = {"payload-truncated.warc.gz", "warcio-trunc.warc"}
    for path in sorted((corpus / "crawl").iterdir()):
        if "cdx" in path.name:
            continue
        report = run_import(installation, path, dry_run=True)
        assert report.failures == (path.name in damaged), path.name
        if path.suffix == ".wacz" or path.name == "ia-blackbook-short.arc":  # which warcio cannot read
            assert report.records > 1
            continue
        with path.open("rb") as file:
            is_pdf = [record.content_stream().read().startswith(b"%PDF-") for record in ArchiveIterator(file)]
        assert report.records + report.failures == len(is_pdf), path.name
        assert report.documents == sum(is_pdf), path.name


def test_report_with_keys_of_version_1_loads_whole(installation, warc_file):
    report_json = run_import(installation, warc_file).model_dump(mode="json")
    del report_json["already_imported"], report_json["already_stored"]
    imports.save_report(installation.catalog, report_json | {"done_before": 3, "held": 4})
    report = load_report(installation.catalog, report_json["id"])
    assert report.already_imported == 3
    assert report.already_stored == 4
