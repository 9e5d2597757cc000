"""`fetch`, `blobfetch`, the job, and bulk import over HTTP."""

import json
import os

import pytest

from blobproc_assets.cli import blobfetch, main
from blobproc_assets.pipeline import lane_state
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_response,
    build_revisit,
    build_warc,
    compute_digest,
    encode_chunked,
    gzip_records,
    load_captures,
    run_import,
    write_file,
)
from blobproc_assets_tests.web.client import create_client


def test_fetch_prints_next_step_and_fails_when_partial(blobproc, tmp_path, capsys):
    warc = write_file(
        tmp_path / "a.warc.gz",
        build_warc(2) + gzip_records(build_response("http://a/", build_minimal_pdf(), Truncated="time")),
    )
    assert "`blobproc run` derives" in blobproc("fetch", warc).stdout

    def run_command(*arguments):
        return main([*map(str, arguments), "--data-dir", str(blobproc.data_dir)]), capsys.readouterr().out

    exit_code, output = run_command(
        "fetch", write_file(tmp_path / "cut.warc.gz", build_warc(2)[:-99]), "--source", "cut"
    )
    assert exit_code == 1
    assert "cut.warc.gz at offset" in output
    reports = json.loads(run_command("imports", "--json")[1])
    assert {(report["label"], report["state"]) for report in reports} == {
        ("import", "complete"),
        ("cut", "partial"),
    }
    assert "http://a/\n" in run_command("truncated")[1]


def test_job_and_sensor_materialize_imports_asset(installation, warc_file):
    import dagster as dg

    from blobproc_assets.orchestration.build import build_definitions

    definitions, instance = build_definitions(installation.settings), dg.DagsterInstance.ephemeral()
    config = {"sources": [str(warc_file)], "label": "by-form"}
    result = definitions.resolve_job_def("fetch").execute_in_process(
        {"ops": {"imports": {"config": config}}}, instance=instance
    )
    assert result.asset_materializations_for_node("imports")[0].metadata["new"].value == 2

    report, sensor = run_import(installation, warc_file), definitions.resolve_sensor_def("finished_imports")
    ticks = [sensor(dg.build_sensor_context(), installation=installation).asset_events for _ in range(2)]
    assert [[event.metadata["id"].value for event in events] for events in ticks] == [[report.id], []]


@pytest.fixture
def run_blobfetch(tmp_path):
    os.environ.update(BLOBPROC_DATA_DIR=str(tmp_path / "data"), BLOBPROC_IMPORTS_RETRIES="0")
    warc = gzip_records(
        build_response("http://a/ü", encode_chunked(build_minimal_pdf(0)), "Transfer-Encoding: chunked"),
        build_response("http://a/1", build_minimal_pdf(1), "Content-Type: text/html"),
        build_response("http://a/404", build_minimal_pdf(2), status=404),
        build_revisit("http://a/again", Payload_Digest=compute_digest(encode_chunked(build_minimal_pdf(0)))),
    )
    path = write_file(tmp_path / "a.warc.gz", warc)
    return lambda *arguments: blobfetch.main(["-W", str(path), *map(str, arguments)])


def get_posts(site):
    return [(request.headers["X-BLOBPROC-URL"], request.body) for request in site.requests]


def test_blobfetch_lists_saves_and_posts_documents(run_blobfetch, site, tmp_path, capsys):
    assert run_blobfetch() == 0
    assert capsys.readouterr().out.splitlines()[1] == f"200 {len(build_minimal_pdf(1))} http://a/1"
    (output_directory := tmp_path / "out").mkdir()
    site.pages["/spool"] = [(429, {"Retry-After": 0}, b""), (202, {}, b"")]
    assert run_blobfetch("-o", output_directory, "-u", f"{site.url}/spool", "-T", "5s") == 0
    assert {path.name for path in output_directory.iterdir()} == {
        f"blobfetch-{compute_sha1(build_minimal_pdf(n))}.pdf" for n in (0, 1)
    }
    assert get_posts(site)[1:] == [
        ("http://a/%C3%BC", build_minimal_pdf(0)),
        ("http://a/1", build_minimal_pdf(1)),
        ("http://a/again", build_minimal_pdf(0)),
    ]


