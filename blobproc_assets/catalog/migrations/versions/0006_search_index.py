"""Add bibliographic records and the search index. They are filled later, since that needs the store."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

SHA1 = sa.String(40).with_variant(sa.String(40, collation="C"), "postgresql")

_INDEX_STATEMENTS = {
    "sqlite": [
        """CREATE VIRTUAL TABLE search_index USING fts5(
            terms, content='', columnsize=0, detail=none, tokenize="ascii tokenchars '_'"
        )""",
        # An intersection skips only whole pages of a frequent term. The default is 4,050 bytes.
        "INSERT INTO search_index (search_index, rank) VALUES ('pgsz', 500)",
    ],
    "postgresql": [
        # Every query scans the pending list, whose default limit is 4 MB.
        """
        CREATE INDEX search_index ON search_entries USING gin (array_to_tsvector(array_remove(string_to_array(
            'segment_' || (id / 8192)::text || ' ' || field_terms || ' ' || record_terms || ' ' || text_terms,
            ' '
        ), ''))) WITH (gin_pending_list_limit = 512)""",
        "ALTER INDEX search_index ALTER COLUMN 1 SET STATISTICS 0",  # they would not change the plan
    ],
}
_REQUEST_BACKFILL = """
INSERT INTO notes (topic, name, value, written_at)
SELECT 'search-backfill', 'cursor', '""', :now WHERE EXISTS (SELECT 1 FROM documents)
"""


def upgrade() -> None:
    op.create_table(
        "bibliographic_records",
        sa.Column("sha1", SHA1, primary_key=True),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column(
            "has_tei_title", sa.Boolean, nullable=False, comment="otherwise the title is the metadata's"
        ),
        sa.Column("authors", sa.JSON, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("doi", "date", "venue", "volume", "issue")),
        sa.Column("abstract", sa.Text, nullable=False),
        sa.Column("keywords", sa.JSON, nullable=False),
        sa.Column("reference_count", sa.Integer),
        sa.Column("confidence", sa.Double),
    )
    op.create_index("bibliographic_records_by_doi", "bibliographic_records", ["doi"])
    op.create_table(
        "search_entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("sha1", SHA1, nullable=False),
        *(sa.Column(f"{name}_terms", sa.Text, nullable=False) for name in ("field", "record", "text")),
        comment="the space-separated terms of each document",
    )
    op.create_index("search_entries_by_sha1", "search_entries", ["sha1"], unique=True)
    for statement in _INDEX_STATEMENTS[op.get_bind().dialect.name]:
        op.get_bind().exec_driver_sql(statement)
    has_record_id = sa.text("record_id <> ''")
    op.create_index(
        "captures_by_record_id",
        "captures",
        ["record_id"],
        sqlite_where=has_record_id,
        postgresql_where=has_record_id,
        postgresql_using="hash",
    )
    now = sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime)
    op.execute(sa.text(_REQUEST_BACKFILL).bindparams(now))
