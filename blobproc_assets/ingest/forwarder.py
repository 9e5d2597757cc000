"""The process that moves a receiver's uploads from its spool to the shared store and catalog."""

import logging
import time

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.errors import BlobprocError
from blobproc_assets.ingest import registration, store_upload
from blobproc_assets.installation import Installation

log = logging.getLogger(__name__)

_POLL_INTERVAL_S = 0.5
_SCAN_INTERVAL_S, _SCAN_TIMEOUT_S = 10, 2
_MAX_BACKOFF_S = 15


def run_forwarder(installation: Installation) -> None:
    """Forward uploads until the stop event is set. The process is safe to kill at any time."""
    delay_s, next_scan_at, cursor = _POLL_INTERVAL_S, 0.0, ""
    with store_upload.lock_forwarder(installation.spool):
        while not installation.stopping.wait(delay_s):
            try:
                registration.register_receipts(installation)
                if time.monotonic() > next_scan_at:
                    scan = registration.scan_spool(installation, cursor, time.monotonic() + _SCAN_TIMEOUT_S)
                    cursor = scan.resume_after
                    next_scan_at = time.monotonic() + (0 if cursor and scan.ingested else _SCAN_INTERVAL_S)
                delay_s = _POLL_INTERVAL_S
            except (BlobprocError, OSError) as error:
                log.warning(f"cannot forward uploads, which remain in the spool: {error}")
                delay_s = compute_backoff_s(1, delay_s, _MAX_BACKOFF_S)
