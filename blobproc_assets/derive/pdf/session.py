"""Manages MuPDF's process-wide state while one document is processed."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import pymupdf
from pymupdf import mupdf

# A closed document leaves about 100 kB in MuPDF's store. Dropping only its older half keeps the colour
# transforms that documents share, each of which takes tens of milliseconds to build again.
_SHRINK_INTERVAL = 150

_session_counter = itertools.count(1)


@contextmanager
def mupdf_session() -> Iterator[None]:
    """Disable error output and ICC profiles. On exit, restore both and trim the caches."""
    showed_errors = pymupdf.TOOLS.mupdf_display_errors()
    pymupdf.TOOLS.mupdf_display_errors(False)
    mupdf.fz_disable_icc()  # Text does not depend on colour profiles.
    try:
        yield
    finally:
        mupdf.fz_enable_icc()
        if next(_session_counter) % _SHRINK_INTERVAL == 0:
            mupdf.fz_shrink_store(50)
        mupdf.fz_purge_glyph_cache()
        mupdf.fz_flush_warnings()
        pymupdf.TOOLS.reset_mupdf_warnings()
        pymupdf.TOOLS.mupdf_display_errors(showed_errors)


@contextmanager
def enable_color_management() -> Iterator[None]:
    """Enable ICC profiles inside a `mupdf_session`. Without them, CMYK colours are oversaturated."""
    mupdf.fz_enable_icc()
    try:
        yield
    finally:
        mupdf.fz_disable_icc()
