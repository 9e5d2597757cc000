"""Measurements for health checks and metrics. Their cost is independent of the archive's size."""

import shutil
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from blobproc_assets.filesystem import find_existing_ancestor
from blobproc_assets.ingest.spool_writer import SpoolWriter
from blobproc_assets.installation import Installation
from blobproc_assets.models import Lane, Priority, estimate_total, utc_now
from blobproc_assets.settings.model import Settings
from blobproc_assets.spool.files import Spool

INTAKE = "intake"
"""The pseudo-lane of uploads whose receipts are not yet registered in the catalog."""

_MAX_COUNTED_FILES = 1000
_UNBUFFERED_BYTES = 2**18


@dataclass(frozen=True, slots=True)
class Disk:
    path: Path
    size_bytes: int
    free_bytes: int

    @classmethod
    def from_path(cls, path: Path) -> Disk:
        usage = shutil.disk_usage(find_existing_ancestor(path))
        return cls(path, usage.total, usage.free)

    @property
    def free_percent(self) -> float:
        return 100 * self.free_bytes / self.size_bytes


def measure_disks(settings: Settings) -> dict[str, Disk]:
    """Measure the disks of the spool and of the data directory."""
    return {
        "spool": Disk.from_path(settings.spool_path),
        "data": Disk.from_path(settings.data_dir),
    }


def probe_spool(spool: Spool) -> None:
    """Write and discard a partial upload. Raise SpoolUnavailable if a real upload would fail."""
    with SpoolWriter(spool) as writer:
        writer.write([bytes(_UNBUFFERED_BYTES)])


def measure_spool(spool: Spool, max_files: int = _MAX_COUNTED_FILES) -> tuple[int, int]:
    """Return the spool's file count and total bytes, extrapolated from the first `max_files` files."""
    files = list(islice(spool.walk(), max_files))
    total_bytes = sum(file.stat.st_size for file in files)
    if len(files) == max_files and (last_sha1 := files[-1].sha1):
        return estimate_total(len(files), last_sha1), estimate_total(total_bytes, last_sha1)
    return len(files), total_bytes


def measure_intake_age_s(spool: Spool) -> float:
    """Return the age of the oldest unregistered receipt. It grows while only the receiver runs."""
    if not (segments := spool.journal.list_segments()):
        return 0
    created_ns = int(segments[0].name.partition("-")[0])
    return max(0, (time.time_ns() - created_ns) / 1e9)


def measure_lane_ages_s(installation: Installation) -> dict[str, float]:
    """Return the age of the oldest queued document by lane. Omit the OCR lane if OCR is disabled."""
    # Deferred, so that the receiver starts without SQLAlchemy.
    from blobproc_assets.catalog.bounded_queries import get_oldest_queue_time
    from blobproc_assets.catalog.queue import list_open_leases

    catalog = installation.catalog
    # Leased documents count as waiting until a worker starts their run.
    unstarted_leases = [
        lease for lease in list_open_leases(catalog) if not lease.pid and lease.priority < Priority.RERUN
    ]

    def measure_age_s(lane: Lane) -> float:
        times = [
            get_oldest_queue_time(catalog, lane),
            *(lease.created_at for lease in unstarted_leases if lease.lane is lane),
        ]
        return max([0, *((utc_now() - since).total_seconds() for since in times if since)])

    has_ocr = installation.settings.ocr.enabled
    return {lane.value: measure_age_s(lane) for lane in Lane if lane is not Lane.OCR or has_ocr}
