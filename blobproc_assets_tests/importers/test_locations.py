"""Imports from directories, HTTP servers, S3, archive.org and CDX files."""

import gzip
import json

import pytest

from blobproc_assets.documents import originals
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets_tests.support import pipeline_driver
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_response,
    build_revisit,
    build_warc,
    build_zstd_frames,
    compute_digest,
    gzip_records,
    load_captures,
    run_import,
    write_file,
)

SEARCH_PATH = "/services/search/v1/scrape?q=collection%3Acrawl&fields=identifier"


@pytest.fixture
def directory(tmp_path, site):
    files = {
        "a.pdf": build_minimal_pdf(10),
        "deep/no-extension": build_minimal_pdf(11),
        "crawl.warc.gz": build_warc(2),
        "urls.txt": f"{site.url}/a.pdf",
        "empty.pdf": b"",
    }
    for name, data in files.items():
        write_file(tmp_path / "in" / name, data)
    return tmp_path / "in"


def list_file_names(directory):
    return {path.name for path in directory.rglob("*") if path.is_file()}


def test_directory_import_reads_pdfs_and_archives_but_not_url_lists(create_installation, directory, site):
    installation = create_installation({"imports.allow_private": True})
    report = run_import(installation, directory)
    assert report.files == 5
    assert report.new == 4
    assert report.skipped == {"not-pdf": 1, "empty": 1}
    assert load_captures(installation, build_minimal_pdf(10))[0].record_id == str(directory / "a.pdf")
    assert len(list_file_names(directory)) == 5
    assert site.requests == []


def test_delete_source_deletes_only_stored_documents(installation, directory):
    run_import(installation, directory)
    assert run_import(installation, directory, delete_source=True).deleted == 2
    assert list_file_names(directory) == {"crawl.warc.gz", "urls.txt", "empty.pdf"}
    assert pipeline_driver.read_stored(
        installation, compute_sha1(build_minimal_pdf(11)), "pdf"
    ) == build_minimal_pdf(11)


def test_delete_source_keeps_files_during_store_outage(installation, directory, monkeypatch):
    def raise_outage(*_):
        raise StoreUnavailable("down")

    monkeypatch.setattr(installation.store, "put", raise_outage)
    report = run_import(installation, directory, delete_source=True)
    assert report.state == "partial"
    assert report.deleted == 0
    assert len(list_file_names(directory)) == 5


def test_delete_source_keeps_file_modified_after_read(installation, directory, monkeypatch):
    has_intact_copy = originals.has_intact_copy

    def modify_source_then_check(*arguments):
        if arguments[-1] == compute_sha1(build_minimal_pdf(10)):
            write_file(directory / "a.pdf", build_minimal_pdf(12))
        return has_intact_copy(*arguments)

    monkeypatch.setattr(originals, "has_intact_copy", modify_source_then_check)
    report = run_import(installation, directory, delete_source=True)
    assert report.deleted == 1
    assert "has changed" in report.problems[0].reason
    assert (directory / "a.pdf").read_bytes() == build_minimal_pdf(12)


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_interrupted_download_resumes_at_offset(installation, site, supports_ranges):
    warc, site.supports_ranges = build_warc(5), supports_ranges
    truncated_response = (200, {"Content-Length": len(warc)}, warc[:3000])
    site.pages["/download"] = [warc, truncated_response, (503, {"Retry-After": 0}, b""), warc]
    report = run_import(installation, f"{site.url}/download")
    assert report.state == "complete"
    assert report.new == 5
    assert "bytes=3000-" in [request.headers["Range"] for request in site.requests]
    assert run_import(installation, f"{site.url}/download").already_imported == 1


def test_import_continues_after_reporting_missing_url(installation, site, warc_file):
    report = run_import(installation, f"{site.url}/gone.warc.gz", warc_file)
    assert report.state == "partial"
    assert report.new == 2
    assert "404" in report.problems[0].reason


def test_out_of_range_http_dates_are_ignored(installation, site):
    invalid_date = f"Mon, 01 Jan {10**20} 00:00:00 GMT"
    site.pages["/a.pdf"] = [
        (503, {"Retry-After": invalid_date}, b""),
        (200, {"Last-Modified": invalid_date}, build_minimal_pdf()),
    ]
    assert run_import(installation, f"{site.url}/a.pdf").new == 1


def test_trusted_host_cannot_redirect_to_other_private_host(installation, site):
    site.pages["/a.warc.gz"] = (302, {"Location": f"http://localhost:{site.server_port}/b.warc.gz"}, b"")
    assert "private address" in run_import(installation, f"{site.url}/a.warc.gz").problems[0].reason
    assert site.get_paths() == ["/a.warc.gz"]


