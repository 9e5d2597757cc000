"""The adaptive limit on a host's concurrent requests, and its division among runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated

from pydantic import Field

_SLOW_START_COUNT = 1_000_000
"""A `success_count` at which each response adds a whole slot, so the limit doubles every round trip."""


@dataclass(frozen=True, slots=True, order=True)
class ConcurrencyLimit:
    """Increases while the host is saturated and responsive. Each 503 removes one slot.

    Of two runs' values, the greater is the more recent. The aliases are the keys stored in the catalog.
    """

    overload_count: Annotated[int, Field(alias="refusals")] = 0
    limit: float = 4
    success_count: Annotated[int, Field(alias="streak")] = _SLOW_START_COUNT
    """Responses from the saturated host since the last 503."""

    def with_increase(self, maximum: int) -> ConcurrencyLimit:
        # After a 503, the first slot takes 45 responses (4.5 round trips on a large host), later ones fewer.
        increment = min(1, self.success_count / (10 * max(self.limit, 10) ** 2))
        return replace(
            self,
            limit=max(self.limit, min(self.limit + increment, maximum)),
            success_count=self.success_count + 1,
        )

    def with_decrease(self, maximum: int, *, has_requests: bool) -> ConcurrencyLimit:
        """Remove one slot. Without `has_requests`, a 503 does not indicate capacity: restart slow start."""
        limit = max(1, min(int(self.limit), maximum) - 1)
        return ConcurrencyLimit(self.overload_count + 1, limit, 0 if has_requests else _SLOW_START_COUNT)


@dataclass(frozen=True, slots=True)
class Claim:
    """One run's demand for slots on one host. The aliases are the keys stored in the catalog."""

    holder: str
    priority: int
    requested: Annotated[int, Field(alias="wanted")]
    reserved: Annotated[int, Field(alias="held")] = 0
    """Slots that the run uses, or may use before its next sync. Other runs do not take them."""
    exclusive: bool = False
    """The run needs the whole host, to send a suspected crash input in isolation."""


def divide_slots(slots: int, claims: Iterable[Claim]) -> Mapping[str, int]:
    """Return each holder's share of `slots`: by priority, then evenly, and at most `requested`.

    The result does not depend on the order of `claims`, so all runs agree.
    """
    ordered_claims = sorted(claims, key=lambda claim: (claim.priority, claim.requested, claim.holder))
    shares = {claim.holder: 0 for claim in ordered_claims}
    if exclusive_holders := [claim.holder for claim in ordered_claims if claim.exclusive]:
        return shares | {min(exclusive_holders): slots}
    for _, group in groupby(ordered_claims, key=lambda claim: claim.priority):
        peers = list(group)
        for index, claim in enumerate(peers):
            shares[claim.holder] = min(claim.requested, slots // (len(peers) - index))
            slots -= shares[claim.holder]
    return shares
