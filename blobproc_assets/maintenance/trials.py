"""Runs a new producer on a sample of outdated documents, without changing the store or the catalog."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from blobproc_assets.catalog import derivatives, takedowns
from blobproc_assets.catalog.bounded_queries import sample_selection
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.selection import Selection, count_selection
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.documents import originals
from blobproc_assets.errors import InputError
from blobproc_assets.grobid.pool import Deferred, GrobidPool
from blobproc_assets.grobid.tei_validation import TeiSummary, summarize_tei
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns
from blobproc_assets.models import Asset, Derivative, Lane, Priority, Sha1, Status
from blobproc_assets.pipeline import routing
from blobproc_assets.pipeline.grobid_lane import READ_AHEAD_DOCUMENTS, read_grobid_input
from blobproc_assets.pipeline.grobid_state import CatalogSharedState
from blobproc_assets.pipeline.parse_lanes import get_declared_type
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import Layout
from blobproc_assets.workers.pool import BACKGROUND_NICENESS, ParseCancelled
from blobproc_assets.workers.shared_pools import get_shared_pool

MEASURES = {
    Asset.TEI: ("authors", "abstract characters", "references", "body characters"),
    Asset.TEXT: ("words", "characters"),
    Asset.MARKDOWN: ("words", "characters"),
}
MAX_SAMPLE_SIZE = 10_000
_MAX_SKIPPED_DOCUMENTS = 20_000
_EXCERPT_LENGTH = 400


@dataclass(frozen=True, slots=True)
class ResultSummary:
    """The measures and excerpts by which two results are compared."""

    status: Status
    producer: str
    reason: str = ""
    seconds: float | None = None
    measures: Mapping[str, int] = field(default_factory=dict)
    title: str = ""
    names: str = ""
    """The authors, separated by commas."""
    excerpt: str = ""
    """The start of the abstract, or of the text."""


@dataclass(frozen=True, slots=True)
class ResultPair:
    sha1: Sha1
    old: ResultSummary
    new: ResultSummary


@dataclass(frozen=True, slots=True)
class Trial:
    asset: Asset
    target: str
    outdated: int
    pairs: Sequence[ResultPair]
    seconds: float


def run_trial(
    installation: Installation, selection: Selection, sample_size: int, on_pair: Callable[[], object]
) -> Trial:
    asset = selection.asset
    if asset not in MEASURES:
        raise InputError(f"a trial cannot compare {asset}; choose tei, text or markdown")
    if not 1 <= sample_size <= MAX_SAMPLE_SIZE:
        raise InputError(f"a trial takes 1 to {MAX_SAMPLE_SIZE:,} documents, not {sample_size}")
    catalog, target = installation.catalog, reruns.get_current_version(installation, asset)
    outdated_selection = reruns.select_outdated(catalog, selection, target)
    mode = routing.get_configured_mode(installation.settings.grobid)
    sample = _sample_documents(catalog, outdated_selection, sample_size, mode)
    pairs, started_at = [], time.monotonic()
    stop = threading.Event()  # an error sets it, which must not look like a shutdown
    if routing.choose_rerun_lane(asset, mode) is Lane.GROBID:
        new_results = _run_grobid(installation, sample, stop)
    else:
        new_results = _run_parser(installation, asset, sample, stop)
    for document, new_result in new_results:
        old_result = _summarize_stored(
            installation.store, installation.layout, document.get_derivative(asset)
        )
        pairs.append(ResultPair(document.sha1, old_result, new_result))
        on_pair()
        if installation.stopping.is_set():
            stop.set()
    tombstoned_sha1s = set(takedowns.list_tombstoned_sha1s(catalog))  # a takedown can happen during the trial
    pairs = [pair for pair in pairs if pair.sha1 not in tombstoned_sha1s]
    outdated_count = count_selection(catalog, outdated_selection).documents
    return Trial(asset, target, outdated_count, pairs, time.monotonic() - started_at)


def _sample_documents(
    catalog: Catalog, selection: Selection, sample_size: int, mode: routing.GrobidMode
) -> list[Document]:
    """Return a random sample of the selected documents that the new producer can process."""
    uses_grobid = routing.choose_rerun_lane(selection.asset, mode) is Lane.GROBID
    sha1s = islice(sample_selection(catalog, selection), sample_size + _MAX_SKIPPED_DOCUMENTS)
    eligible = (
        document
        for document in derivatives.load_documents(catalog, sha1s)
        if document.get_derivative(Asset.PDF).status is Status.SUCCESS
        and (not uses_grobid or routing.choose_retry_lane(document, selection.asset, mode) is Lane.GROBID)
    )
    return list(islice(eligible, sample_size))


def _run_grobid(
    installation: Installation, sample: Sequence[Document], stop: threading.Event
) -> Iterator[tuple[Document, ResultSummary]]:
    inputs = map_in_threads(
        lambda document: (document, read_grobid_input(installation, document)),
        sample,
        READ_AHEAD_DOCUMENTS,
        stop,
    )
    jobs = ((document, pdf) for document, pdf in inputs if pdf is not None)
    shared_state = CatalogSharedState(installation.catalog)
    with GrobidPool(installation.settings.grobid, shared_state, Priority.RERUN) as pool:
        for document, response in pool.process(jobs, stop):
            if isinstance(response, Deferred):
                yield document, ResultSummary(response.status, response.producer, response.reason)
            else:
                yield document, _summarize_derivative(response)


def _run_parser(
    installation: Installation, asset: Asset, sample: Sequence[Document], stop: threading.Event
) -> Iterator[tuple[Document, ResultSummary]]:
    settings = installation.settings
    pool = get_shared_pool(settings.processing.workers, BACKGROUND_NICENESS, settings.limits)

    def parse_document(document: Document) -> tuple[Document, ResultSummary] | None:
        ocr = settings.ocr if routing.uses_ocr(document) and settings.ocr.enabled else None
        with suppress(ParseCancelled), originals.open_original(installation, document) as file:
            if file:
                declared_type = get_declared_type(document, file)
                request = DeriveRequest(
                    frozenset({asset}), settings.limits, declared_type, ocr, document.force_ocr
                )
                parsed, seconds = pool.derive(file, request, ocr.timeout if ocr else settings.timeout, stop)
                return document, _summarize_derivative(parsed[asset], seconds)
        return None

    return filter(None, map_in_threads(parse_document, sample, pool.count, stop))


def _summarize_stored(store: Store, layout: Layout, row: DerivativeRow) -> ResultSummary:
    content = store.get(locate_object(layout, row)) if row.key else None
    return _summarize_derivative(
        Derivative(row.asset, row.status, row.producer, content, row.reason, figures=row.figures or {})
    )


def _summarize_derivative(derivative: Derivative, seconds: float | None = None) -> ResultSummary:
    if "seconds" in derivative.figures:
        seconds = float(derivative.figures["seconds"])
    summary = ResultSummary(derivative.status, derivative.producer, derivative.reason, seconds)
    content, measure_names = derivative.content or b"", MEASURES[derivative.asset]
    if derivative.asset is not Asset.TEI:
        words = content.decode(errors="replace").split()
        text = " ".join(words)  # so that a change of layout alone does not count
        measures = dict(zip(measure_names, (len(words), len(text)), strict=True))
        return replace(summary, measures=measures, excerpt=text[:_EXCERPT_LENGTH])
    if not isinstance(tei := summarize_tei(content), TeiSummary):
        return summary
    counts = (len(tei.authors), len(tei.abstract), tei.references, tei.body_characters)
    return replace(
        summary,
        measures=dict(zip(measure_names, counts, strict=True)),
        title=tei.title[:_EXCERPT_LENGTH],
        names=", ".join(tei.authors)[:_EXCERPT_LENGTH],
        excerpt=tei.abstract[:_EXCERPT_LENGTH],
    )
