"""Uploads documents to `blobproc up` under seeded kills and outages, then audits every document."""

import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import batched

import httpx
import psutil

from blobproc_assets import process_pdf
from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE
from blobproc_assets.catalog.selection import Selection, iter_selection
from blobproc_assets.models import Asset, Status
from blobproc_assets.monitoring import reports
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.backends import format_flags, get_s3_settings
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.seaweedfs import SeaweedFS
from blobproc_assets_tests.support.workload import open_installation

FAULTS = (
    *("receiver", "code-server", "fork-server", "daemon", "ui", "run", "run", "worker", "worker"),
    *("supervisor", "all-processes", "seaweedfs", "grobid"),
)
_COMMAND_LINE_MARKERS = {"fork-server": "run_preload", "run": "run_preload", "worker": "workers.main"}
_PAPER_COUNT = 20
_TARGET_TIMEOUT_S = 120


@cache
def _build_paper(seed):
    return samples.build_paper(seed, page_count=1)


def _build_body(number):
    """Return a distinct document for each `number`. One in twenty is HTML."""
    content = samples.build_html_page() if number % 20 == 7 else _build_paper(number % _PAPER_COUNT)
    return content + b"\n%%copy %d\n" % number


class Uploader:
    """Sends each document once, as Heritrix does, and records the acknowledged URLs."""

    def __init__(self, service, upload_count, rng):
        self._service = service
        self._planned_bodies = [  # one in ten is a duplicate
            _build_body(rng.randrange(upload_count) if rng.random() < 0.1 else number)
            for number in range(upload_count)
        ]
        self.bodies_by_sha1, self.acknowledged_urls = {}, defaultdict(set)
        self.upload_errors, self.extra_upload_count = [], 0

    def upload_planned(self, get_progress):
        """Upload the planned documents, never ahead of the fraction that `get_progress` returns."""
        for number, body in enumerate(self._planned_bodies):
            while number > get_progress() * len(self._planned_bodies):
                time.sleep(0.02)
            self._upload(body, number)

    def upload_extra_document(self):
        number = len(self._planned_bodies) + self.extra_upload_count
        self.extra_upload_count += 1
        self._upload(_build_body(number), number)

    def _upload(self, body, number):
        url = f"http://example.org/{number}.pdf"
        self.bodies_by_sha1[compute_sha1(body)] = body
        try:
            self.acknowledged_urls[self._service.upload(body, url)].add(url)
        except httpx.TransportError as error:
            self.upload_errors.append(f"{url}: {error!r}")
            wait_until(self._service.is_responding, _TARGET_TIMEOUT_S)


class FaultInjector:
    def __init__(self, service, seaweedfs, grobid, uploader, rng):
        self._service, self._uploader, self._rng = service, uploader, rng
        self._servers = {
            "seaweedfs": (seaweedfs.kill, seaweedfs.start),
            "grobid": (grobid.stop, grobid.start),
        }
        self.fault_counts = Counter()

    def inject_fault(self, fault):
        if fault in self._servers:
            stop_server, start_server = self._servers[fault]
            stop_server()
            time.sleep(self._rng.uniform(2, 8))
            start_server()
        elif fault in ("supervisor", "all-processes"):
            supervisor = self._service.process
            descendants = supervisor.children(recursive=True) if fault == "all-processes" else []
            for process in (supervisor, *descendants):
                _kill_process(process)
            supervisor.wait()
            self._service.start()
        else:
            self._kill_descendant(fault)
        self.fault_counts[fault] += 1

    def _kill_descendant(self, fault):
        """Kill one process of the kind `fault`. Runs and workers exist only while there is work."""
        deadline = time.monotonic() + _TARGET_TIMEOUT_S
        next_upload_time = time.monotonic() + 1
        while not ((targets := self._find_targets(fault)) and _kill_process(self._rng.choice(targets))):
            assert time.monotonic() < deadline, f"no {fault} process within {_TARGET_TIMEOUT_S} s"
            if time.monotonic() > next_upload_time:
                self._uploader.upload_extra_document()
                next_upload_time = time.monotonic() + 1
            time.sleep(0.05)

    def _find_targets(self, fault):
        """Return the processes of the kind `fault` among the descendants of this scenario's supervisor."""
        marker, targets = _COMMAND_LINE_MARKERS.get(fault, f" {fault} "), []
        for process in self._service.process.children(recursive=True):
            with suppress(psutil.Error):
                is_fork = process.cmdline() == psutil.Process(process.ppid()).cmdline()
                if marker in " ".join(process.cmdline()) and is_fork == (fault == "run"):
                    targets.append(process)
        return targets


def _kill_process(process):
    """Return False if `process` had already exited."""
    try:
        process.kill()
    except psutil.NoSuchProcess:
        return False
    return True


