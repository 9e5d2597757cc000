import random
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import change_feed, change_log, derivatives, documents
from blobproc_assets.catalog.change_feed import UnknownCursor
from blobproc_assets.catalog.schema.changes import change_commits
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import takedown
from blobproc_assets.maintenance import reruns, retries, rollbacks
from blobproc_assets.models import Asset, Capture, Priority, Receipt, utc_now
from blobproc_assets.monitoring.listing import load_changes_page
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.pipeline_driver import create_writer, finish_documents, receive_document
from blobproc_assets_tests.web.client import create_client


class Consumer:
    """Mirrors an archive from its feed. `artifacts` and `cursor` are its durable state."""

    def __init__(self, client, seed):
        self.artifacts, self.cursor, self.kill_count = {}, "", 0
        self._client, self._rng = client, random.Random(seed)

    def run_until_killed(self):
        """Return True if the end of the feed was reached first."""
        with suppress(InterruptedError):
            has_more = True
            while has_more:
                parameters = {"after": self.cursor, "limit": self._rng.randint(2, 12)}
                page = self._client.get("/api/changes", params=parameters).json()
                for change in page["changes"]:
                    self._apply_change(change)
                    self._kill_at_random()  # applied, but the cursor is not saved
                    self.cursor = change["cursor"]
                    self._kill_at_random()
                has_more = page["has_more"]
            return True
        return False

    def _apply_change(self, change):
        path = f"/documents/{change['sha1']}/{change['asset']}"
        if change["exists"]:
            self.artifacts[path] = self._client.get(path).raise_for_status().content
        else:
            self.artifacts.pop(path, None)

    def _kill_at_random(self):
        if self._rng.random() < 0.06:
            self.kill_count += 1
            raise InterruptedError


def download_archive(client, sha1s):
    responses = (client.get(f"/documents/{sha1}/{asset}") for sha1 in sha1s for asset in Asset)
    return {response.url.path: response.content for response in responses if response.is_success}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_consumer_that_is_killed_at_random_ends_equal_to_the_archive(create_installation, request, database):
    flags = {"catalog_url": request.getfixturevalue("postgres_url")} if database != "sqlite" else {}
    with FakeGrobid(version="0.8.1") as grobid:
        installation = create_installation(flags | {"grobid.host": grobid.url})
        client, sha1s = create_client(installation), []
        eager_consumer, lagging_consumer = Consumer(client, 1), Consumer(client, 2)

        def upload(*bodies):
            sha1s.extend(receive_document(installation, body, "https://example.org/a.pdf") for body in bodies)
            finish_documents(installation, *sha1s)

        def rerun():
            grobid.version = "0.8.2"
            writer = create_writer(installation)
            reruns.run_rerun(installation, Selection(Asset.TEI), "test", writer, lambda _: None, 5, print)

        steps = [
            lambda: upload(samples.build_paper(0, 1), samples.build_paper(1, 1), samples.build_html_page()),
            rerun,
            lambda: rollbacks.roll_back(installation, Selection(Asset.TEI, sha1s=sha1s[:1]), lambda _: None),
            lambda: takedown.forget_document(installation, sha1s[1]),
            lambda: upload(samples.build_paper(2, 1)),
        ]
        for step in steps:
            previous_artifacts = dict(eager_consumer.artifacts)
            step()
            lagging_consumer.run_until_killed()
            while not eager_consumer.run_until_killed():
                pass
            assert eager_consumer.artifacts != previous_artifacts
    while not lagging_consumer.run_until_killed():
        pass
    archive = download_archive(client, sha1s)
    assert eager_consumer.artifacts == archive
    assert lagging_consumer.artifacts == archive
    assert eager_consumer.kill_count
    assert lagging_consumer.kill_count


