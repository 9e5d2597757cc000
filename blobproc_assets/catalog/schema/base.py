"""The metadata object and column types that all tables share."""

from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.engine import Dialect

metadata = sa.MetaData(naming_convention={"pk": "%(table_name)s_pkey"})

# Byte order in PostgreSQL too, so that a SHA1 prefix is a range of the key.
Sha1Text = sa.String(40).with_variant(sa.String(40, collation="C"), "postgresql")


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Stored as naive UTC and loaded as a timezone-aware datetime, on both databases."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None
