"""All of the catalog's tables."""

import sqlalchemy as sa

# Importing a module registers its tables in `metadata`. List every schema module here.
from blobproc_assets.catalog.schema import cdx, changes, core, facets, imports, search, tika, weblinks  # noqa: F401
from blobproc_assets.catalog.schema.base import metadata


def list_tables() -> list[sa.Table]:
    return metadata.sorted_tables
