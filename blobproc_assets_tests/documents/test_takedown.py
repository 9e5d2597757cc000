"""A takedown is complete, survives crashes and survives a catalog restore."""

import base64
import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
import sqlalchemy as sa
from pyarrow import parquet

from blobproc_assets.catalog import derivatives, documents, queue, takedowns, tika_tasks, weblink_queue
from blobproc_assets.catalog.cdx_index import loader, uploaded_collections
from blobproc_assets.catalog.location import get_sqlite_path
from blobproc_assets.catalog.schema.core import tombstones
from blobproc_assets.catalog.weblink_queue import Link, LinkStatus
from blobproc_assets.cdx import rows
from blobproc_assets.cdx.lines import CdxLine
from blobproc_assets.cli import main
from blobproc_assets.documents import takedown, urlmap_cleanup
from blobproc_assets.documents.redaction import PLACEHOLDER, Redactor
from blobproc_assets.exports import output_directory
from blobproc_assets.maintenance import file_redaction, takedown_cleanup
from blobproc_assets.models import Asset, Lane, Priority, utc_now
from blobproc_assets.orchestration import takedowns as takedown_steps
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets.orchestration.materializations import build_table
from blobproc_assets.orchestration.sqlite import SqliteRuns
from blobproc_assets.pipeline import batches
from blobproc_assets.settings.loading import to_environment
from blobproc_assets.tika import tuples
from blobproc_assets.web.urlmap import UrlMap
from blobproc_assets_tests.support import samples, warc_builder
from blobproc_assets_tests.support.byte_search import find_files_containing
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.dagster_driver import DagsterDriver
from blobproc_assets_tests.support.pipeline_driver import finish_documents, receive_document

site = warc_builder.site

MARKER = "zanzibar"
"""Occurs in the title, URLs and file names of the forgotten document, and nowhere else."""
URL = f"https://example.org/{MARKER}.pdf"
OTHER_URL = "https://example.org/other.pdf"
PDF = samples.build_paper(1, title="Zanzibar Harbour Records of the Last Century")
OTHER_PDF = samples.build_paper(2)
SHA1, OTHER_SHA1 = compute_sha1(PDF), compute_sha1(OTHER_PDF)


def build_flags(installation):
    os.environ.update(to_environment(installation.settings))
    return ["--data-dir", str(installation.settings.data_dir)]


def run_command(installation, *arguments, exit_code=0):
    assert main([*map(str, arguments), *build_flags(installation)]) == exit_code


def archive_documents(installation):
    finish_documents(
        installation,
        receive_document(installation, PDF, URL),
        receive_document(installation, OTHER_PDF, OTHER_URL),
    )


def find_document_remnants(installation):
    """Return the files, stored objects and table rows that still hold the forgotten document."""
    remnants = find_files_containing(installation.settings.data_dir, MARKER, samples.get_paper_url(1))
    remnants += map(str, takedown.find_objects(installation, SHA1))
    if installation.settings.catalog_url:
        with installation.catalog.connect() as connection:
            for table_name in sa.inspect(connection).get_table_names():
                if connection.scalar(
                    sa.text(f"SELECT count(*) FROM {table_name} t WHERE t::text ~* '{MARKER}'")
                ):
                    remnants.append(table_name)
    return remnants


def post_cdx_lines(installation):
    lines = [
        CdxLine(f"org,example)/{name}", "20200101000000", f"https://example.org/{name}", digest=digest)
        for name, sha1 in (("other.pdf", OTHER_SHA1), (f"{MARKER}.pdf", SHA1))
        for digest in [base64.b32encode(bytes.fromhex(sha1)).decode()]
    ]
    loader.load_rows(installation.catalog, "crawl", [rows.to_row(line.urlkey, line) for line in lines])


def mark_tei_outdated(installation):
    with derivatives.edit_documents(installation.catalog, [SHA1, OTHER_SHA1]) as editor:
        for document in editor.documents.values():
            editor.put(
                replace(document.get_derivative(Asset.TEI), producer="old/1", producer_version="old/1")
            )


