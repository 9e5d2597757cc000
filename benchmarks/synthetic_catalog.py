"""Fills a catalog with synthetic papers whose words follow Zipf's law.

The rows are bulk-loaded, since the product's writer needs milliseconds for a document. It writes only the
newest documents, which fragments the indexes as in use, and verifies the bulk rows.
"""

import hashlib
import io
import json
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import batched, product

import numpy as np
import sqlalchemy as sa

from blobproc_assets.bibliography.record import BibliographicRecord
from blobproc_assets.catalog import change_log, documents
from blobproc_assets.catalog.counters import CounterDeltas
from blobproc_assets.catalog.listing import facets
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.schema.base import metadata
from blobproc_assets.catalog.search import full_text_index
from blobproc_assets.catalog.search.terms import build_record_terms
from blobproc_assets.models import Asset, Capture, Flag, Priority, Receipt, Status, utc_now

SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprtv", "aeiou")]
VOCABULARY = np.array(
    ["".join(word) for length in (1, 2, 3) for word in product(SYLLABLES, repeat=length)], object
)
HOST_COUNT = 1000
RARE_HOST = "rare.example"
AGE = timedelta(days=100)

_CUMULATIVE_WEIGHTS = np.cumsum(1 / np.arange(1, len(VOCABULARY) + 1))
_BATCH_SIZE = 100
_PRODUCT_DOCUMENT_COUNT = 1000
_FAILURE_INTERVAL = 50
_RARE_NUMBERS = range(3, 43, 2)
"""These old documents have a status, a flag, a host and a recent update that no other has."""
_TABLE_NAMES = (
    *("documents", "captures", "capture_keys", "derivatives", "changes", "facets"),
    *("bibliographic_records", "search_entries"),
)


def get_sha1(number):
    return hashlib.sha1(b"%d" % number).hexdigest()


