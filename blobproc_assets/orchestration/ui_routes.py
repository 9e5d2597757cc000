"""The routes that `up` adds to Dagster's UI. They share its origin, and therefore its login cookie."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.orchestration.defs.trials import REPORT_ROUTE
from blobproc_assets.orchestration.partition_state import ROUTE_PREFIX, THUMBNAIL_ROUTE
from blobproc_assets.orchestration.ui_patch import build_patched_script_route
from blobproc_assets.web import artifacts
from blobproc_assets.web.access import INERT_HEADERS
from blobproc_assets.web.app import build_router
from blobproc_assets.web.routes import documents

_REPORT_HEADERS = INERT_HEADERS | {
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",  # `forget` rewrites the file
}


def build_ui_routes(installation: Installation) -> list[BaseRoute]:
    def serve_thumbnail(request: Request) -> Response:
        return artifacts.serve_artifact(installation, request.path_params["sha1"], Asset.THUMBNAIL)

    def serve_trial_report(request: Request) -> Response:
        path = installation.settings.data_dir / "reports" / f"{request.path_params['name']}.html"
        if not path.is_file():
            raise HTTPException(404, f"the data directory has no reports/{path.name}")
        return FileResponse(path, headers=_REPORT_HEADERS)

    return [
        build_patched_script_route(),
        Route(THUMBNAIL_ROUTE, serve_thumbnail),
        Route(REPORT_ROUTE, serve_trial_report),
        Mount(ROUTE_PREFIX, build_router(documents.build_routes(installation))),
    ]
