import pytest

from blobproc_assets.catalog import queue
from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.ingest import backpressure, file_import
from blobproc_assets.models import Lane, Priority
from blobproc_assets.pipeline import batches
from blobproc_assets_tests.support import pipeline_driver
from blobproc_assets_tests.support.warc_builder import build_minimal_pdf, run_import, write_file


class FakeClock:
    """Advances by each wait in place of sleeping."""

    def __init__(self):
        self.elapsed_s = 0

    def monotonic(self):
        return self.elapsed_s

    def wait(self, timeout_s):
        self.elapsed_s += max(timeout_s, 0.001) * 30


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def installation(create_installation, clock, monkeypatch):
    """Its disk has space for uploads, but not for bulk sources."""
    installation = create_installation(
        {"server.min_free_disk_percent": 10, "imports.backpressure_timeout": "10m"}
    )
    monkeypatch.setattr(installation.spool, "get_free_percent", lambda: 11)
    monkeypatch.setattr(backpressure, "time", clock)
    monkeypatch.setattr(installation.stopping, "wait", clock.wait)
    return installation


@pytest.mark.parametrize("has_backlog", [False, True])
@pytest.mark.parametrize(
    "import_path",
    [run_import, lambda installation, path: file_import.import_files(installation, [path], "files")],
    ids=["fetch", "run"],
)
def test_import_fails_after_the_backpressure_timeout(installation, clock, tmp_path, import_path, has_backlog):
    if has_backlog:
        pipeline_driver.receive_document(installation, build_minimal_pdf(1))
    with pytest.raises(SpoolUnavailable, match=r"11\.0% free.* for 10m0s"):
        import_path(installation, write_file(tmp_path / "a.pdf", build_minimal_pdf()))
    assert clock.elapsed_s == pytest.approx(600, abs=1)


def test_wait_exceeds_the_timeout_while_a_run_drains_the_spool(installation, clock, monkeypatch):
    queue.open_lease(installation.catalog, batches.create_process_lease(Lane.LOCAL, Priority.LIVE))
    monkeypatch.setattr(installation.spool, "get_free_percent", lambda: 11 if clock.elapsed_s < 900 else 12)
    backpressure.wait_for_disk_space(installation)
    assert clock.elapsed_s == 900
