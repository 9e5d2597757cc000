import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.catalog import capture_samples, takedowns
from blobproc_assets.catalog.copy_to_postgres import copy_catalog
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.location import get_sqlite_path
from blobproc_assets.catalog.search import full_text_index, query
from blobproc_assets.catalog.search.records import delete_record, load_records
from blobproc_assets.catalog.search.terms import split_words
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.catalog.sqlite_files import vacuum_sqlite_file
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.maintenance import rollbacks, search_backfill
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets.monitoring.search import search_documents
from blobproc_assets_tests.support import catalog_factory, go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.byte_search import find_files_containing
from blobproc_assets_tests.support.indexed_documents import (
    add_document,
    build_tei,
    commit_derivative,
    register_capture,
)
from blobproc_assets_tests.web.client import create_client

DOCUMENTS = {
    "Ökologie der Straße in Łódź": {"author": "Søren Núñez", "doi": "10.5555/Road.1"},
    "深層学習による日本語の形態素解析": {},
    "한국어 형태소 분석기의 성능": {},
    "हिन्दी भाषा का इतिहास": {},
    "Ελληνικός λόγος и ёлка": {},
    "To Be OR NOT to Be: NEAR Misses": {"abstract": "Studies of a soliloquy."},
    "Annual Accounts": {"path": "in/smith2020QuarterlyReport_final.pdf", "text": "Dear   shareholders,\n"},
    "Uptake of CO 2 by boreal forest soils": {},
}
TITLES = list(DOCUMENTS)


def search_sha1s(installation, text, **paging):
    return [hit["sha1"] for hit in search_documents(installation, text, **paging).results]


def search_titles(installation, text, **paging):
    return [hit["title"] for hit in search_documents(installation, text, **paging).results]


@pytest.fixture(scope="module")
def archive(shared_archive):
    for title, fields in DOCUMENTS.items():
        add_document(shared_archive, title, **fields)
    return shared_archive


