import base64
import gzip
import itertools
import json
import os
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from blobproc_assets.documents import takedown
from blobproc_assets.errors import InputError
from blobproc_assets.exports.corpus import Corpus, ExportCancelled
from blobproc_assets.exports.filters import parse_export_filter
from blobproc_assets.exports.formats import Format, export_corpus
from blobproc_assets.exports.giashard.batches import Sharding
from blobproc_assets.exports.giashard.sharding import Suffixes, compute_shard
from blobproc_assets.exports.output_directory import open_output_directory
from blobproc_assets.models import Asset, Status, utc_now
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.orchestration.defs.exports import get_export_key
from blobproc_assets_tests.exports.archive import FakeDocument, put_documents
from blobproc_assets_tests.support import pipeline_driver, samples

FEW_SHARDS = Sharding(Suffixes([]), bits=1, batch_mib=100 / 2**20)
every_format = pytest.mark.parametrize("format_", list(Format))


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


def create_corpus(installation, on_read=lambda _: None, **filters):
    """Use small parts and queries, so that a few documents span several of each."""
    criteria = parse_export_filter(**filters)
    return Corpus(installation, criteria, on_read, mean_part_documents=4, documents_per_query=5)


def run_export(installation, format_, output_directory, replace=False, sharding=FEW_SHARDS, **filters):
    return export_corpus(create_corpus(installation, **filters), format_, output_directory, replace, sharding)


def read_column(batch, name):
    return gzip.decompress((batch / f"{name}.gz").read_bytes()).decode().splitlines()


def read_texts(format_, output_directory):
    """Return each exported (SHA1, text) pair, including duplicates."""
    if format_ is Format.GIASHARD:
        batches = {path.parent for path in output_directory.glob("[0-9]*/*/*.gz")}
        pairs = (
            item
            for batch in batches
            for item in zip(read_column(batch, "id"), read_column(batch, "plain_text"), strict=True)
        )
        return sorted((sha1, base64.b64decode(text).decode()) for sha1, text in pairs)
    if format_ is Format.PARQUET:
        frames = [pd.read_parquet(output_directory)]
    else:
        frames = [
            pd.read_json(path, lines=True, dtype=False) for path in output_directory.glob("*.jsonl.zst")
        ]
    return sorted((row.sha1, row.text) for frame in frames for row in frame.itertuples())


def get_expected_texts(documents):
    return sorted((document.sha1, document.text) for document in documents)


def build_documents(count):
    return [
        FakeDocument(seed, f"text {seed} é\n\f", f"http://site{seed % 5}.org/{seed}") for seed in range(count)
    ]


