"""Access control for the receiver and the Dagster UI.

A loopback peer does not prove a local client, because a reverse proxy looks the same. Every route therefore
needs the token, except that an `OpenRoute` or `LoopbackRoute` needs only one that `--token` sets.
"""

import base64
import binascii
import hmac
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote_to_bytes, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blobproc_assets.settings.model import Address, Settings
from blobproc_assets.web.access_token import load_token, uses_generated_token

# For untrusted content: browsers must neither sniff its type nor execute it.
INERT_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_COOKIE_MAX_AGE_S = 30 * 24 * 3600
_CROSS_ORIGIN_RESPONSE = PlainTextResponse("cross-origin requests are not allowed\n", 403)
_UNAUTHORIZED_RESPONSE = PlainTextResponse(
    "this route needs the token that `blobproc token` prints. Send it as `Authorization: Bearer TOKEN`, "
    "as the password, or as ?token=TOKEN\n",
    401,
    {"WWW-Authenticate": 'Basic realm="blobproc: the token is the password"'},
)


class OpenRoute(Route):
    """A route that reads no archive content and writes only to the spool."""


class LoopbackRoute(Route):
    """A stateless route that is too expensive to expose to the network without a token."""


class Guard:
    """ASGI middleware that rejects cross-origin requests and enforces the token."""

    def __init__(
        self, app: ASGIApp, settings: Settings, address: Address, routes: Sequence[Route] = ()
    ) -> None:
        self._app, self._is_loopback = app, address.is_loopback
        self._token = load_token(settings).encode()
        self._exempt_routes = [
            route
            for route in routes
            if isinstance(route, OpenRoute | LoopbackRoute) and uses_generated_token(settings)
        ]
        # Ports share a host's cookies: one login covers the UI and the receiver, and the derived name keeps
        # the cookies of two archives distinct.
        self._cookie_name = f"blobproc-{hmac.digest(self._token, b'name', 'sha256').hex()[:8]}"
        self._cookie_value = hmac.digest(self._token, b"value", "sha256").hex()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, app = Headers(scope=scope), self._app
        # The capture index's `alt_url` is an unescaped URL, so a `token` after it belongs to that URL.
        query, separator, alt_url = scope["query_string"].partition(b"&alt_url=")
        query_token, query = split_query_token(query)
        scope = {**scope, "query_string": query + separator + alt_url}
        if _is_cross_origin(scope, headers):
            app = _CROSS_ORIGIN_RESPONSE
        elif query_token and hmac.compare_digest(query_token, self._token):
            send = self._wrap_with_cookie(scope, send)
            if scope.get("method") == "GET" and "text/html" in headers.get("accept", ""):
                app = _build_redirect(scope)
        elif self._token and not (self._is_exempt(scope, headers) or self._is_authenticated(headers)):
            app = _UNAUTHORIZED_RESPONSE
        return await app(scope, receive, send)

    def _is_authenticated(self, headers: Headers) -> bool:
        cookie = cookie_parser(headers.get("cookie", "")).get(self._cookie_name, "")
        return hmac.compare_digest(_parse_authorization(headers), self._token) or hmac.compare_digest(
            cookie.encode(), self._cookie_value.encode()
        )

    def _is_exempt(self, scope: Scope, headers: Headers) -> bool:
        route = next((route for route in self._exempt_routes if route.matches(scope)[0] is Match.FULL), None)
        if route is None:
            return False
        if isinstance(route, LoopbackRoute):
            return self._is_loopback and _is_direct(headers)
        # After DNS rebinding, a foreign page is same-origin with a loopback listener; only Host reveals it.
        return not (self._is_loopback and _is_browser(headers)) or _is_direct(headers)

    def _wrap_with_cookie(self, scope: Scope, send: Send) -> Send:
        secure = "; Secure" if scope["scheme"] == "https" else ""
        attributes = f"Max-Age={_COOKIE_MAX_AGE_S}; Path=/; HttpOnly; SameSite=Lax{secure}"
        cookie = f"{self._cookie_name}={self._cookie_value}; {attributes}"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        return send_with_cookie


def split_query_token(query: bytes) -> tuple[bytes, bytes]:
    """Return the value of the `token` parameter, and `query` without that parameter."""
    token, other_parameters = b"", []
    for parameter in query.split(b"&"):
        if parameter.startswith(b"token="):
            token = unquote_to_bytes(parameter.removeprefix(b"token="))
        else:
            other_parameters.append(parameter)
    return token, b"&".join(other_parameters)


def _build_redirect(scope: Scope) -> Response:
    """Redirect to the same URL without the token. A relative URL stays correct behind any proxy."""
    segment, query = scope["raw_path"].rpartition(b"/")[2], scope["query_string"]
    return RedirectResponse((b"./" + segment + (query and b"?" + query)).decode("latin-1"), 303)


def _is_cross_origin(scope: Scope, headers: Headers) -> bool:
    fetch_site = headers.get("sec-fetch-site")
    if fetch_site == "same-origin":  # Unlike the comparison below, this survives a proxy that rewrites Host.
        return False
    if "origin" in headers:
        return headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower()
    # Following a link is the only request that another site may cause.
    is_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    return fetch_site in ("cross-site", "same-site") and not is_link


def _is_browser(headers: Headers) -> bool:
    is_page_request = headers.get("user-agent", "").startswith("Mozilla/") and "content-length" not in headers
    return "origin" in headers or "sec-fetch-site" in headers or is_page_request


def _is_direct(headers: Headers) -> bool:
    """Return whether Host names a loopback address and no header reveals a proxy."""
    with suppress(ValueError):
        host = urlsplit(f"//{headers.get('host', 'localhost')}").hostname or ""
        return Address(host, 0).is_loopback and not any(name in headers for name in _PROXY_HEADERS)
    return False


def _parse_authorization(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":  # Browsers and pywb send the token as the password.
        with suppress(binascii.Error, ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode("latin-1")
