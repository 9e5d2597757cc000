"""One run's view of one host: the slots it may use, updated after each attempt."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace

from blobproc_assets.grobid.attempt import Attempt
from blobproc_assets.grobid.client import GrobidClient
from blobproc_assets.grobid.concurrency_limit import Claim, divide_slots
from blobproc_assets.grobid.host_health import MAX_SUSPECTS, HostState

_MIN_PAUSE_S, _MAX_PAUSE_S = 0.5, 8
_OVERLOAD_TIMEOUT_S = 60
_LATENCY_SMOOTHING = 0.1


class HostSlots:
    """Not thread-safe: guarded by the dispatcher's lock."""

    def __init__(self, client: GrobidClient, state: HostState, claim: Claim) -> None:
        self.client = client
        self.state = state
        self.claim = claim
        self.other_claims: Sequence[Claim] = ()
        self.in_flight = 0
        self.healthy = False
        """The host has passed a probe since its last failure."""
        self.probing = False
        self.latency_s = 0.0
        """Moving average of the response time, including queueing. Zero until the first response."""
        self._reserved = 0
        self._limit_at_sync = self.limit
        self._paused_until = 0.0
        self._overloaded_since: float | None = None

    @property
    def in_backoff(self) -> bool:
        return self.state.backoff_remaining_s > 0

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @property
    def limit(self) -> int:
        """The host's concurrency limit, summed over all runs."""
        return min(int(self.state.capacity.limit), self.client.settings.max_requests)

    @property
    def reserved_by_others(self) -> int:
        return sum(claim.reserved for claim in self.other_claims)

    @property
    def allowed_slots(self) -> int:
        """This run's share of the limit, less the slots that other runs have not released yet."""
        share = divide_slots(self.limit, [self.claim, *self.other_claims])[self.claim.holder]
        return max(0, min(share, self.limit - self.reserved_by_others))

    @property
    def usable_slots(self) -> int:
        """Slots reserved at the last sync, plus any increase of the limit since then."""
        return min(self.allowed_slots, self._reserved + max(0, self.limit - self._limit_at_sync))

    @property
    def has_free_slot(self) -> bool:
        if not self.healthy or self.paused:
            return False
        if self.claim.exclusive:
            return self.in_flight == self.reserved_by_others == 0 and self.usable_slots == self.limit
        return self.in_flight < self.usable_slots

    def reserve_slots(self) -> Claim:
        reserved_slots = max(self.in_flight, self.allowed_slots)
        self._reserved = min(self._reserved, reserved_slots)
        return replace(self.claim, reserved=reserved_slots)

    def apply_sync(self, published: Claim, reports: Sequence[tuple[Claim, HostState]]) -> None:
        """Apply other runs' `reports`, which were read after this run's claim was `published`.

        If two runs reserve the same slot, at least one sees the conflict here and does not use the slot.
        """
        self.other_claims = [claim for claim, _ in reports]
        for _, other_state in reports:
            own_state = self.state
            # Adopt the other run's backoff, or this run would take over its slots on an unhealthy host.
            if other_state.backoff_remaining_s and not own_state.backoff_remaining_s:
                self.state, self.healthy = replace(other_state, suspects=own_state.suspects), False
            self.state = replace(self.state, capacity=max(own_state.capacity, other_state.capacity))
        self._reserved, self._limit_at_sync = published.reserved, self.limit

    def start_backoff(self, health_error: str) -> None:
        self.state = self.state.with_backoff(health_error, self.client.tuning.initial_backoff_s)
        self.healthy = False
        self._overloaded_since = None

    def add_suspect(self, fingerprint: str) -> None:
        if fingerprint not in self.state.suspects:
            self.state = replace(self.state, suspects=(*self.state.suspects, fingerprint)[-MAX_SUSPECTS:])

    def clear_suspect(self, fingerprint: str) -> None:
        remaining_suspects = tuple(other for other in self.state.suspects if other != fingerprint)
        self.state = replace(self.state, suspects=remaining_suspects)

    def record_attempt(self, attempt: Attempt, *, has_backlog: bool) -> None:
        was_saturated = self.in_flight + self.reserved_by_others >= self.limit
        self.in_flight -= 1
        if attempt.health_error:
            self.start_backoff(attempt.health_error)
        elif attempt.overloaded:
            self._handle_overload()
        elif attempt.latency_s is not None and not self.in_backoff:
            settings, capacity = self.client.settings, self.state.capacity
            # A host with an unbounded queue never returns 503, so latency must also stop the increase.
            if was_saturated and has_backlog and attempt.latency_s < settings.timeout / 4:
                capacity = capacity.with_increase(settings.max_requests)
            self.state = HostState(capacity, suspects=self.state.suspects)
            self._paused_until, self._overloaded_since = 0, None
            weight = _LATENCY_SMOOTHING if self.latency_s else 1
            self.latency_s += weight * (attempt.latency_s - self.latency_s)

    def _handle_overload(self) -> None:
        """Pause the host and decrease its limit after a 503. The next successful response ends the pause."""
        now = time.monotonic()
        self._overloaded_since = self._overloaded_since or now
        overloaded_s = now - self._overloaded_since
        pause_s = min(max(overloaded_s / 2, _MIN_PAUSE_S), _MAX_PAUSE_S)
        self._paused_until = now + pause_s * random.uniform(0.5, 1.5)
        has_requests = self.in_flight > 0 or (self.reserved_by_others > 0 and self.limit > 1)
        capacity = self.state.capacity.with_decrease(
            self.client.settings.max_requests, has_requests=has_requests
        )
        self.state = replace(self.state, capacity=capacity)
        if has_requests:
            return
        self.healthy = False  # a proxy also returns 503 when its upstream is down
        if overloaded_s > min(self.client.settings.timeout, _OVERLOAD_TIMEOUT_S):
            self.start_backoff(f"only HTTP 503 for {overloaded_s:.0f}s. Restart GROBID if its engines hang")
