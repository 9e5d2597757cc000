"""Diagnostics that exercise each dependency of an installation as a run would.

They never create a catalog, a spool or a local store, so a mistyped --data-dir leaves nothing behind.
"""

import platform
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

from blobproc_assets.catalog import location, postgres
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.derive import tesseract
from blobproc_assets.derive.producers import format_library
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import BlobprocError, CatalogUnavailable, Outage, SettingError
from blobproc_assets.filesystem import find_existing_ancestor
from blobproc_assets.grobid.host_health import probe_hosts
from blobproc_assets.grobid.probe_pdf import PROBE_PDF
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Status
from blobproc_assets.monitoring import health_checks, measurements
from blobproc_assets.monitoring.check_result import CheckResult, CheckStatus
from blobproc_assets.settings.deployment import require_cluster_extra
from blobproc_assets.settings.model import Settings
from blobproc_assets.store.layout import Location
from blobproc_assets.store.local import LocalStore
from blobproc_assets.store_binding import check_store, probe_buckets
from blobproc_assets.workers.shared_pools import get_shared_pool

_WRITE_PROBES = StateNamespace("doctor", str)
_NOT_CREATED = "does not exist yet, and can be created by `blobproc run` or `blobproc up`"
_PARSE_TIMEOUT_S = 60


def run_diagnostics(installation: Installation) -> Iterator[CheckResult]:
    """Yield one result per dependency. A failure does not stop the remaining diagnostics."""
    spool_result = _run_probe("spool", partial(_probe_spool, installation))
    yield spool_result
    if spool_result.status is CheckStatus.OK:
        yield health_checks.run_check(installation, "disk")
    yield _run_probe("catalog", partial(_probe_catalog, installation))
    yield _run_probe("store", partial(_probe_store, installation))
    if installation.settings.cluster.broker_url:
        yield _run_probe("redis", partial(_probe_redis, installation))
    yield _run_probe("parser", partial(_probe_parser, installation))
    yield from _check_grobid(installation)
    yield _check_tesseract(installation)
    yield _check_versions()


