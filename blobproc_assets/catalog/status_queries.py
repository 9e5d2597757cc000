"""The statuses of many documents at once, without loading whole rows."""

from collections.abc import Collection, Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import sqlalchemy as sa

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.derivative_state import DerivativeState, classify_status, is_supported_format
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.schema.core import derivatives, documents
from blobproc_assets.models import Asset, Sha1, Status


class StatusRow(NamedTuple):
    sha1: Sha1
    status: str
    lease_id: str | None


def iter_statuses(catalog: Catalog, asset: Asset, sha1s: Iterable[Sha1]) -> Iterator[StatusRow]:
    """Yield the status of `asset` for each of `sha1s` that has a row."""
    query = sa.select(*derivatives.c[StatusRow._fields]).where(
        derivatives.c.asset == asset, derivatives.c.sha1.in_(sa.bindparam("sha1s", expanding=True))
    )
    for page in batched(sha1s, QUERY_BATCH_SIZE):
        with catalog.connect() as connection:
            rows = connection.execute(query, {"sha1s": page}).all()
        yield from map(StatusRow._make, rows)


def classify_rows(
    catalog: Catalog, rows: Collection[DerivativeRow] | Collection[StatusRow]
) -> list[DerivativeState]:
    """Return the state of each row's latest result, whether or not the row is leased."""
    query = (
        sa.select(documents.c.sha1, derivatives.c.status, documents.c.declared_type)
        .join(derivatives, derivatives.c.sha1 == documents.c.sha1)
        .where(derivatives.c.asset == Asset.TEXT)
    )
    supported_sha1s: set[Sha1] = set()
    for page in batched({row.sha1 for row in rows if row.status == Status.NOT_PDF}, QUERY_BATCH_SIZE):
        with catalog.connect() as connection:
            for sha1, text_status, declared_type in connection.execute(
                query.where(documents.c.sha1.in_(page))
            ):
                if is_supported_format(text_status, declared_type):
                    supported_sha1s.add(sha1)
    return [classify_status(row.status, row.sha1 in supported_sha1s) for row in rows]
