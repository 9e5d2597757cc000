"""The API of OpenAIRE's UrlsController: bulk import, its reports and counts, and draining."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from blobproc_assets.cdx.parameters import parse_choice, reject_unknown_parameters
from blobproc_assets.importers.http_imports import HttpImports
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane
from blobproc_assets.settings.model import Address

if TYPE_CHECKING:
    from blobproc_assets.importers.report import ImportReport

_SOURCE_COUNT_NAME = "getNumberOfPayloadsForDatasource"
_URL_COUNT_NAME = "getNumberOfRecordsInspectedByServiceThroughCrawling"
_ORIGINS_BY_COUNT_NAME = {
    "getNumberOfAllPayloads": ("crawled", "imported", "other"),
    "getNumberOfPayloadsAggregatedByService": ("crawled", "imported"),
    "getNumberOfPayloadsAggregatedByServiceThroughCrawling": ("crawled",),
    "getNumberOfPayloadsAggregatedByServiceThroughBulkImport": ("imported",),
    "getNumberOfLegacyPayloads": ("other",),
}


def build_routes(installation: Installation) -> list[Route]:
    api = _BulkImportApi(installation)
    controls: dict[str, Callable[[], dict[str, object]]] = {
        "shutdownService": partial(api.set_draining, True),
        "cancelShutdownService": partial(api.set_draining, False),
        "shutdownAllWorkers": partial(api.set_lanes_paused, True),
        "cancelShutdownAllWorkers": partial(api.set_lanes_paused, False),
    }
    return [
        Route("/api/bulkImportFullTexts", api.start_import, methods=["GET", "POST"]),
        Route("/api/getBulkImportReport", api.get_report),
        Route("/api/cancelBulkImport", api.cancel_import, methods=["POST"]),
        Route("/api/stats/{name}", api.get_count),
        *(
            Route(f"/api/{name}", _restrict_to_loopback(action), methods=["POST"])
            for name, action in controls.items()
        ),
    ]


def _restrict_to_loopback(action: Callable[[], dict[str, object]]) -> Callable[[Request], Response]:
    def handle_request(request: Request) -> Response:
        if not (request.client and Address(*request.client).is_loopback):
            raise HTTPException(403, f"{request.url.path} accepts only loopback clients")
        return JSONResponse(action())

    return handle_request


def _get_required_parameter(request: Request, name: str) -> str:
    if not (value := request.query_params.get(name, "")):
        raise HTTPException(400, f"missing query parameter {name}")
    return value


def _get_boolean_parameter(request: Request, name: str) -> bool:
    return parse_choice(request.query_params, name, ("false", "true")) == "true"


class _BulkImportApi:
    """The handlers are synchronous, so Starlette runs them in threads."""

    def __init__(self, installation: Installation) -> None:
        self._installation, self._http_imports = installation, HttpImports(installation.settings)

    def start_import(self, request: Request) -> Response:
        # `Guard` allows cross-site links, because GET has no side effects on other routes.
        # Over plain HTTP, a browser sends the cookie with such a link but no Sec-Fetch-Site.
        headers = request.headers
        is_link = request.method == "GET" and "cookie" in headers and "authorization" not in headers
        if headers.get("sec-fetch-site", "cross-site" if is_link else "none") in ("cross-site", "same-site"):
            raise HTTPException(403, "a cross-origin request may not start an import")
        if request.method == "HEAD":
            raise HTTPException(405, headers={"Allow": "GET, POST"})
        reject_unknown_parameters(
            request.query_params, ("provenance", "bulkImportDir", "shouldDeleteFilesOnFinish")
        )
        deletes_source = _get_boolean_parameter(request, "shouldDeleteFilesOnFinish")
        provenance = _get_required_parameter(request, "provenance")
        directory = _get_required_parameter(request, "bulkImportDir")
        import_id = self._http_imports.start(provenance, directory, deletes_source)
        message = f"The import has started. Its report is at /api/getBulkImportReport?id={import_id}"
        return JSONResponse({"message": message, "reportFileID": import_id, "reportID": import_id})

    def get_report(self, request: Request) -> Response:
        reject_unknown_parameters(request.query_params, ("id", "pretty"))
        indent = 2 if _get_boolean_parameter(request, "pretty") else None
        report = self._load_report(request)
        fields = {"reportID": report.id, "provenance": report.label} | report.model_dump(mode="json")
        return Response(json.dumps(fields, indent=indent), media_type="application/json")

    def cancel_import(self, request: Request) -> Response:
        from blobproc_assets.catalog import imports

        imports.cancel_import(self._installation.catalog, import_id := self._load_report(request).id)
        return JSONResponse({"message": f"Import {import_id} will stop if it is running."})

    def get_count(self, request: Request) -> Response:
        """Return the named count. Each document is counted once, for its first source."""
        from blobproc_assets.catalog import counters, imports
        from blobproc_assets.catalog.schema import core

        catalog, name = self._installation.catalog, request.path_params["name"]
        url_counts = imports.count_urls_by_label(catalog)
        totals = counters.get_totals(catalog, "source", where=core.counters.c.asset == Asset.PDF)
        document_counts = {source: total.documents for (source,), total in totals.items()}

        def classify_source(source: str) -> str:
            return "other" if source not in url_counts else "crawled" if url_counts[source] else "imported"

        if name == _SOURCE_COUNT_NAME:
            total = document_counts.get(_get_required_parameter(request, "datasourceId"), 0)
        elif name == _URL_COUNT_NAME:
            total = sum(url_counts.values())
        elif name in _ORIGINS_BY_COUNT_NAME:
            total = sum(
                count
                for source, count in document_counts.items()
                if classify_source(source) in _ORIGINS_BY_COUNT_NAME[name]
            )
        else:
            valid_names = ", ".join((*_ORIGINS_BY_COUNT_NAME, _SOURCE_COUNT_NAME, _URL_COUNT_NAME))
            raise HTTPException(404, f"unknown count {name!r}; choose from {valid_names}")
        return PlainTextResponse(str(total))

    def set_draining(self, is_draining: bool) -> dict[str, object]:
        self._http_imports.is_draining = is_draining
        message = "New imports are refused; running ones finish." if is_draining else "Imports are accepted."
        return {"message": message, "draining": is_draining, "running": self._http_imports.running}

    def set_lanes_paused(self, is_paused: bool) -> dict[str, object]:
        from blobproc_assets.pipeline import lane_state

        for lane in Lane:
            if is_paused:
                lane_state.pause_lane(self._installation.catalog, lane, "by /api/shutdownAllWorkers")
            else:
                lane_state.resume_lane(self._installation.catalog, lane)
        return {"message": "The lanes are paused." if is_paused else "The lanes are resumed."}

    def _load_report(self, request: Request) -> ImportReport:
        from blobproc_assets.importers.report import NoSuchImport, load_report

        try:
            return load_report(self._installation.catalog, _get_required_parameter(request, "id"))
        except NoSuchImport as error:
            raise HTTPException(404, str(error)) from None