def _run_probe(name: str, probe: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(name, CheckStatus.OK, probe())
    except BlobprocError as error:
        return CheckResult(name, CheckStatus.FAILURE, str(error))
    except OSError as error:
        return CheckResult(name, CheckStatus.FAILURE, f"{error}; check the disk and permissions of that path")


def _probe_directory(path: Path) -> None:
    """Raise SettingError unless `path` is writable or can be created. Does not create it."""
    try:
        tempfile.TemporaryFile(dir=find_existing_ancestor(path)).close()
    except OSError as error:
        raise SettingError(
            f"cannot write to {path}: {error.strerror}; choose another --data-dir or --spool-dir"
        ) from None


def _probe_spool(installation: Installation) -> str:
    spool = installation.spool
    _probe_directory(installation.settings.data_dir)
    if spool.is_created():
        measurements.probe_spool(spool)
        return f"{spool.root} is writable"
    spool.validate_root()
    _probe_directory(spool.root)
    return f"{spool.root} {_NOT_CREATED}"


def _probe_missing_catalog(settings: Settings) -> str:
    location.check_not_moved(settings)
    if not (url := settings.catalog_url.get_secret_value()):
        _probe_directory(settings.data_dir)
        return f"{location.get_sqlite_path(settings)} {_NOT_CREATED}"
    location.check_no_sqlite_documents(settings)
    postgres.probe_table_creation(url)
    return f"the catalog in the database of --catalog-url {_NOT_CREATED}"


def _probe_catalog(installation: Installation) -> str:
    if location.is_catalog_missing(installation.settings):
        return _probe_missing_catalog(installation.settings)
    catalog, name = installation.catalog, secrets.token_hex(8)
    url = catalog.url.set(query={}).render_as_string()  # a query may hold a password too
    _WRITE_PROBES.save(catalog, name, name)
    if _WRITE_PROBES.load(catalog, name) != name:
        raise CatalogUnavailable(
            f"{url} did not return a row that was just written; set catalog_url to the primary server"
        )
    _WRITE_PROBES.delete(catalog, name)
    return f"{url} is readable and writable"


def _probe_store(installation: Installation) -> str:
    store = installation.store
    if not location.is_catalog_missing(installation.settings):
        with suppress(CatalogUnavailable):  # reported by the catalog's own check
            check_store(installation, read_only=True)
    if isinstance(store, LocalStore) and not store.root.exists():
        _probe_directory(store.root)
        return f"{store.root} {_NOT_CREATED}"
    probe_buckets(store, installation.layout)
    urls = (
        store.get_url(Location(bucket, "key")).removesuffix("/key") for bucket in installation.layout.buckets
    )
    return f"a test object was written to and read from {' and '.join(urls)}"


def _probe_redis(installation: Installation) -> str:
    require_cluster_extra()
    import redis

    from blobproc_assets import redis_client

    url = installation.settings.cluster.broker_url.get_secret_value()
    try:
        with redis_client.connect_redis(url) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise Outage(f"Redis is unavailable ({error}); check the server and cluster.broker_url") from None
    return "Redis responds to PING"


def _probe_parser(installation: Installation) -> str:
    request = DeriveRequest(frozenset({Asset.TEXT, Asset.THUMBNAIL}), installation.settings.limits)
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(PROBE_PDF)
        file.seek(0)
        derivatives, _ = get_shared_pool(1, 0, request.limits).derive(
            file, request, _PARSE_TIMEOUT_S, installation.stopping
        )
    if failures := [
        derivative for derivative in derivatives.values() if derivative.status is not Status.SUCCESS
    ]:
        raise Outage(
            f"parsing a one-page PDF ended with status {failures[0].status} ({failures[0].reason}); "
            "raise that limit, or reinstall PyMuPDF"
        )
    return "a worker derived text and a thumbnail from a one-page PDF"


def _check_grobid(installation: Installation) -> Iterator[CheckResult]:
    hosts = probe_hosts(installation.settings.grobid, always_probe=True)
    for host in hosts:
        status = CheckStatus.OK if host.usable else CheckStatus.FAILURE
        yield CheckResult(f"grobid {host.url}", status, host.problem or f"version {host.version} responds")
    usable = [host for host in hosts if host.usable]
    if len(usable) > 1 or not hosts:
        yield health_checks.classify_pool(usable, "grobid")


def _check_tesseract(installation: Installation) -> CheckResult:
    """Return a warning at worst, since only scanned documents depend on Tesseract."""
    settings = installation.settings.ocr
    if not settings.enabled:
        return CheckResult("tesseract", CheckStatus.OK, "OCR is disabled by ocr.enabled")
    if dependency_error := tesseract.find_missing_dependency(settings):
        return CheckResult(
            "tesseract",
            CheckStatus.WARNING,
            f"{dependency_error}. Until then, scans keep the status needs-ocr",
        )
    installed_languages = tesseract.find_language_data().languages
    if "osd" not in installed_languages:
        remediation = "install Tesseract's orientation data (Debian: tesseract-ocr-osd)"
        return CheckResult("tesseract", CheckStatus.WARNING, f"rotated scans may be misread: {remediation}")
    languages = ", ".join(sorted(installed_languages - {"osd"}))
    return CheckResult(
        "tesseract",
        CheckStatus.OK,
        f"{tesseract.format_producer(settings.languages)}; installed: {languages}",
    )


def _check_versions() -> CheckResult:
    libraries = ("blobproc", "dagster", "pymupdf", "boto3", "sqlalchemy")
    versions = " ".join([f"python/{platform.python_version()}", *map(format_library, libraries)])
    pins = (line for line in metadata.requires("blobproc") or () if "==" in line and ";" not in line)
    if mismatched_pins := [
        pin for pin in pins if format_library(pin.partition("==")[0]) != pin.replace("==", "/")
    ]:
        return CheckResult(
            "versions", CheckStatus.WARNING, f"{versions}; run `pip install {' '.join(mismatched_pins)}`"
        )
    return CheckResult("versions", CheckStatus.OK, versions)
