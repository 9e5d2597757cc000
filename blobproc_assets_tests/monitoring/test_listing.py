import random
from dataclasses import replace
from datetime import timedelta
from itertools import chain

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import documents, migrations, takedowns
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.listing import query
from blobproc_assets.catalog.listing.filters import parse_list_filter
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.schema import core
from blobproc_assets.catalog.schema.facets import facets
from blobproc_assets.models import Asset, Capture, Flag, Lane, Priority, Receipt, Status, utc_now
from blobproc_assets.monitoring import listing
from blobproc_assets.pipeline import lane_state
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.web.client import create_client

HOSTS = ("example.org", "www.example.org", "notexample.org", "example.com")


@pytest.fixture(params=["sqlite", "postgresql"])
def any_installation(request, create_installation):
    return create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if request.param != "sqlite" else {}
    )


def list_entries(installation, page_size=100, **filters):
    return list(
        chain.from_iterable(listing.iter_documents(installation, parse_list_filter(**filters), page_size))
    )


def register_capture(installation, sha1, url="", source="crawl", **fields):
    receipt = Receipt(sha1, 10, Capture(source, url, **fields), Priority.LIVE)
    documents.register_receipts(installation.catalog, [receipt])


def put_rows(installation, *rows):
    with edit_documents(installation.catalog, {row.sha1 for row in rows}) as editor:
        for row in rows:
            editor.put(row)


def insert_failure(installation, label, reason, url="", status=Status.TIMEOUT):
    [sha1] = generate_sha1s(1, label)
    register_capture(installation, sha1, url)
    put_rows(
        installation,
        *(DerivativeRow(sha1, asset, status, reason=reason) for asset in (Asset.TEXT, Asset.TEI)),
    )
    return sha1


def insert_random_documents(installation, rng, count):
    """Return a model of the catalog: each document's source, host and rows. Rows are written twice."""
    model = {sha1: (rng.choice("ab"), rng.choice(HOSTS), {}) for sha1 in generate_sha1s(count)}
    receipts = [
        Receipt(sha1, 10, Capture(source, f"https://{host}/{sha1}"), Priority.LIVE)
        for sha1, (source, host, _) in model.items()
    ]
    for start in range(0, count, 10):
        documents.register_receipts(installation.catalog, receipts[start : start + 10])
    for _ in range(2):
        for sha1, (_, _, rows) in model.items():
            for asset in (Asset.TEXT, Asset.TEI):
                status = rng.choice([Status.SUCCESS, Status.SUCCESS, Status.TIMEOUT, Status.ENCRYPTED])
                flags = frozenset(rng.sample([Flag.OCR, Flag.NEEDS_OCR], rng.choice([0, 0, 1])))
                rows[asset] = DerivativeRow(sha1, asset, status, f"tool/{rng.randrange(3)}", flags=flags)
        put_rows(installation, *(row for _, _, rows in model.values() for row in rows.values()))
    return model


def load_facets(catalog):
    with catalog.connect() as connection:
        return set(connection.execute(sa.select(facets)))


def test_every_combination_of_filters_matches_a_model(any_installation, monkeypatch):
    monkeypatch.setattr(query, "MAX_SCANNED_DOCUMENTS", 12)
    rng = random.Random(1)
    model = insert_random_documents(any_installation, rng, 40)
    filters = {
        "failed": (True, lambda _, __, row, ___: row.status != "success"),
        "statuses": (["timeout,encrypted"], lambda _, __, row, ___: row.status != "success"),
        "version": ("1", lambda _, __, row, ___: row.producer == "tool/1"),
        "source": ("a", lambda source, *_: source == "a"),
        "hosts": (["EXAMPLE.org"], lambda _, host, *__: host in HOSTS[:2]),
        "flags": (["ocr"], lambda _, __, ___, rows: any(Flag.OCR in row.flags for row in rows.values())),
        "sha1s": (list(model)[:25], lambda _, __, row, ___: row.sha1 in list(model)[:25]),
        "since": ("7d", lambda *_: True),
    }
    for names in [*([name] for name in filters), *(rng.sample(list(filters), 3) for _ in range(12))]:
        values = {name: filters[name][0] for name in names}
        entries = list_entries(any_installation, rng.choice([3, 50]), assets=["text,tei"], **values)
        assert sorted((entry["sha1"], entry["asset"]) for entry in entries) == sorted(
            (sha1, asset)
            for sha1, (source, host, rows) in model.items()
            for asset, row in rows.items()
            if all(filters[name][1](source, host, row, rows) for name in names)
        ), names


