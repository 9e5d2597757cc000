"""ASGI middleware that logs each request in Common Log Format."""

import logging
import time
from pathlib import Path
from urllib.parse import quote, unquote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.logs import create_file_handler
from blobproc_assets.web.access import split_query_token

_SAFE_CHARACTERS = "/?&=%:+,;@*"


class AccessLog:
    def __init__(self, app: ASGIApp, path: Path) -> None:
        self._app, self._handler = app, create_file_handler(path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started_at, status, size = time.strftime("%d/%b/%Y:%H:%M:%S %z"), 500, 0

        async def send_and_count(message: Message) -> None:
            nonlocal status, size
            status, size = message.get("status", status), size + len(message.get("body", b""))
            await send(message)

        try:
            return await self._app(scope, receive, send_and_count)
        finally:
            client = scope["client"][0] if scope.get("client") else "-"
            _, query = split_query_token(scope["query_string"])
            target = quote(scope["raw_path"] + (query and b"?" + query), _SAFE_CHARACTERS)
            target = "&".join(map(_strip_encoded_credentials, target.split("&")))
            request = f"{scope['method']} {target} HTTP/{scope['http_version']}"
            line = f'{client} - - [{started_at}] "{request}" {status} {size}'
            self._handler.handle(logging.makeLogRecord({"msg": line}))


def _strip_encoded_credentials(parameter: str) -> str:
    """Strip credentials from a URL in `parameter`. The CDX XML query percent-encodes its URL twice."""
    decoded_value = unquote(unquote(parameter))
    stripped_value = strip_credentials(decoded_value)
    return parameter if stripped_value == decoded_value else quote(stripped_value, _SAFE_CHARACTERS)
