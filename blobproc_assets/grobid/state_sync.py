"""Synchronize one run's view of the hosts with the shared state."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.grobid.concurrency_limit import Claim
from blobproc_assets.grobid.dispatcher import Dispatcher
from blobproc_assets.grobid.host_health import HostState
from blobproc_assets.grobid.shared_state import Json, SharedState
from blobproc_assets.grobid.tuning import PoolTuning

_MIN_INTERVAL_S = 0.02
_CAPACITY_INTERVAL_S = 5
_CLAIM = TypeAdapter(Claim)


def _parse_report(report: Json) -> tuple[Claim, HostState]:
    return _CLAIM.validate_python(report["claim"]), HostState.from_json(report["memory"])


class StateSync(threading.Thread):
    """Runs in its own thread, so that neither a slow catalog nor a busy caller leaves hosts idle."""

    def __init__(
        self, shared_state: SharedState, holder: str, dispatcher: Dispatcher[Any], tuning: PoolTuning
    ) -> None:
        super().__init__(name="grobid-state-sync", daemon=True)
        self._shared_state = shared_state
        self._holder = holder
        self._tuning = tuning
        self._dispatcher = dispatcher
        self._closed = threading.Event()
        self._saved_states = {host.client.url: host.state for host in dispatcher.hosts}
        self._capacity_due = time.monotonic() + _CAPACITY_INTERVAL_S

    def close(self) -> None:
        """Release all slots and save the host states."""
        self._closed.set()
        self._dispatcher.sync_due.set()
        if self.ident is not None:
            self.join()
            with suppress(CatalogUnavailable):  # the claims expire after REPORT_TTL_S
                self._save_host_states(include_capacity=True)
                self._exchange_claims(
                    [replace(host.claim, requested=0, exclusive=False) for host in self._dispatcher.hosts]
                )

    def run(self) -> None:
        try:
            self._sync_until_closed()
        except BaseException as error:  # re-raised in the caller's thread
            with self._dispatcher.changed:
                self._dispatcher.record_error(error)

    def _sync_until_closed(self) -> None:
        dispatcher, tuning = self._dispatcher, self._tuning
        # Read the other claims first, to reserve only free slots.
        self._exchange_claims([host.claim for host in dispatcher.hosts])
        expires_at = time.monotonic() + tuning.sync_outage_timeout_s
        while not self._closed.is_set():
            with dispatcher.changed:
                claims = [host.reserve_slots() for host in dispatcher.hosts]
            try:
                self._exchange_claims(claims)
                expires_at = time.monotonic() + tuning.sync_outage_timeout_s
                self._save_host_states(include_capacity=time.monotonic() > self._capacity_due)
            except CatalogUnavailable:
                if time.monotonic() > expires_at:
                    raise
                self._closed.wait(tuning.uncontended_sync_interval_s)
            if not self._closed.wait(_MIN_INTERVAL_S):
                is_contended = any(host.other_claims for host in dispatcher.hosts)
                dispatcher.sync_due.wait(
                    tuning.contended_sync_interval_s if is_contended else tuning.uncontended_sync_interval_s
                )

    def _exchange_claims(self, claims: Sequence[Claim]) -> None:
        hosts = list(zip(self._dispatcher.hosts, claims, strict=True))
        own_reports = {
            host.client.url: {
                "claim": _CLAIM.dump_python(claim, by_alias=True),
                "memory": replace(host.state, suspects=()).to_json(),
            }
            for host, claim in hosts
            if claim.requested or claim.reserved or host.in_backoff
        }
        other_runs = self._shared_state.exchange(self._holder, own_reports).values()
        with self._dispatcher.changed:
            for host, claim in hosts:
                url = host.client.url
                host.apply_sync(claim, [_parse_report(run[url]) for run in other_runs if url in run])
            if not self._closed.is_set():
                self._dispatcher.sync_due.clear()
            self._dispatcher.dispatch_work()

    def _save_host_states(self, *, include_capacity: bool) -> None:
        """Save changed host states. Capacity changes with every response, so it is saved less often."""
        if include_capacity:
            self._capacity_due = time.monotonic() + _CAPACITY_INTERVAL_S
        for host in self._dispatcher.hosts:
            url, state = host.client.url, host.state
            saved_state = self._saved_states[url]
            if saved_state != (state if include_capacity else replace(state, capacity=saved_state.capacity)):
                stored_state = HostState.from_json(self._shared_state.load_hosts().get(url, {}))
                self._shared_state.save_host(url, stored_state.with_changes(saved_state, state).to_json())
                self._saved_states[url] = state
