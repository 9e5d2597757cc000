import pytest

from blobproc_assets.backoff import compute_backoff_s


@pytest.mark.parametrize(("retry_index", "expected_s"), [(0, 5), (1, 10), (4, 80), (5, 120), (10**6, 120)])
def test_delay_doubles_up_to_the_maximum(retry_index, expected_s):
    assert compute_backoff_s(retry_index, initial_s=5, max_s=120) == expected_s
