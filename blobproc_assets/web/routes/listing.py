"""The routes of `list` and `changes`. Starlette runs these handlers in threads."""

from itertools import chain

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from blobproc_assets.installation import Installation


def build_routes(installation: Installation) -> list[Route]:
    def list_derivatives(request: Request) -> Response:
        from blobproc_assets.monitoring import listing
        from blobproc_assets.web.list_parameters import parse_list_request

        query = parse_list_request(request.query_params)
        if query.group_key:
            groups, next_cursor = listing.load_group_page(
                installation, query.list_filter, query.group_key, query.cursor, query.limit
            )
            return JSONResponse({"groups": groups, "next": next_cursor})
        page = listing.load_list_page(installation, query.list_filter, query.cursor, query.limit)
        return JSONResponse({"results": list(chain.from_iterable(page.documents)), "next": page.next_cursor})

    def list_changes(request: Request) -> Response:
        from blobproc_assets.catalog.change_feed import UnknownCursor
        from blobproc_assets.monitoring import listing
        from blobproc_assets.web.list_parameters import check_parameter_names, parse_limit

        parameters = request.query_params
        check_parameter_names(parameters, ("after", "limit"))
        limit = parse_limit(parameters, listing.MAX_PAGE_SIZE)
        try:
            page = listing.load_changes_page(installation, parameters.get("after") or None, limit)
        except UnknownCursor as error:
            raise HTTPException(410, str(error)) from None
        return JSONResponse({"changes": page.changes, "next": page.next_cursor, "has_more": page.has_more})

    return [Route("/api/list", list_derivatives), Route("/api/changes", list_changes)]
