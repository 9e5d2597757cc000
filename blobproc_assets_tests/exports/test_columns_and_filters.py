import itertools
import json

import duckdb
import pandas as pd
import pytest

from blobproc_assets.catalog.derivatives import DocumentEditor
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.search import records
from blobproc_assets.documents.managed_files import ManagedExport
from blobproc_assets.errors import InputError
from blobproc_assets.exports import row_deletion
from blobproc_assets.exports.columns import COLUMNS
from blobproc_assets.exports.filters import format_filter, parse_export_filter
from blobproc_assets.exports.formats import Format
from blobproc_assets.maintenance import search_backfill
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets.operations import exports
from blobproc_assets.operations.progress import Progress
from blobproc_assets.options import ExportOptions
from blobproc_assets.pipeline.excerpts import build_excerpt
from blobproc_assets_tests.exports.archive import FakeDocument, put_documents

TABLE_FORMATS = [Format.PARQUET, Format.JSONL]
TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
<titleStmt><title>Tides</title></titleStmt><sourceDesc><biblStruct><analytic>
<author><persName><forename>Ana</forename><surname>{surname}</surname></persName></author></analytic>
<idno type="DOI">10.1234/Tides</idno></biblStruct></sourceDesc></fileDesc>
<encodingDesc><appInfo><application><label type="confidence">{confidence}</label></application></appInfo>
</encodingDesc></teiHeader><text><back><div><listBibl>
<biblStruct><analytic><title>Waves</title><author><persName><forename>B</forename><surname>Lee</surname>
</persName></author><idno type="DOI">10.1234/w</idno></analytic><monogr><title level="j">Sea</title><imprint>
<biblScope unit="volume">3</biblScope><biblScope unit="page" from="7" to="9"/><date when="2001-05"/></imprint>
</monogr><note type="raw_reference">Lee B. Waves.</note></biblStruct>
<biblStruct><monogr><title level="m">Harbours</title><author><orgName>Port Office</orgName></author></monogr>
</biblStruct></listBibl></div></back></text></TEI>"""


def put_object(installation, document, asset, content, producer="blobproc"):
    location = installation.layout.locate(asset, document.sha1, producer)
    installation.store.put(location, content.encode())
    row = DerivativeRow(document.sha1, asset, Status.SUCCESS, producer, key=location.key, checksum=content)
    with installation.catalog.begin() as connection:
        editor = DocumentEditor(connection, [document.sha1])
        editor.put(row, excerpt=build_excerpt(asset, content.encode()))
        editor.write()


def put_tei(installation, document, surname="Silva", confidence="0.9", producer="blobproc"):
    put_object(
        installation, document, Asset.TEI, TEI.format(surname=surname, confidence=confidence), producer
    )


def run_export(installation, output, format_=Format.PARQUET, **options):
    return exports.export_archive(installation, ExportOptions(**options), Progress(), format_, output)


def read_rows(directory):
    [path] = directory.glob("part-*")
    query = duckdb.sql(f"FROM '{path}'")
    return [dict(zip(query.columns, row, strict=True)) for row in query.fetchall()]


@pytest.fixture
def paper(installation):
    put_documents(installation, document := FakeDocument(0, path="/papers/tides.pdf"))
    put_tei(installation, document, producer="grobid/0.8.2")
    put_object(installation, document, Asset.MARKDOWN, "# Tides")
    return document


@pytest.mark.parametrize("format_", TABLE_FORMATS)
def test_all_columns_have_their_values(installation, paper, tmp_path, format_):
    run_export(installation, tmp_path / "out", format_, columns="all")
    [row] = read_rows(tmp_path / "out")
    expected = {
        "file_name": "tides.pdf",
        "path": "/papers/tides.pdf",
        "title": "Tides",
        "authors": ["Ana Silva"],
        "doi": "10.1234/tides",
        "abstract": None,
        "reference_count": 2,
        "markdown": "# Tides",
    }
    assert list(row) == list(COLUMNS)
    assert {name: row[name] for name in expected} == expected
    assert [{name: value for name, value in item.items() if value} for item in row["references"]] == [
        {
            "title": "Waves",
            "authors": ["B Lee"],
            "year": "2001",
            "venue": "Sea",
            "volume": "3",
            "first_page": "7",
            "doi": "10.1234/w",
            "raw": "Lee B. Waves.",
        },
        {"title": "Harbours", "authors": ["Port Office"]},
    ]


@pytest.mark.parametrize(
    ("columns", "expected_prefixes"),
    [("title,doi", []), ("", ["text"]), ("markdown", ["markdown"]), ("references,tei", ["grobid"])],
)
def test_only_the_needed_objects_are_read(
    installation, paper, tmp_path, monkeypatch, columns, expected_prefixes
):
    locations, get_many = [], installation.store.get_many
    monkeypatch.setattr(
        installation.store, "get_many", lambda batch: locations.extend(batch) or get_many(batch)
    )
    run_export(installation, tmp_path / "out", columns=columns)
    assert [location.key.partition("/")[0] for location in locations] == expected_prefixes


@pytest.mark.parametrize("format_", TABLE_FORMATS)
def test_takedown_finds_rows_whatever_the_columns(installation, paper, tmp_path, format_):
    put_documents(installation, other := FakeDocument(1, url="http://a.org/b%20c.pdf"))
    run_export(installation, output := tmp_path / "out", format_, columns="File_Name, references,")
    row_deletion.delete_rows(installation.settings, ManagedExport(str(output), format_), [paper.sha1], [])
    assert read_rows(output) == [{"sha1": other.sha1, "file_name": "b c.pdf", "references": None}]


def test_repeated_export_follows_columns_record_and_markdown(installation, paper, tmp_path):
    run_export(installation, output := tmp_path / "out")
    run_export(installation, output, columns="authors,markdown")
    assert list(pd.read_parquet(output)) == ["sha1", "authors", "markdown"]
    assert run_export(installation, output, columns="authors,markdown").data["files_written"] == 0
    put_tei(installation, paper, "Costa")
    run_export(installation, output, columns="authors,markdown")
    assert read_rows(output)[0]["authors"] == ["Ana Costa"]
    put_object(installation, paper, Asset.MARKDOWN, "# New")
    run_export(installation, output, columns="authors,markdown")
    assert read_rows(output)[0]["markdown"] == "# New"


def test_upgraded_archive_gets_its_records_before_the_export(installation, paper, tmp_path):
    with installation.catalog.begin() as connection:
        records.delete_record(connection, paper.sha1)
        search_backfill._STATE.write(connection, search_backfill._CURSOR, "")
    run_export(installation, tmp_path / "out", columns="authors")
    assert read_rows(tmp_path / "out")[0]["authors"] == ["Ana Silva"]


def test_absent_and_lost_markdown_are_reported(installation, paper, tmp_path):
    put_documents(installation, FakeDocument(1))
    installation.store.delete(installation.layout.locate(Asset.MARKDOWN, paper.sha1))
    report = run_export(installation, tmp_path / "out", columns="markdown")
    assert report.data["without_markdown"] == 1
    assert "the store lacks 1 Markdown file" in report.error


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_filters_on_words_flags_type_and_confidence(create_installation, request, tmp_path, database):
    installation = create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if database == "postgres" else {}
    )
    documents = [
        FakeDocument(0, word_count=9, flags={Flag.NEEDS_OCR}),
        FakeDocument(1, word_count=100, flags={Flag.OCR, Flag.GARBLED}, media_type="image/png"),
        FakeDocument(2, word_count=1000, media_type="text/html"),
        FakeDocument(3, word_count=10, flags={Flag.TRUNCATED}),
    ]
    put_documents(installation, *documents)
    for document, confidence in zip(documents, ["0.2", "0.8", ""], strict=False):
        put_tei(installation, document, confidence=confidence)
    directories = (tmp_path / str(number) for number in itertools.count())

    def export_seeds(**filters):
        run_export(installation, directory := next(directories), **filters)
        sha1s = set(pd.read_parquet(directory).sha1)
        return [document.seed for document in documents if document.sha1 in sha1s]

    assert export_seeds(min_words=10, max_words=100) == [1, 3]
    assert export_seeds(flags=["ocr"]) == [1]
    assert export_seeds(without_flags=["garbled,truncated"]) == [0, 2]
    assert export_seeds(media_types=[".PDF"]) == [0, 3]
    assert export_seeds(media_types=["image/*", "text/html"]) == [1, 2]
    assert export_seeds(min_confidence=0.8) == [1, 2]


@pytest.mark.parametrize("format_", list(Format))
def test_texts_without_content_are_omitted_and_reported(installation, tmp_path, format_):
    put_documents(
        installation,
        FakeDocument(0, word_count=0),
        FakeDocument(1, word_count=40, flags={Flag.PLACEHOLDER}),
        FakeDocument(2, word_count=1, flags={Flag.OCR}),
        FakeDocument(3, word_count=15, language="", flags={Flag.OCR}),
        FakeDocument(4, word_count=5, flags={Flag.OCR}),
        FakeDocument(5, word_count=1, language=""),
    )
    for options in ({"dry_run": True}, {}, {}):
        report = run_export(installation, tmp_path / "out", format_, **options)
        assert report.data["documents"] == 2
        assert "1 blank, 1 placeholder, 2 OCR noise; add --include-empty" in report.message
    assert run_export(installation, tmp_path / "out", format_, include_empty=True).data["documents"] == 6
    assert run_export(installation, tmp_path / "all", format_, statuses=["all"]).data["documents"] == 6


def test_default_scope_equals_that_of_version_1():
    assert format_filter(parse_export_filter()) == "--status success"


@pytest.mark.parametrize(
    ("format_", "options", "message"),
    [
        (Format.JSONL, {"columns": "title,author"}, "unknown column 'author'; choose from sha1, .*authors"),
        (Format.GIASHARD, {"columns": "title,doi"}, "giashard has no column 'title'; choose from url, mime"),
        (Format.JSONL, {"media_types": ["exe"]}, "unknown media type 'exe'.*application/pdf"),
        (Format.JSONL, {"flags": ["scan"]}, "unknown flag 'scan'; choose from truncated"),
        (Format.JSONL, {"min_confidence": 80}, "invalid --min-confidence 80"),
        (Format.JSONL, {"min_words": -1}, "invalid --min-words -1"),
        (Format.JSONL, {"min_words": 5, "max_words": 4}, "exceeds --max-words"),
    ],
)
def test_invalid_option_is_refused_before_any_output(installation, tmp_path, format_, options, message):
    with pytest.raises(InputError, match=message):
        run_export(installation, tmp_path / "out", format_, **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [("url,mime", ["", "", "url,mime"]), ("title,doi", ["title,doi", "title,doi", ""])],
)
def test_job_with_every_format_assigns_the_columns(columns, expected):
    options = ExportOptions(columns=columns)
    assert [
        exports.get_format_options(options, format_, list(Format)).columns for format_ in Format
    ] == expected


def test_command_writes_the_columns_and_refuses_giashard_options(paper, blobproc):
    arguments = ["export", "--format", "jsonl", "-o", "-", "-f", "title,doi"]
    row = json.loads(blobproc(*arguments, "--media-type", "pdf", "--min-words", 2).stdout)
    assert row == {"sha1": paper.sha1, "title": "Tides", "doi": "10.1234/tides"}
    assert "--shard-bits applies only to the format giashard" in blobproc(*arguments, "-n", 8, code=1).stderr
