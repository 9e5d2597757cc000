"""Pauses, backoffs and dependency checks, which decide whether a lane may start a batch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.queue import FULL_SCOPE, Scope
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.derive import tesseract
from blobproc_assets.documents import takedown
from blobproc_assets.errors import GrobidUnavailable, InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Lane
from blobproc_assets.pipeline.grobid_state import CatalogSharedState, register_producer
from blobproc_assets.pipeline.routing import GrobidMode, get_configured_mode
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets.store_binding import check_store

RERUN = "rerun"
"""The name under which reruns and upgrades are paused in every lane."""
PAUSABLE = (*map(str, Lane), RERUN)

_GROBID_MODE_TTL_S = 20
_INITIAL_BACKOFF_S = 5
_MAX_BACKOFF_S = 120


@dataclass(frozen=True, slots=True)
class BlockReason:
    reason: str
    is_outage: bool = False
    """False if the operator blocked the lane, by a pause or a setting."""
    is_backoff: bool = False
    """The block expires by itself."""


@dataclass(frozen=True, slots=True)
class _Pause:
    reason: str
    is_automatic: Annotated[bool, Field(alias="by_itself")]


@dataclass(frozen=True, slots=True)
class _LaneBackoff:
    delay_s: Annotated[float, Field(alias="rest_s")]
    end_time: Annotated[float, Field(alias="until")]
    reason: str


RECENT_RERUNS = StateNamespace("recent-reruns", str)
"""The latest results of each rerun target, which decide whether the rerun pauses itself."""
BLOCK_REASONS = StateNamespace("waits", str)
"""Why each lane is blocked, as its sensor last saw it."""
_PAUSES = StateNamespace("pauses", _Pause)
_BACKOFFS = StateNamespace("rests", _LaneBackoff)
_GROBID_MODE = StateNamespace[str | None]("grobid-mode", str | None)


def parse_lane_names(raw_values: Sequence[str]) -> Sequence[str]:
    """Split the comma-separated `raw_values`. Return all of `PAUSABLE` if there are none."""
    names = [name.strip().lower() for raw_value in raw_values for name in raw_value.split(",")]
    if unknown_names := [name for name in names if name not in PAUSABLE]:
        raise InputError(f"unknown lane {unknown_names[0]!r}; choose from {', '.join(PAUSABLE)}")
    return names or PAUSABLE


def pause_lane(catalog: Catalog, name: str, reason: str = "", is_automatic: bool = False) -> None:
    _PAUSES.save(catalog, name, _Pause(reason, is_automatic))


def resume_lane(catalog: Catalog, name: str) -> None:
    if name == RERUN:
        RECENT_RERUNS.clear(catalog)
    _PAUSES.delete(catalog, name)
    _BACKOFFS.delete(catalog, name)


def load_pauses(catalog: Catalog) -> dict[str, BlockReason]:
    return {name: _describe_pause(name, pause) for name, pause in _PAUSES.load_all(catalog).items()}


def _describe_pause(name: str, pause: _Pause) -> BlockReason:
    state = "stopped itself" if pause.is_automatic else "is paused"
    detail = f" ({pause.reason})" if pause.reason else ""
    return BlockReason(f"{name} {state}{detail}; continue with `blobproc resume {name}`", pause.is_automatic)


def restrict_scope(catalog: Catalog, scope: Scope = FULL_SCOPE) -> Scope:
    """Exclude reruns from `scope` while they are paused."""
    return replace(scope, reruns=scope.reruns and RERUN not in load_pauses(catalog))


def check_lane(installation: Installation, lane: Lane) -> BlockReason | None:
    """Return why `lane` is blocked, if it is. This probes the store, so call it only when there is work."""
    catalog = installation.catalog
    return (
        load_pauses(catalog).get(lane) or get_lane_backoff(catalog, lane) or _probe_lane(installation, lane)
    )


def _probe_lane(installation: Installation, lane: Lane) -> BlockReason | None:
    settings = installation.settings
    if lane is Lane.OCR and not settings.ocr.enabled:
        return BlockReason("OCR is switched off by ocr.enabled")
    if lane is Lane.OCR and (missing_dependency := tesseract.find_missing_dependency(settings.ocr)):
        return BlockReason(missing_dependency)
    if lane is Lane.GROBID and not settings.grobid.host:
        return BlockReason(
            "no --grobid-host is given; `blobproc retry --status pending` makes built-in TEI instead"
        )
    try:
        check_store(installation)
        takedown.sync_tombstones_once(installation)
        if lane is Lane.GROBID:
            probe_grobid_producers(installation.catalog, settings.grobid)
    except Outage as outage:
        return BlockReason(str(outage), is_outage=True)
    return None


def publish_grobid_mode(catalog: Catalog, grobid: GrobidSettings) -> None:
    """Record the mode of a running `up` for `get_grobid_mode`. A sensor calls this at each tick."""
    mode = get_configured_mode(grobid)
    if _GROBID_MODE.load(catalog, "up", _GROBID_MODE_TTL_S / 2 if mode else None) != mode:
        _GROBID_MODE.save(catalog, "up", mode)


def get_grobid_mode(catalog: Catalog, grobid: GrobidSettings) -> GrobidMode:
    """Fall back to the mode of a running `up`, so that a command without its flags leaves TEI to GROBID."""
    return get_configured_mode(grobid) or _GROBID_MODE.load(catalog, "up", _GROBID_MODE_TTL_S)


def probe_grobid_producers(catalog: Catalog, grobid: GrobidSettings) -> set[str]:
    """Return the producers of the usable hosts. Raise GrobidUnavailable if no host is usable."""
    from blobproc_assets.grobid.host_health import probe_hosts

    hosts = probe_hosts(grobid, CatalogSharedState(catalog))
    if producers := {host.producer for host in hosts if host.usable}:
        for producer in sorted(producers):
            register_producer(catalog, producer)
        return producers
    problems = "; ".join(f"{host.url}: {host.problem}" for host in hosts)
    raise GrobidUnavailable(f"no GROBID host is usable: {problems}")


def start_lane_backoff(catalog: Catalog, lane: Lane, error: Exception) -> None:
    """Block `lane` after an `error` that the probes missed. The delay doubles from 5 s up to 120 s."""
    previous = _BACKOFFS.load(catalog, lane, max_age_s=2 * _MAX_BACKOFF_S)
    delay_s = compute_backoff_s(1, previous.delay_s, _MAX_BACKOFF_S) if previous else _INITIAL_BACKOFF_S
    _BACKOFFS.save(catalog, lane, _LaneBackoff(delay_s, time.time() + delay_s, str(error)))


def end_lane_backoff(catalog: Catalog, lane: Lane) -> None:
    if _BACKOFFS.load(catalog, lane):  # avoids a write transaction after every batch
        _BACKOFFS.delete(catalog, lane)


def get_lane_backoff(catalog: Catalog, lane: Lane) -> BlockReason | None:
    backoff = _BACKOFFS.load(catalog, lane)
    if backoff and (remaining_s := backoff.end_time - time.time()) > 0:
        reason = f"trying again in {remaining_s:.0f} s after: {backoff.reason}"
        return BlockReason(reason, is_outage=True, is_backoff=True)
    return None