@pytest.mark.parametrize(
    ("format_", "reader"), [(Format.PARQUET, "read_parquet"), (Format.JSONL, "read_json")]
)
def test_pandas_and_duckdb_read_real_documents(installation, output_directory, format_, reader):
    paper = pipeline_driver.receive_document(installation, samples.build_paper(), "http://a.org/1")
    pipeline_driver.receive_document(installation, samples.build_paper(), "http://b.org/2")
    pipeline_driver.finish_documents(installation, paper)
    without_url, _ = pipeline_driver.process_documents(
        installation, samples.build_paper(1), samples.build_html_page()
    )
    counts = run_export(installation, format_, output_directory)
    assert counts["documents"] == 2
    assert counts["without_url"] == 1
    stored_texts = {
        sha1: pipeline_driver.read_stored(installation, sha1, "text").decode()
        for sha1 in (paper, without_url)
    }
    assert dict(read_texts(format_, output_directory)) == stored_texts
    columns = "sha1, url, urls, language, title, pages, metadata::JSON ->> '$.fileinfo.sha1hex', text"
    rows = duckdb.sql(f"SELECT {columns} FROM {reader}('{output_directory}/part-*') ORDER BY url").fetchall()
    urls = ["http://a.org/1", "http://b.org/2"]
    assert rows == [
        (paper, urls[0], urls, "en", samples.TITLE, 2, paper, stored_texts[paper]),
        (without_url, None, [], "en", samples.TITLE, 2, without_url, stored_texts[without_url]),
    ]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_filters_select_matching_documents(create_installation, request, tmp_path, database):
    installation = create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if database == "postgres" else {}
    )
    old_documents = [
        FakeDocument(0),
        FakeDocument(1, language="de"),
        FakeDocument(2, source="crawl"),
        FakeDocument(3, status=Status.ENCRYPTED),
    ]
    put_documents(
        installation,
        *old_documents,
        *(FakeDocument(seed, source="other", language="") for seed in range(10, 22)),
    )
    start_time = utc_now().isoformat()
    put_documents(installation, FakeDocument(4, language="fr"), replace(old_documents[1], text="neu"))
    directories = (tmp_path / str(number) for number in itertools.count())

    def export_seeds(**filters):
        run_export(installation, Format.PARQUET, directory := next(directories), **filters)
        sha1s = set(pd.read_parquet(directory).sha1)
        return [seed for seed in range(22) if FakeDocument(seed).sha1 in sha1s]

    assert export_seeds() == [0, 1, 2, 4, *range(10, 22)]
    assert export_seeds(languages=["DE,fr"]) == [1, 4]
    assert export_seeds(sources=["crawl"]) == [2]
    assert export_seeds(statuses=["encrypted"]) == [3]
    assert export_seeds(statuses=["all"], sources=["upload"]) == [0, 1, 3, 4]
    assert export_seeds(changed_since=start_time) == [1, 4]
    assert export_seeds(changed_since="2999-01-01") == []


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"changed_since": "01/02/2027"}, "invalid timestamp '01/02/2027'"),
        ({"languages": ["English"]}, "unknown language 'english'"),
        ({"statuses": ["fine"]}, "unknown status 'fine'"),
    ],
)
def test_invalid_filter_error_names_the_value(filters, message):
    with pytest.raises(InputError, match=message):
        parse_export_filter(**filters)


@every_format
def test_repeated_export_reflects_changes_and_takedowns(installation, output_directory, format_):
    documents = build_documents(24)
    put_documents(installation, *documents)
    run_export(installation, format_, output_directory)
    assert run_export(installation, format_, output_directory)["files_written"] == 0
    assert read_texts(format_, output_directory) == get_expected_texts(documents)
    documents[3] = replace(documents[3], text="read again")
    documents.append(FakeDocument(99))
    put_documents(installation, documents[3], documents[-1])
    for document in documents[8:16]:
        takedown.forget_document(installation, document.sha1)
    del documents[8:16]
    assert run_export(installation, format_, output_directory)["documents"] == len(documents)
    assert read_texts(format_, output_directory) == get_expected_texts(documents)


def test_only_the_changed_part_is_rewritten(installation, output_directory):
    put_documents(installation, *build_documents(24))
    assert run_export(installation, Format.PARQUET, output_directory)["files"] > 3
    put_documents(installation, replace(build_documents(24)[7], url="http://mirror.org/"))
    assert run_export(installation, Format.PARQUET, output_directory)["files_written"] == 1


@every_format
def test_unrelated_files_are_not_modified(installation, output_directory, format_):
    put_documents(installation, *build_documents(12))
    run_export(installation, format_, output_directory)
    exported_paths = sorted(path for path in output_directory.rglob("[!.]*") if path.is_file())
    unrelated_paths = [
        output_directory / "part-mine.parquet",
        exported_paths[0].with_name("sentences.gz"),
        exported_paths[-1],
    ]
    for path in unrelated_paths:
        path.write_text("mine")
    for document in build_documents(12):
        takedown.forget_document(installation, document.sha1)
    run_export(installation, format_, output_directory)
    assert [path.read_text() for path in unrelated_paths] == ["mine"] * 3
    assert [path for path in exported_paths if path.exists() and "part-0." not in path.name] == [
        exported_paths[-1]
    ]


