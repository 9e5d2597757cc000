"""Send one run's documents to hosts with free slots, and collect the results."""

import hashlib
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from blobproc_assets.errors import GrobidUnavailable
from blobproc_assets.grobid.attempt import Deferred, send_document
from blobproc_assets.grobid.host_slots import HostSlots
from blobproc_assets.models import Derivative

_READ_AHEAD_JOBS = 4


@dataclass(frozen=True)
class _PendingDocument[K]:
    key: K
    pdf: bytes

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha1(self.pdf, usedforsecurity=False).hexdigest()[:16]


class Dispatcher[K]:
    """Runs each probe and request in a thread, which calls `dispatch_work` when it ends.

    Hosts therefore stay saturated while the caller handles a result. Hold `changed` to access any member.
    """

    def __init__(self, hosts: Sequence[HostSlots], stop: threading.Event, max_loaded_bytes: int) -> None:
        self.hosts = hosts
        self.changed = threading.Condition()
        self.has_more_jobs = True
        self.results: deque[tuple[K, Derivative | Deferred]] = deque()
        self.error: BaseException | None = None
        self.sync_due = threading.Event()
        """Set when a host has free slots, which must be reserved in the shared state before use."""
        self._stop = stop
        self._closed = False
        self._loaded_bytes, self._max_loaded_bytes = 0, max_loaded_bytes
        self._ready: deque[_PendingDocument[K]] = deque()
        self._suspects: deque[_PendingDocument[K]] = deque()
        self._isolation_host: HostSlots | None = None
        self._sending_isolated = False

    @property
    def halted(self) -> bool:
        return self._closed or self._stop.is_set() or self.error is not None

    @property
    def in_flight(self) -> int:
        return sum(host.in_flight for host in self.hosts)

    @property
    def backlog(self) -> int:
        return 0 if self.halted else len(self._ready) + len(self._suspects)

    @property
    def needs_jobs(self) -> bool:
        """Unconsumed results count towards the window, so a slow caller cannot exhaust memory."""
        if self.halted or not self.has_more_jobs or self._loaded_bytes >= self._max_loaded_bytes:
            return False
        window = 2 * sum(host.limit for host in self.hosts if not host.in_backoff) + _READ_AHEAD_JOBS
        return self.backlog + self.in_flight + len(self.results) < window

    def add_job(self, key: K, pdf: bytes) -> None:
        document = _PendingDocument(key, pdf)
        self._loaded_bytes += len(pdf)
        is_suspect = any(
            host.state.suspects and document.fingerprint in host.state.suspects for host in self.hosts
        )
        (self._suspects if is_suspect else self._ready).append(document)

    def close(self) -> None:
        self._closed = True

    def record_error(self, error: BaseException) -> None:
        self.error = self.error or error
        self.changed.notify_all()

    def dispatch_work(self) -> None:
        """Update the claims, then start every request and probe that can start now."""
        if self.backlog and all(host.in_backoff for host in self.hosts):
            errors = "; ".join(f"{host.client.url}: {host.state.health_error}" for host in self.hosts)
            self.record_error(GrobidUnavailable(f"no GROBID host is usable. {errors}"))
        self._select_isolation_host()
        self._update_claims()
        if not self.backlog:
            return
        self._fill_free_slots()
        for host in self.hosts:
            if host.usable_slots < host.allowed_slots and host.usable_slots <= host.in_flight:
                self.sync_due.set()
            if not (host.healthy or host.probing or host.in_backoff or host.paused):
                host.probing = True
                self._start_thread(partial(self._probe_host, host))

    def _select_isolation_host(self) -> None:
        """Select the smallest healthy host for suspects, since isolation costs least throughput there."""
        if self._sending_isolated:
            return
        if self.halted or not self._suspects:
            self._isolation_host = None
        elif not (self._isolation_host and self._isolation_host.healthy):
            healthy_hosts = (host for host in self.hosts if host.healthy)
            self._isolation_host = min(healthy_hosts, key=lambda host: host.limit, default=None)

    def _update_claims(self) -> None:
        """Divide the demand in proportion to the hosts' limits, so that all hosts finish together."""
        backlog = self.backlog
        eligible_hosts = [
            host
            for host in self.hosts
            if backlog and not host.in_backoff and not self._would_finish_last(host)
        ]
        demand = backlog + sum(host.in_flight for host in eligible_hosts)
        utilization = min(1, demand / max(1, sum(host.limit for host in eligible_hosts)))
        for host in self.hosts:
            requested_slots = (
                math.ceil(utilization * host.limit) if host in eligible_hosts else host.in_flight
            )
            host.claim = replace(
                host.claim, requested=requested_slots, exclusive=host is self._isolation_host
            )

    def _would_finish_last(self, host: HostSlots) -> bool:
        """Return True if faster hosts can finish the backlog before `host` finishes one more document."""
        return not self.has_more_jobs and self.backlog <= sum(
            (host.latency_s - other.latency_s) * other.in_flight / other.latency_s
            for other in self.hosts
            if 0 < other.latency_s < host.latency_s
        )

    def _fill_free_slots(self) -> None:
        if self._isolation_host and self._suspects and self._isolation_host.has_free_slot:
            self._sending_isolated = True
            self._isolation_host.in_flight += 1
            self._start_thread(
                partial(self._send_document, self._isolation_host, self._suspects.popleft(), isolated=True)
            )
        while self._ready:
            available_hosts = [
                host for host in self.hosts if host is not self._isolation_host and host.has_free_slot
            ]
            if not available_hosts:
                return
            host = min(available_hosts, key=lambda host: (host.in_flight + 1) / host.limit)
            host.in_flight += 1
            self._start_thread(partial(self._send_document, host, self._ready.popleft(), isolated=False))

    def _start_thread(self, task: Callable[[], None]) -> None:
        def run_task() -> None:
            try:
                task()
            except BaseException as error:  # re-raised in the caller's thread
                with self.changed:
                    self.record_error(error)

        # A daemon thread, so that process exit does not wait minutes for a response.
        threading.Thread(target=run_task, name="grobid", daemon=True).start()

    def _probe_host(self, host: HostSlots) -> None:
        try:
            host.client.fetch_identity()
            health_error = host.client.check_health() if host.state.consecutive_failures else ""
        except GrobidUnavailable as error:
            health_error = str(error)
        with self.changed:
            host.probing = False
            if health_error:
                host.start_backoff(health_error)
            host.healthy = not host.in_backoff
            self.dispatch_work()

    def _send_document(self, host: HostSlots, document: _PendingDocument[K], *, isolated: bool) -> None:
        try:
            attempt = send_document(host.client, document.pdf, isolated=isolated)
        except BaseException as error:
            with self.changed:
                host.in_flight -= 1
                self.record_error(error)
            return
        with self.changed:
            host.record_attempt(attempt, has_backlog=self.backlog > 0)
            if isolated:
                self._sending_isolated = False
            if attempt.suspected_crash_input:
                host.add_suspect(document.fingerprint)
            elif isolated and attempt.result:
                for other_host in self.hosts:
                    other_host.clear_suspect(document.fingerprint)
            if attempt.result:
                self._loaded_bytes -= len(document.pdf)
                self.results.append((document.key, attempt.result))
            else:
                queue = self._suspects if isolated or attempt.suspected_crash_input else self._ready
                queue.appendleft(document)
            self.dispatch_work()
            self.changed.notify_all()
