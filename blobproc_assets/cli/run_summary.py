"""The end of `run`: which documents failed, where the output is, and what to do next."""

import shlex
from collections.abc import Sequence

from blobproc_assets.catalog.listing import query
from blobproc_assets.catalog.listing.filters import ListFilter, parse_list_filter
from blobproc_assets.cli.output import print_line, to_single_line
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.models import Sha1
from blobproc_assets.monitoring.listing import ListEntry, load_list_page
from blobproc_assets.settings.model import Settings

MAX_LISTED_FAILURES = 10


def load_failures(installation: Installation, sha1s: Sequence[Sha1]) -> list[list[ListEntry]]:
    """Return the failed derivatives of each of the first `MAX_LISTED_FAILURES` of `sha1s`."""
    if not sha1s:
        return []
    list_filter = parse_list_filter(failed=True, sha1s=sha1s[:MAX_LISTED_FAILURES])
    return sorted(load_list_page(installation, list_filter).documents, key=lambda entries: entries[0]["path"])


def list_output_locations(installation: Installation) -> list[str]:
    if installation.settings.uses_s3:
        return [f"s3://{bucket}" for bucket in installation.layout.buckets]
    return [str(installation.settings.data_dir / "store")]


def print_failures(failures: Sequence[list[ListEntry]], failed_count: int) -> None:
    if failed_count:
        print_line(f"\n{format_count(failed_count, 'document')} failed:")
    for entries in failures:
        entry = entries[0]  # the original's or the text's failure, which explains the others
        print_line(f"  {to_single_line(entry['path'] or entry['url'] or entry['sha1'])}")
        print_line(to_single_line(f"    {entry['asset']} {entry['status']}: {entry['reason']}"))
    if failed_count > len(failures):
        print_line(f"  and {failed_count - len(failures):,} more")


def has_any_failure(installation: Installation) -> bool:
    """Return whether the archive has a failure, from this run or from an earlier one."""
    return bool(query.read_page(installation.catalog, ListFilter(failed_only=True), None, 1).documents)


def print_next_steps(installation: Installation, has_failures: bool, has_waits: bool) -> None:
    settings, data_directory = installation.settings, installation.settings.data_dir
    flag = "" if data_directory == Settings().data_dir else f" --data-dir {shlex.quote(str(data_directory))}"
    note = ", with the same settings" if settings.uses_s3 or settings.catalog_url else ""
    print_line(f"\nThe output is in {' and '.join(list_output_locations(installation))}. Next{note}:")
    steps = {
        "blobproc list --failed": "lists every failure, with its remedy" if has_failures else "",
        "blobproc list --status pending,needs-ocr": "lists what waits, and why" if has_waits else "",
        "blobproc export -o corpus": "writes the texts and metadata as Parquet",
        "blobproc up": "serves a search page, and prints its link",
    }
    width = max(len(command + flag) for command, purpose in steps.items() if purpose)
    for command, purpose in steps.items():
        if purpose:
            print_line(f"  {command + flag:<{width}}  # {purpose}")
