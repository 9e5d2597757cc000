"""Alembic's entry point. `upgrade_schema` supplies the connection."""

from alembic import context

from blobproc_assets.catalog.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
