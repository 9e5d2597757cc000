import io
import json
import shutil
import subprocess
import uuid
from dataclasses import replace

import pandas as pd
import pytest

from blobproc_assets.catalog.location import get_sqlite_path
from blobproc_assets.documents import takedown
from blobproc_assets.documents.managed_files import register_export
from blobproc_assets.errors import InputError, Outage
from blobproc_assets.exports.formats import Format
from blobproc_assets.exports.output_location import S3Prefix, parse_output
from blobproc_assets.maintenance.takedown_cleanup import TakedownIncomplete
from blobproc_assets.operations.exports import export_archive
from blobproc_assets.operations.progress import Progress
from blobproc_assets.options import ExportOptions
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets.orchestration.takedowns import complete_takedowns
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets_tests.exports.archive import FakeDocument, put_documents
from blobproc_assets_tests.exports.test_archive_exports import (
    build_documents,
    get_expected_texts,
    read_texts,
    run_export,
)
from blobproc_assets_tests.support.backends import format_flags, get_s3_settings
from blobproc_assets_tests.support.byte_search import find_files_containing


@pytest.fixture
def s3_settings(seaweedfs):
    """The archive is in the local store, and only the export goes to S3."""
    return get_s3_settings(seaweedfs) | {"store": "folder"}


@pytest.fixture
def s3_store(seaweedfs):
    return S3Store(create_s3_client(seaweedfs.settings))


@pytest.fixture
def prefix():
    return S3Prefix("sandcrawler", f"exports/{uuid.uuid4().hex}/")


@pytest.fixture
def download_export(s3_store, prefix, tmp_path):
    def download_files():
        directory = tmp_path / uuid.uuid4().hex
        for key, _ in s3_store.list(prefix.bucket, prefix.prefix):
            name = key.removeprefix(prefix.prefix)
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(s3_store.get(prefix.locate(name)))
        return directory

    return download_files


def run_takedown(installation, document):
    takedown.forget_document(installation, document.sha1)
    with open_instance(installation.settings) as instance:
        return complete_takedowns(instance, installation)


@pytest.mark.parametrize("format_", list(Format))
def test_s3_export_follows_the_archive(create_installation, s3_settings, prefix, download_export, format_):
    installation, documents = create_installation(s3_settings), build_documents(12)
    put_documents(installation, *documents)
    run_export(installation, format_, prefix)
    assert read_texts(format_, download_export()) == get_expected_texts(documents)
    assert run_export(installation, format_, prefix)["files_written"] == 0
    documents[0] = replace(documents[0], text="read again")
    put_documents(installation, documents[0])
    for document in documents[6:]:
        takedown.forget_document(installation, document.sha1)
    run_export(installation, format_, prefix)
    directory = download_export()
    assert read_texts(format_, directory) == get_expected_texts(documents[:6])
    assert not list(directory.rglob("*.draft"))
    assert not list(installation.settings.data_dir.rglob("*.draft"))


@pytest.mark.parametrize("format_", list(Format))
def test_takedown_deletes_rows_from_exports_in_s3_and_in_any_directory(
    create_installation, s3_settings, prefix, download_export, tmp_path, format_
):
    put_documents(installation := create_installation(s3_settings), *(documents := build_documents(12)))
    for output in (prefix, tmp_path / "elsewhere", tmp_path / "deleted"):
        run_export(installation, format_, output)
    shutil.rmtree(tmp_path / "deleted")
    keys = {name: value for name, value in s3_settings.items() if name.endswith("_key")}

    assert run_takedown(create_installation(keys), documents[0]) == []

    assert read_texts(format_, download_export()) == get_expected_texts(documents[1:])
    assert read_texts(format_, tmp_path / "elsewhere") == get_expected_texts(documents[1:])
    assert not (tmp_path / "deleted").exists()
    assert find_files_containing(installation.settings.data_dir, keys["s3.secret_key"]) == []


def test_takedown_without_the_keys_of_an_s3_export_names_the_export(create_installation, s3_settings, prefix):
    put_documents(installation := create_installation(s3_settings), FakeDocument(0))
    run_export(installation, Format.JSONL, prefix)
    with pytest.raises(TakedownIncomplete, match=f"jsonl export {prefix}: .* delete .*managed-files"):
        run_takedown(create_installation({"s3.access_key": "a", "s3.secret_key": "b"}), FakeDocument(0))


def test_export_that_cannot_open_its_destination_does_not_block_a_takedown(
    create_installation, s3_settings, prefix
):
    installation = create_installation(s3_settings | {"s3.access_key": "a", "s3.secret_key": "b"})
    put_documents(installation, FakeDocument(0))
    with pytest.raises(Outage, match="access"):
        run_export(installation, Format.JSONL, prefix)

    assert run_takedown(installation, FakeDocument(0)) == []


