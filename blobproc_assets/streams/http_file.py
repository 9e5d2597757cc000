"""A seekable file on an HTTP server. An interrupted download resumes at its offset."""

import re
import threading
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager

import httpx

from blobproc_assets.streams import http_client
from blobproc_assets.streams.http_client import MAX_RETRY_DELAY_S
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable, RangedFile


class HttpFile(RangedFile):
    def __init__(
        self, client: httpx.Client, url: str, end: int | None, retries: int, stop_event: threading.Event
    ) -> None:
        super().__init__(end)
        self._client, self._url, self._retries, self._stop_event = client, url, retries, stop_event

    def stream_from(self, offset: int) -> Generator[bytes]:
        failure_count = 0
        while True:
            response, start_offset = None, offset
            try:
                with self._request_from(offset) as response:
                    status = response.status_code
                    cause = f"the server returned HTTP {status} {response.reason_phrase}"
                    if status == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                        return
                    if status in (200, 206):
                        for chunk in self._iter_body(response, offset):
                            offset += len(chunk)
                            yield chunk
                        if status == 200 or offset >= min(self.end or 2**63, self.size or offset):
                            return
                    elif status not in http_client.TRANSIENT_STATUSES:
                        raise FileUnreadable(cause)
            except http_client.TRANSIENT_ERRORS as error:
                cause = http_client.describe_error(error)
            except (*http_client.HTTP_ERRORS, http_client.PrivateAddress) as error:
                raise FileUnreadable(http_client.describe_error(error)) from None
            failure_count = 0 if offset > start_offset else failure_count + 1
            delay_s = http_client.compute_retry_delay_s(failure_count - 1, response) if failure_count else 0
            if failure_count > self._retries or self._stop_event.wait(min(delay_s, MAX_RETRY_DELAY_S)):
                raise FileUnreachable(cause)

    def _request_from(self, offset: int) -> AbstractContextManager[httpx.Response]:
        headers = {"Range": self.format_range(offset)} if offset or self.end else {}
        return self._client.stream("GET", self._url, headers=headers, follow_redirects=True)

    def _iter_body(self, response: httpx.Response, offset: int) -> Iterator[bytes]:
        """Yield the body from `offset`. If the server ignored `Range`, the preceding bytes are discarded."""
        start, size = 0, response.headers.get("Content-Length", "")
        if response.status_code == 206:
            content_range = response.headers.get("Content-Range", "")
            match = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", content_range)
            if not match or int(match[1]) > offset:
                raise FileUnreadable(
                    f"requested offset {offset}, received Content-Range {content_range[:80]!r}"
                )
            start, size = int(match[1]), match[2]
        last_modified = response.headers.get("Last-Modified", "")
        self.record_version(
            int(size) if size.isdecimal() else None, last_modified or response.headers.get("ETag", "")
        )
        self.modified_at = http_client.parse_http_date(last_modified)
        for chunk in response.iter_raw():
            if start + len(chunk) > offset:
                yield chunk[max(0, offset - start) :]
            start += len(chunk)
