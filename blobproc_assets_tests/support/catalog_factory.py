"""Inserts synthetic documents into the catalog, for tests that need many rows and no parser."""

import sqlalchemy as sa

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.schema.changes import changes
from blobproc_assets.models import Asset, Capture, Priority, Receipt, Status
from blobproc_assets_tests.support.cli_runner import compute_sha1


def generate_sha1s(count, label=""):
    return [compute_sha1(f"{label}{number}".encode()) for number in range(count)]


def read_change_log(catalog, after=0):
    """Return the rows of the change log, with the changes of captures, which the feed omits."""
    query = sa.select(*changes.c["cursor", "sha1", "asset", "is_deleted"]).where(changes.c.cursor > after)
    with catalog.connect() as connection:
        return connection.execute(query.order_by(changes.c.cursor)).all()


def insert_documents(installation, sha1s, **fields_by_asset):
    """Insert `sha1s` with a successful row for every asset, and return `sha1s`.

    A keyword named after an asset overrides fields of its row, or omits the row if its value is None.
    """
    with installation.catalog.begin() as connection:
        edit, _ = documents.insert_documents(
            connection, [Receipt(sha1, 10, Capture("files"), Priority.LIVE) for sha1 in sha1s]
        )
        for asset in Asset:
            if (fields := fields_by_asset.get(asset, {})) is not None:
                for sha1 in sha1s:
                    edit.put(
                        DerivativeRow(
                            sha1, asset, **{"status": Status.SUCCESS, "producer": "made-up", **fields}
                        )
                    )
        edit.write()
    return sha1s
