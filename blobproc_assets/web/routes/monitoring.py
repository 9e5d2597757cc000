"""Health and Prometheus routes. Both respond within seconds, even if a dependency hangs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from blobproc_assets.errors import BlobprocError, SpoolUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.monitoring import measurements
from blobproc_assets.spool.files import Spool
from blobproc_assets.web import metrics
from blobproc_assets.web.access import OpenRoute
from blobproc_assets.web.single_flight import SingleFlight

PROBE_TIMEOUT_S = 4
"""Below Prometheus's default scrape timeout of 10 s."""


def build_routes(installation: Installation) -> list[Route]:
    spool, settings = installation.spool, installation.settings
    upload_check = SingleFlight(
        partial(_check_spool_writable, spool, settings.server.min_free_disk_percent), PROBE_TIMEOUT_S
    )
    spool_collector = SingleFlight(
        partial(metrics.collect_spool_metrics, spool, settings, metrics.FreeSpaceTrend()), PROBE_TIMEOUT_S
    )
    catalog_collector = SingleFlight(partial(metrics.collect_catalog_metrics, installation), PROBE_TIMEOUT_S)

    async def get_health(_: Request) -> Response:
        if reason := await _get_upload_error(upload_check):
            return JSONResponse({"status": "refusing uploads", "reason": reason}, 503, {"Retry-After": "60"})
        return JSONResponse({"status": "ok"})

    async def get_metrics(_: Request) -> Response:
        upload_error, spool_metrics, catalog_metrics = await asyncio.gather(
            _get_upload_error(upload_check),
            _collect_or_skip(spool_collector),
            _collect_or_skip(catalog_collector),
        )
        families = [
            metrics.build_gauge(
                "accepting_uploads", "1 if /health reports ok, else 0.", "", {(): not upload_error}
            ),
            metrics.build_gauge(
                "catalog_up", "1 if the catalog is reachable, else 0.", "", {(): bool(catalog_metrics)}
            ),
            *metrics.collect_upload_metrics(),
            *spool_metrics,
            *catalog_metrics,
        ]
        return Response(generate_latest(_StaticCollector(families)), media_type=CONTENT_TYPE_LATEST)

    return [OpenRoute("/health", get_health), Route("/metrics", get_metrics)]


@dataclass(frozen=True)
class _StaticCollector:
    families: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.families


def _check_spool_writable(spool: Spool, min_percent: float) -> None:
    if (free_percent := spool.get_free_percent()) < min_percent:
        raise SpoolUnavailable(
            f"the spool's disk has {free_percent:.1f}% free, "
            f"below --min-free-disk-percent {min_percent:g}; free some space"
        )
    measurements.probe_spool(spool)


async def _get_upload_error(upload_check: SingleFlight[None]) -> str:
    try:
        await upload_check.get_result()
    except TimeoutError:
        return f"the spool's disk did not respond within {PROBE_TIMEOUT_S} s; check its load and its mount"
    except SpoolUnavailable as error:
        return str(error)
    except OSError as error:
        return f"cannot access the spool: {error.strerror}; check its disk and permissions"
    return ""


async def _collect_or_skip(source: SingleFlight[list[Metric]]) -> list[Metric]:
    try:
        return await source.get_result()
    except BlobprocError, OSError:  # TimeoutError is an OSError
        return []