@every_format
def test_conflicting_unrelated_file_fails_the_export(installation, tmp_path, output_directory, format_):
    put_documents(installation, *build_documents(6))
    run_export(installation, format_, first := tmp_path / "first")
    path = output_directory / next(path for path in first.rglob("[!.]*") if path.is_file()).relative_to(first)
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match="refusing to overwrite"):
        run_export(installation, format_, output_directory)
    assert [
        item.read_text()
        for item in output_directory.rglob("[!.]*")
        if item.is_file() and item.suffix != ".draft"
    ] == ["mine"]


def test_copied_export_is_recognized_as_unchanged(installation, tmp_path, output_directory):
    put_documents(installation, *build_documents(6))
    run_export(installation, Format.JSONL, tmp_path / "first")
    shutil.copytree(tmp_path / "first", output_directory, copy_function=shutil.copy)
    assert run_export(installation, Format.JSONL, output_directory)["files_written"] == 0


def test_different_filters_require_replace(installation, output_directory):
    put_documents(installation, FakeDocument(0), FakeDocument(1, language="de"))
    run_export(installation, Format.PARQUET, output_directory)
    with pytest.raises(InputError, match="--replace"):
        run_export(installation, Format.PARQUET, output_directory, languages=["de"])
    assert len(read_texts(Format.PARQUET, output_directory)) == 2
    run_export(installation, Format.PARQUET, output_directory, replace=True, languages=["de"])
    assert len(read_texts(Format.PARQUET, output_directory)) == 1


def test_export_continues_after_the_data_directory_moves(
    installation, create_installation, output_directory, tmp_path
):
    put_documents(installation, FakeDocument(0))
    run_export(installation, Format.JSONL, output_directory)
    installation.close()
    moved_installation = create_installation(
        {"data_dir": installation.settings.data_dir.rename(tmp_path / "elsewhere")}
    )
    put_documents(moved_installation, FakeDocument(1))
    run_export(moved_installation, Format.JSONL, output_directory)
    assert len(read_texts(Format.JSONL, output_directory)) == 2


def test_manifest_with_a_path_outside_the_export_is_refused(installation, output_directory):
    output_directory.mkdir()
    (output_directory / ".blobproc-jsonl").write_text(json.dumps({"files": [["../other", "0-00000000", ""]]}))
    with pytest.raises(InputError, match="damaged"):
        run_export(installation, Format.JSONL, output_directory)


def test_concurrent_export_is_refused(installation, output_directory):
    with (
        open_output_directory(output_directory, "jsonl"),
        pytest.raises(InputError, match="another export"),
    ):
        run_export(installation, Format.JSONL, output_directory)


class SimulatedCrash(BaseException):
    pass


@pytest.mark.parametrize("format_", [Format.PARQUET, Format.GIASHARD])
def test_crash_before_any_rename_leaves_no_duplicates_and_recovers(
    installation, tmp_path, monkeypatch, format_
):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    documents = build_documents(7)
    put_documents(installation, *documents[:5])
    run_export(installation, format_, previous_export := tmp_path / "before")
    takedown.forget_document(installation, documents.pop(1).sha1)
    put_documents(installation, *documents)

    def crash_before(move):
        def move_or_crash(*paths):
            if not next(moves_left):
                raise SimulatedCrash
            return move(*paths)

        return move_or_crash

    for moves in itertools.count():
        output_directory, moves_left = (
            shutil.copytree(previous_export, tmp_path / str(moves)),
            itertools.count(moves, -1),
        )
        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", crash_before(Path.rename))
            patch.setattr(Path, "replace", crash_before(Path.replace))
            try:
                run_export(installation, format_, output_directory)
                break
            except SimulatedCrash:
                pass
        exported_sha1s = [sha1 for sha1, _ in read_texts(format_, output_directory)]
        assert len(exported_sha1s) == len(set(exported_sha1s))
        run_export(installation, format_, output_directory)
        assert read_texts(format_, output_directory) == get_expected_texts(documents)
        assert not list(output_directory.glob(".*staging"))
    assert moves > 3


