"""An HTTP client that connects only to public addresses, and to the hosts that the operator named."""

import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore
import httpx

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.models import utc_now
from blobproc_assets.settings.imports import ImportSettings

TRANSIENT_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
HTTP_ERRORS = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)  # UnicodeError: an invalid IDNA host
TRANSIENT_ERRORS = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)
MAX_RETRY_DELAY_S = 120

_IPV4_EMBEDDING_NETWORKS = (ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"))
_GLOBAL_UNICAST = ip_network("2000::/3")
_deadline = ContextVar("deadline", default=float("inf"))


class PrivateAddress(Exception):
    pass


def is_public(ip_text: str) -> bool:
    address = ip_address(ip_text)
    if isinstance(address, IPv6Address):
        if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
            address = IPv4Address(address.packed[-4:])
        elif address.sixtofour:
            address = address.sixtofour
        elif address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast


def create_client(
    settings: ImportSettings, is_trusted: Callable[[str], bool], **options: Any
) -> httpx.Client:
    return httpx.Client(
        transport=_Transport(lambda host: settings.allow_private or is_trusted(host)),
        headers={"User-Agent": settings.user_agent, "Accept-Encoding": "identity"},
        timeout=settings.timeout or None,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # otherwise it grows with every host
        **options,
    )


@contextmanager
def limit_read_time(seconds: float) -> Iterator[None]:
    """Limit the total read time of this thread to `seconds`, however slowly a server sends data."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def parse_http_date(header: str) -> datetime | None:
    try:
        date_time = parsedate_to_datetime(header)
        return date_time.astimezone(UTC) if date_time.tzinfo else date_time.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def get_retry_after_s(response: httpx.Response) -> float | None:
    header = response.headers.get("Retry-After", "")
    if header.isdecimal():
        return float(header)
    return max(0, (retry_at - utc_now()).total_seconds()) if (retry_at := parse_http_date(header)) else None


def compute_retry_delay_s(attempt: int, response: httpx.Response | None) -> float:
    """Return the `Retry-After` delay of `response`, or else the exponential backoff for `attempt`."""
    retry_after_s = get_retry_after_s(response) if response else None
    return compute_backoff_s(attempt, 0.5, 30) if retry_after_s is None else retry_after_s


def describe_error(error: Exception) -> str:
    return str(error) or type(error).__name__


@cache
def _get_ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class _Transport(httpx.HTTPTransport):
    def __init__(self, is_trusted: Callable[[str], bool]) -> None:
        # httpx has no parameter for the network backend, so the pool is created here.
        self._pool = httpcore.ConnectionPool(
            _get_ssl_context(),
            max_connections=None,
            max_keepalive_connections=32,
            keepalive_expiry=5,
            network_backend=_AddressCheckingBackend(is_trusted),
        )


class _AddressCheckingBackend(httpcore.SyncBackend):
    """Connects to the IP address that was checked, which prevents DNS rebinding."""

    def __init__(self, is_trusted: Callable[[str], bool]) -> None:
        self._is_trusted = is_trusted

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        try:
            addresses = [
                str(address_info[4][0])
                for address_info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            ]
        except (OSError, OverflowError) as error:
            raise httpcore.ConnectError(f"cannot resolve {host}: {error}") from None
        if not (self._is_trusted(host) or all(map(is_public, addresses))):
            raise PrivateAddress(f"{host} is a private address; set --imports-allow-private to allow it")
        for address in addresses[:-1]:
            try:
                return _DeadlineStream(super().connect_tcp(address, port, timeout))
            except httpcore.ConnectError, httpcore.ConnectTimeout:
                continue
        return _DeadlineStream(super().connect_tcp(addresses[-1], port, timeout))


class _DeadlineStream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if (remaining_s := _deadline.get() - time.monotonic()) <= 0:
            raise httpcore.ReadTimeout("timed out")
        return self._stream.read(max_bytes, min(remaining_s, timeout or 86400))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, timeout)

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return _DeadlineStream(self._stream.start_tls(ssl_context, server_hostname, timeout))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
