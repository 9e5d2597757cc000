"""Derives one document in the calling process, with no services."""

import base64
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from io import BufferedReader
from pathlib import Path
from typing import Any, Literal

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.document import EXTRACTORS, derive_assets_from, ignore_progress
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.derive.pdf.properties import get_pdfcpu_info
from blobproc_assets.derive.pdf.session import mupdf_session
from blobproc_assets.derive.producers import format_producer
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import InputError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.models import PDF_TYPE, Asset, Derivative, Flag, Sha1, Status
from blobproc_assets.settings.derive import LimitSettings, OcrSettings

type OcrOption = OcrSettings | Literal["auto"] | None
"""`"auto"` is the default settings if Tesseract is installed. None turns OCR off."""

DEFAULT_ASSETS = frozenset({Asset.TEXT, Asset.THUMBNAIL, Asset.METADATA, Asset.WEBLINKS})
_METADATA_COLUMNS = ("media_type", "title", "language", "pages", "words")
_mupdf_lock = threading.Lock()  # MuPDF is not thread-safe.


@dataclass(frozen=True, slots=True, repr=False)
class ProcessedPdf:
    """The derivatives of one document. A failed or unrequested derivative is empty."""

    sha1: Sha1
    """Empty if the file could not be read."""
    derivatives: Mapping[Asset, Derivative]
    _pdfcpu_info: Mapping[str, Any] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    """None if the document was given as bytes."""

    @property
    def status(self) -> Status:
        """The status of the text, or of the first requested derivative if text was not requested."""
        return self._first_derivative.status

    @property
    def reason(self) -> str:
        return self._first_derivative.reason

    @property
    def flags(self) -> frozenset[Flag]:
        return frozenset(flag for derivative in self.derivatives.values() for flag in derivative.flags)

    @property
    def text(self) -> str:
        return self._get_content(Asset.TEXT).decode()

    @property
    def markdown(self) -> str:
        return self._get_content(Asset.MARKDOWN).decode()

    @property
    def thumbnail(self) -> bytes:
        return self._get_content(Asset.THUMBNAIL)

    @property
    def tei(self) -> str:
        return self._get_content(Asset.TEI).decode()

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(json.loads(self._get_content(Asset.METADATA) or b"{}"))

    @property
    def weblinks(self) -> list[str]:
        return list(json.loads(self._get_content(Asset.WEBLINKS) or b"[]"))

    def to_dict(self) -> dict[str, Any]:
        """Return a row for a data frame. Its keys depend only on the requested assets."""
        from blobproc_assets.bibliography.tei_header import read_record  # Deferred: loads lxml.

        row: dict[str, Any] = {
            "path": self.path and to_printable(self.path),
            "file_name": self.path and to_printable(self.path.name),
            "sha1": self.sha1 or None,
            "status": self.status.value,
            "reason": self.reason,
            "flags": sorted(flag.value for flag in self.flags),
        }
        if metadata := self.derivatives.get(Asset.METADATA):
            row |= {name: metadata.figures.get(name) for name in _METADATA_COLUMNS}
        if Asset.TEI in self.derivatives:
            record = asdict(read_record(self._get_content(Asset.TEI)))
            record["title"] = record["title"] or row.get("title") or ""
            row |= {name: None if value == "" else value for name, value in record.items()}
        return row | {
            asset.value: getattr(self, asset)
            for asset in self.derivatives
            if asset not in (Asset.METADATA, Asset.THUMBNAIL)
        }

    def to_blobproc_dict(self) -> dict[str, Any]:
        """Return the JSON object that `blobproc single` prints, without empty values."""
        metadata = self.metadata
        pdfcpu = {"pdfcpu": {"infos": [dict(self._pdfcpu_info)]}} if self._pdfcpu_info else {}
        fields = {
            "sha1hex": self.sha1,
            "status": self.status.value,
            "fileinfo": metadata.get("fileinfo"),
            "text": self.text,
            "page0thumbnail": base64.b64encode(self.thumbnail).decode(),
            "metadata": metadata.get("metadata", {}) | pdfcpu,
            "pdfextra": metadata.get("pdfextra"),
            "weblinks": self.weblinks,
            "markdown": self.markdown,
            "tei": self.tei,
        }
        return {name: value for name, value in fields.items() if value}

    def __repr__(self) -> str:
        statuses = ", ".join(f"{asset}={derivative.status}" for asset, derivative in self.derivatives.items())
        return f"ProcessedPdf({self.path or self.sha1}, {statuses})"

    @property
    def _first_derivative(self) -> Derivative:
        return next(iter(self.derivatives.values()))

    def _get_content(self, asset: Asset) -> bytes:
        derivative = self.derivatives.get(asset)
        return (derivative and derivative.content) or b""


