"""Document routes: JSON, artifacts and the lookup page. Starlette runs these handlers in threads."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1, to_sha1


def build_routes(installation: Installation) -> list[Route]:
    def get_stats(request: Request) -> Response:
        from blobproc_assets.catalog.filter_parsing import parse_date
        from blobproc_assets.monitoring.reports import count_by_source

        since, until = (parse_date(request.query_params.get(name, "")) for name in ("since", "until"))
        return JSONResponse(count_by_source(installation.catalog, since, until))

    def get_document_or_artifact(request: Request) -> Response:
        from blobproc_assets.monitoring import identifiers, reports

        identifier = request.path_params["identifier"]
        # The raw path tells the slash before an asset's name from an encoded one in a URL or DOI.
        name = request.scope["raw_path"].decode("latin-1").rpartition("/")[2]
        prefix = identifier.removesuffix(f"/{name}")
        try:
            if prefix != identifier and name in set(Asset):
                return get_artifact(request, identifiers.resolve_identifier(installation, prefix)[0], name)
            if prefix != identifier and to_sha1(prefix):
                raise HTTPException(404, f"unknown asset {name!r}; choose from {', '.join(Asset)}")
            return JSONResponse(reports.look_up_document(installation, identifier))
        except identifiers.NoSuchDocument as error:
            raise HTTPException(404, str(error)) from None

    def get_artifact(request: Request, sha1: Sha1, name: str) -> Response:
        from blobproc_assets.web import artifacts

        response = artifacts.serve_artifact(installation, sha1, Asset(name))
        if name in (Asset.TEI, Asset.MARKDOWN):
            response.headers["Vary"] = "Accept"
            # Browsers hide the tags of sandboxed XML, and some download Markdown instead of showing it.
            if "text/html" in request.headers.get("accept", ""):
                response.headers["Content-Type"] = "text/plain; charset=utf-8"
        return response

    def get_lookup_page(request: Request) -> Response:
        from blobproc_assets.web.lookup.page import render_lookup_page

        return render_lookup_page(installation, request.query_params)

    return [
        Route("/stats", get_stats),
        Route("/documents/{identifier:path}", get_document_or_artifact),
        Route("/lookup", get_lookup_page),
    ]
