"""The commands `worker` and `move-catalog`."""

import logging
from argparse import Namespace
from contextlib import closing

from blobproc_assets.catalog import copy_to_postgres, location
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.postgres import parse_url
from blobproc_assets.cli.output import print_json, print_line, print_table
from blobproc_assets.derive import tesseract
from blobproc_assets.errors import InputError, SettingError
from blobproc_assets.formatting import format_count
from blobproc_assets.pipeline.lane_state import parse_lane_names
from blobproc_assets.progress_bar import create_progress_bar
from blobproc_assets.services.supervisor import lock_data_directory, supervise_workers
from blobproc_assets.settings.deployment import require_cluster_extra, uses_celery
from blobproc_assets.settings.model import Settings

log = logging.getLogger(__name__)


def start_worker(arguments: Namespace, settings: Settings) -> None:
    if not uses_celery(settings):
        raise SettingError("a worker needs --cluster-broker-url, --catalog-url and the S3 settings of `up`")
    require_cluster_extra()
    parse_url(settings.catalog_url.get_secret_value())
    supervise_workers(settings, _select_lanes(settings, arguments.lanes))


def _select_lanes(settings: Settings, requested_lanes: list[str]) -> list[str]:
    """Exclude the lanes that this host cannot process, so that other workers get their runs."""
    ocr = settings.ocr
    unsupported_reasons = {
        "ocr": tesseract.find_missing_dependency(ocr) if ocr.enabled else "ocr.enabled is false",
        "grobid": "" if settings.grobid.host else "--grobid-host is not set",
    }
    lanes = list(dict.fromkeys(parse_lane_names(requested_lanes)))
    for lane in filter(unsupported_reasons.get, lanes):
        if requested_lanes:
            raise SettingError(f"this host cannot process the {lane} lane: {unsupported_reasons[lane]}")
        log.info(f"skipping the {lane} lane: {unsupported_reasons[lane]}")
    return [lane for lane in lanes if not unsupported_reasons.get(lane)]


def move_catalog(arguments: Namespace, settings: Settings) -> None:
    if not (url := settings.catalog_url.get_secret_value()):
        raise SettingError("move-catalog requires --catalog-url postgresql://USER:PASSWORD@HOST/DATABASE")
    if not (sqlite_path := location.get_sqlite_path(settings)).is_file():
        raise InputError(f"there is no catalog at {sqlite_path}; set --data-dir to its directory")
    with (
        lock_data_directory(settings.data_dir),
        closing(Catalog.from_sqlite_file(sqlite_path)) as source,
        closing(Catalog.from_postgres_url(url)) as target,
        create_progress_bar("move", " rows") as bar,
    ):
        if arguments.dry_run and location.is_catalog_missing(settings):  # a query would create the tables
            move = copy_to_postgres.plan_copy(source)
        else:
            move = copy_to_postgres.copy_catalog(source, target, arguments.dry_run, bar.update)
        if not arguments.dry_run:
            location.get_moved_marker_path(settings).touch()
    if arguments.json:
        print_json({"rows": move.rows, "is_already_copied": move.is_already_copied})
        return
    print_table((table, format_count(count, "row")) for table, count in move.rows.items())
    if arguments.dry_run and not move.is_already_copied:
        print_line("These rows would be copied.")
    else:
        summary = "This catalog was already moved" if move.is_already_copied else "Copied and checked"
        print_line(
            f"{summary}. Set catalog_url for every command; {sqlite_path} is unused and can be deleted."
        )
