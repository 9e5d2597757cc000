"""The operation `fetch`."""

from collections.abc import Callable

from blobproc_assets.formatting import format_count, format_counts, format_size, format_table
from blobproc_assets.importers.job import ImportJob
from blobproc_assets.importers.report import ImportReport, ImportState
from blobproc_assets.installation import Installation
from blobproc_assets.operations.report import Report
from blobproc_assets.options import FetchOptions

_MAX_SKIP_LINES = 10


def import_sources(
    installation: Installation, options: FetchOptions, on_update: Callable[[ImportReport], object]
) -> Report[ImportReport]:
    """`on_update` is called before the first source is read, and then every second."""
    job = ImportJob(installation, options)
    on_update(job.report)
    result = job.run(on_update)
    message, error = format_import(result), ""
    if result.state is ImportState.CANCELLED:
        error = f"import {result.id} was cancelled; run it again to resume"
    elif result.failures:
        first_problem = f"; the first is {result.problems[0]}" if result.problems else ""
        error = f"import {result.id} had {format_count(result.failures, 'failure')}{first_problem}"
    if options.dry_run:
        message += "\nThis was a dry run; nothing was stored."
    elif result.new:
        message += "\nThe new documents are in the spool: `blobproc up` or `blobproc run` derives them."
    return Report(message, result, error=error)


def format_import(result: ImportReport, max_mislabelled: int = _MAX_SKIP_LINES) -> str:
    input_counts = {"file": result.files, "URL": result.urls, "record": result.records}
    inputs = ", ".join(format_count(count, noun) for noun, count in input_counts.items())
    has_read = any(input_counts.values()) or not result.already_imported
    rows = {
        "already imported": result.already_imported
        and f"{format_count(result.already_imported, 'source')}; the option `again` rereads them",
        "read": has_read
        and f"{inputs}, {format_size(result.bytes_read)} of {format_size(result.bytes_listed)}",
        "resumed": result.resumed and format_count(result.resumed, "file"),
        "documents": has_read
        and f"{result.documents:,}, of which {result.new:,} new and {result.truncated:,} truncated",
        "already stored": result.already_stored
        and f"{result.already_stored:,}, whose captures were recorded",
        "revisits": (result.revisits or result.linked)
        and f"{result.revisits:,} found, {result.linked:,} linked",
        "skipped": format_counts(result.skipped),
        "deleted": result.deleted and format_count(result.deleted, "file"),
        "failures": result.failures and f"{result.failures:,}",
        "error": result.error,
    }
    lines = [
        f"Import {result.id} ({result.label}) is {result.state}.",
        *format_table(((label, value) for label, value in rows.items() if value), "  "),
        *(f"  {problem}" for problem in result.problems),
        *(f"  skipped {skip.where}: {skip.detail or skip.reason}" for skip in result.skips[:_MAX_SKIP_LINES]),
        *_format_mislabelled(result, max_mislabelled),
    ]
    return "\n".join(lines)


def _format_mislabelled(result: ImportReport, max_count: int) -> list[str]:
    if not result.mislabelled_count:
        return []
    skips = result.mislabelled[:max_count]
    lines = [f"Labelled as PDF, but not a PDF: {result.mislabelled_count:,}"]
    lines += (" ".join(f"  {skip.where}  ({skip.detail})".splitlines()) for skip in skips)
    if omitted_count := result.mislabelled_count - len(skips):
        has_more = len(result.mislabelled) > len(skips)
        source = f"`blobproc imports {result.id}` lists more" if has_more else "the log has all"
        lines.append(f"  and {omitted_count:,} more; {source}")
    return lines
