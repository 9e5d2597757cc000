"""The template environment of the lookup page."""

import re
from datetime import datetime
from functools import partial
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape
from starlette.datastructures import QueryParams
from starlette.responses import HTMLResponse, Response

from blobproc_assets.formatting import format_count
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets.web.list_parameters import FILTER_NAMES
from blobproc_assets.web.lookup.paging import get_cursor_time

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_COMMAND = re.compile(r"`(blobproc [^`]+)`")


def render_template(
    name: str, parameters: QueryParams, status_code: int = 200, **context: object
) -> Response:
    filters = {key: ",".join(filter(None, parameters.getlist(key))) for key in FILTER_NAMES}
    if parameters.get("failed", "false").lower() in ("0", "false"):
        del filters["failed"]
    else:
        filters["failed"] = "true"
    filters = {key: value for key, value in filters.items() if value}
    query, group_by = parameters.get("q", "").strip(), parameters.get("group_by", "")
    html = _TEMPLATES.get_template(name).render(
        context,
        parameters=parameters,
        query=query,
        filters=filters,
        build_url=partial(_build_url, {"q": query, **filters, "group_by": group_by}),
    )
    return HTMLResponse(html, status_code, _HEADERS)


def _build_url(current_values: dict[str, str], **new_values: str | None) -> str:
    """Return a relative URL, which works under any path prefix. An empty value removes its parameter."""
    query = urlencode({name: value for name, value in (current_values | new_values).items() if value})
    return f"lookup?{query}" if query else "lookup"


def _format_message(message: str) -> Markup:
    return Markup(_COMMAND.sub(r"<code>\1</code>", escape(message)))


def _format_minute(instant: datetime | str) -> str:
    return f"{str(instant)[:16].replace('T', ' ')} UTC"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("blobproc_assets.web.lookup"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    count_of=format_count,
    cursor_time=get_cursor_time,
    message=_format_message,
    minute=_format_minute,
)
_TEMPLATES.globals.update(ASSETS=list(Asset), FLAGS=list(Flag), STATUSES=list(Status))
_TEMPLATES.tests.update(http_url=re.compile("https?://", re.IGNORECASE).match)
