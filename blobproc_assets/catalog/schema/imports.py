"""Tables of import reports and checkpoints, and of revisit records that await their document."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("urls", sa.BigInteger, nullable=False, comment="tried, of URL lists"),
    sa.Column("report", sa.JSON, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.Column("cancelled", sa.Boolean, nullable=False),
    sa.Column(
        "announced", sa.Boolean, key="is_published", nullable=False, comment="Dagster's lineage has it"
    ),
    sa.Index("imports_by_announcement", "is_published"),
)

checkpoints = sa.Table(
    "import_bookmarks",
    metadata,
    sa.Column("key", Sha1Text, primary_key=True, comment="digest of the name, the label and the options"),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("is_done", sa.Boolean, nullable=False),
    sa.Column("damage", sa.Text, nullable=False, comment="the first that was found"),
    sa.Column("sha1", Sha1Text, comment="of a file or URL that is one document"),
    sa.Column("deleted_by", sa.Text, comment="the import that is to delete the file once it is stored"),
    sa.Index("import_bookmarks_by_sha1", "sha1"),
    sqlite_with_rowid=False,
)
_IS_PENDING_DELETION = checkpoints.c.deleted_by.is_not(None)
sa.Index(
    "import_bookmarks_to_delete",
    checkpoints.c.deleted_by,
    checkpoints.c.key,
    sqlite_where=_IS_PENDING_DELETION,
    postgresql_where=_IS_PENDING_DELETION,
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("alias", Sha1Text, primary_key=True),
    sa.Column("sha1", Sha1Text, nullable=False),
    sa.Index("aliases_by_sha1", "sha1"),
    comment="other names by which archives refer to a document",
    sqlite_with_rowid=False,
)

revisits = sa.Table(
    "waiting_revisits",
    metadata,
    sa.Column("alias", Sha1Text, primary_key=True),
    sa.Column("identity", Sha1Text, primary_key=True),
    sa.Column("capture", sa.JSON, nullable=False),
    sa.Column("dropped_by", sa.Text, comment="the import at whose end it is given up; null for never"),
    sa.Index("waiting_revisits_to_drop", "dropped_by"),
    comment="revisits whose original has not come yet",
    sqlite_with_rowid=False,
)
