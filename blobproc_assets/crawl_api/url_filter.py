"""Normalizes the untrusted URLs of a document, and filters out those that a crawler must not fetch."""

import re
from urllib.parse import SplitResult, urlsplit

from blobproc_assets.catalog.weblink_queue import Link, LinkStatus
from blobproc_assets.models import utc_now
from blobproc_assets.streams import http_client

_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".home.arpa")
_DOMAIN_NAME = re.compile(r"(?:[\w-]+\.)+[^\W\d][\w-]*")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def build_link(raw_url: str, api: str) -> Link:
    """Return a pending or skipped link for the normalized `raw_url`. The path keeps its case."""
    raw_url = re.sub("[\x00-\x20]", lambda match: f"%{ord(match[0]):02X}", raw_url)
    try:
        parts = urlsplit(raw_url)
        skip_reason = _get_skip_reason(parts, api)
    except ValueError:
        return Link(raw_url, LinkStatus.SKIPPED, utc_now(), "bad-url")
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    if "@" in parts.netloc:
        host = f"***@{host}"
    url = parts._replace(netloc=host, path=parts.path or "/", fragment="").geturl()
    return Link(url, LinkStatus.SKIPPED if skip_reason else LinkStatus.PENDING, utc_now(), skip_reason)


def _get_skip_reason(parts: SplitResult, api: str) -> str:
    if parts.scheme not in ("http", "https", "ftp", "ftps") or not parts.hostname or parts.port == 0:
        return "bad-url"
    if api == "spn" and parts.scheme.startswith("ftp"):
        return "spn2-no-ftp"
    if "@" in parts.netloc:
        return "has-credentials"
    return "" if _is_public(parts.hostname.rstrip(".")) else "not-public"


def _is_public(host: str) -> bool:
    """Check `host` syntactically. The crawler must check the address that a name resolves to."""
    try:
        return http_client.is_public(host)
    except ValueError:
        return bool(_DOMAIN_NAME.fullmatch(host)) and not host.endswith(_LOCAL_SUFFIXES)
