"""The operations `pause` and `resume`."""

from collections.abc import Sequence

from blobproc_assets.installation import Installation
from blobproc_assets.operations.report import Report
from blobproc_assets.options import PauseOptions, ResumeOptions
from blobproc_assets.pipeline import lane_state


def pause_lanes(installation: Installation, options: PauseOptions) -> Report[Sequence[str]]:
    lanes = lane_state.parse_lane_names(options.lanes)
    for lane in () if options.dry_run else lanes:
        lane_state.pause_lane(installation.catalog, lane, options.reason)
    return Report(f"{'Would pause' if options.dry_run else 'Paused'} {', '.join(lanes)}.", lanes)


def resume_lanes(installation: Installation, options: ResumeOptions) -> Report[Sequence[str]]:
    lanes = lane_state.parse_lane_names(options.lanes)
    for lane in () if options.dry_run else lanes:
        lane_state.resume_lane(installation.catalog, lane)
    return Report(f"{'Would resume' if options.dry_run else 'Resumed'} {', '.join(lanes)}.", lanes)
