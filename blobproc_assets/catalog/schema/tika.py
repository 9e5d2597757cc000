"""The task queue of Tika's `/async` endpoint."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

tika_tasks = sa.Table(
    "tika_tasks",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("request", sa.Text, nullable=False, comment="the tuple, as JSON"),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("sha1", Sha1Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("staged_at", UtcDateTime, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Index("tika_tasks_due", "stage", "due_at"),
    comment="a row goes once its output is written",
    sqlite_autoincrement=True,
)
