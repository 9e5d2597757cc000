"""Health checks. They read counters, indexes and a sample, so their cost is independent of archive size."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from blobproc_assets.catalog import lost_originals
from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.catalog.enabled_assets import load_enabled_assets
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import Outage
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import verification
from blobproc_assets.maintenance.retries import RETRYABLE_STATUSES
from blobproc_assets.models import Asset, Status, utc_now
from blobproc_assets.monitoring import measurements
from blobproc_assets.monitoring.check_result import CheckResult, CheckStatus
from blobproc_assets.pipeline import lane_state
from blobproc_assets.settings.field_types import Seconds

if TYPE_CHECKING:
    from blobproc_assets.grobid.host_health import HostReport

_DERIVED_ASSETS = [asset for asset in Asset if asset is not Asset.PDF]
_DISK_MARGIN_PERCENT = 5
_UNREADABLE_STATUSES = (Status.ENCRYPTED, Status.EMPTY_PDF, Status.NOT_PDF)
_MIN_FAILURE_COUNT = 5  # fewer failures give no meaningful percentage
_SAMPLED_DOCUMENTS = 5000


def check_backlog_age(installation: Installation, name: str) -> CheckResult:
    """No new document has waited longer than checks.max_backlog_age."""
    ages = {
        measurements.INTAKE: measurements.measure_intake_age_s(installation.spool),
        **measurements.measure_lane_ages_s(installation),
    }
    figures = {f"{lane}_seconds": round(age_s) for lane, age_s in ages.items()}
    lane, age_s = max(ages.items(), key=lambda item: item[1])
    summary = f"the oldest document has waited {Seconds(round(age_s))} ({lane})"
    if age_s <= installation.settings.checks.max_backlog_age:
        return CheckResult(name, CheckStatus.OK, summary if age_s else "no document is queued", figures)
    pause = lane_state.load_pauses(installation.catalog).get(lane)
    reason = pause.reason if pause else lane_state.BLOCK_REASONS.load(installation.catalog, lane)
    cluster = ", with Redis and a worker," if installation.settings.cluster.broker_url else ""
    remediation = (
        reason or f"check that `blobproc up` is running{cluster} and its sensors are enabled, or add capacity"
    )
    return CheckResult(name, CheckStatus.FAILURE, f"{summary}: {remediation}", figures)


def check_disk(installation: Installation, name: str) -> CheckResult:
    """The spool's and the data directory's disks have more free space than server.min_free_disk_percent."""
    disks, min_percent = (
        measurements.measure_disks(installation.settings),
        installation.settings.server.min_free_disk_percent,
    )
    figures = {f"{role}_free_percent": round(disk.free_percent, 1) for role, disk in disks.items()}
    is_refusing = disks["spool"].free_percent < min_percent
    disk = disks["spool"] if is_refusing else min(disks.values(), key=lambda item: item.free_percent)
    summary = f"{disk.free_percent:.1f}% ({disk.free_bytes / 1e9:,.1f} GB) is free under {disk.path}"
    if is_refusing:
        remediation = (
            f"uploads are refused below {min_percent:g}%; free disk space, or lower --min-free-disk-percent"
        )
        return CheckResult(name, CheckStatus.FAILURE, f"{summary}, and {remediation}", figures)
    if disk.free_percent < min_percent + _DISK_MARGIN_PERCENT:
        return CheckResult(name, CheckStatus.WARNING, f"{summary}; free disk space soon", figures)
    return CheckResult(name, CheckStatus.OK, summary, figures)


def check_failure_rate(installation: Installation, name: str) -> CheckResult:
    """At most checks.max_failure_percent of today's and yesterday's documents failed."""
    since = utc_now().date() - timedelta(days=1)
    failure_rates: dict[Asset, tuple[float, int]] = {}
    unreadable = 0
    for asset in _DERIVED_ASSETS:
        by_status = get_totals(
            installation.catalog, "status", where=Selection(asset, since=since).to_counter_condition()
        )
        finished_counts = Counter(
            {status: total.documents for (status,), total in by_status.items() if status != Status.PENDING}
        )
        failed_count = sum(finished_counts[status] for status in RETRYABLE_STATUSES)
        if asset is Asset.TEXT:
            unreadable = sum(finished_counts[status] for status in _UNREADABLE_STATUSES)
        failure_rates[asset] = (100 * failed_count / (finished_counts.total() or 1), failed_count)
    figures = {f"{asset}_percent": round(percent, 1) for asset, (percent, _) in failure_rates.items()}
    worst_asset = max(failure_rates, key=failure_rates.__getitem__)
    percent, failed_count = failure_rates[worst_asset]
    failed_documents = format_count(failed_count, "document")
    summary = f"{worst_asset} failed for {failed_documents} since {since} ({percent:.1f}%)"
    if failed_count < _MIN_FAILURE_COUNT or percent <= installation.settings.checks.max_failure_percent:
        details = [summary] if failed_count else []
        if unreadable:  # No retry can fix these, so they raise no alert.
            details.append(f"encrypted, empty or unsupported documents since {since}: {unreadable:,}")
        return CheckResult(
            name, CheckStatus.OK, "; ".join(details) or f"nothing has failed since {since}", figures
        )
    remediation = (
        f"read the reasons at /lookup?group_by=reason, fix the cause, then `blobproc retry --since {since}`"
    )
    return CheckResult(name, CheckStatus.FAILURE, f"{summary}; {remediation}", figures)


def check_coverage(asset: Asset, installation: Installation, name: str) -> CheckResult:
    """At least checks.min_coverage_percent of the readable, unqueued documents have this derivative."""

    def count_rows(asset: Asset) -> tuple[Counter[str], Counter[str]]:
        """Return row counts by status, and counts of pending but unqueued rows by source."""
        by_status, unqueued_counts = Counter[str](), Counter[str]()
        totals = get_totals(
            installation.catalog, "status", "lane", "source", where=Selection(asset).to_counter_condition()
        )
        for (status, lane, source), total in totals.items():
            by_status[status] += total.documents
            unqueued_counts[source] += total.documents if status == Status.PENDING and not lane else 0
        return by_status, unqueued_counts

    if asset not in load_enabled_assets(installation.catalog):
        return CheckResult(name, CheckStatus.OK, f"{asset} is disabled by --assets")
    (originals, missing_originals), (derived, unqueued_counts) = count_rows(Asset.PDF), count_rows(asset)
    failed_count = sum(derived[status] for status in RETRYABLE_STATUSES)
    absent_count = originals.total() - derived.total()
    missing_count = (
        absent_count + (unqueued_counts - missing_originals).total()
    )  # only those with an original
    succeeded, expected = derived[Status.SUCCESS], derived[Status.SUCCESS] + failed_count + missing_count
    percent = 100 * succeeded / expected if expected else 100
    figures = {
        "percent": round(percent, 2),
        "succeeded": succeeded,
        "failed": failed_count,
        "missing": missing_count,
    }
    summary = f"{succeeded:,} of {expected:,} readable documents have {asset}"
    is_low = percent < installation.settings.checks.min_coverage_percent
    if not is_low or not (missing_count or failed_count >= _MIN_FAILURE_COUNT):
        return CheckResult(name, CheckStatus.OK, summary, figures)
    if missing_count == absent_count and failed_count < _MIN_FAILURE_COUNT:  # as after an upgrade
        return CheckResult(name, CheckStatus.WARNING, f"{summary}; run `blobproc rerun {asset}`", figures)
    remediation = f"blobproc retry {asset}" + (" --status pending" if missing_count > failed_count else "")
    return CheckResult(name, CheckStatus.FAILURE, f"{summary}; run `{remediation}`", figures)


def check_stored_objects(installation: Installation, name: str) -> CheckResult:
    """A random sample of each stored asset matches its recorded size and checksum."""
    report = verification.verify_objects(
        installation,
        verification.build_selections((), Selection(Asset.PDF, [Status.SUCCESS])),
        sample=installation.settings.checks.sample,
        max_scanned=_SAMPLED_DOCUMENTS,
        dry_run=True,
    )
    figures = {"checked": report.checked, **report.faults}
    if not report.damaged_objects:
        return CheckResult(name, CheckStatus.OK, f"{report.checked} objects read back unchanged", figures)
    summary = f"{report.faults.total()} of {report.checked} objects are missing or altered"
    return CheckResult(
        name,
        CheckStatus.FAILURE,
        f"{summary}, such as {report.damaged_objects[0].object}; run `blobproc verify`",
        figures,
    )


def check_lost_originals(installation: Installation, name: str) -> CheckResult:
    """No previously stored original is recorded as lost."""
    bytes_by_day = lost_originals.get_lost_bytes_by_day(installation.catalog)
    lost_bytes = sum(bytes_by_day.values())
    figures = {"lost_bytes": lost_bytes}
    if not lost_bytes:
        return CheckResult(name, CheckStatus.OK, "no original is recorded as lost", figures)
    example_sha1 = lost_originals.find_lost_original(installation.catalog, max(bytes_by_day))
    detail = (
        f"{lost_bytes:,} bytes of originals are lost, such as {example_sha1}; "
        "`blobproc verify pdf` lists the documents: upload each one again, or run `blobproc forget`"
    )
    return CheckResult(name, CheckStatus.FAILURE, detail, figures)


def check_grobid_pool(installation: Installation, name: str) -> CheckResult:
    """Every GROBID host responds, and all run one version."""
    from blobproc_assets.grobid.host_health import probe_hosts

    return classify_pool(probe_hosts(installation.settings.grobid), name)


def classify_pool(hosts: Sequence[HostReport], name: str) -> CheckResult:
    if not hosts:
        return CheckResult(
            name, CheckStatus.OK, "no --grobid-host is set, so the built-in engine produces the TEI"
        )
    versions = sorted({host.version for host in hosts if host.usable})
    figures = {"hosts": len(hosts), "usable": sum(host.usable for host in hosts), "versions": len(versions)}
    problems = [f"{host.url}: {host.problem}" for host in hosts if not host.usable]
    if len(versions) > 1:
        problems.append(
            f"the hosts run different versions ({', '.join(versions)}), so TEI varies by host; "
            "upgrade all hosts to one version"
        )
    if not problems:
        return CheckResult(name, CheckStatus.OK, f"every host runs {versions[0]}", figures)
    return CheckResult(
        name, CheckStatus.WARNING if versions else CheckStatus.FAILURE, "; ".join(problems), figures
    )


type HealthCheck = Callable[[Installation, str], CheckResult]

CHECKS: dict[str, HealthCheck] = {
    "backlog_age": check_backlog_age,
    "disk": check_disk,
    "failure_rate": check_failure_rate,
    **{f"{asset}_coverage": partial(check_coverage, asset) for asset in _DERIVED_ASSETS},
    "stored_objects": check_stored_objects,
    "lost_originals": check_lost_originals,
    "grobid_pool": check_grobid_pool,
}


def get_description(name: str) -> str:
    return getattr(CHECKS[name], "func", CHECKS[name]).__doc__ or ""


def run_check(installation: Installation, name: str) -> CheckResult:
    """Run the check `name`. An outage is returned as a failure, so that the other checks still run."""
    try:
        return CHECKS[name](installation, name)
    except (Outage, OSError) as error:
        return CheckResult(name, CheckStatus.FAILURE, str(error))
