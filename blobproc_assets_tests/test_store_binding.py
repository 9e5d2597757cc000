import uuid
from functools import partial

import pytest

from blobproc_assets.catalog import documents, layout_record
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.errors import StoreMismatch, StoreUnavailable
from blobproc_assets.models import Asset
from blobproc_assets.store.layout import Location
from blobproc_assets.store_binding import check_store
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import find_free_port

PAPER = samples.build_paper(page_count=1)
SHA1 = compute_sha1(PAPER)


@pytest.fixture
def settings(backend_settings):
    return backend_settings


@pytest.fixture
def archive(create_installation, settings):
    installation = create_installation(settings)
    pipeline_driver.process_documents(installation, PAPER)
    return installation


@pytest.fixture
def new_bucket():
    return f"thumbs-{uuid.uuid4().hex}"


@pytest.fixture
def new_settings(settings, new_bucket):
    return settings | {"s3.thumbnail_bucket": new_bucket}


@pytest.fixture
def run(capsys, tmp_path):
    return partial(run_command, capsys, tmp_path / "data")


def assert_bucket_missing(store, bucket):
    with pytest.raises(StoreUnavailable):
        store.get_size(Location(bucket, "key"))


def test_commands_with_another_bucket_are_refused(archive, run, new_settings, new_bucket, tmp_path):
    old_bucket = archive.settings.s3.thumbnail_bucket
    expected = f"s3.thumbnail_bucket is '{new_bucket}', but the catalog records '{old_bucket}'"
    commands = [
        ["forget", SHA1],
        ["run"],
        ["show", SHA1],
        ["export", "-o", tmp_path / "out"],
        ["verify", "--force"],
    ]
    for command in commands:
        result = run(new_settings, *command)
        assert result.exit_code == 1
        assert expected in result.stderr
    assert not documents.find_tombstoned(archive.catalog, [SHA1])
    assert_bucket_missing(archive.store, new_bucket)


def test_up_with_another_bucket_does_not_start(installation, blobproc):
    pipeline_driver.process_documents(installation, PAPER)
    addresses = [f"--{flag}=127.0.0.1:{find_free_port()}" for flag in ("addr", "ui-addr")]
    result = blobproc("up", *addresses, "--s3-default-bucket", "other", code=1)
    assert "s3.default_bucket is 'other'" in result.stderr


def test_another_key_pattern_is_refused(installation):
    layout_record.replace_layout(installation.catalog, {"the key pattern of text": "text/H.txt"})
    with pytest.raises(StoreMismatch, match=r"'text/ab/cd/H.txt', but the catalog records 'text/H.txt'"):
        check_store(installation)


def test_empty_catalog_stays_unbound(installation):
    check_store(installation)
    with installation.catalog.connect() as connection:
        assert layout_record.read_layout(connection) == {}


def test_unbound_catalog_records_only_buckets_that_contain_its_objects(
    archive, create_installation, new_settings, new_bucket
):
    StateNamespace("store", dict).delete(archive.catalog, "layout")
    with pytest.raises(StoreUnavailable, match=f"s3.thumbnail_bucket '{new_bucket}'"):
        check_store(create_installation(new_settings))
    assert_bucket_missing(archive.store, new_bucket)
    archive.store.create_buckets([new_bucket])
    with pytest.raises(StoreMismatch, match="lacks objects"):
        check_store(create_installation(new_settings))
    check_store(archive)
    with pytest.raises(StoreMismatch, match="the catalog records"):
        check_store(create_installation(new_settings))


def test_set_buckets_switches_once_objects_are_copied(archive, run, settings, new_settings, new_bucket):
    archive.store.create_buckets([new_bucket])
    assert "1 of 1 objects are missing" in run(new_settings, "set-buckets").stderr
    old_location = archive.layout.locate(Asset.THUMBNAIL, SHA1)
    new_location = Location(new_bucket, old_location.key)
    archive.store.put(new_location, archive.store.get(old_location))
    assert run(new_settings, "set-buckets", "--dry-run").exit_code == 0
    assert run(new_settings, "status").exit_code == 1
    assert run(new_settings, "set-buckets").exit_code == 0
    assert run(settings, "status").exit_code == 1
    with pytest.raises(StoreMismatch):  # a process that had the catalog open already
        check_store(archive)
    assert run(new_settings, "forget", SHA1).exit_code == 0
    assert archive.store.get_size(new_location) is None


def test_forced_switch_and_verify_regenerate_missing_thumbnails(installation, run, new_bucket):
    pipeline_driver.process_documents(installation, PAPER)
    new_settings = {"s3.thumbnail_bucket": new_bucket}
    assert run(new_settings, "set-buckets", "--force").exit_code == 0
    assert run(new_settings, "verify", "--force").exit_code == 0
    assert len(list(installation.store.list(new_bucket, "pdf/"))) == 1