@pytest.mark.timeout(300)
def test_forget_leaves_no_byte_of_a_document_from_any_source(
    backend_settings, create_installation, blobproc, site, tmp_path, capsys
):
    (input_directory := tmp_path / "inbox").mkdir()
    tika_settings = {"tika.fetchers": f"in={input_directory}", "tika.emitters": f"out={tmp_path / 'outbox'}"}
    installation = create_installation(
        backend_settings | tika_settings | {"processing.settle": 0, "imports.allow_private": True}
    )
    data_directory = installation.settings.data_dir
    build_flags(installation)
    receiver_flags = ("--urlmap-file", data_directory / "urls", "--access-log", data_directory / "requests")
    with blobproc.start_service("serve", *receiver_flags) as receiver:
        receiver.upload(PDF, URL)
        receiver.upload(OTHER_PDF, OTHER_URL)
        receiver.client.get("/lookup", params={"q": URL})
        for name in (f"{MARKER} run.pdf", f"{MARKER}-é.pdf", f"{MARKER}-tika.pdf"):
            (input_directory / name).write_bytes(PDF)
        (installation.spool.root / f"{MARKER}-dropped.pdf").write_bytes(PDF)
        request = json.dumps([{"fetcher": "in", "fetchKey": f"{MARKER}-tika.pdf", "emitter": "out"}]).encode()
        tika_requests = [item.to_json() for item in tuples.parse_tuples(request, installation.settings.tika)]
        tika_tasks.add_tasks(installation.catalog, tika_requests, 10)
        run_command(installation, "run", input_directory / f"{MARKER} run.pdf")
        site.pages[f"/{MARKER}-listed.pdf"] = PDF
        (url_list := tmp_path / "urls.txt").write_text(f"{site.url}/{MARKER}-listed.pdf\n")
        (warc := tmp_path / "crawl.warc").write_bytes(warc_builder.build_response(f"{URL}?crawled", PDF))
        with warc.open("ab") as file:  # a later capture of the URL, which the report lists as mislabelled
            file.write(warc_builder.build_response(URL, b"<html>Sign in</html>"))
        run_command(installation, "fetch", warc, url_list, input_directory / f"{MARKER}-é.pdf")
        assert len(documents.load_captures(installation.catalog, [SHA1])[SHA1]) == 7
        post_cdx_lines(installation)
        mark_tei_outdated(installation)
        run_command(installation, "rerun", "tei", "--trial", "2", "-o", tmp_path / "trial.html")
        for format_name in ("parquet", "jsonl", "giashard"):
            run_command(installation, "export", "--format", format_name, "-o", data_directory / format_name)
        run_command(installation, "export", "--columns", "all", "-o", data_directory / "all-columns")
        installation.store.put(installation.layout.locate_ocr_checkpoint(SHA1, "page"), MARKER.encode())
        installation.store.put(installation.layout.locate_user_asset("own/asset", SHA1), MARKER.encode())
        receiver.upload(PDF, f"{URL}?in-the-journal")
        directories = {trace.split("/")[0] for trace in find_document_remnants(installation)}
        assert directories >= {"requests", "reports", "parquet", "jsonl", "giashard"}
        capsys.readouterr()

        run_command(installation, "forget", SHA1)

        assert find_document_remnants(installation) == []
    assert MARKER not in (tmp_path / "trial.html").read_text().lower()
    assert "cannot reach" in capsys.readouterr().out
    assert takedowns.list_pending_takedowns(installation.catalog) == []
    directories = {
        path.split("/")[0] for path in find_files_containing(data_directory, samples.TITLE, OTHER_URL)
    }
    assert directories >= {"urls", "reports", "parquet", "jsonl", "giashard"}
    collection = uploaded_collections.find_collection(installation.catalog, "crawl")
    assert [line.url for line in collection.scan(rows.FIRST_POSITION, rows.END_POSITION)] == [OTHER_URL]
    run_command(installation, "export", "-o", data_directory / "parquet")
    assert parquet.read_table(data_directory / "parquet")["sha1"].to_pylist() == [OTHER_SHA1]


def test_objects_put_after_a_takedown_are_deleted_once_the_run_is_dead(backend_settings, create_installation):
    installation = create_installation(backend_settings)
    receive_document(installation, PDF, URL)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as run_process:
        lease = queue.Lease(Lane.LOCAL, Priority.LIVE, machine=queue.get_machine_id(), pid=run_process.pid)
        batches.lease_batch(installation.catalog, lease, [SHA1], queue.FULL_SCOPE)
        run_command(installation, "forget", SHA1)
        installation.store.put(installation.layout.locate(Asset.TEXT, SHA1), MARKER.encode())
        run_process.send_signal(signal.SIGKILL)

    run_command(installation, "run")

    assert find_document_remnants(installation) == []
    assert takedowns.list_pending_takedowns(installation.catalog) == []


