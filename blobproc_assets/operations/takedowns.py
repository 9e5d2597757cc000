"""The operation `forget`."""

from collections.abc import Callable, Collection

from blobproc_assets.catalog.filter_parsing import parse_sha1
from blobproc_assets.documents import takedown
from blobproc_assets.documents.managed_files import find_managed_files
from blobproc_assets.errors import InputError
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.takedown_cleanup import list_unreachable_copies
from blobproc_assets.models import Sha1
from blobproc_assets.operations.report import Report
from blobproc_assets.options import ForgetOptions
from blobproc_assets.store_binding import check_store


def parse_sha1s(options: ForgetOptions) -> list[Sha1]:
    if not options.sha1s:
        raise InputError("sha1s is empty; expected the SHA1 of at least one document")
    return list(dict.fromkeys(map(parse_sha1, options.sha1s)))


def forget_documents(
    installation: Installation, options: ForgetOptions, complete_takedowns: Callable[[], Collection[Sha1]]
) -> Report[list[Sha1]]:
    """`complete_takedowns` purges Dagster's history too, and returns the SHA1s that need another pass.

    An unknown SHA1 is tombstoned like any other. It is also an error, so that a typo does not pass for
    a takedown.
    """
    if options.dry_run:
        return preview_takedown(installation, options)
    sha1s = parse_sha1s(options)
    unknown_sha1s = takedown.find_unknown_sha1s(installation, sha1s)
    for sha1 in sha1s:
        takedown.forget_document(installation, sha1, options.reason)
    pending_sha1s = set(complete_takedowns())
    lines = []
    if deleted_sha1s := [sha1 for sha1 in sha1s if sha1 not in unknown_sha1s]:
        lines.append(f"Forgot {', '.join(deleted_sha1s)}.")
        if pending_sha1s.intersection(deleted_sha1s):
            lines.append(
                "Runs are in progress. When they end, `up` or the next `blobproc run` deletes anything "
                "that they wrote about these documents."
            )
        lines.append("Copies that blobproc cannot reach, if you have any:")
        lines += [f"  {copy}" for copy in list_unreachable_copies(installation.settings)]
    if unknown_sha1s:
        lines.append(f"Future uploads of {', '.join(unknown_sha1s)} will be discarded.")
    return Report("\n".join(lines), sha1s, error="\n".join(map(_format_unknown_sha1, unknown_sha1s)))


def report_pending_takedowns(pending_sha1s: Collection[Sha1]) -> Report[list[Sha1]]:
    if not pending_sha1s:
        return Report("Every takedown is complete.", [])
    return Report(f"Waiting for runs in progress to end: {', '.join(pending_sha1s)}.", list(pending_sha1s))


def preview_takedown(installation: Installation, options: ForgetOptions) -> Report[list[Sha1]]:
    sha1s, lines = parse_sha1s(options), []
    unknown_sha1s = takedown.find_unknown_sha1s(installation, sha1s)
    check_store(installation, read_only=True)
    for sha1 in sha1s:
        locations = takedown.find_objects(installation, sha1)
        lines.append(f"Would forget {sha1}, and delete {format_count(len(locations), 'object')}")
        lines += [f"  {location}" for location in locations]
    if exports := sorted({export.location for export in find_managed_files(installation.settings).exports}):
        lines += [
            "Would delete any matching rows from these exports",
            *(f"  {location}" for location in exports),
        ]
    return Report("\n".join(lines), sha1s, warnings=list(map(_format_unknown_sha1, unknown_sha1s)))


def _format_unknown_sha1(sha1: Sha1) -> str:
    return takedown.UNKNOWN_SHA1_WARNING.format(sha1=sha1)
