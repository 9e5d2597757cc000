"""Choose a response's media type from the `Accept` header."""

from collections.abc import Sequence
from contextlib import suppress

from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from blobproc_assets.web import request_body


def choose_media_type(request: Request, offers: Sequence[str]) -> str:
    """Return the most acceptable of `offers`, or raise 406. A wildcard selects the earliest offer."""
    accept = request.headers.get("accept", "").strip() or "*/*"
    qualities = dict(map(_parse_media_range, accept.lower().split(",")))
    media_ranges = list(qualities)

    def rank_offer(offer: str) -> tuple[float, int, int]:
        """Rank by the quality of the most specific matching range, its specificity, then its position."""
        for wildcard_count, media_range in enumerate((offer, f"{offer.partition('/')[0]}/*", "*/*")):
            if media_range in qualities:
                return qualities[media_range], -wildcard_count, -media_ranges.index(media_range)
        return 0, 0, 0

    best_offer = max(offers, key=rank_offer)
    if not rank_offer(best_offer)[0] > 0:
        reason = f"cannot satisfy Accept {accept!r}; choose from {', '.join(offers)}"
        raise HTTPException(406, reason, request_body.CLOSE)
    return best_offer


def _parse_media_range(value: str) -> tuple[str, float]:
    media_range, parameters = parse_options_header(value)
    quality = 1.0
    with suppress(KeyError, ValueError):
        quality = float(parameters[b"q"])
    return media_range.decode("latin-1").strip(), quality
