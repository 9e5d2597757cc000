"""The commands `fetch`, `imports` and `truncated`."""

from argparse import Namespace

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.imports import cancel_import, iter_truncated_urls
from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.exit_handling import stop_on_signals
from blobproc_assets.cli.output import print_json, print_line, print_report, print_table
from blobproc_assets.errors import ExitCode, InputError
from blobproc_assets.importers.report import (
    MAX_MISLABELLED,
    ImportReport,
    ImportState,
    load_recent_reports,
    load_report,
)
from blobproc_assets.installation import Installation
from blobproc_assets.operations.imports import format_import, import_sources
from blobproc_assets.options import FetchOptions
from blobproc_assets.progress_bar import create_progress_bar
from blobproc_assets.settings.model import Settings

_COLUMNS = ("id", "label", "state", "documents", "new", "failures")


def fetch_sources(arguments: Namespace, settings: Settings) -> ExitCode:
    def update_bar(result: ImportReport) -> None:
        bar.total = result.bytes_listed
        bar.set_description_str(f"fetch {result.id}", refresh=False)
        bar.set_postfix_str(f"{result.records:,} records, {result.documents:,} documents", refresh=False)
        bar.update(result.bytes_read - bar.n)

    with (
        Installation(settings) as installation,
        stop_on_signals(installation.stopping),
        create_progress_bar("fetch", "B", unit_scale=True) as bar,
    ):
        report = import_sources(installation, parse_options(FetchOptions, arguments), update_bar)
    exit_code = print_report(report, arguments.json)
    return ExitCode.INTERRUPTED if report.data.state is ImportState.CANCELLED else exit_code


def show_imports(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation:
        catalog = installation.catalog
        if arguments.cancel:
            _cancel_import(catalog, arguments.id, arguments.dry_run)
        elif arguments.id and arguments.json:
            print_json(load_report(catalog, arguments.id).model_dump(mode="json"))
        elif arguments.id:
            print_line(format_import(load_report(catalog, arguments.id), MAX_MISLABELLED))
        elif arguments.json:
            print_json([result.model_dump(mode="json") for result in load_recent_reports(catalog)])
        else:
            rows = ([getattr(result, name) for name in _COLUMNS] for result in load_recent_reports(catalog))
            print_table([_COLUMNS, *rows])


def _cancel_import(catalog: Catalog, import_id: str | None, dry_run: bool) -> None:
    if not import_id:
        raise InputError("--cancel requires an import ID; `blobproc imports` lists them")
    if (state := load_report(catalog, import_id).state) is not ImportState.RUNNING:
        raise InputError(f"cannot cancel import {import_id}: its state is {state}, not running")
    if not dry_run:
        cancel_import(catalog, import_id)
    print_line(f"{'Would cancel' if dry_run else 'Cancelled'} {import_id}.")


def print_truncated_urls(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation:
        for url in iter_truncated_urls(installation.catalog, arguments.source):
            print_line(url)
