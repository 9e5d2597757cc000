"""Captures the output of MuPDF's structured text printers as a string."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pymupdf import mupdf

_BUFFER_BYTES = 1 << 14


def print_plain_text(stext: mupdf.FzStextPage) -> str:
    """Return the text with a newline after each line, and another after each block."""
    return print_to_string(mupdf.ll_fz_print_stext_page_as_text, stext)


def print_to_string(printer: Callable[..., None], stext: mupdf.FzStextPage, *arguments: float) -> str:
    """`printer` is one of MuPDF's `ll_fz_print_stext_page_*`."""
    buffer, output = _get_shared_output()
    mupdf.ll_fz_flush_output(output)  # Discards the partial output of a failed call.
    mupdf.ll_fz_clear_buffer(buffer)
    printer(output, stext.m_internal, *arguments)
    mupdf.ll_fz_flush_output(output)
    return str(mupdf.ll_fz_buffer_storage_memoryview(buffer, False), "utf-8", "replace")


@cache  # Creating the output costs as much as printing a page's text.
def _get_shared_output() -> tuple[Any, Any]:
    buffer = mupdf.ll_fz_new_buffer(_BUFFER_BYTES)
    unbuffered_output = mupdf.ll_fz_new_output_with_buffer(buffer)
    # The printers write single bytes, which a buffered output handles much faster.
    return buffer, mupdf.ll_fz_new_output(
        _BUFFER_BYTES, unbuffered_output.state, unbuffered_output.write, None, None
    )