def test_forget_deletes_the_staged_file_of_an_interrupted_put(installation, monkeypatch):
    archive_documents(installation)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: None)
        installation.store.put(installation.layout.locate(Asset.TEXT, SHA1), MARKER.encode())

    run_command(installation, "forget", SHA1)

    assert find_document_remnants(installation) == []


def test_verify_reports_and_deletes_objects_of_a_forgotten_document(
    backend_settings, create_installation, capsys
):
    installation = create_installation(backend_settings)
    archive_documents(installation)
    run_command(installation, "forget", SHA1)
    installation.store.put(location := installation.layout.locate(Asset.TEXT, SHA1), MARKER.encode())

    run_command(installation, "verify", "--dry-run")
    assert str(location) in capsys.readouterr().out
    assert takedown.find_objects(installation, SHA1) == [location]

    run_command(installation, "verify")
    assert find_document_remnants(installation) == []


class Crash(Exception):
    pass


@pytest.mark.parametrize(
    ("module", "function_name"),
    [
        (takedowns, "record_takedown"),
        (takedown, "delete_content"),
        (takedown_cleanup, "_drain_journal"),
        (takedown_steps, "vacuum_sqlite_file"),
        (urlmap_cleanup, "vacuum_sqlite_file"),
        (file_redaction, "redact_log"),
        (output_directory, "_merge_directories"),
        (takedown_cleanup, "vacuum_sqlite_file"),
        (takedowns, "delete_pending_takedown"),
    ],
)
def test_run_completes_a_takedown_that_crashed(installation, monkeypatch, module, function_name):
    data_directory = installation.settings.data_dir
    receive_document(installation, PDF, URL)
    run_command(installation, "run")
    run_command(installation, "export", "--format", "jsonl", "-o", data_directory / "corpus")
    (urlmap := UrlMap(data_directory / "urlmap.db")).add(URL, SHA1)
    (data_directory / "blobproc.log").write_text(f"skipped {URL}: too large\n")

    def raise_crash(*_):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(module, function_name, raise_crash)
        run_command(installation, "forget", SHA1)
    run_command(installation, "run")

    assert find_document_remnants(installation) == []
    assert takedowns.list_pending_takedowns(installation.catalog) == []
    del urlmap  # kept open until here, as a receiver would


@pytest.mark.parametrize("backup_has_document", [True, False])
def test_restored_catalog_applies_the_takedown_from_the_store(
    create_installation, tmp_path, backup_has_document
):
    installation = create_installation()
    finish_documents(installation, receive_document(installation, OTHER_PDF))
    if backup_has_document:
        archive_documents(installation)
    with closing(sqlite3.connect(get_sqlite_path(installation.settings))) as connection:
        connection.execute("VACUUM INTO ?", [str(tmp_path / "backup")])
    takedown.forget_document(installation, SHA1, "court order")
    tombstone = takedowns.find_tombstone(installation.catalog, SHA1)
    installation.close()
    shutil.copy(tmp_path / "backup", get_sqlite_path(installation.settings))
    (tmp_path / "again.pdf").write_bytes(PDF)

    run_command(restored_installation := create_installation(), "run", tmp_path / "again.pdf")

    assert find_document_remnants(restored_installation) == []
    assert takedowns.find_tombstone(restored_installation.catalog, SHA1) == tombstone


def test_takedown_without_a_tombstone_object_gets_one(backend_settings, create_installation):
    installation = create_installation(backend_settings)
    archive_documents(installation)
    takedown.forget_document(installation, SHA1, "court order")
    takedowns.delete_pending_takedown(installation.catalog, SHA1)
    installation.store.delete(location := installation.layout.locate_tombstone(SHA1))

    run_command(installation, "run")

    assert json.loads(installation.store.get(location))["reason"] == "court order"
    assert find_document_remnants(installation) == []


def test_damaged_tombstone_object_still_applies(installation):
    archive_documents(installation)
    installation.store.put(installation.layout.locate_tombstone(SHA1), b"\xff")

    takedown.sync_tombstones(installation)

    assert takedown.find_objects(installation, SHA1) == []


def test_forget_on_a_full_disk_names_the_path_and_the_remediation(installation, capsys):
    (home := installation.settings.data_dir / "dagster").mkdir()
    (home / "dagster.yaml.new").symlink_to("/dev/full")

    run_command(installation, "forget", SHA1, exit_code=1)

    assert f"cannot write to {home}: No space left on device; free space" in capsys.readouterr().err


