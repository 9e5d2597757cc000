"""HTTP client for one GROBID host, and classification of its responses."""

import io
import logging
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from blobproc_assets.errors import GrobidUnavailable
from blobproc_assets.grobid.identity import UNKNOWN, HostIdentity, get_consolidation_levels
from blobproc_assets.grobid.probe_pdf import PROBE_PDF
from blobproc_assets.grobid.tei_validation import EmptyTei, MalformedTei, TeiSummary, summarize_tei
from blobproc_assets.grobid.tuning import DEFAULT_TUNING, PoolTuning
from blobproc_assets.models import PDF_TYPE, Status
from blobproc_assets.settings.field_types import Seconds
from blobproc_assets.settings.grobid import GrobidSettings, strip_credentials
from blobproc_assets.settings.model import Address

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT_S = 5
_PROBE_TIMEOUT_S = 60  # a newly started server may have to load its models
_get_tls_context = cache(httpx.create_ssl_context)


class ResponseKind(Enum):
    COMPLETED = auto()
    """TEI, or a final document error that only a healthy server reports."""
    REJECTED = auto()
    """A final document error, unless the probe fails too, as it does with a broken PDF converter."""
    FAILED = auto()
    TIMED_OUT = auto()
    DROPPED = auto()
    """The connection closed early. This document or another may have crashed the server."""
    BUSY = auto()
    UNREACHABLE = auto()


_OUTCOME_BY_ERROR_CODE = {
    "NO_BLOCKS": (ResponseKind.COMPLETED, Status.NEEDS_OCR),
    "TOO_MANY_BLOCKS": (ResponseKind.COMPLETED, Status.TOO_LARGE),
    "TOO_MANY_TOKENS": (ResponseKind.COMPLETED, Status.TOO_LARGE),
    "BAD_INPUT_DATA": (ResponseKind.REJECTED, Status.BAD_PDF),
    "TIMEOUT": (ResponseKind.FAILED, Status.TIMEOUT),
    "PDFALTO_CONVERSION_FAILURE": (ResponseKind.FAILED, Status.PARSE_ERROR),
    "TAGGING_ERROR": (ResponseKind.FAILED, Status.PARSE_ERROR),
    "PARSING_ERROR": (ResponseKind.FAILED, Status.PARSE_ERROR),
    "GENERAL": (ResponseKind.FAILED, Status.PARSE_ERROR),
}
_ERROR_CODE = re.compile(rf"\b({'|'.join(_OUTCOME_BY_ERROR_CODE)})\b")
# GROBID reports these failures of its converter, pdfalto, as BAD_INPUT_DATA although they depend on the
# server: exit codes 4 (write failed), 98 (out of memory) and 137 (SIGKILL), or no exit code at all.
_TRANSIENT_CONVERTER_FAILURE = re.compile(r"error code: (4|98|137)\b|An error occurred while converting pdf")


@dataclass(frozen=True, slots=True)
class GrobidResponse:
    kind: ResponseKind
    status: Status = Status.PARSE_ERROR
    """The status to record if the failure is attributed to the document."""
    reason: str = ""
    tei: bytes | None = None
    summary: TeiSummary | None = None


def _build_form(consolidation: Mapping[str, int]) -> Mapping[str, object]:
    return {
        "generateIDs": "1",
        "includeRawCitations": "1",
        "includeRawAffiliations": "1",
        "segmentSentences": "1",
        "teiCoordinates": ["ref", "figure", "persName", "formula", "biblStruct"],
        **{f"consolidate{part.title()}": str(level) for part, level in consolidation.items()},
    }


