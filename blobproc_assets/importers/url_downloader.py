"""Downloads listed URLs, subject to robots.txt and per-host delays, and follows landing pages to PDFs."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Self
from urllib.parse import urlsplit

import httpx
from lxml import etree
from protego import Protego

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.importers.events import (
    FoundDocument,
    ImportEvents,
    ImportPart,
    Problem,
    Skipped,
    SkipReason,
    create_failed_part,
)
from blobproc_assets.importers.host_throttle import (
    DownloadFailed,
    HostThrottle,
    HostThrottleCache,
    interleave_by_host,
)
from blobproc_assets.importers.payload_filter import PayloadFilter
from blobproc_assets.importers.url_lists import ListedUrl
from blobproc_assets.models import HTML_TYPES, Capture
from blobproc_assets.settings.imports import ImportSettings
from blobproc_assets.streams import http_client
from blobproc_assets.streams.byte_stream import ByteStream
from blobproc_assets.warc.payloads import Payload, PayloadTooLarge, PayloadUndecodable
from blobproc_assets.warc.records import parse_headers

_MAX_REDIRECTS = 10
_PAGE_BYTES = 2**20
_ROBOTS_BYTES = 512 * 1024  # RFC 9309 requires at least 500 KiB
_HEADER_ENCODING = "latin-1"  # preserves bytes, so that httpx can return a non-ASCII cookie


class _UrlSkipped(Exception):
    def __init__(self, reason: SkipReason, detail: str) -> None:
        self.reason, self.detail = reason, detail


class UrlDownloader:
    def __init__(
        self,
        settings: ImportSettings,
        payload_filter: PayloadFilter,
        label: str,
        stop_event: threading.Event,
        is_trusted: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._settings, self._payload_filter, self._label, self._stop_event = (
            settings,
            payload_filter,
            label,
            stop_event,
        )
        self._client = http_client.create_client(settings, is_trusted)
        self._hosts = HostThrottleCache(settings.delay)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def iter_parts(self, entries: Iterable[ListedUrl | Problem]) -> Iterator[ImportPart]:
        def get_host(entry: ListedUrl | Problem) -> str:
            return urlsplit(entry.url).netloc if isinstance(entry, ListedUrl) else ""

        for entry in interleave_by_host(entries, get_host):
            if isinstance(entry, Problem):
                yield create_failed_part(entry)
            else:
                yield ImportPart(
                    f"{entry.url} {entry.record_id}".strip(),
                    partial(self._download_url, entry),
                    version="listed",
                )

    def _download_url(self, listed_url: ListedUrl, _: int) -> ImportEvents:
        request_url = listed_url.authenticated_url or listed_url.url
        try:
            outcome = self._follow_redirects(
                request_url, partial(self._read_response, listed_url, follow_pdf_link=True)
            )
            if isinstance(outcome, httpx.URL):
                outcome = self._follow_redirects(
                    outcome, partial(self._read_response, listed_url, follow_pdf_link=False)
                )
            assert not isinstance(outcome, httpx.URL)
        except _UrlSkipped as skip:
            yield Skipped(skip.reason, listed_url.url, skip.detail)
        except DownloadFailed as error:
            yield Problem(listed_url.url, str(error))
        else:
            yield outcome if isinstance(outcome, FoundDocument) else replace(outcome, where=listed_url.url)

    def _read_response(
        self, listed_url: ListedUrl, response: httpx.Response, follow_pdf_link: bool
    ) -> FoundDocument | Skipped | httpx.URL:
        if response.status_code != 200:
            suffix = "" if follow_pdf_link else f" for its PDF, {response.url}"
            raise _UrlSkipped(
                SkipReason.HTTP_STATUS, f"{response.status_code} {response.reason_phrase}{suffix}"
            )
        content_length, max_size = response.headers.get("Content-Length", ""), self._payload_filter.max_size
        if content_length.isdecimal() and int(content_length) > max_size:
            raise _UrlSkipped(
                SkipReason.TOO_LARGE,
                f"Content-Length {content_length} exceeds --imports-max-size ({max_size} bytes)",
            )
        payload = self._create_payload(response, max_size)
        body = ByteStream(payload)
        if follow_pdf_link and not body.peek(5).startswith(b"%PDF-"):
            head = body.peek(_PAGE_BYTES)
            is_page = payload.declared_type in HTML_TYPES or head.lstrip().startswith(b"<")
            if is_page and (link := _find_pdf_link(head, response)):
                return link
        content = self._payload_filter.filter_payload(body, payload.declared_type, listed_url.url)
        if isinstance(content, Skipped):
            return content
        capture = Capture(
            self._label,
            listed_url.url,
            declared_type=payload.declared_type,
            record_id=listed_url.record_id,
            truncated=payload.truncated,
        )
        final_url = strip_credentials(str(response.url.copy_with(fragment=None)))
        return FoundDocument(
            content, capture, final_url="" if final_url == httpx.URL(listed_url.url) else final_url
        )

    def _follow_redirects[T](
        self,
        start_url: str | httpx.URL,
        read_response: Callable[[httpx.Response], T],
        check_robots: bool = True,
    ) -> T:
        """GET `start_url`, applying each host's throttle and robots.txt to every redirect."""
        try:
            url = httpx.URL(start_url)
            for _ in range(_MAX_REDIRECTS + 1):
                if url.scheme not in ("http", "https"):
                    raise _UrlSkipped(
                        SkipReason.BAD_REDIRECT, f"redirect to the unsupported scheme {url.scheme!r}"
                    )
                host = self._hosts[url.host]
                if check_robots and not self._get_robots_rules(host, url).can_fetch(
                    str(url), self._settings.user_agent
                ):
                    raise _UrlSkipped(SkipReason.ROBOTS, f"robots.txt forbids {url}")
                result = self._request_with_retries(host, url, read_response)
                if not isinstance(result, httpx.Request):
                    return result
                url = result.url
        except http_client.PrivateAddress as error:
            raise _UrlSkipped(SkipReason.PRIVATE_ADDRESS, str(error)) from None
        except (PayloadUndecodable, PayloadTooLarge) as error:
            reason = SkipReason.TOO_LARGE if isinstance(error, PayloadTooLarge) else SkipReason.UNDECODABLE
            raise _UrlSkipped(reason, str(error)) from None
        except http_client.HTTP_ERRORS as error:
            raise DownloadFailed(http_client.describe_error(error)) from None
        raise _UrlSkipped(SkipReason.BAD_REDIRECT, f"more than {_MAX_REDIRECTS} redirects")

    def _request_with_retries[T](
        self, host: HostThrottle, url: httpx.URL, read_response: Callable[[httpx.Response], T]
    ) -> T | httpx.Request:
        timeout_s = self._settings.url_timeout
        for attempt in range(self._settings.retries + 1):
            with host.acquire_slot(self._stop_event), http_client.limit_read_time(timeout_s):
                request, response, started_at = self._client.build_request("GET", url), None, time.monotonic()
                request.headers.encoding = _HEADER_ENCODING
                host.cookies.set_cookie_header(request)
                try:
                    with closing(response := self._client.send(request, stream=True)):
                        response.headers.encoding = _HEADER_ENCODING
                        host.cookies.extract_cookies(response)
                        host.consecutive_failures = 0
                        if response.status_code not in http_client.TRANSIENT_STATUSES:
                            return response.next_request or read_response(response)
                    cause = f"the server returned HTTP {response.status_code} {response.reason_phrase}"
                except http_client.TRANSIENT_ERRORS as error:
                    if time.monotonic() - started_at >= timeout_s:
                        raise DownloadFailed(
                            f"the download exceeded --imports-url-timeout ({timeout_s})"
                        ) from None
                    cause = http_client.describe_error(error)
                host.back_off(http_client.compute_retry_delay_s(attempt, response))
        host.consecutive_failures += not response
        raise DownloadFailed(cause)

    def _get_robots_rules(self, host: HostThrottle, url: httpx.URL) -> Protego:
        """Return the cached rules for `url`.

        Per RFC 9309, a missing file allows all and a server error nothing.
        """

        def read_response(response: httpx.Response) -> Protego:
            if response.is_server_error:
                raise DownloadFailed(f"the server returned HTTP {response.status_code}")
            content = (
                ByteStream(self._create_payload(response, 2**30)).peek(_ROBOTS_BYTES)
                if response.is_success
                else b""
            )
            return Protego.parse(content.decode("utf-8-sig", "replace"))

        robots_url = f"{url.scheme}://{url.netloc.decode()}/robots.txt"
        with host.robots_lock:
            if robots_url not in host.robots:
                try:
                    host.robots[robots_url] = rules = self._follow_redirects(
                        robots_url, read_response, check_robots=False
                    )
                    host.crawl_delay_s = rules.crawl_delay(self._settings.user_agent) or 0
                    host.back_off(host.crawl_delay_s)
                except DownloadFailed as error:
                    host.robots[robots_url] = DownloadFailed(f"cannot read {robots_url}: {error}")
                except _UrlSkipped as skip:
                    is_private = skip.reason is SkipReason.PRIVATE_ADDRESS
                    host.robots[robots_url] = skip if is_private else Protego.parse("")
        if isinstance(cached_rules := host.robots[robots_url], Exception):
            raise cached_rules.with_traceback(None)
        return cached_rules

    def _create_payload(self, response: httpx.Response, max_size: int) -> Payload:
        """Decode `response` like an archived one, so that a document has the same SHA1 by either route."""
        names = ("Content-Type", "Content-Encoding")
        head = "".join(f"{name}: {response.headers.get(name, '')}\r\n" for name in names)

        def iter_chunks() -> Iterator[bytes]:
            for chunk in response.iter_raw():
                if self._stop_event.is_set():
                    raise DownloadFailed("the import was stopped")
                yield chunk

        return Payload(
            ByteStream(iter_chunks()), parse_headers(f"HTTP/1.1 200 OK\r\n{head}\r\n".encode()), max_size
        )


def _find_pdf_link(page: bytes, response: httpx.Response) -> httpx.URL | None:
    if b"citation_pdf_url" not in page.lower():
        return None
    markup = page.decode(response.encoding or "utf-8", "replace").replace("\0", "")
    root = etree.fromstring(markup.encode(), etree.HTMLParser(encoding="utf-8"))
    if root is None:
        return None
    base = next((tag.get("href", "").strip() for tag in root.iterfind(".//base[@href]")), "")
    for meta in root.iter("meta"):
        name, link = meta.get("name") or meta.get("property") or "", (meta.get("content") or "").strip()
        if name.strip().lower() == "citation_pdf_url" and link:
            with suppress(httpx.InvalidURL, ValueError):
                return response.url.join(base).join(link)
    return None