def test_forget_reports_a_full_disk_under_dagsters_database(installation, capsys, monkeypatch):
    def raise_disk_full(*_):
        raise sa.exc.OperationalError("INSERT", None, sqlite3.OperationalError("database or disk is full"))

    monkeypatch.setattr(SqliteRuns, "add_run", raise_disk_full)

    run_command(installation, "forget", SHA1, exit_code=1)

    home = installation.settings.data_dir / "dagster"
    assert f"cannot write to {home}: database or disk is full; free space" in capsys.readouterr().err


def test_housekeeping_sensor_completes_a_takedown_in_a_run(installation):
    archive_documents(installation)
    takedowns.record_takedown(installation.catalog, SHA1, "")

    with open_instance(installation.settings) as instance:
        driver = DagsterDriver(instance, installation)
        assert len(driver.evaluate_sensor("housekeeping").run_requests) == 1
        assert len(takedowns.list_pending_takedowns(installation.catalog)) == 1
        driver.run_job("finish_takedowns")
        assert driver.evaluate_sensor("housekeeping").run_requests == []

    assert find_document_remnants(installation) == []


def test_status_names_an_incomplete_takedown(installation, capsys):
    takedowns.record_takedown(installation.catalog, SHA1, "")

    run_command(installation, "status")

    assert f"1 incomplete takedown; `blobproc forget {SHA1}`" in capsys.readouterr().out


def test_forget_reaches_the_sqlite_files_that_move_catalog_leaves(create_installation, postgres_url):
    receive_document(installation := create_installation(), PDF, URL)
    run_command(installation, "run")
    run_command(moved_installation := create_installation({"catalog_url": postgres_url}), "move-catalog")

    run_command(moved_installation, "forget", SHA1)

    assert find_document_remnants(moved_installation) == []


def test_forgotten_document_that_is_sent_again_leaves_no_url(
    backend_settings, create_installation, site, tmp_path
):
    urlmap_file = tmp_path / "data/urlmap.db"
    installation = create_installation(
        backend_settings | {"server.urlmap_file": urlmap_file, "imports.allow_private": True}
    )
    takedown.forget_document(installation, SHA1)
    (urlmap := UrlMap(urlmap_file)).add(URL, SHA1)
    urlmap.add(OTHER_URL, OTHER_SHA1)
    site.pages[f"/{MARKER}.pdf"] = PDF
    (url_list := tmp_path / "urls.txt").write_text(f"{site.url}/{MARKER}.pdf\n")

    receive_document(installation, PDF, URL)
    report = warc_builder.run_import(installation, url_list)

    assert report.skipped == {"forgotten": 1}
    assert find_document_remnants(installation) == []
    assert find_files_containing(urlmap_file.parent, OTHER_URL) == ["urlmap.db"]


def test_restored_catalog_does_not_forward_a_forgotten_document(backend_settings, create_installation):
    takedown.forget_document(installation := create_installation(backend_settings), SHA1)
    with installation.catalog.begin() as connection:
        connection.execute(sa.delete(tombstones))

    finish_documents(
        restored_installation := create_installation(backend_settings),
        receive_document(restored_installation, PDF),
    )

    assert takedown.find_objects(restored_installation, SHA1) == []
    assert derivatives.load_document(restored_installation.catalog, SHA1) is None