def classify_response(status_code: int, body: bytes) -> GrobidResponse:
    if status_code == 200:
        match summarize_tei(body):
            case TeiSummary() as summary:
                return GrobidResponse(ResponseKind.COMPLETED, Status.SUCCESS, tei=body, summary=summary)
            case EmptyTei(reason) if body.strip():
                return GrobidResponse(ResponseKind.COMPLETED, Status.EMPTY_PDF, reason)
            case EmptyTei(reason) | MalformedTei(reason):  # GROBID reports empty output with 204
                return GrobidResponse(ResponseKind.FAILED, reason=f"GROBID response is not TEI: {reason}")
    if status_code == 204:
        return GrobidResponse(
            ResponseKind.COMPLETED, Status.EMPTY_PDF, "GROBID extracted no content (HTTP 204)"
        )
    if status_code in (429, 503):
        return GrobidResponse(ResponseKind.BUSY, reason="GROBID has no free engine")
    if status_code in (502, 504):
        status = Status.TIMEOUT if status_code == 504 else Status.PARSE_ERROR
        return GrobidResponse(ResponseKind.DROPPED, status, f"GROBID's proxy returned HTTP {status_code}")
    if status_code == 413:
        return GrobidResponse(
            ResponseKind.FAILED,
            Status.TOO_LARGE,
            "GROBID's proxy returned HTTP 413. Raise its request size limit",
        )
    text = body[:10_000].decode(errors="replace")
    if match := _ERROR_CODE.search(text):
        message = " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())[:300]
        error_code = "PDFALTO_CONVERSION_FAILURE" if _TRANSIENT_CONVERTER_FAILURE.search(text) else match[0]
        return GrobidResponse(
            *_OUTCOME_BY_ERROR_CODE[error_code], f"GROBID returned HTTP {status_code}: {message}"
        )
    # The body is omitted, because a proxy's error page may echo credentials.
    return GrobidResponse(
        ResponseKind.FAILED, reason=f"GROBID returned HTTP {status_code} with no error code"
    )


