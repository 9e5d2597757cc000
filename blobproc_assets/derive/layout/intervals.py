"""Intervals on one axis of a page."""

from collections.abc import Iterable

type Interval = tuple[float, float]


def merge_intervals(intervals: Iterable[Interval], min_gap: float) -> list[Interval]:
    """Return the union of `intervals` in ascending order. Gaps narrower than `min_gap` are closed."""
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start < merged[-1][1] + min_gap:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