def test_rare_value_is_on_the_first_page_beside_a_frequent_one(installation, monkeypatch):
    monkeypatch.setattr(query, "MAX_SCANNED_DOCUMENTS", 5)
    [sha1] = insert_documents(installation, generate_sha1s(1, "old"), tei={"status": Status.TIMEOUT})
    insert_documents(installation, generate_sha1s(30))
    page = listing.load_list_page(installation, parse_list_filter(failed=True, source="files"), limit=5)
    assert [entries[0]["sha1"] for entries in page.documents] == [sha1]
    assert page.next_cursor is None


def test_dates_select_by_arrival_and_by_result(installation):
    old_result = {"status": Status.TIMEOUT, "updated_at": utc_now() - timedelta(days=9)}
    insert_documents(installation, generate_sha1s(1), text=old_result, tei={"status": Status.TIMEOUT})
    assert list_entries(installation, until="2d") == []
    assert [entry["asset"] for entry in list_entries(installation, failed=True, updated_since="7d")] == [
        "tei"
    ]


def set_arrival_age(monkeypatch, days):
    monkeypatch.setattr(documents, "utc_now", lambda: utc_now() - timedelta(days))


def test_recent_updates_of_old_documents_are_on_the_first_page(any_installation, monkeypatch):
    monkeypatch.setattr(query, "MAX_SCANNED_DOCUMENTS", 5)
    sha1s = []
    for arrival_age, update_age, count in ((400, 0, 1), (300, 40, 1), (200, 200, 30), (0, 0, 1)):
        set_arrival_age(monkeypatch, arrival_age)
        fields = {asset: {"updated_at": utc_now() - timedelta(update_age)} for asset in Asset}
        sha1s += insert_documents(any_installation, generate_sha1s(count, arrival_age), **fields)
    for age, expected_indexes in (("39d", [-1, 0]), ("41d", [-1, 1, 0]), ("199d", [-1, 1, 0])):
        page = listing.load_list_page(any_installation, parse_list_filter(updated_since=age), limit=5)
        assert [entries[0]["sha1"] for entries in page.documents] == [sha1s[i] for i in expected_indexes]
        assert page.next_cursor is None


def test_until_applies_on_every_page(any_installation, monkeypatch):
    set_arrival_age(monkeypatch, 5)
    old_sha1s = insert_documents(any_installation, generate_sha1s(5, "old"))
    set_arrival_age(monkeypatch, 0)
    insert_documents(any_installation, generate_sha1s(2))
    entries = list_entries(any_installation, 2, until="3d", assets=["pdf"])
    assert [entry["sha1"] for entry in entries] == sorted(old_sha1s, reverse=True)


def test_inapplicable_and_waiting_derivatives_are_not_failures(installation):
    not_pdf = {"status": Status.NOT_PDF}
    [word_sha1] = insert_documents(installation, generate_sha1s(1, "word"), tei=not_pdf)
    [error_page_sha1] = insert_documents(installation, generate_sha1s(1, "html"), text=not_pdf, tei=not_pdf)
    insert_documents(installation, generate_sha1s(1, "scan"), text={"status": Status.NEEDS_OCR})
    assert {entry["sha1"] for entry in list_entries(installation, failed=True)} == {error_page_sha1}
    assert list_entries(installation, sha1s=[word_sha1], assets=["tei"])[0]["state"] == "not-applicable"


def test_wait_has_its_cause_and_remedy(installation):
    insert_documents(installation, generate_sha1s(1), text={"status": Status.NEEDS_OCR, "lane": Lane.OCR})
    lane_state.pause_lane(installation.catalog, "ocr", "new disks")
    [entry] = list_entries(installation, assets=["text"])
    assert "new disks" in entry["reason"]
    assert entry["remedy"] == "Run `blobproc resume ocr`."


def test_host_filter_shows_the_url_on_that_host(any_installation):
    [sha1] = generate_sha1s(1)
    register_capture(any_installation, sha1, "https://example.org/first.pdf")
    register_capture(any_installation, sha1, "https://Mirror.example.com:8080/second.pdf")
    register_capture(any_installation, sha1, "https://bücher.example/third.pdf")
    assert list_entries(any_installation)[0]["url"] == "https://example.org/first.pdf"
    assert list_entries(any_installation, hosts=["example.com"])[0]["url"].endswith("/second.pdf")
    assert list_entries(any_installation, hosts=["https://xn--bcher-kva.example/"])


@pytest.mark.parametrize(
    ("first", "second", "is_same_group"),
    [
        ("the parser timed out (5s) on page 3", "the parser timed out (1.5s) on page 120", True),
        ("exceeded --max-memory (2 GiB)", "exceeded --max-memory (512MiB)", True),
        ("1,200 bytes exceeds the limit", "7 bytes exceeds the limit", True),
        ("cannot read page 3", "cannot read pages 1-4, 7, 9", True),
        ("GROBID returned HTTP 500", "GROBID returned HTTP 413", False),
        ("died with signal 11", "died with signal 9", False),
        ("the file is audio/mp3", "the file is audio/mp4", False),
    ],
)
def test_only_numbers_that_name_a_cause_split_a_group(first, second, is_same_group):
    assert (listing.normalize_reason(first) == listing.normalize_reason(second)) is is_same_group