def test_cancelled_export_publishes_nothing_and_resumes(installation, output_directory):
    put_documents(installation, *build_documents(24))
    read_counts = []

    def stop_after_ten_documents(count):
        read_counts.append(count)
        if sum(read_counts) > 10:
            installation.stopping.set()

    with pytest.raises(ExportCancelled):
        export_corpus(
            create_corpus(installation, stop_after_ten_documents),
            Format.JSONL,
            output_directory,
            False,
            FEW_SHARDS,
        )
    assert not list(output_directory.rglob("*.zst"))
    installation.stopping.clear()
    export_corpus(
        create_corpus(installation, read_counts.append), Format.JSONL, output_directory, False, FEW_SHARDS
    )
    assert sum(read_counts) == 24
    assert read_texts(Format.JSONL, output_directory) == get_expected_texts(build_documents(24))


@every_format
def test_missing_text_is_counted_and_retried(installation, output_directory, format_):
    put_documents(installation, document := FakeDocument(0))
    installation.store.delete(location := installation.layout.locate(Asset.TEXT, document.sha1))
    assert run_export(installation, format_, output_directory)["text_missing"] == 1
    installation.store.put(location, document.text.encode())
    assert run_export(installation, format_, output_directory)["text_missing"] == 0
    assert read_texts(format_, output_directory) == get_expected_texts([document])


@every_format
def test_invalid_utf8_is_replaced(installation, output_directory, format_):
    put_documents(installation, document := FakeDocument(0))
    installation.store.put(installation.layout.locate(Asset.TEXT, document.sha1), b"caf\xe9 caf\xc3\xa9")
    run_export(installation, format_, output_directory)
    assert read_texts(format_, output_directory) == [(document.sha1, "caf\ufffd café")]


def test_giashard_export_has_the_giashard_layout(installation, output_directory):
    with_url, without_url = FakeDocument(0, "héllo\nworld", "http://google.com/a\nb"), FakeDocument(1)
    put_documents(installation, with_url, without_url, FakeDocument(2, "\f"))
    counts = run_export(installation, Format.GIASHARD, output_directory, sharding=Sharding(Suffixes.load()))
    assert counts["documents"] == 2
    assert counts["without_url"] == 1
    assert counts["without_text"] == 1
    assert {
        path.stem: read_column(output_directory / "48/1", path.stem)
        for path in (output_directory / "48/1").iterdir()
    } == {
        "url": ["http://google.com/a%0Ab"],
        "mime": ["application/pdf"],
        "plain_text": ["aMOpbGxvCndvcmxk"],
        "id": [with_url.sha1],
        "source": [f"{socket.gethostname()}:upload"],
    }
    assert read_column(output_directory / f"{compute_shard(without_url.sha1, 8)}/1", "url") == [
        f"urn:sha1:{without_url.sha1}"
    ]


def test_export_command_writes_the_filtered_archive(installation, blobproc, output_directory):
    put_documents(installation, *build_documents(3), FakeDocument(9, language="de"))
    assert blobproc.run_json("export", "-o", output_directory, "--dry-run")["documents"] == 4
    assert not output_directory.exists()
    report = blobproc.run_json("export", "--format", "jsonl", "--language", "en", "-o", output_directory)
    assert report["documents"] == 3
    assert report["without_url"] == 0
    assert read_texts(Format.JSONL, output_directory) == get_expected_texts(build_documents(3))
    graph = build_definitions(installation.settings).resolve_asset_graph()
    assert {key.to_user_string() for key in graph.get(get_export_key(Format.JSONL)).parent_keys} == {
        "text",
        "metadata",
    }


def test_export_into_the_spool_is_refused(installation, blobproc):
    put_documents(installation, FakeDocument(0))
    assert "is inside the spool" in blobproc("export", "-o", installation.spool.root / "out", code=1).stderr
