"""Build the receiver's ASGI application from the routes and middleware."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from blobproc_assets.errors import InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.settings.model import Address
from blobproc_assets.web.access import Guard, LoopbackRoute, OpenRoute
from blobproc_assets.web.access_log import AccessLog
from blobproc_assets.web.routes import bulk_import, cdx, documents, listing, monitoring, search, spool, tika

# `cdx` is last, because its `/{collection}` matches every path of one segment.
_ROUTE_MODULES = (bulk_import, documents, listing, monitoring, search, spool, tika, cdx)


def build_app(installation: Installation) -> ASGIApp:
    settings = installation.settings.server
    routes: list[Route] = [route for module in _ROUTE_MODULES for route in module.build_routes(installation)]
    # Exempt routes are matched first, so that a request without a token can reach no other route.
    routes.sort(key=lambda route: not isinstance(route, OpenRoute | LoopbackRoute))
    app = Guard(build_router(routes), installation.settings, Address.parse(settings.addr), routes)
    return AccessLog(app, settings.access_log) if settings.access_log else app


def build_router(routes: list[Route]) -> ASGIApp:
    """Return an application without access control that converts blobproc's errors to responses."""
    handlers = dict.fromkeys((HTTPException, InputError, Outage), _build_error_response)
    return Starlette(routes=routes, exception_handlers=handlers)


async def _build_error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return PlainTextResponse(f"{error.detail}\n", error.status_code, error.headers)
    if isinstance(error, Outage):
        return PlainTextResponse(f"{error}\n", 503, {"Retry-After": "10"})
    return PlainTextResponse(f"{error}\n", 400)