def test_urlmap_keeps_rows_that_arrive_while_it_is_locked(tmp_path):
    urlmap = UrlMap(tmp_path / "urlmap.db")
    with closing(sqlite3.connect(tmp_path / "urlmap.db", autocommit=True)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        urlmap.add(URL, SHA1)
        urlmap.add(OTHER_URL, OTHER_SHA1)
        connection.execute("COMMIT")

        wait_until(lambda: connection.execute("SELECT count(*) FROM map").fetchone() == (2,))


@pytest.fixture
def urlmap_of_stopped_receiver(tmp_path, monkeypatch):
    """Return a map whose receiver got two rows while it was locked, and never retried."""
    path = tmp_path / "maps/urlmap.db"
    path.parent.mkdir()
    monkeypatch.setattr(UrlMap, "_schedule_merge", lambda _: None)
    urlmap = UrlMap(path)
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        urlmap.add(URL, SHA1)
        urlmap.add(OTHER_URL, OTHER_SHA1)
    return path


def test_restarted_receiver_inserts_the_rows_that_waited_for_the_urlmap(urlmap_of_stopped_receiver):
    UrlMap(urlmap_of_stopped_receiver)

    with closing(sqlite3.connect(urlmap_of_stopped_receiver)) as connection:
        assert connection.execute("SELECT url FROM map ORDER BY rowid").fetchall() == [(URL,), (OTHER_URL,)]


def test_takedown_reaches_the_rows_that_wait_for_the_urlmap(urlmap_of_stopped_receiver):
    urlmap_cleanup.purge_urlmap(urlmap_of_stopped_receiver, [SHA1])

    assert find_files_containing(urlmap_of_stopped_receiver.parent, URL) == []
    assert find_files_containing(urlmap_of_stopped_receiver.parent, OTHER_URL) == ["urlmap.db"]


def test_failing_step_is_reported_and_does_not_block_the_others(installation, capsys):
    archive_documents(installation)
    (damaged_log := installation.settings.data_dir / "access.log.2.gz").write_bytes(b"not gzip")
    (rotated_log := installation.settings.data_dir / "access.log.1.gz").write_bytes(
        gzip.compress(URL.encode())
    )

    run_command(installation, "forget", SHA1, exit_code=1)

    assert f"cannot update {damaged_log}" in capsys.readouterr().err
    assert gzip.decompress(rotated_log.read_bytes()) == b"*" * len(URL)
    assert len(takedowns.list_pending_takedowns(installation.catalog)) == 1


def test_resumed_takedown_repeats_only_the_failed_step(installation, monkeypatch):
    archive_documents(installation)
    (damaged_log := installation.settings.data_dir / "access.log.2.gz").write_bytes(b"not gzip")
    (installation.settings.data_dir / "access.log").write_text(URL)
    run_command(installation, "forget", SHA1, exit_code=1)
    monkeypatch.setattr(file_redaction, "redact_log", lambda path, _: redacted_paths.append(path))
    redacted_paths = []

    run_command(installation, "run")

    assert redacted_paths == [damaged_log]
    assert takedowns.list_pending_takedowns(installation.catalog) == []


def test_catalog_rebuild_waits_for_space_that_uploads_do_not_need(create_installation, monkeypatch, capsys):
    archive_documents(installation := create_installation({"server.min_free_disk_percent": 1}))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=10**7 + 1))
        run_command(installation, "forget", SHA1, exit_code=1)
    assert "where uploads are refused; free " in capsys.readouterr().err

    run_command(installation, "run")

    assert find_document_remnants(installation) == []


def test_forget_redacts_weblinks_in_dagsters_history(installation):
    archive_documents(installation)
    weblink_queue.enqueue_unread_links(
        installation.catalog, lambda url: Link(url, LinkStatus.FAILED, utc_now())
    )
    failures = build_table({"url": samples.get_paper_url(seed)} for seed in (1, 2))
    with open_instance(installation.settings) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization("links", metadata={"failures": failures}))

    run_command(installation, "forget", SHA1)

    assert find_document_remnants(installation) == []
    assert find_files_containing(installation.settings.data_dir / "dagster", samples.get_paper_url(2)) != []


def test_giashard_export_without_ids_is_matched_by_url(installation):
    archive_documents(installation)
    shards = installation.settings.data_dir / "shards"
    run_command(installation, "export", "--format", "giashard", "-f", "url,plain_text", "-o", shards)

    run_command(installation, "forget", SHA1)

    assert find_document_remnants(installation) == []
    assert len(find_files_containing(shards, OTHER_URL, samples.TITLE)) == 2


def test_url_that_another_document_shares_stays_in_the_log(installation):
    finish_documents(
        installation,
        receive_document(installation, PDF, OTHER_URL),
        receive_document(installation, OTHER_PDF, OTHER_URL),
    )
    (log_file := installation.settings.data_dir / "blobproc.log").write_text(OTHER_URL)

    run_command(installation, "forget", SHA1)

    assert log_file.read_text() == OTHER_URL


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("skipped /papers/a: empty", f"skipped {PLACEHOLDER}: empty"),
        ("/lookup?q=%2Fpapers%2Fa&page=2", f"/lookup?q={PLACEHOLDER}&page=2"),
        ("/papers/a.pdf /papers/ab /papers/a/b /old/papers/a", None),
        ("status", None),
    ],
)
def test_redactor_replaces_only_whole_paths(text, expected):
    assert Redactor(["/papers/a", "status"]).redact_json([text]) == [expected or text]
