"""The report of an import, which is saved every second while it runs."""

import secrets
from collections import Counter
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import AliasChoices, BaseModel, Field

from blobproc_assets.catalog import imports
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.errors import InputError
from blobproc_assets.importers.events import Problem, Skipped
from blobproc_assets.models import utc_now

MAX_LISTED = 100
"""The maximum number of problems, and of skips, that a report lists. The log has all of them."""
MAX_MISLABELLED = 1000
MAX_MISLABELLED_URL_LENGTH = 2000
"""A longer URL is only logged. A shortened one could not be fetched again, nor redacted by a takedown."""
_HEARTBEAT_TIMEOUT = timedelta(minutes=2)


class ImportState(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    PARTIAL = "partial"
    CANCELLED = "cancelled"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class NoSuchImport(InputError):
    pass


class ImportReport(BaseModel):
    id: str = Field(default_factory=lambda: f"{utc_now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")
    label: str
    sources: list[str]
    state: ImportState = ImportState.RUNNING
    error: str = ""
    started_at: datetime = Field(default_factory=utc_now)
    updated_at: datetime = Field(default_factory=utc_now)

    files: int = 0
    urls: int = 0
    # The second alias here and in `already_stored` is the key in reports stored by version 1.0.0.
    already_imported: int = Field(0, validation_alias=AliasChoices("already_imported", "done_before"))
    """Files and URLs that an earlier import finished."""
    resumed: int = 0
    bytes_read: int = 0
    bytes_listed: int = 0
    """The total size of the files listed so far, minus what earlier imports read."""

    records: int = 0
    """Each is one of `documents`, `already_stored`, `revisits` and `skipped`."""
    documents: int = 0
    new: int = 0
    truncated: int = 0
    already_stored: int = Field(0, validation_alias=AliasChoices("already_stored", "held"))
    """CDX lines that added a capture without a download."""
    revisits: int = 0
    linked: int = 0
    skipped: Counter[str] = Counter()
    failures: int = 0
    deleted: int = 0

    problems: list[Problem] = []
    skips: list[Skipped] = []
    mislabelled_count: int = 0
    """Skipped URLs and files that are labelled as PDFs, by media type or extension, and are not."""
    mislabelled: list[Skipped] = []


def load_recent_reports(
    catalog: Catalog, import_id: str | None = None, only_unpublished: bool = False
) -> list[ImportReport]:
    reports = [
        ImportReport.model_validate(report_json)
        for report_json in imports.load_reports(catalog, import_id, only_unpublished)
    ]
    blocked_at = catalog.get_maintenance_time()  # no report can be saved during a rebuild of the catalog
    for report in reports:
        heartbeat_at = max(report.updated_at, blocked_at or report.updated_at)
        if report.state is ImportState.RUNNING and utc_now() - heartbeat_at > _HEARTBEAT_TIMEOUT:
            report.state = ImportState.INTERRUPTED
    return reports


def load_report(catalog: Catalog, import_id: str) -> ImportReport:
    if not (reports := load_recent_reports(catalog, import_id)):
        raise NoSuchImport(f"import {import_id!r} does not exist; run `blobproc imports` to list the ids")
    return reports[0]
