"""Reads images with OCR. Each frame of a TIFF is a page."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pymupdf
from PIL import Image, ImageOps, UnidentifiedImageError

from blobproc_assets.derive.blocks import Block
from blobproc_assets.derive.content import Content, DocumentError, ProgressCallback
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.ocr.images import DPI, PageImage, compute_ocr_scale
from blobproc_assets.derive.ocr.reader import OcrReader
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset, Figures, Flag, Status


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    with _translate_pillow_errors():
        image = Image.open(io.BytesIO(data))
        page_count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    request.check_page_count(page_count)
    figures: Figures = {"ocr_pages": page_count}
    if not request.ocr:
        flags, warnings = frozenset({Flag.NEEDS_OCR}), ("the image needs OCR",)
        return Content([""] * page_count, flags=flags, warnings=warnings, figures=figures, needs_ocr=True)
    max_pixels, reader, ocr_pages = request.ocr.max_pixels, OcrReader(request), []

    def read_frame(index: int) -> tuple[int, PageImage]:
        on_progress("ocr", index + 1)
        with _translate_pillow_errors():
            image.seek(index)
            return index, PageImage(_convert_to_grayscale(image, max_pixels), DPI)

    for _, result in reader.read_pages(map(read_frame, range(page_count))):
        if isinstance(result, DocumentError):
            raise result
        ocr_pages.append(result)
    layers = [page.text_layer for page in ocr_pages if page.text.strip()]
    content = Content(
        [page.text for page in ocr_pages],
        partial(_build_blocks, layers, request, on_progress),
        figures=figures,
    )
    return reader.annotate_content(content)


def _build_blocks(
    layers: Sequence[bytes], request: DeriveRequest, on_progress: ProgressCallback
) -> Sequence[Block]:
    """Analyze the layout of the recognized text, by reading its one-page PDF `layers` as one document."""
    if not layers:
        return ()
    with pymupdf.open() as pdf:
        for layer in layers:
            with pymupdf.open(stream=layer) as page:
                pdf.insert_pdf(page)
        data = pdf.tobytes()
    pdf_request = DeriveRequest(frozenset({Asset.MARKDOWN}), request.limits)
    return InputDocument(data, pdf_request, on_progress).blocks


def _convert_to_grayscale(image: Image.Image, max_pixels: int) -> Image.Image:
    if image.width * image.height > 2 * (Image.MAX_IMAGE_PIXELS or max_pixels):  # Pillow checks frame 1
        raise Image.DecompressionBombError(f"a frame has {image.width} by {image.height} pixels")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    scale = compute_ocr_scale(*image.size, preferred_scale=1, max_pixels=max_pixels)
    return ImageOps.scale(image.convert("L"), scale)


@contextmanager
def _translate_pillow_errors() -> Iterator[None]:
    """Raise `DocumentError` for Pillow's `OSError`, which callers would take for a system failure."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise DocumentError(Status.TOO_LARGE, str(error)) from error
    except OSError as error:
        cause = "the header is invalid" if isinstance(error, UnidentifiedImageError) else error
        raise DocumentError(Status.PARSE_ERROR, f"the image cannot be decoded: {cause}") from error
