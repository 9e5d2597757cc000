"""Canonical URL keys, equal to those of `surt.surt` as pywb calls it."""

import json
import re
import socket
from collections.abc import Callable
from functools import cache
from string import punctuation
from urllib.parse import quote, urljoin

from blobproc_assets.cdx.lines import NONE, CdxLine
from blobproc_assets.credentials import strip_credentials

# The fast path, at a tenth of surt's cost. It matches lowercased URLs without credentials, IP addresses,
# dot segments, fragments, or percent-escapes that surt would change.
_PRESERVED_ESCAPE = r"%(?:[01][0-9a-f]|2[03]|[89a-f][0-9a-f])"
_PLAIN_URL = re.compile(
    rf"""https?://(?>(?:www[0-9]*\.)?)
    (?P<host>(?>(?:[a-z0-9_-]++\.)+)[a-z][a-z0-9-]*+)
    (?P<path>(?>(?:/(?!\.)(?:[!"$&-.0->@-~]++|{_PRESERVED_ESCAPE})+)*))/?
    (?:\?(?P<query>(?>(?:[!"$&-~]++|{_PRESERVED_ESCAPE})*)))?""",
    re.VERBOSE,
)
_SESSION_ID = re.compile(r"(?:sid|sessionid)=[0-9a-z]{32}|aspsessionid|cftoken=")
_MAX_SURT_LENGTH = 8192  # some of surt's regexes take quadratic time
_METHOD_PARAMETER = "__wb_method="


def compute_urlkey(url: str) -> str:
    """Return the key of `url` as printable ASCII without spaces.

    A URL that surt cannot parse is its own key, as in pywb's indexes.
    """
    url = strip_credentials(url)
    return compute_plain_key(url) or _compute_surt_key(url)


def compute_line_key(line: CdxLine) -> str:
    """Recompute the key of `line` from its URL. Keep the method and body of a non-GET request."""
    if _METHOD_PARAMETER in line.urlkey and _METHOD_PARAMETER not in line.url:
        return compute_urlkey(f"{line.url.partition('?')[0]}?{line.urlkey.partition('?')[2]}")
    if '"method"' in line.extra and _METHOD_PARAMETER not in line.url:
        request = json.loads(line.extra)
        if (method := str(request.get("method") or "GET")).upper() != "GET":
            return compute_urlkey(append_request(line.url, method, str(request.get("requestBody") or "")))
    return compute_urlkey(line.url)


def append_request(url: str, method: str, request_body: str) -> str:
    """Append the method and the form-encoded body of a non-GET request to `url`, as pywb does for keys."""
    query = request_body.removeprefix("?")
    if not query.startswith(_METHOD_PARAMETER):  # some indexers include it in `requestBody`
        query = f"{_METHOD_PARAMETER}{method}&{query}".removesuffix("&")
    url = url.partition("#")[0]
    return f"{url}{'&' if '?' in url else '?'}{query}"


def is_self_redirect(line: CdxLine) -> bool:
    """Return True if `line` redirects to a URL with the same key, such as from http to https."""
    if not line.status.startswith("3") or line.redirecturl == NONE:
        return False
    try:
        return compute_urlkey(urljoin(line.url, line.redirecturl)) == compute_urlkey(line.url)
    except ValueError:
        return False


def compute_plain_key(url: str) -> str | None:
    """Return the key of `url` without calling surt, or None if the fast path does not apply."""
    if not (url.isascii() and (match := _PLAIN_URL.fullmatch(url.lower()))):
        return None
    host, path, query = match.groups()
    if ")/" in path or (query and _SESSION_ID.search(query)):
        return None
    key = f"{','.join(host.split('.')[::-1])}){path or '/'}"
    if query and "&" in query:
        query = "&".join(sorted(query.split("&"), key=lambda argument: argument.split("=", 1)))
    return f"{key}?{query}" if query else key


def escape_key(key: str) -> str:
    return quote(key, punctuation, errors="replace")


def _compute_surt_key(url: str) -> str:
    try:
        key = load_offline_surt()(url[:_MAX_SURT_LENGTH]) + url[_MAX_SURT_LENGTH:].lower()
    except ValueError, AttributeError:
        key = url
    return escape_key(key)


@cache
def load_offline_surt() -> Callable[[str], str]:
    """Return `surt.surt`, patched so that it makes no DNS query for a host such as `1.2.3.400`."""
    import surt
    from surt import GoogleURLCanonicalizer as canonicalizer

    original_parser = canonicalizer.attemptIPFormats

    def parse_ip_address(host: bytes) -> bytes | None:
        if host.isdigit() or not (canonicalizer.DECIMAL_IP.match(host) or canonicalizer.OCTAL_IP.match(host)):
            return original_parser(host)  # type: ignore[no-any-return]
        try:
            return socket.inet_ntoa(socket.inet_aton(host.decode())).encode()
        except OSError:
            return None

    canonicalizer.attemptIPFormats = parse_ip_address
    return surt.surt  # type: ignore[no-any-return]