def test_groups_count_each_document_once(installation):
    for page_number in range(3):
        insert_failure(installation, page_number, f"hung on page {page_number}", "https://a.example/x")
    insert_failure(installation, "other", "needs a password", "https://A.example/y", Status.ENCRYPTED)
    insert_failure(installation, "file", "needs a password", "", Status.ENCRYPTED)
    client = create_client(installation)
    by_reason = client.get("/api/list?group_by=reason").json()["groups"]
    assert [group["documents"] for group in by_reason] == [3, 2]
    assert by_reason[0]["reason"] == "hung on page N"
    assert "--timeout" in by_reason[0]["remedy"]
    by_host = client.get("/api/list?group_by=host").json()["groups"]
    assert {group["host"]: group["documents"] for group in by_host} == {"a.example": 4, "": 1}


def test_route_pages_newest_first(installation):
    sha1s = [insert_failure(installation, label, "hung") for label in range(3)]
    client, parameters = create_client(installation), {"failed": "true", "asset": "tei", "limit": 2}
    first_page = client.get("/api/list", params=parameters).json()
    insert_failure(installation, "later", "hung")
    last_page = client.get("/api/list", params=parameters | {"after": first_page["next"]}).json()
    assert [entry["sha1"] for entry in first_page["results"] + last_page["results"]] == sha1s[::-1]
    assert last_page["next"] is None


def test_route_rejects_invalid_parameters_and_a_missing_token(installation):
    client = create_client(installation)
    for parameter in ("limit=0", "limit=x", "after=1", "flag=x", "host=/", "since=x", "failed=x", "stauts=x"):
        assert client.get(f"/api/list?{parameter}").status_code == 400, parameter
    assert client.get("/api/list?since=99999d&until=9999-12-31&source=%00").json()["results"] == []
    del client.headers["Authorization"]
    assert client.get("/api/list").status_code == 401
    assert client.get("/api/changes").status_code == 401


def test_takedown_removes_every_index_entry(any_installation):
    sha1 = insert_failure(any_installation, "", "hung", "https://www.example.org/a.pdf")
    register_capture(any_installation, sha1, "https://example.com/a.pdf", truncated=True)
    takedowns.record_takedown(any_installation.catalog, sha1, "")
    assert load_facets(any_installation.catalog) == set()


def test_migration_builds_the_index_that_writers_maintain(
    any_installation, create_installation, tmp_path, monkeypatch
):
    source = create_installation({"data_dir": tmp_path / "source"})
    set_arrival_age(monkeypatch, 3)
    insert_documents(source, old_sha1s := generate_sha1s(1, "old"))
    set_arrival_age(monkeypatch, 0)
    model = insert_random_documents(source, random.Random(2), 10)
    put_rows(source, replace(next(iter(model.values()))[2][Asset.TEI], status=Status.NOT_PDF))
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "HEAD", "0001")
        with source.catalog.connect() as reader, any_installation.catalog.connect() as writer:
            for table in (core.documents, core.derivatives, core.captures):
                rows = [
                    dict(zip(table.c.keys(), row, strict=True)) for row in reader.execute(sa.select(table))
                ]
                writer.execute(sa.insert(table), rows)
            writer.commit()
    upgraded = create_installation({"catalog_url": any_installation.settings.catalog_url.get_secret_value()})
    assert load_facets(upgraded.catalog) == load_facets(source.catalog)
    changes = listing.load_changes_page(upgraded, None).changes
    assert {change["sha1"] for change in changes} == {*model, *old_sha1s}
    assert listing.load_changes_page(upgraded, changes[2]["cursor"]).changes == changes[3:]


def test_queries_scan_no_table(installation):
    insert_random_documents(installation, random.Random(3), 10)
    listing.load_changes_page(installation, None)  # syncs the tombstones
    statements = []
    with installation.catalog.connect() as connection:
        sa.event.listen(
            connection.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4])
        )
    list_entries(installation, 4, since="7d")
    list_entries(installation, 2, failed=True, hosts=["example.org"], until="0d")
    listing.load_changes_page(installation, listing.load_changes_page(installation, None, 1).next_cursor)
    with installation.catalog.connect() as connection:
        steps = {
            step.detail
            for sql, values in statements[:]
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)
        }
    assert any(step.startswith("SEARCH facets") for step in steps)
    assert [step for step in steps if step.startswith("SCAN") and "anon" not in step] == []
