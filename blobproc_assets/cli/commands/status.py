"""The commands `status` and `show`."""

import hashlib
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from blobproc_assets.catalog.derivative_state import DerivativeState, split_inapplicable_counts
from blobproc_assets.catalog.documents import find_tombstoned
from blobproc_assets.cli.output import print_json, print_line, print_table
from blobproc_assets.filesystem import to_printable
from blobproc_assets.formatting import format_count, format_counts, format_size
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets.monitoring.identifiers import NoSuchDocument
from blobproc_assets.monitoring.problems import group_record_problems
from blobproc_assets.settings.model import Settings


def print_status(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation:
        status = reports.get_status(installation)
    if arguments.json:
        print_json(status)
        return
    print_line(
        f"{format_count(status['documents'], 'document')}, "
        f"{format_count(status['spooled'], 'file')} in the spool"
    )
    if not (status["documents"] or status["spooled"]):
        print_line(f"The data directory is {arguments.data_dir}; if `up` uses another, pass its --data-dir.")
    counts_by_asset = split_inapplicable_counts(status["derivatives"])
    print_table(((asset, format_counts(counts)) for asset, counts in counts_by_asset.items() if counts), "  ")
    if status["disabled"]:
        print_line(f"Disabled by --assets: {', '.join(status['disabled'])}")
    for asset, count in status["absent"].items():
        print_line(f"No {asset} yet for {format_count(count, 'document')}; run `blobproc rerun {asset}`")
    if status["flags"]:
        print_line(f"Flags: {format_counts(status['flags'])}")
    if queued_counts := {f"in the {lane} lane": count for lane, count in status["queued"].items() if count}:
        print_line(f"Queued: {format_counts(queued_counts)}")
    if producers := status["producers"][Asset.TEI]:
        print_line("TEI by producer:")
        print_table(((f"{count:,}", name) for name, count in producers.items()), "  ")
    for lane, reason in status["waiting"].items():
        print_line(f"Waiting ({lane}): {reason}")
    if sha1s := status["pending_takedowns"]:
        print_line(
            f"{format_count(len(sha1s), 'incomplete takedown')}; "
            f"`blobproc forget {sha1s[0]}` finishes the work, or prints the cause"
        )


def show_document(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation:
        record = _look_up_file_or_identifier(installation, arguments.document)
    if arguments.json:
        print_json(record)
    else:
        _print_record(record)


def _look_up_file_or_identifier(installation: Installation, identifier: str) -> dict[str, Any]:
    """A local file is identified by its content, so it is found after a move or a rename."""
    path, sha1 = Path(identifier), None
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                sha1 = hashlib.file_digest(file, "sha1").hexdigest()
    if not sha1:
        return reports.look_up_document(installation, identifier)
    for candidate in (sha1, identifier):
        with suppress(NoSuchDocument):
            return reports.look_up_document(installation, candidate)
    if find_tombstoned(installation.catalog, [sha1]):
        detail = "it was forgotten"
    else:
        detail = "`blobproc run` adds it" if path.stat().st_size else "it is empty"
    raise NoSuchDocument(f"the file {to_printable(path)} is not in the archive: {detail}")


def _print_bibliographic_record(record: dict[str, Any]) -> None:
    for name, value in record.items():
        if text := "; ".join(value) if isinstance(value, tuple) else str(value or ""):
            label = "DOI" if name == "doi" else name.replace("_", " ").capitalize()
            print_line(f"{label}: {text}")


def _print_record(record: dict[str, Any]) -> None:
    print_line(
        f"{record['sha1']}  {format_size(record['size'])}, "
        f"received {record['received_at']} from {record['source']}"
    )
    _print_bibliographic_record(record["bibliographic_record"])
    if record["flags"]:
        print_line(f"Flags: {', '.join(record['flags'])}")
    for asset, derivative in record["derivatives"].items():
        if derivative["state"] is DerivativeState.NOT_APPLICABLE:
            print_line(f"  {asset:<10} not applicable to this format")
            continue
        lane = f", queued in the {derivative['queued_in']} lane" if derivative["queued_in"] else ""
        location = f"  {derivative['bucket']}/{derivative['key']}" if derivative["key"] else ""
        print_line(f"  {asset:<10} {derivative['status']}{lane}{location}")
        has_problem = derivative["state"] in (DerivativeState.FAILED, DerivativeState.WAITING)
        for detail in filter(None, (derivative["producer"], not has_problem and derivative["reason"])):
            print_line(f"  {'':<10} {detail}")
    for problem, assets in group_record_problems(record).items():
        print_line(f"{', '.join(assets)}: {problem.status} ({problem.reason})")
        print_line(f"  {problem.remedy}")
    if captures := record["captures"]:
        print_line("Captures:")
        print_table(
            ((row["captured_at"], row["source"], row["url"] or row["record_id"]) for row in captures), "  "
        )
    if record["earlier_at_url"]:
        print_line(f"Earlier documents with this URL, path or DOI: {', '.join(record['earlier_at_url'])}")