def generate_paper(number, word_count):
    """Return the record and the opening text. As in a paper, the text begins with the title and abstract."""
    samples = np.frombuffer(hashlib.shake_128(b"%d" % number).digest(4 * word_count), "<u4")
    words = VOCABULARY[_CUMULATIVE_WEIGHTS.searchsorted(samples * (_CUMULATIVE_WEIGHTS[-1] / 2**32))].tolist()
    authors = tuple(f"{SYLLABLES[number % 60]}n {VOCABULARY[-1 - number * k % 50_000]}x" for k in (7, 11, 13))
    title, abstract = " ".join(words[: 6 + number % 11]), " ".join(words[16 : 16 + word_count // 2])
    record = BibliographicRecord(title, authors, f"10.5555/{number}", "2020", abstract=abstract)
    return record, " ".join(words)


def _get_host(number):
    return RARE_HOST if number in _RARE_NUMBERS else f"host{number % HOST_COUNT}.example"


def _get_failure(number):
    """Return the status and the reason of the document's derivatives, or None if they succeeded."""
    if number in _RARE_NUMBERS:
        return Status.ENCRYPTED, "needs a password"
    return (Status.BAD_PDF, f"error {number % 7}") if number % _FAILURE_INTERVAL == 1 else None


@cache
def _build_template(failure, received_at):
    """Return a document without its SHA1, which its stored derivatives also have as their key."""
    rows = {
        asset: DerivativeRow("", asset, Status.SUCCESS, "synthetic", key="", updated_at=received_at)
        for asset in Asset
    }
    if failure:
        status, reason = failure
        fields = {"reason": reason, "updated_at": received_at}
        if status is Status.ENCRYPTED:
            fields |= {"flags": frozenset([Flag.REPAIRED]), "updated_at": utc_now()}
        rows |= {asset: DerivativeRow("", asset, status, **fields) for asset in Asset if asset != Asset.PDF}
    return Document("", 10**6, "crawl", received_at, derivatives=rows)


def _format_time(timestamp):
    return f"{timestamp:%Y-%m-%d %H:%M:%S.%f}"


@cache
def _compile_template(failure, received_at):
    """Return the template's facet terms, and the columns of each derivative before and after its key."""
    document, column_groups = _build_template(failure, received_at), []
    for row in document.derivatives.values():
        values = row.to_row() | {"updated_at": _format_time(row.updated_at), "priority": int(row.priority)}
        values = [str(value) if isinstance(value, str) else value for value in values.values()]
        column_groups.append((tuple(values[1:5]), row.key is not None, tuple(values[6:])))
    return facets.list_document_terms(document), column_groups


class _Blob(bytes):
    __str__ = bytes.decode  # for COPY


def _build_rows(numbers, word_count, received_at):
    """Return the rows of one transaction by table name, in the drivers' formats."""
    rows, time_text, cursor = defaultdict(list), _format_time(received_at), change_log.to_cursor(received_at)
    capture_time = f"{received_at:%Y%m%d%H%M%S}"
    for number in numbers:
        sha1, host, failure = get_sha1(number), _get_host(number), _get_failure(number)
        url = f"https://{host}/{number}.pdf"
        identity = documents._compute_digest(url, received_at.timestamp(), "", "")
        position = _Blob(f"example,{host.removesuffix('.example')})/{number}.pdf {capture_time}".encode())
        rows["documents"].append((sha1, 10**6, "crawl", time_text, "", 0, 0))
        capture_values = ("crawl", url, time_text, "", "", "", None, None, 0, 0)
        rows["captures"].append((sha1, identity, documents._compute_digest(url), *capture_values))
        rows["capture_keys"].append((position, sha1, identity))
        terms, column_groups = _compile_template(failure, received_at)
        rows["facets"] += [(term, time_text, sha1) for term in (*terms, *facets.list_host_terms(host))]
        rows["derivatives"] += [
            (sha1, *head, sha1 if has_key else None, *tail) for head, has_key, tail in column_groups
        ]
        for asset in (change_log.CAPTURES, *(head[0] for head, _, _ in column_groups)):
            rows["changes"].append((sha1, asset, cursor := cursor + 1, 0))
        record, text = (BibliographicRecord(), "") if failure else generate_paper(number, word_count)
        authors = json.dumps(record.authors, separators=(",", ":"))
        record_values = (authors, record.doi, record.date, "", "", "", record.abstract, "[]", None, None)
        rows["bibliographic_records"].append((sha1, record.title, int(not failure), *record_values))
        # The words of the vocabulary are their own terms.
        field_terms, header_terms = build_record_terms(replace(record, abstract=""), "", [f"{number}.pdf"])
        record_terms = f"{header_terms} {record.abstract}".rstrip()
        rows["search_entries"].append((number + 1, sha1, field_terms, record_terms, text))
    return rows


@contextmanager
def _load_sqlite(catalog):
    """Yield a function that inserts rows into a table."""
    with catalog.connect() as connection:
        driver = connection.connection.driver_connection
        driver.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-3000000;"
            "PRAGMA cache_spill=750000; BEGIN"
        )
        yield lambda name, rows: driver.executemany(
            f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})", rows
        )
        driver.executescript(full_text_index._FTS5_REBUILD)  # commits first
        driver.execute("PRAGMA journal_mode=WAL")
    catalog.close()