class GrobidClient:
    """A thread-safe client for one host."""

    def __init__(self, url: str, settings: GrobidSettings, tuning: PoolTuning = DEFAULT_TUNING) -> None:
        self.url = strip_credentials(url)
        self.settings = settings
        self.tuning = tuning
        self.identity = HostIdentity(UNKNOWN)
        """The identity that the host last reported."""
        self._identities: dict[tuple[str, str], HostIdentity] = {}
        """Every identity reported so far, by version and revision."""
        self._last_health_error = 0.0, ""
        self._form = _build_form(get_consolidation_levels(settings))
        parts = urlsplit(url)
        self._proxy_url = _find_proxy(self.url)
        self._http = httpx.Client(
            trust_env=not Address(parts.hostname or "", 0).is_loopback,
            auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
            verify=_get_tls_context(),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
        )

    def close(self) -> None:
        self._http.close()

    def fetch_identity(self, timeout_s: float = _CONNECT_TIMEOUT_S) -> None:
        """Update `identity` from the host. Raise `GrobidUnavailable` if the host is not ready."""
        if self._get_text("isalive", timeout_s).lower() == "false":
            raise GrobidUnavailable("GET /api/isalive returned false. Check GROBID's log")
        identity = HostIdentity.from_version_response(self._get_text("version", timeout_s))
        if not identity.is_older_than(0, 9):
            identity = identity.with_models(self._get_text("health", timeout_s, is_optional=True))
        if identity.version == UNKNOWN:
            _warn_once_of_unknown_version(self.url)
        self.identity = self._identities[identity.version, identity.revision] = identity

    def get_producer(self, response: GrobidResponse) -> str:
        """Return the producer of `response`.

        A host can be upgraded between requests, so its identity is fetched again unless the TEI names a known
        version and revision.
        """
        summary = response.summary
        if summary and (identity := self._identities.get((summary.version, summary.revision))):
            return identity.format_producer(self.settings)
        with suppress(GrobidUnavailable):
            self.fetch_identity()
        return self.identity.format_producer(self.settings)

    def extract_tei(self, pdf: bytes, timeout_s: float) -> GrobidResponse:
        return self._post_document(pdf, self._form, timeout_s)

    def send_probe(self, timeout_s: float = _PROBE_TIMEOUT_S) -> GrobidResponse:
        """Send the probe PDF, with consolidation off so that it causes no Crossref lookups."""
        form = _build_form(dict.fromkeys(get_consolidation_levels(self.settings), 0))
        response = self._post_document(PROBE_PDF, form, min(timeout_s, self.settings.timeout))
        if response.kind not in (ResponseKind.COMPLETED, ResponseKind.BUSY):
            self._last_health_error = time.monotonic(), get_health_error(response)
        return response

    def check_health(self) -> str:
        """Send the probe, retrying while the host is busy. Return the error, or "" if the probe succeeds."""
        response = self.send_probe()
        for delay_s in self.tuning.probe_retry_delays_s:
            if response.kind is not ResponseKind.BUSY:
                break
            time.sleep(delay_s * random.uniform(0.5, 1.5))
            response = self.send_probe()
        return get_health_error(response)

    def get_health_error_since(self, since: float) -> str:
        """Return the error of a probe that failed in any thread after the monotonic time `since`, or ""."""
        failed_at, health_error = self._last_health_error
        return health_error if failed_at > since else ""

    def _post_document(self, pdf: bytes, form: Mapping[str, object], timeout_s: float) -> GrobidResponse:
        deadline = time.monotonic() + timeout_s
        try:
            with self._http.stream(
                "POST",
                f"{self.url}/api/processFulltextDocument",
                data=form,
                files={"input": ("document.pdf", io.BytesIO(pdf), PDF_TYPE)},
                headers={"Accept": "application/xml"},
                timeout=httpx.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S)),
            ) as response:
                chunks = []
                for chunk in response.iter_bytes():
                    if time.monotonic() > deadline:  # httpx's timeout applies to each read
                        raise httpx.ReadTimeout("response body not complete before the deadline")
                    chunks.append(chunk)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            return GrobidResponse(ResponseKind.UNREACHABLE, reason=_describe_connection_error(error))
        except httpx.TimeoutException:
            return GrobidResponse(
                ResponseKind.TIMED_OUT, Status.TIMEOUT, f"GROBID did not respond within {Seconds(timeout_s)}"
            )
        except httpx.HTTPError:
            return GrobidResponse(ResponseKind.DROPPED, reason="GROBID closed the connection")
        return classify_response(response.status_code, b"".join(chunks))

    def _get_text(self, route: str, timeout_s: float, *, is_optional: bool = False) -> str:
        """Return the body of GET /api/`route`. With `is_optional`, return "" if the route is not served."""
        try:
            response = self._http.get(f"{self.url}/api/{route}", timeout=timeout_s)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise GrobidUnavailable(self._add_proxy_hint(_describe_connection_error(error))) from error
        if response.status_code == 200:
            return response.text.strip()
        if is_optional and response.status_code in (401, 403, 404):
            return ""
        if response.status_code in (401, 403):
            remediation = "Check the user name and password in grobid.host"
        elif response.is_server_error:
            remediation = "GROBID is starting or unhealthy; check its log"
        else:
            remediation = "Check that grobid.host is GROBID's URL, without /api"
        raise GrobidUnavailable(
            self._add_proxy_hint(f"GET /api/{route} returned HTTP {response.status_code}. {remediation}")
        )

    def _add_proxy_hint(self, message: str) -> str:
        if not self._proxy_url:
            return message
        return (
            f"{message}. The request used the proxy {self._proxy_url}; to bypass it, add the host to NO_PROXY"
        )


def _find_proxy(url: str) -> str:
    """Return the environment's proxy for `url` without credentials, or "". Loopback is never proxied."""
    parts, proxies = urlsplit(url), getproxies()
    if Address(parts.hostname or "", 0).is_loopback or proxy_bypass(parts.netloc):
        return ""
    return re.sub(r"[^/]*@", "", proxies.get(parts.scheme) or proxies.get("all", ""))


@cache
def _warn_once_of_unknown_version(url: str) -> None:
    log.warning(f"GROBID host {url} reports its version as unknown. Change grobid.label at each upgrade")


def get_health_error(probe_response: GrobidResponse) -> str:
    if probe_response.kind is ResponseKind.COMPLETED:
        return ""
    if probe_response.kind is ResponseKind.UNREACHABLE:
        return probe_response.reason
    return f"the probe request failed: {probe_response.reason}. Check GROBID's log and restart it"


def _describe_connection_error(error: Exception) -> str:
    cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
    return f"connection failed ({cause}). Start GROBID, or correct grobid.host"