def test_s3_prefix_and_single_object_are_imported(create_installation, s3_flags):
    installation = create_installation(s3_flags)
    (client := installation.store.client).create_bucket(Bucket="crawls")
    for key, data in {
        "in/a.warc.gz": build_warc(3),
        "in/b c.pdf": build_minimal_pdf(9),
        "other/c.pdf": build_minimal_pdf(8),
    }.items():
        client.put_object(Bucket="crawls", Key=key, Body=data)
    assert run_import(installation, "s3://crawls/in/").new == 4
    assert run_import(installation, "s3://crawls/in/a.warc.gz").already_imported == 1
    assert run_import(installation, "s3://crawls/none/", "s3://no-bucket/").failures == 2


def test_import_continues_after_reporting_truncated_s3_listing(create_installation, site, warc_file):
    listing = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    site.pages["/crawls?list-type=2&prefix=in%2F&start-after=&encoding-type=url"] = listing
    report = run_import(
        create_installation({"store": "folder", "s3.endpoint": site.url}), "s3://crawls/in/", warc_file
    )
    assert report.state == "partial"
    assert report.new == 2
    assert "first page" in report.problems[0].reason


# The responses follow archive.org's "Item Metadata API: Read" (developers/md-read.html), and the scrape
# paging of `Search._scrape` in internetarchive/search.py, version 5.12.1.
def get_item_path(identifier):
    return f"/metadata/{identifier}?extended_err=1"


def encode_json_pages(responses):
    return {path: json.dumps(response).encode() for path, response in responses.items()}


def test_archive_org_collection_is_paged_with_authorization(create_installation, site):
    responses = {
        get_item_path("crawl"): {"metadata": {"mediatype": "collection"}, "files": []},
        SEARCH_PATH: {"items": [{"identifier": "one"}, {"identifier": "dark"}], "cursor": "next", "total": 3},
        f"{SEARCH_PATH}&cursor=next": {"items": [{"identifier": "two"}], "total": 1},
        get_item_path("one"): {"files": [{"name": "a b.warc.gz", "size": "9"}, {"name": "a.cdx.gz"}]},
        get_item_path("dark"): {"is_dark": True},
        get_item_path("two"): {"files": [{"name": "b.pdf"}, {"name": "b_text.pdf", "source": "derivative"}]},
    }
    site.pages = encode_json_pages(responses) | {
        "/download/one/a%20b.warc.gz": (302, {"Location": "/node/a"}, b""),
        "/node/a": build_warc(2),
        "/download/two/b.pdf": build_minimal_pdf(9),
    }
    installation = create_installation({"imports.archive_url": site.url, "imports.archive_keys": "a:s"})
    report = run_import(installation, f"{site.url}/details/crawl")
    assert report.new == 3
    assert [problem.where for problem in report.problems] == ["ia:dark"]
    assert {request.headers["Authorization"] for request in site.requests} == {"LOW a:s"}
    assert run_import(installation, "ia:one", "ia-collection:crawl").records == 0


@pytest.mark.parametrize(
    ("last_page", "expected_reason"), [({}, "only 1 of 2"), ({"cursor": "next"}, "repeats")]
)
def test_incomplete_search_makes_import_partial(create_installation, site, last_page, expected_reason):
    first_page = {"items": [{"identifier": "one"}], "cursor": "next", "total": 2}
    site.pages = encode_json_pages(
        {
            SEARCH_PATH: first_page,
            f"{SEARCH_PATH}&cursor=next": last_page,
            get_item_path("one"): {"files": []},
        }
    )
    report = run_import(create_installation({"imports.archive_url": site.url}), "ia-collection:crawl")
    assert report.state == "partial"
    assert expected_reason in report.problems[0].reason


ITEM_OFFLINE = {"error": "Item is unavailable (data node(s) are offline or not responding)", "errcode": 102}


@pytest.mark.parametrize("error", [ITEM_OFFLINE, {"error": "Item creation is pending", "errcode": 101}])
def test_temporarily_unavailable_item_is_requested_again(create_installation, site, error):
    responses = [error, {"files": [{"name": "a.pdf"}]}]
    site.pages[get_item_path("one")] = [json.dumps(response).encode() for response in responses]
    site.pages["/download/one/a.pdf"] = build_minimal_pdf()
    assert run_import(create_installation({"imports.archive_url": site.url}), "ia:one").new == 1


@pytest.mark.parametrize(
    ("response", "expected_reason"),
    [
        (ITEM_OFFLINE, "temporarily unavailable"),
        ({"error": "Item was deleted", "errcode": 104}, "Item was deleted"),
        ({}, "does not exist"),
    ],
)
def test_unreadable_item_is_reported_with_its_cause(create_installation, site, response, expected_reason):
    site.pages = encode_json_pages({get_item_path("one"): response})
    installation = create_installation({"imports.archive_url": site.url, "imports.retries": 0})
    assert expected_reason in run_import(installation, "ia:one").problems[0].reason


