import errno
import os
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.ingest.spool_writer import SpoolWriter
from blobproc_assets.models import Capture, Priority
from blobproc_assets.spool.files import Spool
from blobproc_assets.spool.group_commit import SyncPool
from blobproc_assets_tests.spool.test_spool import drain_journal, ingest_upload
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.web.client import create_client

BODIES = [b"document %d" % number for number in range(12)]


class SyscallRecorder:
    """Records each completed fsync and rename by step. The next fsync of `failing_step` fails."""

    def __init__(self, spool, monkeypatch):
        self.calls, self.failing_step = [], None
        self._spool, self._replace = spool, os.replace
        self._is_blocked, self._may_continue = threading.Event(), threading.Event()
        self._may_continue.set()
        monkeypatch.setattr(os, "fsync", self._record_fsync)
        monkeypatch.setattr(os, "replace", self._record_rename)

    @contextmanager
    def block_commits(self):
        """Block a commit in its last fsync, so that the documents submitted in the block form one group."""
        self._may_continue.clear()
        submit_document(self._spool, b"blocker")
        assert self._is_blocked.wait(30)
        self.calls.clear()
        try:
            yield
        finally:
            self._may_continue.set()

    def get_paths(self, step):
        return [path for call_step, path in self.calls if call_step == step]

    def _record_fsync(self, descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        step = {"partial": "contents", "receipts": "receipts"}.get(path.parent.name, "directory")
        if step == "receipts" and not self._may_continue.is_set():
            self._is_blocked.set()
            self._may_continue.wait()
        elif step == self.failing_step:
            self.failing_step = None
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        else:
            self.calls.append((step, path))

    def _record_rename(self, source, target):
        self._replace(source, target)
        self.calls.append(("rename", Path(source)))


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path.resolve() / "spool")


@pytest.fixture
def recorder(spool, monkeypatch):
    return SyscallRecorder(spool, monkeypatch)


def submit_document(spool, body):
    with SpoolWriter(spool) as writer:
        writer.write([body])
        return writer.submit(Capture("upload"), Priority.LIVE)[1]


def commit_as_group(spool, recorder, failing_step=None):
    """Commit `BODIES` as one group. Return the error of each, or None."""
    with recorder.block_commits():
        commits = [submit_document(spool, body) for body in BODIES]
        recorder.failing_step = failing_step
    return [commit.exception(30) for commit in commits]


def list_partials(spool):
    return list((spool.root / ".blobproc/partial").iterdir())


def test_group_syncs_contents_then_renames_then_syncs_directories_then_receipts(spool, recorder):
    assert not any(commit_as_group(spool, recorder))
    steps = [step for step, _ in recorder.calls]
    assert steps == sorted(steps, key=["contents", "rename", "directory", "receipts"].index)
    assert sorted(recorder.get_paths("contents")) == sorted(recorder.get_paths("rename"))
    assert steps.count("rename") == len(BODIES)
    assert steps.count("receipts") == 1


def test_group_syncs_each_directory_once(spool, recorder):
    commit_as_group(spool, recorder)
    directories = {parent for body in BODIES for parent in spool.get_path(compute_sha1(body)).parents[:3]}
    assert sorted(recorder.get_paths("directory")) == sorted(directories)


def test_commit_is_not_acknowledged_before_its_receipt_is_synced(spool, recorder):
    states = []
    with recorder.block_commits():
        commit = submit_document(spool, b"hello")
        commit.add_done_callback(lambda _: states.append(recorder.calls[-1][0]))
    ingest_upload(spool, b"later")
    assert states[0] == "receipts"


@pytest.mark.parametrize("failing_step", ["contents", "directory", "receipts"])
def test_one_failed_sync_fails_the_whole_group_but_not_the_next(spool, recorder, failing_step):
    errors = commit_as_group(spool, recorder, failing_step)
    assert all(isinstance(error, OSError) for error in errors)
    assert not list_partials(spool)
    assert ingest_upload(spool, b"later") in drain_journal(spool.journal)


@pytest.mark.parametrize("failing_step", ["contents", "directory"])
def test_no_receipt_is_written_for_an_unsynced_file(spool, recorder, failing_step):
    commit_as_group(spool, recorder, failing_step)
    assert [receipt.sha1 for receipt in drain_journal(spool.journal)] == [compute_sha1(b"blocker")]


def test_unsynced_copy_does_not_replace_an_acknowledged_one(spool, recorder):
    path = spool.get_path(ingest_upload(spool, BODIES[0]).sha1)
    inode = path.stat().st_ino
    commit_as_group(spool, recorder, "contents")
    assert path.stat().st_ino == inode
    assert compute_sha1(BODIES[1]) not in spool


@pytest.mark.parametrize("create_non_directory", [Path.touch, lambda path: path.symlink_to("missing")])
def test_failed_rename_fails_only_its_own_document(spool, recorder, create_non_directory):
    spool.create()
    create_non_directory(spool.get_path(compute_sha1(BODIES[0])).parents[1])
    first_error, *other_errors = commit_as_group(spool, recorder)
    assert isinstance(first_error, OSError)
    assert not any(other_errors)
    assert compute_sha1(BODIES[0]) not in {receipt.sha1 for receipt in drain_journal(spool.journal)}
    assert not list_partials(spool)


def test_slow_syncs_all_run_concurrently():
    barrier, synced_targets = threading.Barrier(32), []

    def sync_slowly(target):
        barrier.wait(30)
        synced_targets.append(target)

    SyncPool().sync_all(sync_slowly, range(32))
    assert sorted(synced_targets) == list(range(32))


def test_failed_sync_is_reported_as_an_outage(spool, recorder):
    recorder.failing_step = "contents"
    with pytest.raises(SpoolUnavailable, match="Input/output error"):
        ingest_upload(spool, b"hello")


@pytest.mark.parametrize("failing_step", ["contents", "directory", "receipts"])
def test_upload_whose_sync_fails_gets_500_and_succeeds_on_retry(installation, monkeypatch, failing_step):
    client = create_client(installation)
    SyscallRecorder(installation.spool, monkeypatch).failing_step = failing_step
    assert client.post("/spool", content=b"hello").status_code == 500
    assert client.post("/spool", content=b"hello").status_code == 202