def audit_documents(installation, uploader):
    """Yield a message for each lost document, lost URL, wrong status and wrong object."""
    catalog = installation.catalog
    sha1s = list(iter_selection(catalog, Selection(Asset.PDF)))
    for sha1 in uploader.acknowledged_urls.keys() - set(sha1s):
        yield f"{sha1} was acknowledged but is not in the catalog"
    for batch in batched(derivatives.load_documents(catalog, sha1s), QUERY_BATCH_SIZE):
        captures = documents.load_captures(catalog, [document.sha1 for document in batch])
        for document in batch:
            sha1 = document.sha1
            if lost_urls := uploader.acknowledged_urls[sha1] - {capture.url for capture in captures[sha1]}:
                yield f"{sha1} has no capture of {lost_urls}"
            yield from _audit_derivatives(installation, document, uploader.bodies_by_sha1[sha1])


_process_paper = cache(process_pdf)


def _audit_derivatives(installation, document, body):
    is_pdf, expected_contents = body.startswith(b"%PDF"), {Asset.PDF: body}
    if is_pdf:
        result = _process_paper(body.rpartition(b"\n%copy")[0])
        expected_contents |= {
            Asset.TEXT: result.text.encode(),
            Asset.THUMBNAIL: result.thumbnail,
            Asset.TEI: build_expected_tei(document.sha1),
        }
    for row in map(document.get_derivative, Asset):
        expected_status = Status.SUCCESS if is_pdf or row.asset is Asset.PDF else Status.NOT_PDF
        if row.status is not expected_status:
            yield f"{row.sha1} {row.asset} has status {row.status}, expected {expected_status}: {row.reason}"
        elif row.asset in expected_contents:
            content = installation.store.get(installation.layout.locate(row.asset, row.sha1, row.producer))
            if content != expected_contents[row.asset]:
                yield f"{row.sha1} {row.asset} differs from the expected content"


def _is_idle(installation):
    status = reports.get_status(installation)
    has_receipts = installation.spool.journal.list_segments()
    return not (status["spooled"] or any(status["queued"].values()) or has_receipts)


def _upload_under_faults(uploader, injector, faults, interval_s, rng):
    """Inject `faults` about `interval_s` apart, with an equal share of the uploads before each."""
    injected_count, last_fault_time = 0, time.monotonic()

    def get_progress():
        interval_fraction = min(1, (time.monotonic() - last_fault_time) / (1.5 * interval_s))
        return (injected_count + interval_fraction) / len(faults)

    with ThreadPoolExecutor(1) as executor:
        upload_future = executor.submit(uploader.upload_planned, get_progress)
        try:
            for fault in faults:
                time.sleep(rng.uniform(0.5, 1.5) * interval_s)
                injector.inject_fault(fault)
                injected_count, last_fault_time = injected_count + 1, time.monotonic()
        finally:
            injected_count = len(faults)
        upload_future.result()


def run_chaos(directory, upload_count, fault_count, seed, interval_s, fault_kinds=FAULTS):
    """Inject `fault_count` faults from shuffled rounds of `fault_kinds`. Return the audit report."""
    rng, start_time = random.Random(seed), time.monotonic()
    faults = [fault for _ in range(fault_count) for fault in rng.sample(fault_kinds, len(fault_kinds))]
    with SeaweedFS(directory / "seaweedfs") as seaweedfs, FakeGrobid(delay_s=0.02) as grobid:
        settings = get_s3_settings(seaweedfs) | {"grobid.host": grobid.url, "processing.workers": 2}
        blobproc = CliRunner(directory / "data", *format_flags(settings))
        with open_installation(blobproc.data_dir, settings) as installation:
            with blobproc.start_service("up") as service:
                uploader = Uploader(service, upload_count, rng)
                injector = FaultInjector(service, seaweedfs, grobid, uploader, rng)
                _upload_under_faults(uploader, injector, faults[:fault_count], interval_s, rng)
                recovery_start_time = time.monotonic()
                wait_until(lambda: _is_idle(installation), 900, 1)
                recovery_s = time.monotonic() - recovery_start_time
            errors, status = list(audit_documents(installation, uploader)), reports.get_status(installation)
    return {
        "upload_count": upload_count,
        "extra_upload_count": uploader.extra_upload_count,
        "acknowledged_count": sum(map(len, uploader.acknowledged_urls.values())),
        "upload_errors": uploader.upload_errors,
        "fault_counts": dict(injector.fault_counts),
        "fault_count": injector.fault_counts.total(),
        "document_count": status["documents"],
        "text_statuses": status["derivatives"][Asset.TEXT],
        "tei_statuses": status["derivatives"][Asset.TEI],
        "error_count": len(errors),
        "errors": errors,
        "recovery_s": round(recovery_s),
        "duration_s": round(time.monotonic() - start_time),
    }
