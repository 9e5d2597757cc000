import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.grobid.concurrency_limit import Claim, ConcurrencyLimit, divide_slots


def test_rerun_gets_slots_that_live_runs_do_not_request():
    claims = [Claim("rerun", 2, 10), Claim("small", 0, 1), Claim("large", 0, 6)]
    assert divide_slots(10, claims) == {"small": 1, "large": 6, "rerun": 3}
    assert divide_slots(5, claims) == {"small": 1, "large": 4, "rerun": 0}


@given(st.integers(1, 40), st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), max_size=6))
def test_shares_are_complete_and_independent_of_claim_order(slots, demands):
    claims = [Claim(str(index), *demand) for index, demand in enumerate(demands)]
    shares = divide_slots(slots, claims)
    assert shares == divide_slots(slots, reversed(claims))
    assert sum(shares.values()) == min(slots, sum(claim.requested for claim in claims))
    assert all(shares[claim.holder] <= claim.requested for claim in claims)


@pytest.mark.parametrize(("before", "after"), [(1, 64), (64, 1), (10, 12)])
def test_limit_tracks_resized_host_with_few_overloads(before, after):
    capacity = ConcurrencyLimit()
    for engine_count in (before, after):
        for response_index in range(4000):
            if response_index == 2000:
                overload_count = capacity.overload_count
            capacity = capacity.with_increase(128)
            while int(capacity.limit) > engine_count:
                capacity = capacity.with_decrease(128, has_requests=True)
        assert int(capacity.limit) == engine_count
        assert capacity.overload_count - overload_count < 0.03 * 2000
