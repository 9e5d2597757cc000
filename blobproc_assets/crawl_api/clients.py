"""The base class of crawl API clients, and the client for a plain JSON endpoint."""

import json
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import httpx

from blobproc_assets.catalog.weblink_queue import Link, LinkStatus
from blobproc_assets.models import utc_now
from blobproc_assets.settings.crawl import CrawlSettings
from blobproc_assets.streams import http_client

_MAX_RESPONSE_BYTES = 2**23
_MAX_RETRY_AFTER_S = 24 * 3600


class FailureCause(Enum):
    BUSY = auto()
    OVER_LIMIT = auto()
    """The account has reached a quota. The URL is not the cause."""
    UNUSABLE = auto()
    """The API is unreachable or misconfigured."""
    CLIENT_BLOCKED = auto()
    """The API rejects every capture from this IP address."""
    SERVER_ERROR = auto()
    """The API failed, possibly because of this URL."""
    NO_RESPONSE = auto()
    """The request was sent, but no complete response was received."""


class TransientError(Exception):
    def __init__(self, cause: FailureCause, reason: str, retry_after_s: float = 0) -> None:
        super().__init__(reason)
        self.cause, self.retry_after_s = cause, retry_after_s


@dataclass(frozen=True, slots=True)
class ApiResponse:
    status: int
    text: str

    def parse_json(self) -> dict[str, Any]:
        """Return the body as a JSON object, or an empty dict if it is anything else."""
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.text), dict):
                return value
        return {}


class CrawlApi(ABC):
    def __init__(self, settings: CrawlSettings) -> None:
        self._settings, self._url = settings, httpx.URL(settings.url.get_secret_value())
        keys = [key.get_secret_value() for key in (settings.access_key, settings.secret_key, settings.token)]
        headers = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "blobproc"}
        if settings.api == "spn" and settings.access_key:
            headers["Authorization"] = f"LOW {keys[0]}:{keys[1]}"
        elif settings.token:
            headers["Authorization"] = f"Bearer {keys[2]}"
        self._secrets = list(filter(None, (*keys, self._url.password, self._url.query.decode())))
        # No keep-alive: after a failure on a stale connection, it is unknown whether the URL was received.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(headers=headers, timeout=settings.timeout, limits=limits)

    @abstractmethod
    def advance_link(self, link: Link) -> Link:
        """Submit or poll the claimed `link`. Return its new state, or raise `TransientError`."""

    def close(self) -> None:
        self._http.close()

    def _finish_link(self, link: Link, status: LinkStatus, detail: object) -> Link:
        return replace(link, status=status, detail=self._sanitize_text(detail), due_at=utc_now())

    def _sanitize_text(self, value: object) -> str:
        """Return `value` as short printable text, with any secrets that the server echoed masked."""
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return "".join(filter(str.isprintable, text[:300]))

    def _send_request(self, method: str, url: httpx.URL, **body: Any) -> ApiResponse:
        deadline, content = time.monotonic() + self._settings.timeout, bytearray()
        try:
            with self._http.stream(method, url, **body) as response:
                _raise_for_status(response)
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                        break
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError) as error:
            reason = f"cannot connect ({self._sanitize_text(error)}); check --crawl-url"
            raise TransientError(FailureCause.UNUSABLE, reason) from None
        except httpx.HTTPError as error:
            cause = FailureCause.NO_RESPONSE if method == "POST" else FailureCause.BUSY
            raise TransientError(cause, f"incomplete response ({type(error).__name__})") from None
        return ApiResponse(response.status_code, content.decode(errors="replace"))


def _raise_for_status(response: httpx.Response) -> None:
    status = response.status_code
    if status in (408, 429, 503):
        raise TransientError(
            FailureCause.BUSY,
            f"HTTP {status}",
            min(http_client.get_retry_after_s(response) or 0, _MAX_RETRY_AFTER_S),
        )
    if status in (401, 403):
        may_depend_on_url = status == 403 and response.request.method == "POST"
        raise TransientError(
            FailureCause.SERVER_ERROR if may_depend_on_url else FailureCause.UNUSABLE,
            f"HTTP {status}; check the keys or the token",
        )
    if status >= 500:
        raise TransientError(
            FailureCause.SERVER_ERROR if response.request.method == "POST" else FailureCause.BUSY,
            f"HTTP {status}",
        )
    if 300 <= status < 400 or (status in (404, 405) and response.request.method == "POST"):
        raise TransientError(FailureCause.UNUSABLE, f"HTTP {status}; check --crawl-url")


class PlainEndpoint(CrawlApi):
    def advance_link(self, link: Link) -> Link:
        if link.status is LinkStatus.CAPTURING:
            return self._finish_link(
                link, LinkStatus.UNCONFIRMED, "sent to Save Page Now, but --crawl-api has changed"
            )
        response = self._send_request("POST", self._url, json={"url": link.url})
        status = LinkStatus.SUCCESS if response.status < 300 else LinkStatus.FAILED
        return self._finish_link(link, status, f"HTTP {response.status}")
