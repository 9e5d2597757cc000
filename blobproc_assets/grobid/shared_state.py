"""The state that GROBID pools share across processes and machines."""

from collections.abc import Mapping
from typing import Any, Protocol

type Json = dict[str, Any]

REPORT_TTL_S = 10


class SharedState(Protocol):
    """Called from any thread. Each call may raise `CatalogUnavailable`."""

    def exchange(self, holder: str, state: Json) -> Mapping[str, Json]:
        """Replace the state of `holder`. Return other holders' states younger than `REPORT_TTL_S`."""

    def save_host(self, host: str, state: Json) -> None:
        """Replace the state of `host`, which persists after the run."""

    def load_hosts(self) -> Mapping[str, Json]: ...