@contextmanager
def _load_postgres(catalog):
    """Yield a function that copies rows into a table. The indexes are created afterwards."""
    with catalog.connect() as connection:
        cursor = connection.connection.cursor()
        cursor.execute(
            "SELECT indexname, tablename, indexdef FROM pg_indexes WHERE tablename IN %s", [_TABLE_NAMES]
        )
        indexes = cursor.fetchall()
        for name, table, _ in indexes:
            cursor.execute(
                f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {name}; DROP INDEX IF EXISTS {name}"
            )
        cursor.execute(f"TRUNCATE {', '.join(_TABLE_NAMES)}")  # FREEZE requires it

        def copy_rows(name, rows):
            line_format = "\t".join(["%s"] * len(rows[0]))
            text = "\n".join([line_format % row for row in rows])
            cursor.copy_expert(f"COPY {name} FROM STDIN (FREEZE, NULL 'None')", io.StringIO(text), 1 << 20)

        yield copy_rows
        cursor.execute(
            "SET LOCAL maintenance_work_mem = '2GB'; SET LOCAL max_parallel_maintenance_workers = 0"
        )
        for name, table, definition in indexes:
            cursor.execute(definition)
            if name.endswith("_pkey"):
                cursor.execute(f"ALTER TABLE {table} ADD PRIMARY KEY USING INDEX {name}")
        cursor.execute("ALTER INDEX search_index ALTER COLUMN 1 SET STATISTICS 0")
        cursor.execute("SELECT setval('search_entries_id_seq', max(id)) FROM search_entries; ANALYZE")
        connection.connection.commit()


def _write_documents(catalog, numbers, word_count):
    """Write with the product's code. Return the rows that a bulk load would have written."""
    with catalog.begin() as connection:
        captured_at = utc_now()
        captures = [Capture("crawl", f"https://{_get_host(n)}/{n}.pdf", captured_at) for n in numbers]
        sha1s = list(map(get_sha1, numbers))
        editor, _ = documents.insert_documents(
            connection,
            [
                Receipt(sha1, 10**6, capture, Priority.BACKFILL)
                for sha1, capture in zip(sha1s, captures, strict=True)
            ],
        )
        for number, sha1 in zip(numbers, sha1s, strict=True):
            excerpts = dict(zip((Asset.TEI, Asset.TEXT), generate_paper(number, word_count), strict=True))
            for asset, row in _build_template(_get_failure(number), captured_at).derivatives.items():
                editor.put(
                    replace(row, sha1=sha1, key=None if row.key is None else sha1),
                    excerpt=excerpts.get(asset),
                )
        editor.write()
    return _build_rows(numbers, word_count, captured_at)


def _verify_rows(catalog, rows_by_table):
    """Assert that the catalog has exactly these rows for their documents, except for times of commit."""
    sha1s = [row[0] for row in rows_by_table["documents"]]
    with catalog.connect() as connection:
        for name, rows in rows_by_table.items():
            table = metadata.tables[name]
            columns = [column for column in table.c if column.name not in ("received_at", "cursor")]
            indexes = [table.c.keys().index(column.key) for column in columns]
            query = sa.select(*(sa.column(column.name) for column in columns)).where(table.c.sha1.in_(sha1s))
            stored_rows = set(map(tuple, connection.execute(query.select_from(table))))
            assert stored_rows == {tuple(row[index] for index in indexes) for row in rows}, name


def fill_catalog(catalog, document_count, word_count):
    """Fill the empty `catalog`. The documents arrive evenly over `AGE`, and one in 50 has failed."""
    bulk_count, start_time = document_count - _PRODUCT_DOCUMENT_COUNT, utc_now() - AGE
    counter_deltas = CounterDeltas()
    with (_load_sqlite if catalog.get_sqlite_path() else _load_postgres)(catalog) as insert_rows:
        for numbers in batched(range(bulk_count), 5 * _BATCH_SIZE):
            received_at = start_time + AGE * numbers[0] / document_count
            for name, rows in _build_rows(numbers, word_count, received_at).items():
                insert_rows(name, rows)
            for failure, count in Counter(map(_get_failure, numbers)).items():
                document = _build_template(failure, received_at)
                for row in document.derivatives.values():
                    counter_deltas.add(document, row, count)
    with catalog.begin() as connection:
        counter_deltas.write(connection)
    for numbers in batched(range(bulk_count, document_count), _BATCH_SIZE):
        expected_rows = _write_documents(catalog, numbers, word_count)
    if catalog.get_sqlite_path():  # whose driver returns the values as they were inserted
        _verify_rows(catalog, expected_rows)
