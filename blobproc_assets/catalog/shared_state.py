"""Small JSON values that processes share through the catalog, in typed namespaces."""

from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sa
from pydantic import TypeAdapter

from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.schema.core import state_values
from blobproc_assets.models import utc_now

if TYPE_CHECKING:
    from typing_extensions import TypeForm


class StateNamespace[T]:
    """A mapping from string keys to values of `value_type`, stored in the catalog.

    Declare each namespace once, as a module constant. Its `name` and the JSON form of its values are
    stored data. `read` and `write` take a connection, for use inside the caller's transaction.
    """

    def __init__(self, name: str, value_type: TypeForm[T]) -> None:
        self.name = name
        self._value_type = value_type
        self._in_namespace = state_values.c.namespace == name

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._value_type)  # built on first use, to keep imports fast

    def write(self, connection: sa.Connection, key: str, value: T, *, overwrite: bool = True) -> None:
        json_value = self._adapter.dump_python(value, mode="json", by_alias=True)
        columns = {"value": json_value, "written_at": utc_now()}
        insert = build_upsert(connection, state_values).values(namespace=self.name, key=key, **columns)
        connection.execute(
            insert.on_conflict_do_update(list(state_values.primary_key), set_=columns)
            if overwrite
            else insert.on_conflict_do_nothing()
        )

    def read(self, connection: sa.Connection, key: str, max_age_s: float | None = None) -> T | None:
        """Return the value of `key`, or None if it is absent or was written over `max_age_s` ago."""
        return self._select(connection, max_age_s, state_values.c.key == key).get(key)

    def save(self, catalog: Catalog, key: str, value: T) -> None:
        with catalog.begin() as connection:
            self.write(connection, key, value)

    def load(self, catalog: Catalog, key: str, max_age_s: float | None = None) -> T | None:
        with catalog.connect() as connection:
            return self.read(connection, key, max_age_s)

    def load_all(self, catalog: Catalog, max_age_s: float | None = None) -> dict[str, T]:
        with catalog.connect() as connection:
            return self._select(connection, max_age_s)

    def delete(self, catalog: Catalog, key: str) -> None:
        self._delete(catalog, state_values.c.key == key)

    def delete_expired(self, catalog: Catalog, max_age_s: float) -> None:
        self._delete(catalog, state_values.c.written_at < utc_now() - timedelta(seconds=max_age_s))

    def clear(self, catalog: Catalog) -> None:
        self._delete(catalog)

    def _select(
        self, connection: sa.Connection, max_age_s: float | None, *conditions: sa.ColumnElement[bool]
    ) -> dict[str, T]:
        query = sa.select(state_values.c.key, state_values.c.value).where(self._in_namespace, *conditions)
        if max_age_s is not None:
            query = query.where(state_values.c.written_at > utc_now() - timedelta(seconds=max_age_s))
        return {key: self._adapter.validate_python(value) for key, value in connection.execute(query)}

    def _delete(self, catalog: Catalog, *conditions: sa.ColumnElement[bool]) -> None:
        with catalog.begin() as connection:
            connection.execute(sa.delete(state_values).where(self._in_namespace, *conditions))