@pytest.mark.parametrize(
    ("text", "title_index"),
    [
        *((text, 0) for text in ("OKOLOGIE strasse lodz", "O\u0308kologie", "soren nunez", "road")),
        ("https://doi.org/10.5555/ROAD.1", 0),
        *((text, 1) for text in ("日本語", "態素解", "析", "解析 深層", "による")),
        ("분석기", 2),
        ("भाषा", 3),
        ("ΕΛΛΗΝΙΚΟΣ елка", 4),
        *((text, 5) for text in ('"be OR NOT', "NEAR(miss*) -to:", "be\0not", "study", "misses " * 10_000)),
        *((text, 6) for text in ("quarterly report", "smith 2020", "final.pdf", "shareholder")),
        ("uptake of CO2 by boreal", 7),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_query_finds_only_its_document(archive, text, title_index):
    assert search_titles(archive, text) == [TITLES[title_index]]


@pytest.mark.parametrize("text", ["", " ", "\0", "*", "'", "\udcff", "語本日", "annual unicorn", "segment_0"])
def test_query_without_a_match_finds_nothing(archive, text):
    assert search_titles(archive, text) == []


@pytest.mark.parametrize(
    "words",
    [
        "approach approaches",
        "box boxes",
        "class classes",
        "cache caches",
        "study studies",
        "movie movies",
        "virus viruses",
        "house houses",
        "clause clauses",
        "tie ties",
        "use uses",
    ],
)
def test_singular_and_plural_have_one_term(words):
    singular, plural = split_words(words)
    assert singular == plural


@given(st.text(st.characters() | st.sampled_from("\"'\\&|!():*^-+ ")))
def test_any_text_is_a_valid_query(archive, text):
    assert search_documents(archive, text).warning is None


def test_matches_are_ranked_by_field_on_every_page(archive, monkeypatch):
    monkeypatch.setattr(query, "_BLOCK_SIZE", 2)
    add = partial(add_document, archive)
    expected_sha1s = [
        add("Glacier Melt"),
        add("Glacier Melt in Peru"),
        add("Remarks on Glacier Melt and Other Matters"),
        add("Melt Water of a Glacier"),
        add("Untitled", path="melt-glacier.pdf"),
        add("Ice", abstract="Glacier melt, and more glacier melt."),
        add("Snow", text="A glacier may melt."),
    ]
    assert search_sha1s(archive, "glacier melt")[0] == expected_sha1s[0]
    pages = [search_sha1s(archive, "glacier melt", offset=offset, limit=3) for offset in (0, 3, 6)]
    assert [sha1 for page in pages for sha1 in page] == search_sha1s(archive, "glacier melt")
    monkeypatch.undo()
    assert search_sha1s(archive, "glacier melt") == expected_sha1s


def test_matches_are_found_across_id_segments(archive):
    entry_ids = [70_000, 20_000, 9_000]
    entries = [
        {
            "id": entry_id,
            "sha1": f"{entry_id:040}",
            "field_terms": "x_y",
            "record_terms": "",
            "text_terms": "",
        }
        for entry_id in entry_ids
    ]
    with archive.catalog.begin() as connection:
        full_text_index.write_entries(connection, entries)
        assert full_text_index.find_newest_matches(connection, [["x_y"]], 2) == entry_ids[:2]
        assert full_text_index.find_newest_matches(connection, [["x_y"]], 9) == entry_ids


def test_index_follows_a_rerun_a_rollback_and_a_takedown(archive):
    sha1 = add_document(archive, "Aardvark", text="burrow")
    commit_derivative(archive, sha1, Asset.TEI, build_tei("Pangolin"), "test/2")
    assert search_sha1s(archive, "aardvark") == []
    assert search_titles(archive, "pangolin burrow") == ["Pangolin"]
    rollbacks.roll_back(archive, Selection(Asset.TEI, sha1s=[sha1]), lambda _: None)
    assert search_sha1s(archive, "pangolin") == []
    assert search_titles(archive, "aardvark burrow") == ["Aardvark"]
    takedowns.record_takedown(archive.catalog, sha1, "")
    assert search_sha1s(archive, "aardvark") == []
    assert load_records(archive.catalog, [sha1])[sha1].title == ""


def test_document_whose_tei_is_lost_has_the_title_of_its_metadata(archive):
    sha1 = add_document(archive, "Walrus", author="Tusk")
    commit_derivative(archive, sha1, Asset.METADATA, b"{}", title="Narwhal")
    assert search_titles(archive, "narwhal") == ["Walrus"]
    with edit_documents(archive.catalog, [sha1]) as editor:
        editor.put(editor.documents[sha1].get_derivative(Asset.TEI).to_invalidated("lost"))
    assert search_titles(archive, "narwhal") == ["Narwhal"]
    assert search_titles(archive, "tusk") == []


def test_later_capture_adds_its_file_name(archive):
    sha1 = add_document(archive, "Otter")
    register_capture(archive, sha1, "https://example.org/riverbank.pdf")
    assert search_sha1s(archive, "otter riverbank") == [sha1]


def test_pages_of_one_doi_list_each_document_once(archive):
    sha1s = [add_document(archive, "Copy", doi="10.5555/copy", sha1=digit * 40) for digit in "4321"]
    pages = [search_sha1s(archive, "10.5555/copy", offset=offset, limit=1) for offset in range(4)]
    assert pages == [[sha1] for sha1 in sorted(sha1s)]


def test_only_a_sample_of_many_captures_is_read(archive, monkeypatch):
    monkeypatch.setattr(capture_samples, "SAMPLE_SIZE", 3)
    sha1, other_sha1 = add_document(archive, "Not Found"), add_document(archive, "Gone", path="gone.pdf")
    for number in range(5):
        register_capture(archive, sha1, f"https://example.org/missing{number}.pdf")
    with archive.catalog.connect() as connection:
        samples = capture_samples.load_samples(connection, [sha1, other_sha1])
    assert len(samples[sha1]) == 3
    assert [capture.record_id for capture in samples[other_sha1]] == ["gone.pdf"]


def test_route_pages_and_rejects_invalid_paging(archive):
    sha1s = {add_document(archive, f"Lighthouse {name}") for name in ("North", "South")}
    client = create_client(archive)
    first_page = client.get("/api/search?q=lighthouse&limit=1").json()
    last_page = client.get(f"/api/search?q=lighthouse&limit=1&offset={first_page['next_offset']}").json()
    assert {hit["sha1"] for hit in first_page["results"] + last_page["results"]} == sha1s
    assert last_page["next_offset"] is None
    for parameter in ("limit=0", "limit=x", "offset=-1", "offset=10000"):
        assert client.get(f"/api/search?q=a&{parameter}").status_code == 400


def test_command_finds_processed_documents_with_their_records(installation, capsys):
    paper = pipeline_driver.receive_document(installation, samples.build_paper(page_count=1))
    html = b"<html><title>Harbour Timetable</title><p>Ferries"
    page = pipeline_driver.receive_document(installation, html, declared_type="text/html")
    pipeline_driver.finish_documents(installation, paper, page)
    run = partial(run_command, capsys, installation.settings.data_dir, {})
    hit = json.loads(run("search", *samples.TITLE.split()[:3], "okafor", "--json").stdout)
    assert hit["sha1"] == paper
    assert hit["authors"] == ["Ada Lindqvist", "Bruno Okafor", "Chen Wei"]
    assert hit["reference_count"] == 3
    assert 0 < hit["confidence"] <= 1
    assert run("search", "ferry").stdout == f"{page[:12]}  Harbour Timetable\n"
    assert "Authors: Ada Lindqvist; Bruno Okafor" in run("show", paper[:12]).stdout


def test_adopted_document_is_searchable(installation):
    [sha1] = catalog_factory.generate_sha1s(1)
    go_blobproc.write_legacy_objects(installation, sha1, build_tei("Heirloom"))
    go_blobproc.run_adoption(installation)
    assert search_sha1s(installation, "heirloom") == [sha1]


def test_purge_leaves_no_term_of_a_forgotten_document_in_the_file(installation):
    sha1s = [add_document(installation, title) for title in ("Before", "Qzanzibar", "After")]
    takedowns.record_takedown(installation.catalog, sha1s[1], "")
    full_text_index.purge_deleted_terms(installation.catalog)
    vacuum_sqlite_file(get_sqlite_path(installation.settings))
    assert "catalog.db" not in find_files_containing(installation.settings.data_dir, "zanzibar")
    assert search_sha1s(installation, "after") == sha1s[2:]


def test_repeated_purges_leave_no_deleted_term(installation):
    """In the last round, all segments are on one level, so `optimize` alone would keep the terms."""
    catalog = installation.catalog
    for round_index, (entry_count, term_count) in enumerate([(2, 100), (1, 1), (2, 100)]):
        sha1s = catalog_factory.generate_sha1s(entry_count, f"{round_index}-")
        for sha1 in sha1s:
            terms = " ".join(catalog_factory.generate_sha1s(term_count, sha1))
            entry = {"sha1": sha1, "field_terms": "", "record_terms": "", "text_terms": terms}
            with catalog.begin() as connection:
                full_text_index.write_entries(connection, [entry])
        with catalog.begin() as connection:
            full_text_index.delete_entries(connection, sha1s[-1:])
        deleted_suffix = terms[-20:].encode()
        assert deleted_suffix in read_index_bytes(catalog)
        full_text_index.purge_deleted_terms(catalog)
        assert deleted_suffix not in read_index_bytes(catalog)


def read_index_bytes(catalog):
    with catalog.connect() as connection:
        return b"".join(connection.exec_driver_sql("SELECT block FROM search_index_data").scalars())


def test_copy_to_postgres_keeps_the_index(installation, create_installation, postgres_url, tmp_path):
    sha1 = add_document(installation, "Migrating Birds")
    target = create_installation({"catalog_url": postgres_url, "data_dir": tmp_path / "target"})
    copy_catalog(installation.catalog, target.catalog)
    new_sha1 = add_document(target, "Birds")
    assert search_sha1s(target, "birds") == [new_sha1, sha1]


@pytest.fixture
def unindexed_sha1s(installation, monkeypatch):
    """Three documents in the state that the migration leaves, with one document per page of the backfill."""
    sha1s = sorted(add_document(installation, f"Volume {name}", text="preface") for name in "ABC")
    with installation.catalog.begin() as connection:
        for sha1 in sha1s:
            delete_record(connection, sha1)
        search_backfill._STATE.write(connection, "cursor", "")
    monkeypatch.setattr(search_backfill, "_PAGE_SIZE", 1)
    return sha1s


def test_search_continues_the_backfill_and_warns_until_it_ends(installation, unindexed_sha1s, capsys):
    page = search_documents(installation, "volume preface", backfill_timeout_s=0)
    assert [hit["sha1"] for hit in page.results] == unindexed_sha1s[:1]
    assert "blobproc reindex" in page.warning
    assert "Indexed 2 documents" in run_command(capsys, installation.settings.data_dir, {}, "reindex").stdout
    page = search_documents(installation, "volume preface")
    assert len(page.results) == 3
    assert page.warning is None


def test_show_has_the_record_before_the_backfill_reaches_it(installation, unindexed_sha1s):
    description = reports.look_up_document(installation, unindexed_sha1s[-1])
    assert description["bibliographic_record"]["title"].startswith("Volume")


def test_search_warns_when_the_backfill_cannot_read_the_store(installation, unindexed_sha1s, monkeypatch):
    def fail_read(*_):
        raise StoreUnavailable("the store is down")

    monkeypatch.setattr(installation.store, "get_many", fail_read)
    assert "blobproc reindex" in search_documents(installation, "volume").warning


def test_backfill_keeps_a_result_committed_during_its_read(installation, unindexed_sha1s, monkeypatch):
    iter_excerpts = search_backfill._iter_excerpts

    def read_then_rerun(*arguments):
        for row, excerpt in iter_excerpts(*arguments):
            if row.asset is Asset.TEI:
                commit_derivative(installation, row.sha1, Asset.TEI, build_tei("Revised"), "test/2")
            yield row, excerpt

    monkeypatch.setattr(search_backfill, "_iter_excerpts", read_then_rerun)
    assert search_titles(installation, "preface", backfill_timeout_s=600) == ["Revised"] * 3
