"""The persisted state of each host, and a quick check of which hosts are usable."""

import math
import random
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field, TypeAdapter

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.errors import GrobidUnavailable
from blobproc_assets.grobid.client import GrobidClient, ResponseKind, get_health_error
from blobproc_assets.grobid.concurrency_limit import ConcurrencyLimit
from blobproc_assets.grobid.shared_state import Json, SharedState
from blobproc_assets.settings.grobid import GrobidSettings, strip_credentials

MAX_SUSPECTS = 512
_MAX_BACKOFF_S = 60


@dataclass(frozen=True, slots=True)
class HostState:
    """The aliases are the keys stored in the catalog."""

    capacity: ConcurrencyLimit = field(default_factory=ConcurrencyLimit)
    consecutive_failures: Annotated[int, Field(alias="strikes")] = 0
    """Backoff periods since the host last processed a document."""
    backoff_until: Annotated[float, Field(alias="resting_until")] = 0
    """Unix time."""
    health_error: Annotated[str, Field(alias="problem")] = ""
    suspects: tuple[str, ...] = ()
    """Fingerprints of the documents in flight at a crash. Persisted, because a crash ends the run."""

    @classmethod
    def from_json(cls, value: Json) -> HostState:
        return _HOST_STATE.validate_python(value)

    def to_json(self) -> Json:
        value: Json = _HOST_STATE.dump_python(self, mode="json", by_alias=True)
        return value

    @property
    def backoff_remaining_s(self) -> float:
        remaining_s = self.backoff_until - time.time()
        # A longer backoff comes from clock skew.
        return remaining_s if 0 < remaining_s <= 2 * _MAX_BACKOFF_S else 0

    def with_changes(self, before: HostState, after: HostState) -> HostState:
        """Apply one run's changes from `before` to `after`, and keep concurrent changes by other runs."""
        cleared_suspects = set(before.suspects) - set(after.suspects)
        suspects = [suspect for suspect in self.suspects if suspect not in cleared_suspects]
        suspects += set(after.suspects) - set(before.suspects) - set(suspects)
        health = self if after.backoff_until == before.backoff_until else after
        capacity = max(self.capacity, after.capacity)
        return replace(health, capacity=capacity, suspects=tuple(suspects[-MAX_SUSPECTS:]))

    def with_backoff(self, health_error: str, initial_backoff_s: float) -> HostState:
        if self.backoff_remaining_s:  # simultaneous failures count once
            return self
        backoff_s = compute_backoff_s(self.consecutive_failures, initial_backoff_s, _MAX_BACKOFF_S)
        backoff_s *= random.uniform(0.8, 1)
        return replace(
            self,
            consecutive_failures=self.consecutive_failures + 1,
            backoff_until=time.time() + backoff_s,
            health_error=health_error,
        )


_HOST_STATE = TypeAdapter(HostState)


@dataclass(frozen=True, slots=True)
class HostReport:
    url: str
    """Without credentials."""
    usable: bool
    version: str = ""
    producer: str = ""
    """The producer of this host's results."""
    problem: str = ""


def probe_hosts(
    settings: GrobidSettings,
    shared_state: SharedState | None = None,
    *,
    always_probe: bool = False,
    timeout_s: float = 2,
) -> list[HostReport]:
    """Check all hosts concurrently, for at most `timeout_s`. Hosts in backoff are not contacted.

    A host with recorded failures must also pass the probe request. With `always_probe`, every host must.
    """
    stored_states = shared_state.load_hosts() if shared_state else {}
    reports: dict[str, HostReport] = {}

    def probe_host(client: GrobidClient, state: HostState) -> None:
        with closing(client):
            try:
                client.fetch_identity(timeout_s)
            except GrobidUnavailable as error:
                reports[client.url] = HostReport(client.url, False, problem=str(error))
                return
            report = HostReport(
                client.url, True, client.identity.version, client.identity.format_producer(settings)
            )
            reports[client.url] = report
            if always_probe or state.consecutive_failures:
                response = client.send_probe(timeout_s)
                if response.kind not in (ResponseKind.BUSY, ResponseKind.TIMED_OUT) and (
                    health_error := get_health_error(response)
                ):
                    reports[client.url] = replace(report, usable=False, problem=health_error)

    threads = []
    for url in settings.host:
        name = strip_credentials(url)
        state = HostState.from_json(stored_states.get(name, {}))
        if backoff_s := math.ceil(state.backoff_remaining_s):
            reports[name] = HostReport(
                name, False, problem=f"in backoff for {backoff_s}s: {state.health_error}"
            )
            continue
        reports[name] = HostReport(
            name, False, problem=f"no response within {timeout_s}s. Check GROBID's load"
        )
        # An executor would wait at exit for DNS lookups, which have no timeout.
        threads.append(
            threading.Thread(target=probe_host, args=(GrobidClient(url, settings), state), daemon=True)
        )
        threads[-1].start()
    deadline = time.monotonic() + timeout_s
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return list(reports.values())