def test_lost_artifact_is_an_update_that_does_not_exist(installation):
    [sha1] = insert_documents(installation, generate_sha1s(1))
    cursor = load_changes_page(installation, None).next_cursor
    row = derivatives.load_document(installation.catalog, sha1).get_derivative(Asset.TEXT)
    retries.invalidate_rows(installation, [row], "missing")
    [change] = load_changes_page(installation, cursor).changes
    assert change["change"] == "updated"
    assert not change["exists"]


def test_new_capture_is_not_in_the_feed(installation):
    receipt = Receipt(generate_sha1s(1)[0], 10, Capture("crawl", "https://example.org/"), Priority.LIVE)
    documents.register_receipts(installation.catalog, [receipt])
    assert load_changes_page(installation, None).changes == []


def test_cursor_that_cannot_be_honoured_says_how_to_resynchronise(
    installation, create_installation, tmp_path
):
    other_archive = create_installation({"data_dir": tmp_path / "other"})
    for archive, label in ((installation, "first"), (other_archive, "second"), (installation, "third")):
        insert_documents(archive, generate_sha1s(1, label))
    foreign_cursor = load_changes_page(other_archive, None).next_cursor
    for cursor, status_code in {"12": 400, "9" * 30 + "-0000000a": 400, foreign_cursor: 410}.items():
        response = create_client(installation).get("/api/changes", params={"after": cursor})
        assert response.status_code == status_code
        assert "without a cursor" in response.text


def test_restored_catalog_rejects_only_the_cursors_after_its_backup(create_installation, tmp_path):
    installation, backup_path = create_installation(), tmp_path / "backup.db"
    catalog_path = installation.settings.data_dir / "catalog.db"
    insert_documents(installation, generate_sha1s(1, "kept"))
    early_cursor = load_changes_page(installation, None).next_cursor
    with closing(sqlite3.connect(catalog_path)) as connection:
        connection.execute("VACUUM INTO ?", [str(backup_path)])
    insert_documents(installation, generate_sha1s(1, "lost"))
    lost_cursor = load_changes_page(installation, None).next_cursor
    early_cursor_read_later = load_changes_page(installation, None, 1).next_cursor
    installation.close()
    shutil.copy(backup_path, catalog_path)
    restored = create_installation()
    with pytest.raises(UnknownCursor):
        load_changes_page(restored, lost_cursor)
    with pytest.raises(UnknownCursor):
        load_changes_page(restored, early_cursor_read_later)
    [sha1] = insert_documents(restored, generate_sha1s(1, "new"))
    with pytest.raises(UnknownCursor):
        load_changes_page(restored, lost_cursor)
    assert {change["sha1"] for change in load_changes_page(restored, early_cursor).changes} == {sha1}


@pytest.fixture
def commit_on_day(installation, monkeypatch):
    start_time = utc_now()

    def commit_document(day):
        for module in (change_log, change_feed):
            monkeypatch.setattr(module, "utc_now", lambda: start_time + timedelta(days=day))
        return insert_documents(installation, generate_sha1s(1, f"day {day}"))[0]

    return commit_document


def test_commits_are_pruned_and_an_expired_cursor_says_how_to_resynchronise(installation, commit_on_day):
    commit_on_day(0)
    expired_cursor = load_changes_page(installation, None).next_cursor
    sha1s = [commit_on_day(day) for day in range(20, 400, 20)]
    with installation.catalog.connect() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(change_commits)) == 6
    with pytest.raises(UnknownCursor, match=r"too old.*90 days.*without a cursor"):
        load_changes_page(installation, expired_cursor)
    cursor_of_oldest_change = load_changes_page(installation, None, 1).next_cursor
    sha1s.append(commit_on_day(460))
    changes = load_changes_page(installation, cursor_of_oldest_change).changes
    assert {change["sha1"] for change in changes} >= set(sha1s)


def test_cursor_of_an_idle_archive_does_not_expire(installation, commit_on_day):
    commit_on_day(0)
    cursor = load_changes_page(installation, None).next_cursor
    sha1s = {commit_on_day(500), commit_on_day(501)}
    assert {change["sha1"] for change in load_changes_page(installation, cursor).changes} == sha1s
