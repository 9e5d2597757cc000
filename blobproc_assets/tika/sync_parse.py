"""Parse one document in a worker process while the client waits. Nothing is stored."""

import json
import threading
from dataclasses import replace
from typing import IO

from blobproc_assets.derive import tesseract
from blobproc_assets.derive.media_types import PREFIX_BYTES
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Flag
from blobproc_assets.tika import responses
from blobproc_assets.tika.options import ParseOptions
from blobproc_assets.workers.pool import BACKGROUND_NICENESS, NICENESS
from blobproc_assets.workers.shared_pools import get_shared_pool

# A lower priority than the local lane, so that uploads come first. OCR uses a separate pool.
_NICENESS = NICENESS + 3


def parse_document(
    installation: Installation,
    file: IO[bytes],
    name: str,
    declared_type: str,
    options: ParseOptions,
    content_asset: Asset,
    stop: threading.Event,
) -> responses.ParseResult:
    """Derive text, metadata and `content_asset`. Raise `ParseCancelled` soon after `stop` is set."""
    settings, size = installation.settings, file.tell()
    file.seek(0)
    declared_type = responses.detect_type(file.read(PREFIX_BYTES), name, declared_type)
    request = DeriveRequest(
        frozenset({Asset.TEXT, Asset.METADATA, content_asset}),
        settings.limits,
        declared_type,
        password=options.password,
        max_attachments=options.max_attachments,
    )
    worker_pool = get_shared_pool(settings.tika.workers, _NICENESS, settings.limits)
    derivatives, seconds = worker_pool.derive(file, request, min(options.timeout_s, settings.timeout), stop)
    if options.ocr and (options.force_ocr or Flag.NEEDS_OCR in derivatives[Asset.TEXT].flags):
        unavailable_reason = (
            tesseract.find_missing_dependency(options.ocr) if options.ocr.enabled else "ocr.enabled is off"
        )
        if not unavailable_reason:
            request = replace(request, ocr=options.ocr, force_ocr=options.force_ocr)
            worker_pool = get_shared_pool(settings.ocr.workers, BACKGROUND_NICENESS, settings.limits)
            derivatives, seconds = worker_pool.derive(
                file, request, min(options.ocr_timeout_s, options.ocr.timeout), stop
            )
        elif options.force_ocr or options.ocr != settings.ocr:
            raise InputError(f"the request headers require OCR, which is unavailable: {unavailable_reason}")
    text, content = derivatives[Asset.TEXT], derivatives[content_asset]
    return responses.ParseResult(
        content.status,
        content.reason,
        content.producer,
        (text.content or b"").decode(),
        json.loads(derivatives[Asset.METADATA].content or "{}"),
        declared_type,
        size,
        name,
        lacks_ocr=Flag.NEEDS_OCR in text.flags,
        seconds=seconds,
        markdown=(content.content or b"").decode() if content_asset is Asset.MARKDOWN else "",
    )
