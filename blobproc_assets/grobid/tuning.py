"""Internal delays and bounds of the GROBID pool."""

from dataclasses import dataclass

from blobproc_assets.grobid.shared_state import REPORT_TTL_S


@dataclass(frozen=True, slots=True)
class PoolTuning:
    initial_backoff_s: float = 2
    probe_retry_delays_s: tuple[float, ...] = (0.2, 0.4, 0.8, 1.6, 3.2)
    """The delays before each retry of a probe that got 503."""
    uncontended_sync_interval_s: float = 0.5
    contended_sync_interval_s: float = 0.2
    """The sync interval while another run uses one of the hosts."""
    sync_outage_timeout_s: float = REPORT_TTL_S
    """A run ends after a catalog outage of this length, since other runs then take over its slots."""
    max_loaded_bytes: int = 256 * 2**20
    """No job is pulled while the unfinished PDFs exceed this size."""


DEFAULT_TUNING = PoolTuning()
