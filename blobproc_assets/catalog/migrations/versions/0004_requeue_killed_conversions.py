"""Queue the TEI that was recorded as `bad-pdf` because GROBID's converter was killed or out of resources."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from blobproc_assets.catalog.schema.base import UtcDateTime

revision = "0004"
down_revision = "0003"

_REASON_SUFFIXES = tuple(f"failed with error code: {exit_code}" for exit_code in (4, 98, 137))
_BACKFILL_PRIORITY = 100
_COUNTER_COLUMNS = ("asset", "status", "producer", "recipe", "flags")


def upgrade() -> None:
    connection = op.get_bind()
    derivatives = _reflect_table("derivatives", sa.Column("queued_at", UtcDateTime))
    documents = _reflect_table("documents", sa.Column("received_at", UtcDateTime))
    counters = _reflect_table("tallies")
    # The status is `success` if a rerun failed in this way and kept the earlier TEI.
    is_affected = sa.and_(
        derivatives.c.asset == "tei",
        derivatives.c.lane.is_(None),
        derivatives.c.reason.contains("BAD_INPUT_DATA"),
        sa.or_(*map(derivatives.c.reason.endswith, _REASON_SUFFIXES)),
    )
    query = sa.select(
        *derivatives.c[_COUNTER_COLUMNS], documents.c.source, documents.c.received_at, documents.c.size
    ).where(is_affected, documents.c.sha1 == derivatives.c.sha1)
    for row in connection.execute(query).mappings().all():
        key = {name: row[name] for name in (*_COUNTER_COLUMNS, "source")} | {"day": row["received_at"].date()}
        _add_to_counter(connection, counters, key | {"lane": ""}, -1, -row["size"])
        _add_to_counter(connection, counters, key | {"lane": "grobid"}, 1, row["size"])
    queue_values = {"lane": "grobid", "priority": _BACKFILL_PRIORITY, "queued_at": datetime.now(UTC)}
    connection.execute(sa.update(derivatives).where(is_affected).values(queue_values))


def _reflect_table(name: str, *overrides: sa.Column[datetime]) -> sa.Table:
    return sa.Table(name, sa.MetaData(), *overrides, autoload_with=op.get_bind())


def _add_to_counter(
    connection: sa.Connection, counters: sa.Table, key: dict[str, object], count: int, size: int
) -> None:
    totals = {"documents": counters.c.documents + count, "original_bytes": counters.c.original_bytes + size}
    if not connection.execute(sa.update(counters).filter_by(**key).values(totals)).rowcount:
        connection.execute(sa.insert(counters).values(**key, documents=count, original_bytes=size))