def serve_indexed_warc(site, rows):
    """Serve a WARC of `rows` from `site`, and return its CDX lines."""
    warc, lines = b"", []
    for number, (mime, status, body) in enumerate(rows):
        url = f"http://a/{number}"
        member = gzip_records(
            build_revisit(url) if mime == "warc/revisit" else build_response(url, body, status=status)
        )
        fields = f"{url} {mime} {status} {compute_digest(body)} - - {len(member)} {len(warc)} item/a.warc.gz"
        lines.append(f"a)/{number} 20260501120000 {fields}\n")
        warc += member
    site.pages["/item/a.warc.gz"] = warc
    return "".join(lines)


def test_cdx_import_fetches_only_missing_records_by_range(installation, site, tmp_path):
    pipeline_driver.receive_document(installation, build_minimal_pdf(0))
    rows = [
        ("application/pdf", 200, build_minimal_pdf(0)),
        ("warc/revisit", "-", build_minimal_pdf(1)),
        ("application/octet-stream", 200, build_minimal_pdf(1)),
        ("application/pdf", 200, build_minimal_pdf(1)),
        ("text/html", 200, b"<p>"),
        ("application/pdf", 404, build_minimal_pdf(2)),
    ]
    index = write_file(
        tmp_path / "a.cdx.gz", gzip.compress(f"{serve_indexed_warc(site, rows)}not a line\n".encode())
    )
    report = run_import(installation, index, warcs=site.url)
    assert report.new == 1
    assert report.already_stored == 1
    assert report.skipped == {"not-pdf": 1, "http-status": 1}
    assert [(problem.where, problem.line) for problem in report.problems] == [(str(index), 7)]
    assert [bool(request.headers["Range"]) for request in site.requests] == [True]
    assert [capture.url for capture in load_captures(installation, build_minimal_pdf(0))] == ["http://a/0"]
    assert len(load_captures(installation, build_minimal_pdf(1))) == 3


def test_cdx_import_of_zstd_warc_fetches_dictionary_once(create_installation, site):
    records = [build_response(f"http://a/{seed}", build_minimal_pdf(seed)) for seed in range(3)]
    warc, *frames = build_zstd_frames(*records)
    dictionary_range, lines = f"bytes=0-{len(warc) - 1}", []
    for index, frame in enumerate(frames):
        fields = f"application/pdf 200 - - - {len(frame)} {len(warc)} a.warc.zst"
        lines.append(f"a)/{index} 20260501120000 http://a/{index} {fields}\n")
        warc += frame
    site.pages = {"/a.warc.zst": warc, "/a.cdx": "".join(lines).encode()}
    assert run_import(create_installation({"imports.connections": 1}), f"{site.url}/a.cdx").new == 3
    ranges = [request.headers["Range"] for request in site.requests if request.path == "/a.warc.zst"]
    assert len(ranges) == 5
    assert ranges.count(dictionary_range) == 1


def test_cdx_import_stores_copy_of_document_stored_as_pointer(installation, site):
    site.pages["/a.cdx"] = serve_indexed_warc(site, [("application/pdf", 200, build_minimal_pdf())]).encode()
    for keep_pointers, expected in ((True, None), (False, build_minimal_pdf())):
        run_import(installation, f"{site.url}/a.cdx", keep_pointers=keep_pointers)
        pipeline_driver.finish_documents(installation, compute_sha1(build_minimal_pdf()), assets=["pdf"])
        assert pipeline_driver.read_stored(installation, compute_sha1(build_minimal_pdf()), "pdf") == expected


def test_cdx_lines_with_missing_warc_are_retried(installation, site):
    site.pages["/a.cdx"] = serve_indexed_warc(site, [("application/pdf", 200, build_minimal_pdf())]).encode()
    site.pages["/item/a.warc.gz"] = [(404, {}, b""), site.pages["/item/a.warc.gz"]]
    assert run_import(installation, f"{site.url}/a.cdx").state == "partial"
    assert run_import(installation, f"{site.url}/a.cdx").new == 1
    assert run_import(installation, f"{site.url}/item/a.warc.gz").documents == len(
        load_captures(installation, build_minimal_pdf())
    )


def test_remote_cdx_cannot_refer_to_local_files(installation, site, warc_file):
    fields = {"url": "http://a/", "mime": "application/pdf", "offset": 0}
    names = str(warc_file), f"../..{warc_file}"
    lines = (f"a)/ 2026 {json.dumps(fields | {'filename': name})}\n" for name in names)
    site.pages["/a.cdxj"] = "".join(lines).encode()
    report = run_import(installation, f"{site.url}/a.cdxj")
    assert report.documents == 0
    assert report.failures == 2
