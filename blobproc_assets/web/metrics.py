"""Prometheus metrics, collected per source so that one source's outage does not hide the others."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Status
from blobproc_assets.monitoring import measurements
from blobproc_assets.settings.model import Settings
from blobproc_assets.spool.files import Spool
from blobproc_assets.web import uploads

_TREND_STEP_S, _TREND_STEPS = 60, 60


def build_gauge(name: str, help_text: str, labels: str, values: Mapping[tuple[str, ...], float]) -> Metric:
    return _add_samples(
        GaugeMetricFamily(f"blobproc_{name}", help_text, labels=labels.split()), values.items()
    )


def _build_counter(
    name: str, help_text: str, label: str, values: Mapping[str, int] | Mapping[int, int]
) -> Metric:
    family = CounterMetricFamily(f"blobproc_{name}", help_text, labels=[label])
    return _add_samples(family, (((str(key),), value) for key, value in values.items()))


def _add_samples(
    family: GaugeMetricFamily | CounterMetricFamily, values: Iterable[tuple[tuple[str, ...], float]]
) -> Metric:
    for labels, value in values:
        family.add_metric(labels, value)
    return family


def collect_upload_metrics() -> list[Metric]:
    return [
        _build_counter(
            "uploads", "Upload requests by HTTP status; 202 means accepted.", "status", uploads.STATUS_COUNTS
        ),
        _build_counter(
            "upload_bytes", "Total size of accepted uploads in bytes.", "source", uploads.ACCEPTED_BYTES
        ),
    ]


class FreeSpaceTrend:
    """Estimates the time until a disk is full from its free space over the last hour."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=_TREND_STEPS)

    def estimate_time_until_full_s(self, free_bytes: float, now: float) -> float:
        """Return infinity if `free_bytes` is not decreasing, and during the first minute."""
        if not self._samples or now - self._samples[-1][0] >= _TREND_STEP_S:
            self._samples.append((now, free_bytes))
        first_time, first_free_bytes = self._samples[0]
        if free_bytes <= 0:
            return 0
        if free_bytes >= first_free_bytes or now - first_time < _TREND_STEP_S:
            return math.inf
        return free_bytes * (now - first_time) / (first_free_bytes - free_bytes)


def collect_spool_metrics(spool: Spool, settings: Settings, trend: FreeSpaceTrend) -> list[Metric]:
    disks = measurements.measure_disks(settings)
    reserved_bytes = disks["spool"].size_bytes * settings.server.min_free_disk_percent / 100
    time_until_full_s = trend.estimate_time_until_full_s(
        disks["spool"].free_bytes - reserved_bytes, time.monotonic()
    )
    file_count, total_bytes = measurements.measure_spool(spool)
    intake_age_s = measurements.measure_intake_age_s(spool)
    return [
        build_gauge(
            "spool_files", "Number of files in the spool; estimated above 1,000.", "", {(): file_count}
        ),
        build_gauge("spool_bytes", "Total size of the files in the spool in bytes.", "", {(): total_bytes}),
        build_gauge(
            "spool_full_in_seconds",
            "Estimated seconds until uploads are rejected for lack of disk space, at the last hour's rate.",
            "",
            {(): time_until_full_s},
        ),
        build_gauge(
            "intake_age_seconds",
            "Age in seconds of the oldest upload not yet registered in the catalog.",
            "",
            {(): intake_age_s},
        ),
        build_gauge(
            "disk_size_bytes",
            "Total size of the filesystem in bytes.",
            "disk",
            {(name,): disk.size_bytes for name, disk in disks.items()},
        ),
        build_gauge(
            "disk_free_bytes",
            "Free space on the filesystem in bytes.",
            "disk",
            {(name,): disk.free_bytes for name, disk in disks.items()},
        ),
    ]


def collect_catalog_metrics(installation: Installation) -> list[Metric]:
    from blobproc_assets.catalog.counters import get_totals
    from blobproc_assets.pipeline import lane_state

    by_status: Counter[tuple[str, ...]] = Counter(
        {(asset, status): 0 for asset in Asset for status in Status}
    )
    by_producer: Counter[tuple[str, ...]] = Counter()
    by_lane: Counter[tuple[str, ...]] = Counter()
    for group, total in get_totals(installation.catalog, "asset", "status", "producer", "lane").items():
        asset, status, producer, lane = group
        by_status[asset, status] += total.documents
        by_lane[lane, asset] += total.documents
        if asset == Asset.TEI and status == Status.SUCCESS:
            by_producer[producer.split()[0],] += total.documents
    document_count = sum(by_status[Asset.PDF, status] for status in Status)
    ages_s = measurements.measure_lane_ages_s(installation)
    pauses = lane_state.load_pauses(installation.catalog)
    return [
        build_gauge("documents", "Number of documents in the catalog.", "", {(): document_count}),
        build_gauge("derivatives", "Number of derivatives by asset and status.", "asset status", by_status),
        build_gauge("tei_documents", "Number of documents with TEI, by producer.", "producer", by_producer),
        build_gauge(
            "queued_documents",
            "Number of queued or leased documents, by lane.",
            "lane",
            {(lane,): max(by_lane[lane, asset] for asset in Asset) for lane in Lane},
        ),
        build_gauge(
            "backlog_age_seconds",
            "Age in seconds of the oldest queued document in the lane, excluding reruns.",
            "lane",
            {(lane,): age_s for lane, age_s in ages_s.items()},
        ),
        build_gauge(
            "paused",
            "1 if the lane (or `rerun`) is paused, else 0.",
            "lane",
            {(name,): name in pauses for name in lane_state.PAUSABLE},
        ),
    ]
