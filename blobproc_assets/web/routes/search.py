"""The route `/api/search`."""

from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation


def build_routes(installation: Installation) -> list[Route]:
    def get_matches(request: Request) -> Response:
        from blobproc_assets.monitoring.search import search_documents

        parameters = request.query_params
        paging = {
            name: _parse_count(name, parameters[name]) for name in ("offset", "limit") if name in parameters
        }
        return JSONResponse(asdict(search_documents(installation, parameters.get("q", ""), **paging)))

    return [Route("/api/search", get_matches)]


def _parse_count(name: str, raw_value: str) -> int:
    try:
        return int(raw_value)
    except ValueError:
        raise InputError(f"invalid {name} {raw_value[:40]!r}: expected an integer") from None
