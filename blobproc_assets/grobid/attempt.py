"""Send one document to one host, and attribute a failure to the document or to the host."""

import time
from dataclasses import dataclass

from blobproc_assets.grobid.client import GrobidClient, GrobidResponse, ResponseKind
from blobproc_assets.models import Asset, Derivative, Figures, Status


@dataclass(frozen=True, slots=True)
class Deferred:
    """A failure that the document may have caused. Retry a few times, then record `status`."""

    reason: str
    status: Status
    producer: str


@dataclass(frozen=True, slots=True)
class Attempt:
    result: Derivative | Deferred | None = None
    """None if the document must be resent without counting an attempt."""
    latency_s: float | None = None
    """The response time, if the host processed the document."""
    overloaded: bool = False
    health_error: str = ""
    suspected_crash_input: bool = False
    """The document was in flight when the host crashed or hung."""


def send_document(client: GrobidClient, pdf: bytes, *, isolated: bool) -> Attempt:
    """Send `pdf` and classify the outcome. With `isolated`, the host has no other request in flight."""
    settings = client.settings
    if len(pdf) > settings.max_file_size:
        reason = f"file size {len(pdf)} bytes exceeds grobid.max_file_size ({settings.max_file_size})"
        producer = client.identity.format_producer(settings)
        return Attempt(Derivative(Asset.TEI, Status.TOO_LARGE, producer, reason=reason))
    if isolated and (health_error := client.check_health()):
        return Attempt(health_error=health_error)

    started_at = time.monotonic()
    response = client.extract_tei(pdf, settings.timeout)
    seconds = time.monotonic() - started_at
    match response.kind:
        case ResponseKind.COMPLETED:
            return Attempt(_build_derivative(client, response, seconds), latency_s=seconds)
        case ResponseKind.BUSY:
            return Attempt(overloaded=True)
        case ResponseKind.UNREACHABLE:
            return Attempt(health_error=response.reason)
        case ResponseKind.DROPPED | ResponseKind.TIMED_OUT:
            health_error = client.check_health()
            if health_error or response.kind is ResponseKind.DROPPED:
                reason = f"{response.reason} with no other document in flight"
                deferred = (
                    Deferred(reason, response.status, client.get_producer(response)) if isolated else None
                )
                return Attempt(deferred, health_error=health_error, suspected_crash_input=True)
        case ResponseKind.REJECTED | ResponseKind.FAILED:
            # Do not retry a busy probe: the host may recover meanwhile, and the document would be blamed.
            if client.send_probe().kind is ResponseKind.BUSY:
                return Attempt(overloaded=True)

    if health_error := client.get_health_error_since(started_at):
        return Attempt(health_error=health_error)
    if response.kind is ResponseKind.REJECTED:
        return Attempt(_build_derivative(client, response, seconds), latency_s=seconds)
    return Attempt(
        Deferred(response.reason, response.status, client.get_producer(response)), latency_s=seconds
    )


def _build_derivative(client: GrobidClient, response: GrobidResponse, seconds: float) -> Derivative:
    figures = response.summary.figures if response.summary else Figures()
    figures["seconds"] = round(seconds, 3)
    return Derivative(
        Asset.TEI,
        response.status,
        client.get_producer(response),
        response.tei,
        response.reason,
        figures=figures,
    )
