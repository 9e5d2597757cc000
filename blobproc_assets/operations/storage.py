"""The operations `verify` and `adopt`, which reconcile the catalog with the store.

Each calls `resume_takedowns` before it writes, because a restored catalog still lists forgotten documents.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blobproc_assets.catalog.filter_parsing import parse_choices
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError
from blobproc_assets.formatting import format_count, format_counts, format_table
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import verification
from blobproc_assets.maintenance.adoption import AdoptionReport, adopt_buckets
from blobproc_assets.maintenance.urlmap_adoption import adopt_urls, require_urlmap
from blobproc_assets.models import Asset
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report, TableRow
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.options import AdoptOptions, VerifyOptions
from blobproc_assets.store_binding import check_store


@dataclass
class StoreVerification(verification.VerificationReport):
    forgotten_objects: list[TableRow] = field(default_factory=list)
    """Objects of forgotten documents that were still in the store."""


def build_verify_selections(options: VerifyOptions) -> list[Selection]:
    if options.sample < 0:
        raise InputError(
            f"sample is {options.sample}; expected a positive number, or 0 to check every object"
        )
    return verification.build_selections(parse_choices(Asset, options.assets), build_selection(options))


def verify_store(
    installation: Installation,
    options: VerifyOptions,
    progress: Progress,
    resume_takedowns: Callable[[], object] = lambda: None,
) -> Report[StoreVerification]:
    """Check stored objects against the catalog, and queue the damaged ones for the caller or a sensor."""
    selections = build_verify_selections(options)
    if not (options.force or options.dry_run):
        check_store(installation)  # in the wrong store, every original would count as lost
    forgotten_keys = verification.verify_takedowns(
        installation, build_selection(options).sha1s or (), options.sample, options.dry_run
    )
    if not options.dry_run:
        resume_takedowns()
    progress.set_total(verification.count_expected_objects(installation.catalog, selections, options.sample))
    result = verification.verify_objects(
        installation,
        selections,
        sample=options.sample,
        dry_run=options.dry_run,
        force=options.force,
        on_checked=progress.advance,
    )
    data = StoreVerification(**vars(result), forgotten_objects=[{"object": key} for key in forgotten_keys])
    return _build_verify_report(data, options.dry_run)


def _build_verify_report(data: StoreVerification, dry_run: bool) -> Report[StoreVerification]:
    faults = format_counts(data.faults) or "none is missing or altered"
    lines = [f"Checked {format_count(data.checked, 'object')}: {faults}."]
    if data.forgotten_objects:
        objects = format_count(len(data.forgotten_objects), "object")
        lines.append(f"{'Would delete' if dry_run else 'Deleted'} {objects} of forgotten documents.")
    if data.queued.total():
        lines.append(f"Queued again: {format_counts(data.queued)}.")
    elif dry_run and data.faults:
        lines.append("Nothing was changed. Without --dry-run, damaged derivatives are regenerated.")
    damage_rows: list[TableRow] = [
        {
            "fault": damage.fault,
            "object": damage.object,
            "repairable": "yes" if damage.is_recoverable else "no",
        }
        for damage in data.damaged_objects
    ]
    tables = {
        _format_title("Damaged objects", damage_rows, data.faults): damage_rows,
        "Objects of forgotten documents": data.forgotten_objects,
    }
    return Report("\n".join(lines), data, tables, error=data.unrecoverable_summary)


def adopt_objects(
    installation: Installation,
    options: AdoptOptions,
    progress: Progress,
    resume_takedowns: Callable[[], object] = lambda: None,
) -> Report[AdoptionReport]:
    urlmap = Path(options.urlmap_file) if options.urlmap_file else installation.settings.server.urlmap_file
    if urlmap:
        require_urlmap(urlmap)
    if not options.dry_run:
        resume_takedowns()
    data = AdoptionReport()
    adopt_buckets(installation, data, options.source, options.dry_run, progress.advance)
    if urlmap:
        adopt_urls(installation, urlmap, data, options.source, options.dry_run, progress.advance)
    if data.adopted:
        verb = "Would adopt" if options.dry_run else "Adopted"
        summary = f"{verb} {format_counts(data.adopted)}; {format_count(data.documents, 'new document')}."
    else:
        summary = f"Nothing to adopt in the buckets {' and '.join(installation.layout.buckets)}."
    details = {
        "TEI by version": format_counts(data.tei_by_version),
        "URLs": data.urls,
        "Documents known only by a URL": data.known_only_by_url,
        "URL map rows without a URL or SHA1": data.bad_urlmap_rows,
        "Objects already in the catalog": data.known,
        "Forgotten documents, skipped": data.forgotten,
        "Unrecognized keys, skipped": data.other_keys,
        "Unusable objects, left pending": format_counts(data.unusable),
    }
    lines = [summary, *format_table((f"{label}:", value) for label, value in details.items() if value)]
    title = _format_title("Unusable objects", data.unusable_objects, data.unusable)
    return Report("\n".join(lines), data, {title: data.unusable_objects})


def _format_title(title: str, rows: Sequence[object], counts: Mapping[str, int]) -> str:
    """Mark the title of a table that has fewer `rows` than the sum of `counts`."""
    total = sum(counts.values())
    return f"{title} (first {len(rows):,} of {total:,})" if len(rows) < total else title
