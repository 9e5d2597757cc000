"""Records the vector graphics of a page during the text pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from struct import Struct

from pymupdf import mupdf

from blobproc_assets.derive.pdf.structs import unpack_blocks

type Vector = tuple[float, float, float, float, int, int]
"""Left, top, right, bottom, MuPDF's `FZ_STEXT_VECTOR_*` flags, and the ARGB color."""

_VECTOR_BLOCK = Struct("8x4f2I")
_OPTIONS = mupdf.FzStextOptions(mupdf.FZ_STEXT_COLLECT_VECTORS | mupdf.FZ_STEXT_CLIP)
_DEVICE_BYTES = 1024  # at least the size of `fz_device`
_FORWARDED_CALLS = """
    fill_text stroke_text clip_text clip_stroke_text ignore_text clip_path clip_stroke_path pop_clip
    fill_shade fill_image fill_image_mask clip_image_mask begin_mask end_mask begin_group end_group
    begin_tile end_tile set_default_colorspaces begin_structure end_structure begin_metatext end_metatext
""".split()  # noqa: SIM905


@contextmanager
def record_vectors(vectors: mupdf.FzStextPage, target: mupdf.FzDevice) -> Iterator[mupdf.FzDevice]:
    """Yield a device that adds paths to `vectors`, and forwards all other calls to `target`.

    If `target` collected the paths itself, each would end a block, and so change the plain text.
    """
    recorder = mupdf.fz_new_stext_device(vectors, _OPTIONS)
    destination = recorder.m_internal
    for name, callback in _get_forwarding_callbacks().items():
        setattr(destination, name, callback)
    destination.passthrough = target.m_internal
    destination.hints = target.m_internal.hints
    try:
        yield recorder
    finally:
        destination.passthrough = None
        mupdf.fz_close_device(recorder)


def read_vectors(vectors: mupdf.FzStextPage) -> list[Vector]:
    return unpack_blocks(vectors, _VECTOR_BLOCK)


@cache
def _get_forwarding_callbacks() -> dict[str, object]:
    """Return MuPDF's functions that forward a call to the `passthrough` field of any device."""
    forwarder = mupdf.fz_new_passthrough_device_of_size(mupdf.FzDevice(), _DEVICE_BYTES)
    forwarder.m_internal.close_device = None
    return {name: getattr(forwarder.m_internal, name) for name in _FORWARDED_CALLS}
