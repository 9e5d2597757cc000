"""Add the change log, and fill it from the timestamps that the catalog already has."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SHA1 = sa.String(40).with_variant(sa.String(40, collation="C"), "postgresql")

_MICROSECONDS = {
    "sqlite": "strftime('%s', substr(changed_at, 1, 19)) * 1000000 + substr(changed_at, 21)",
    "postgresql": "CAST(extract(epoch FROM changed_at) * 1000000 AS bigint)",
}

# Revision 0001 has the crawl time of a capture, but not the time at which it was recorded. The last import
# with its label is an upper bound, which is used unless the capture is the one that brought the document.
_BACKFILL = """
WITH history AS (
    SELECT sha1, asset, updated_at AS changed_at, false AS is_deleted
    FROM derivatives WHERE status <> 'pending'
    UNION ALL
    SELECT sha1, 'pdf', forgotten_at, true FROM forgotten
    UNION ALL
    SELECT c.sha1, 'captures', {greatest}(
        max(d.received_at),
        coalesce(max(CASE WHEN c.captured_at <= :now THEN c.captured_at END), max(d.received_at)),
        coalesce(
            CASE WHEN count(*) > 1 OR max(c.source) <> max(d.source) THEN max(i.updated_at) END,
            max(d.received_at)
        )
    ), false
    FROM captures c
    JOIN documents d ON d.sha1 = c.sha1
    LEFT JOIN (SELECT label, max(updated_at) AS updated_at FROM imports GROUP BY label) i
        ON i.label = c.source
    GROUP BY c.sha1
), numbered AS (
    SELECT sha1, asset, is_deleted, {least}({microseconds}, :now_us) AS changed_us,
        row_number() OVER (ORDER BY changed_at, sha1, asset) AS n
    FROM history
)
INSERT INTO changes (sha1, asset, cursor, is_deleted)
-- The cursor is the greater of the timestamp and the previous cursor plus one.
SELECT sha1, asset, n + max(changed_us - n) OVER (ORDER BY n), is_deleted
FROM numbered WHERE true ORDER BY sha1, asset
ON CONFLICT DO NOTHING
"""


def upgrade() -> None:
    op.create_table(
        "changes",
        sa.Column("sha1", SHA1, nullable=False),
        sa.Column("asset", sa.Text, nullable=False, comment="an asset, or 'captures'"),
        sa.Column("cursor", sa.BigInteger, nullable=False, comment="commit order; microseconds since 1970"),
        sa.Column("is_deleted", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("sha1", "asset"),
        comment="the latest change of each asset of each document",
        sqlite_with_rowid=False,
    )
    dialect = op.get_bind().dialect.name
    greatest, least = ("max", "min") if dialect == "sqlite" else ("greatest", "least")
    backfill = _BACKFILL.format(microseconds=_MICROSECONDS[dialect], greatest=greatest, least=least)
    now = datetime.now(UTC)
    op.execute(
        sa.text(backfill).bindparams(
            sa.bindparam("now", now.replace(tzinfo=None), sa.DateTime), now_us=int(now.timestamp() * 1e6)
        )
    )
    op.create_index("changes_by_cursor", "changes", ["cursor"], unique=True)
