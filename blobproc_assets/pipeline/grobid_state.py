"""The state that GROBID pools share through the catalog, so that host limits hold across runs and hosts."""

from typing import Any

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.grobid.shared_state import REPORT_TTL_S, Json

HOLDERS = StateNamespace("grobid-holders", dict[str, Any])
_HOSTS = StateNamespace("grobid-hosts", dict[str, Any])
_FIRST_PRODUCERS = StateNamespace("grobid-first-producers", str)
"""The first producer seen for each base producer, which has only the version and the consolidation."""


def register_producer(catalog: Catalog, producer: str) -> set[str]:
    """Record that a host has `producer`, and return the stored producer versions that are equivalent.

    Adopted results, and those of blobproc 1.0.0, have a base producer without revision, models or label.
    They are attributed to the first host seen with that base, so only a later change outdates them.
    """
    base_producer = " ".join(producer.split()[:2])
    if (first_producer := _FIRST_PRODUCERS.load(catalog, base_producer)) is None:
        with catalog.begin() as connection:
            _FIRST_PRODUCERS.write(connection, base_producer, producer, overwrite=False)
            first_producer = _FIRST_PRODUCERS.read(connection, base_producer)
    return {producer, base_producer} if first_producer == producer else {producer}


class CatalogSharedState:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def exchange(self, holder: str, state: Json) -> dict[str, Json]:
        HOLDERS.save(self._catalog, holder, state)
        states = HOLDERS.load_all(self._catalog, REPORT_TTL_S)
        states.pop(holder, None)
        return states

    def save_host(self, host: str, state: Json) -> None:
        _HOSTS.save(self._catalog, host, state)

    def load_hosts(self) -> dict[str, Json]:
        return _HOSTS.load_all(self._catalog)
