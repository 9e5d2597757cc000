import pytest

from blobproc_assets.workers.shared_pools import close_shared_pools


@pytest.fixture(autouse=True)
def isolate_parser_processes():
    """These tests change how parsers start, so each gets its own."""
    close_shared_pools()
    yield
    close_shared_pools()