def test_s3_export_of_a_local_archive_names_the_store_flag(create_installation, s3_settings, prefix):
    put_documents(create_installation(s3_settings), FakeDocument(0))
    installation = create_installation({name: s3_settings[name] for name in s3_settings.keys() - {"store"}})
    with pytest.raises(Outage, match="add --store folder"):
        export_archive(installation, ExportOptions(), Progress(), Format.JSONL, prefix)


def test_takedown_skips_an_export_whose_directory_was_replaced_by_a_file(installation, tmp_path):
    put_documents(installation, FakeDocument(0))
    run_export(installation, Format.JSONL, output := tmp_path / "corpus")
    shutil.rmtree(output)
    output.touch()

    assert run_takedown(installation, FakeDocument(0)) == []


def test_takedown_with_the_local_store_uses_the_endpoint_of_the_export(
    create_installation, s3_settings, s3_store, prefix
):
    s3_store.create_buckets([prefix.bucket])
    register_export(create_installation(s3_settings | {"store": "s3"}).settings, str(prefix), Format.JSONL)
    installation = create_installation(s3_settings | {"s3.endpoint": "127.0.0.1:9"})

    assert run_takedown(installation, FakeDocument(0)) == []


def test_takedown_does_not_recreate_the_deleted_bucket_of_an_export(
    create_installation, s3_settings, s3_store
):
    put_documents(installation := create_installation(s3_settings), FakeDocument(0))
    register_export(installation.settings, "s3://deleted-bucket/papers", Format.JSONL)
    assert run_takedown(installation, FakeDocument(0)) == []
    assert s3_store.is_bucket_missing("deleted-bucket")


def test_s3_export_does_not_overwrite_an_unrelated_object(
    create_installation, s3_settings, s3_store, prefix, tmp_path
):
    put_documents(installation := create_installation(s3_settings), FakeDocument(0))
    run_export(installation, Format.PARQUET, tmp_path / "local")
    [part_path] = (tmp_path / "local").glob("*.parquet")
    s3_store.put(location := prefix.locate(part_path.name), b"mine")
    with pytest.raises(InputError, match="refusing to overwrite"):
        run_export(installation, Format.PARQUET, prefix)
    assert s3_store.get(location) == b"mine"


def test_s3_export_with_other_filters_is_refused(create_installation, s3_settings, prefix):
    put_documents(installation := create_installation(s3_settings), FakeDocument(0))
    run_export(installation, Format.JSONL, prefix)
    with pytest.raises(InputError, match="--replace"):
        run_export(installation, Format.JSONL, prefix, languages=["de"])


def test_command_exports_to_s3(installation, blobproc, s3_settings, prefix, download_export):
    put_documents(installation, *build_documents(3))
    report = blobproc.run_json("export", "-o", f"{prefix}/", "-f", "all", *format_flags(s3_settings))
    assert report["output"] == str(prefix)
    assert report["documents"] == 3
    assert read_texts(Format.PARQUET, download_export()) == get_expected_texts(build_documents(3))


def test_jsonl_on_standard_output_contains_only_records(installation, blobproc):
    put_documents(installation, *build_documents(3))
    result = blobproc("export", "--format", "jsonl", "-o", "-")
    records = map(json.loads, result.stdout.splitlines())
    assert sorted((record["sha1"], record["text"]) for record in records) == get_expected_texts(
        build_documents(3)
    )
    assert "Exported 3 documents to standard output" in result.stderr


def test_standard_output_omits_takedowns_that_a_restored_catalog_lacks(installation, blobproc, tmp_path):
    put_documents(installation, FakeDocument(0), FakeDocument(1))
    installation.close()
    catalog_path = get_sqlite_path(installation.settings)
    backup_path = catalog_path.copy(tmp_path / "backup.db")
    takedown.forget_document(installation, FakeDocument(0).sha1)
    installation.close()
    backup_path.replace(catalog_path)
    assert (
        json.loads(blobproc("export", "--format", "jsonl", "-o", "-").stdout)["sha1"] == FakeDocument(1).sha1
    )


def test_parquet_is_written_to_a_pipe(installation, blobproc):
    put_documents(installation, *build_documents(3))
    content = subprocess.check_output(blobproc.build_command("export", "-o", "-"))
    frame = pd.read_parquet(io.BytesIO(content))
    assert sorted(zip(frame.sha1, frame.text, strict=True)) == get_expected_texts(build_documents(3))


@pytest.mark.parametrize(
    "output", ["gs://bucket/feed", "https://example.org/", "s3://", "s3:///feed", "s3://bucket/../feed", "-"]
)
def test_unsupported_output_is_refused(installation, output):
    with pytest.raises(InputError):
        parse_output(installation.settings, output)