def process_pdf(
    source: bytes | Path | str,
    *,
    assets: Iterable[Asset | str] = DEFAULT_ASSETS,
    limits: LimitSettings | None = None,
    ocr: OcrOption = "auto",
    declared_type: str = "",
) -> ProcessedPdf:
    """Derive a document given as bytes or as a path. Name `"tei"` or `"markdown"` in `assets` to get them.

    A bad document sets a status and does not raise. `declared_type` defaults to the type that the file
    name implies. There is no timeout, and concurrent calls are serialized: use `process_documents` for
    untrusted files or for speed.
    """
    request = DeriveRequest(parse_assets(assets), limits or LimitSettings(), declared_type)
    if not isinstance(source, Path | str):
        return _build_result(bytes(source), request, ocr)
    path = Path(source)
    try:
        with path.open("rb") as file:
            if refusal := _refuse_oversized_file(file, request):
                return replace(refusal, path=path)
            data = file.read()
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    request = replace(request, declared_type=declared_type or guess_type_from_name(path.name))
    return replace(_build_result(data, request, ocr), path=path)


def parse_assets(assets: Iterable[Asset | str]) -> frozenset[Asset]:
    names = {assets} if isinstance(assets, str) else set(assets)
    if not names or not names <= EXTRACTORS.keys():
        raise InputError(f"assets must be a non-empty subset of {', '.join(EXTRACTORS)}; got {sorted(names)}")
    return frozenset(map(Asset, names))


def is_ocr_available(settings: OcrSettings) -> bool:
    from blobproc_assets.derive import tesseract

    return settings.enabled and not tesseract.find_missing_dependency(settings)


def derive_with_ocr(
    derive: Callable[[DeriveRequest], dict[Asset, Derivative]], request: DeriveRequest, ocr: OcrOption
) -> dict[Asset, Derivative]:
    """Call `derive`, and again with OCR if a page needs it, as the local and the OCR lane do."""
    derivatives = derive(request)
    pending_assets = frozenset(asset for asset, item in derivatives.items() if Flag.NEEDS_OCR in item.flags)
    if pending_assets and ocr:
        settings = ocr if isinstance(ocr, OcrSettings) else OcrSettings()
        if is_ocr_available(settings) if ocr == "auto" else settings.enabled:
            derivatives |= {
                asset: derivative
                for asset, derivative in derive(replace(request, assets=pending_assets, ocr=settings)).items()
                if derivative.status is Status.SUCCESS or derivatives[asset].status is not Status.SUCCESS
            }
    return {asset: derivatives[asset] for asset in EXTRACTORS if asset in derivatives}


def create_failed_result(sha1: Sha1, assets: frozenset[Asset], status: Status, reason: str) -> ProcessedPdf:
    derivatives = {
        asset: Derivative(asset, status, format_producer(asset), reason=reason)
        for asset in EXTRACTORS
        if asset in assets
    }
    return ProcessedPdf(sha1, derivatives)


def _build_result(data: bytes, request: DeriveRequest, ocr: OcrOption) -> ProcessedPdf:
    sha1 = hashlib.sha1(data, usedforsecurity=False).hexdigest()
    pdfcpu_info: dict[str, Any] = {}

    def derive_in_process(request: DeriveRequest) -> dict[Asset, Derivative]:
        with _mupdf_lock:
            document = InputDocument(data, request, ignore_progress)
            derivatives = {derivative.asset: derivative for derivative in derive_assets_from(document)}
            metadata = derivatives.get(Asset.METADATA)
            if metadata and metadata.figures.get("media_type") == PDF_TYPE:
                with mupdf_session():
                    pdfcpu_info.update(get_pdfcpu_info(document.pdf))
            del document  # MuPDF's objects must also be freed under the lock
        return derivatives

    derivatives = derive_with_ocr(derive_in_process, replace(request, sha1=sha1), ocr)
    return ProcessedPdf(sha1, derivatives, pdfcpu_info)


def _refuse_oversized_file(file: BufferedReader, request: DeriveRequest) -> ProcessedPdf | None:
    """Return the result for a file above the size limit, which is hashed as a stream and never loaded."""
    try:
        request.check_size(os.fstat(file.fileno()).st_size)
    except DocumentError as error:
        sha1 = hashlib.file_digest(file, "sha1").hexdigest()
        return create_failed_result(sha1, request.assets, error.status, error.reason)
    return None