def test_blobfetch_skips_rejected_document_and_resumes_after_outage(run_blobfetch, site):
    site.pages["/spool"] = [(413, {}, b""), (503, {}, b""), (202, {}, b"")]
    assert run_blobfetch("-u", f"{site.url}/spool") == 1
    site.requests.clear()
    assert run_blobfetch("-u", f"{site.url}/spool") == 0
    assert get_posts(site)[0] == ("http://a/1", build_minimal_pdf(1))


def test_blobfetch_fails_on_receiver_index_page(run_blobfetch, site, installation, capsys):
    site.pages["/"] = create_client(installation).post("/").content
    assert run_blobfetch("-u", f"{site.url}/") == 1
    assert "/spool" in capsys.readouterr().err


def test_blobfetch_accepts_item_url(run_blobfetch, site, capsys):
    os.environ["BLOBPROC_IMPORTS_ARCHIVE_URL"] = site.url
    site.pages = {
        "/metadata/one?extended_err=1": b'{"files": [{"name": "a.warc.gz"}]}',
        "/download/one/a.warc.gz": build_warc(3),
    }
    assert run_blobfetch("-I", "https://archive.org/details/one/more") == 0
    assert len(capsys.readouterr().out.splitlines()) == 3
    assert blobfetch.main([]) == run_blobfetch("-o", "/no/such/directory") == run_blobfetch("-C", "none") == 1


@pytest.fixture
def api(create_installation, tmp_path):
    write_file(tmp_path / "in/may/2101.001.pdf", build_minimal_pdf(0))
    write_file(tmp_path / "in/may/notes.txt", "Hello")
    (tmp_path / "in/may/link.pdf").symlink_to(write_file(tmp_path / "outside/a.pdf", build_minimal_pdf(1)))
    (tmp_path / "in/link").symlink_to(tmp_path / "outside")
    installation = create_installation({"imports.directories": f"arxiv={tmp_path}/in"})
    client = create_client(installation)
    client.base_url, client.installation = "http://localhost/api", installation
    return client


def start_import(api, headers=None, **parameters):
    parameters = {"provenance": "arxiv", "bulkImportDir": "may", **parameters}
    return api.get("/bulkImportFullTexts", params=parameters, headers=headers)


def test_bulk_import_sets_record_id_and_deletes_stored_files(api, tmp_path):
    import_id = start_import(api, shouldDeleteFilesOnFinish="true").json()["reportFileID"]
    wait_until(lambda: api.get(f"/getBulkImportReport?id={import_id}").json()["state"] == "complete")
    assert [
        (capture.source, capture.record_id)
        for capture in load_captures(api.installation, build_minimal_pdf(0))
    ] == [("arxiv", "2101.001")]
    assert sorted(path.name for path in (tmp_path / "in/may").iterdir()) == ["link.pdf", "notes.txt"]
    counts = {
        "PayloadsForDatasource?datasourceId=arxiv": "1",
        "PayloadsForDatasource?datasourceId=other": "0",
        "PayloadsAggregatedByServiceThroughBulkImport": "1",
        "PayloadsAggregatedByServiceThroughCrawling": "0",
        "AllPayloads": "1",
    }
    assert {name: api.get(f"/stats/getNumberOf{name}").text for name in counts} == counts
    assert api.get("/getBulkImportReport?id=none").status_code == 404


def test_bulk_import_rejects_paths_outside_configured_directories(api, tmp_path):
    for directory in ("../outside", str(tmp_path / "outside"), "link", "missing", "may/notes.txt", "a\0"):
        assert start_import(api, bulkImportDir=directory).status_code == 400
    assert start_import(api, provenance="other").status_code == 400
    assert (
        start_import(api, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code == 403
    )


def test_shutdown_routes_can_be_cancelled(api):
    assert api.post("/shutdownService").json()["running"] == []
    assert start_import(api).status_code == 503
    api.post("/cancelShutdownService")
    assert start_import(api).status_code == 200
    wait_until(lambda: not api.post("/shutdownService").json()["running"])
    api.post("/shutdownAllWorkers")
    assert "local" in lane_state.load_pauses(api.installation.catalog)
    api.post("/cancelShutdownAllWorkers")
    assert not lane_state.load_pauses(api.installation.catalog)
