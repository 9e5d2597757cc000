"""The assets that new documents get. The catalog records them, so that all commands and hosts agree."""

from collections.abc import Sequence

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.models import Asset

_ASSETS = StateNamespace("assets", list[str])
_DISABLED_KEY = "disabled"


def record_enabled_assets(catalog: Catalog, configured_assets: Sequence[str]) -> None:
    """Record the value of `processing.assets`. If that is empty, the recorded value stays."""
    if configured_assets and set(configured_assets) != set(load_enabled_assets(catalog)):
        _ASSETS.save(catalog, _DISABLED_KEY, [asset for asset in Asset if asset not in configured_assets])


def read_enabled_assets(connection: sa.Connection) -> list[Asset]:
    disabled_assets = _ASSETS.read(connection, _DISABLED_KEY) or []
    return [asset for asset in Asset if asset not in disabled_assets]


def load_enabled_assets(catalog: Catalog) -> list[Asset]:
    with catalog.connect() as connection:
        return read_enabled_assets(connection)
