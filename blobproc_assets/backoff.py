"""Exponential backoff."""

_MAX_DOUBLINGS = 64  # keeps the power within the range of a float


def compute_backoff_s(retry_index: int, initial_s: float, max_s: float) -> float:
    """Return `initial_s` doubled `retry_index` times, at most `max_s`. The first retry has index 0."""
    return min(initial_s * 2.0 ** min(retry_index, _MAX_DOUBLINGS), max_s)
