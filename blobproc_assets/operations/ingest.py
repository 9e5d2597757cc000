"""The operation `ingest`, which is the first step of `blobproc run`."""

from dataclasses import asdict
from pathlib import Path

from blobproc_assets.formatting import format_count
from blobproc_assets.ingest import file_import, registration
from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.options import IngestOptions


def ingest_files(
    installation: Installation, options: IngestOptions, progress: Progress
) -> Report[dict[str, int]]:
    """Register the files in the spool, then copy in and register `options.paths`."""
    paths = list(map(Path, options.paths))
    file_import.require_existing(paths)
    upload_count = registration.register_receipts(installation)
    scan = registration.scan_spool_until_stable(installation)
    files = file_import.import_files(installation, paths, options.source, progress.advance)
    warnings, error = [], ""
    if scan.unsettled:
        warnings.append(
            f"skipped {format_count(scan.unsettled, 'spool file')} still being written; run again later"
        )
    if files.empty:
        warnings.append(f"skipped {format_count(files.empty, 'empty file')}; the log has each path")
    if files.unreadable:
        error = f"could not read {format_count(files.unreadable, 'file')}; the log has each path and error"
    return Report(
        f"Ingested {format_count(upload_count + scan.ingested + files.ingested, 'document')}.",
        {"uploads": upload_count, "dropped": scan.ingested, "unsettled": scan.unsettled, **asdict(files)},
        warnings=warnings,
        error=error,
    )
