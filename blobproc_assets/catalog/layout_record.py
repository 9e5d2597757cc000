"""The catalog's record of the buckets and key patterns under which its objects are stored."""

from collections.abc import Mapping

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.errors import StoreMismatch

_STORE = StateNamespace("store", dict[str, str])
_LAYOUT_KEY = "layout"


def read_layout(connection: sa.Connection) -> dict[str, str]:
    """Return the recorded layout, which is empty until the catalog is bound to a store."""
    return _STORE.read(connection, _LAYOUT_KEY) or {}


def check_layout(connection: sa.Connection, layout: Mapping[str, str]) -> bool:
    """Raise StoreMismatch if `layout` contradicts the recorded one. Return whether one is recorded."""
    recorded_layout = read_layout(connection)
    differences = [
        f"{name} is {layout[name]!r}, but the catalog records {value!r}"
        for name, value in recorded_layout.items()
        if layout.get(name, value) != value
    ]
    if differences:
        raise StoreMismatch(
            f"{'; '.join(differences)}. Use the recorded value, or copy the objects to their new "
            "location and run `blobproc set-buckets` with the new settings"
        )
    return bool(recorded_layout)


def record_first_layout(catalog: Catalog, layout: Mapping[str, str]) -> None:
    """Record `layout`. Raise StoreMismatch if another process has recorded a different one first."""
    with catalog.begin() as connection:
        _STORE.write(connection, _LAYOUT_KEY, dict(layout), overwrite=False)
        check_layout(connection, layout)


def replace_layout(catalog: Catalog, layout: Mapping[str, str]) -> None:
    _STORE.save(catalog, _LAYOUT_KEY, dict(layout))
