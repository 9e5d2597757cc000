"""Reads a bounded number of each document's captures. An error page with one SHA1 can have millions."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.schema.core import captures, documents
from blobproc_assets.models import Capture, Sha1

SAMPLE_SIZE = 500
_MAX_IDENTITY = 2**63 - 1


def select_sample(*conditions: sa.ColumnElement[bool]) -> sa.Subquery:
    """Select the first captures in key order that match `conditions`, for the enclosing query's document."""
    return _select_in_key_order(*conditions).limit(SAMPLE_SIZE).subquery()


def load_samples(connection: sa.Connection, sha1s: Collection[Sha1]) -> dict[Sha1, list[Capture]]:
    """Return each document's sample, oldest first. A capture has only the fields that name its file."""
    last_capture = (
        _select_in_key_order().with_only_columns(captures.c.identity).offset(SAMPLE_SIZE - 1).limit(1)
    )
    last_identity = sa.func.coalesce(last_capture.scalar_subquery(), _MAX_IDENTITY)
    sample = captures.alias()
    query = (
        sa.select(*sample.c["sha1", "source", "url", "record_id", "warc"])
        .join_from(
            documents, sample, (sample.c.sha1 == documents.c.sha1) & (sample.c.identity <= last_identity)
        )
        .where(documents.c.sha1.in_(sha1s))
        .order_by(sample.c.captured_at)
    )
    samples: dict[Sha1, list[Capture]] = {sha1: [] for sha1 in sha1s}
    for sha1, source, url, record_id, warc in connection.execute(query):
        samples[sha1].append(Capture(source, url, record_id=record_id, warc=warc))
    return samples


def _select_in_key_order(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*captures.c["url", "record_id", "captured_at"]).correlate(documents)
    return query.where(captures.c.sha1 == documents.c.sha1, *conditions).order_by(captures.c.identity)
