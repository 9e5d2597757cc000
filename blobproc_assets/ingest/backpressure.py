"""Back-pressure for bulk sources, which stop short of the disk level at which uploads are refused."""

import time

from blobproc_assets.catalog import queue
from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.models import Lane

_UPLOAD_RESERVE_PERCENT = 2
_POLL_INTERVAL_S = 1


def wait_for_disk_space(installation: Installation) -> None:
    """Block while the spool's disk is too full for a bulk source, or until `installation.stopping` is set.

    Raise SpoolUnavailable once no run has drained the spool for `imports.backpressure_timeout`.
    """
    timeout_s = installation.settings.imports.backpressure_timeout
    required_percent = installation.settings.server.min_free_disk_percent
    required_percent += _UPLOAD_RESERVE_PERCENT if required_percent else 0
    deadline = time.monotonic() + timeout_s
    while installation.spool.get_free_percent() < required_percent and not installation.stopping.is_set():
        registration.register_receipts(installation)
        if get_live_local_lease_ids(installation):
            deadline = time.monotonic() + max(timeout_s, _POLL_INTERVAL_S)
        elif time.monotonic() > deadline:
            raise SpoolUnavailable(
                f"the spool's disk has {installation.spool.get_free_percent():.1f}% free, "
                "bulk imports require "
                f"{required_percent:g}%, and no run has drained the spool for {timeout_s} "
                "(--imports-backpressure-timeout); start `blobproc up` or `blobproc run`, free disk space "
                "or lower --min-free-disk-percent, then repeat the import"
            )
        installation.stopping.wait(min(_POLL_INTERVAL_S, max(0, deadline - time.monotonic())))


def get_live_local_lease_ids(installation: Installation) -> set[str]:
    """Return the leases of the runs that can be storing originals."""
    lease_timeout_s = installation.settings.processing.lease
    leases = queue.list_open_leases(installation.catalog)
    return {
        lease.id for lease in leases if lease.lane is Lane.LOCAL and not lease.is_expired(lease_timeout_s)
    }
