"""The contract that every `Store` implementation must satisfy."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.store.layout import Location
from blobproc_assets.store.local import LocalStore
from blobproc_assets.store.s3 import S3Store, create_s3_client

BUCKET = "contract"
S3_STORES = [
    pytest.param(name, marks=pytest.mark.xdist_group("seaweedfs"))
    for name in ("s3", "s3 over TLS by host name")
]


@pytest.fixture(scope="module", params=["local", *S3_STORES])
def store(request, tmp_path_factory):
    if request.param == "local":
        store = LocalStore(tmp_path_factory.mktemp("store"))
    else:
        server = request.getfixturevalue("seaweedfs")
        store = S3Store(create_s3_client(server.settings if request.param == "s3" else server.tls_settings))
    store.create_buckets([BUCKET])
    return store


@pytest.fixture
def location():
    return Location(BUCKET, f"{secrets.token_hex(4)}/ab/cd/an öbject+.txt")


@pytest.mark.parametrize("size", [0, 1, 2_500_000])
def test_stored_bytes_read_back_unchanged(store, location, size):
    data = secrets.token_bytes(size)
    store.put(location, data)
    store.flush()
    assert store.get(location) == data
    assert b"".join(store.stream(location)) == data
    assert store.get_size(location) == size


@pytest.mark.parametrize("size", [1000, 9 * 2**20])
def test_stored_file_survives_deletion_of_source(store, location, size, tmp_path):
    data = secrets.token_bytes(size)
    (source := tmp_path / "spooled").write_bytes(data)
    store.put_file(location, source)
    store.put_file(location, source)
    source.unlink()
    assert store.get(location) == data


def test_deleted_object_is_missing(store, location):
    store.put(location, b"x")
    store.delete(location)
    store.delete(location)
    store.flush()
    assert store.get(location) is None
    assert store.stream(location) is None
    assert store.get_size(location) is None


@pytest.mark.parametrize("operation", ["get", "stream", "get_size", "delete", "list"])
def test_missing_bucket_is_an_outage(store, operation):
    with pytest.raises(StoreUnavailable, match=r"absent.*(does not exist|is missing)"):
        if operation == "list":
            next(store.list("absent", ""))
        getattr(store, operation)(Location("absent", "text/a.txt"))


def test_listing_is_in_key_order_from_any_start(store):
    root = secrets.token_hex(4)
    keys = [f"{root}/{key}" for key in ["00/00/a", "00/01/a", "00/01/b", "00/ff/a", "01/00/a", "ff/00/a"]]
    for key in reversed(keys):
        store.put(Location(BUCKET, key), b"12345")
    assert list(store.list(BUCKET, f"{root}/")) == [(key, 5) for key in keys]
    assert [key for key, _ in store.list(BUCKET, f"{root}/00/0")] == keys[:3]
    for prefix in (f"{root}/", f"{root}/00/", f"{root}/0", f"{root}/none/"):
        for after in (*keys, f"{root}/00/02"):
            expected = [key for key in keys if key > after and key.startswith(prefix)]
            assert [key for key, _ in store.list(BUCKET, prefix, after)] == expected, (prefix, after)


def test_put_is_atomic_for_readers(store, location):
    versions = [bytes([number]) * 300_000 for number in range(8)]
    store.put(location, versions[0])
    with ThreadPoolExecutor(2) as executor:
        future = executor.submit(lambda: [store.put(location, data) for data in versions])
        while not future.done():
            assert store.get(location) in versions
    future.result()


def test_repeated_bucket_setup_leaves_no_probe_object(store):
    store.create_buckets(["probed"])
    store.create_buckets(["probed"])
    store.probe("probed")
    assert list(store.list("probed", "")) == []


def test_probe_detects_altered_bytes(store, monkeypatch):
    put = store.put
    monkeypatch.setattr(store, "put", lambda location, data: put(location, b"186a0\r\n" + data))
    with pytest.raises(StoreUnavailable, match="alters objects"):
        store.probe(BUCKET)
    assert list(store.list(BUCKET, "blobproc-probe")) == []
