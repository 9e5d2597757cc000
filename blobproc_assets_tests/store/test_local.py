import errno
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.store import local
from blobproc_assets.store.layout import Location
from blobproc_assets.store.local import LocalStore

ORIGINAL = Location("bucket", "original/ab/cd/a.pdf")


@pytest.fixture
def store(tmp_path):
    store = LocalStore(tmp_path / "store")
    store.create_buckets(["bucket"])
    return store


@pytest.fixture
def spooled_path(tmp_path):
    (path := tmp_path / "spooled").touch(0o600)
    path.write_bytes(b"original")
    return path


def list_files(store):
    return [path for path in store.root.rglob("*") if path.is_file()]


def test_spooled_file_is_hard_linked_with_default_mode(store, spooled_path):
    store.put_file(ORIGINAL, spooled_path)
    assert (store.root / str(ORIGINAL)).samefile(spooled_path)
    store.put(Location("bucket", "a.txt"), b"text")
    assert len({path.stat().st_mode for path in list_files(store)}) == 1


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_linked_source_file_is_copied(store, spooled_path, tmp_path, link):
    link(tmp_path / "dropped", spooled_path)
    store.put_file(ORIGINAL, tmp_path / "dropped")
    spooled_path.write_bytes(b"edited by its owner")
    assert store.get(ORIGINAL) == b"original"


def test_full_disk_keeps_old_object_and_removes_staged_file(store, monkeypatch):
    def write_to_full_disk(path, data):
        path.write_text("part")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store.put(ORIGINAL, b"old")
    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    with pytest.raises(StoreUnavailable, match="Free space"):
        store.put(ORIGINAL, b"new")
    assert [path.read_bytes() for path in list_files(store)] == [b"old"]


def test_put_does_not_recreate_missing_bucket(store):
    shutil.rmtree(store.root / "bucket")
    with pytest.raises(StoreUnavailable, match="Mount its disk"):
        store.put(ORIGINAL, b"x")


def test_flush_without_syncfs_syncs_files_and_directories(store, monkeypatch):
    synced_paths = []
    monkeypatch.setattr(local, "syncfs", None)
    monkeypatch.setattr(local, "fsync_path", synced_paths.append)
    store.put(ORIGINAL, b"x")
    store.flush()
    store.flush()
    path = store.root / str(ORIGINAL)
    assert sorted(synced_paths) == sorted([path, *path.parents[:4]])


def test_failed_sync_is_retried_by_next_flush(store, monkeypatch):
    store.put(ORIGINAL, b"x")
    monkeypatch.setattr(local, "syncfs", lambda _: -1)
    for _ in range(2):
        with pytest.raises(StoreUnavailable):
            store.flush()


def test_stale_staged_files_are_unlisted_and_removed(store, monkeypatch):
    (store.root / "bucket/.incoming/part").touch()
    store.create_buckets(["bucket"])
    assert list_files(store)
    assert not list(store.list("bucket", ""))
    monkeypatch.setattr(local, "STAGED_FILE_TTL_S", -5)
    store.create_buckets(["bucket"])
    assert not list_files(store)


@pytest.mark.parametrize("key", ["../outside", "/absolute", "a//b", "", "a\0", ".incoming/part"])
def test_key_outside_bucket_is_rejected(store, key):
    with pytest.raises(InputError):
        store.put(Location("bucket", key), b"x")


@pytest.fixture(scope="module")
def populated_store(tmp_path_factory):
    store = LocalStore(tmp_path_factory.mktemp("tree"))
    store.create_buckets(["bucket"])
    keys = ["a-a", "a/-", "a/a/a", "a/a-/b", "a/b", "ab/a", "b", "-/a"]
    for key in keys:
        store.put(Location("bucket", key), b"")
    return store, sorted(keys)


@given(prefix=st.text("ab-/", max_size=3), after=st.text("ab-/", max_size=5))
def test_listing_matches_sorted_keys(populated_store, prefix, after):
    store, keys = populated_store
    expected = [key for key in keys if key.startswith(prefix) and key > after]
    assert [key for key, _ in store.list("bucket", prefix, after)] == expected
