"""Makes MuPDF allocate with pymalloc, which saves about 4% of a parse.

MuPDF allocates every PDF object and operand separately, and pymalloc is faster than `malloc` for small
blocks. It requires the GIL, which PyMuPDF never releases.
"""

import atexit
import ctypes
import os
import sys

from pymupdf import mupdf

_PYMEM_DOMAIN_OBJ = 2


class _PythonAllocator(ctypes.Structure):
    """`PyMemAllocatorEx`."""

    _fields_ = tuple((name, ctypes.c_void_p) for name in ("user", "malloc", "calloc", "realloc", "free"))


class _MupdfAllocator(ctypes.Structure):
    """`fz_alloc_context`, whose functions have the same signatures."""

    _fields_ = tuple((name, ctypes.c_void_p) for name in ("user", "malloc", "realloc", "free"))


def install_pymalloc() -> None:
    """Replace MuPDF's allocator for the life of the process, which must have `PYTHONMALLOC=pymalloc`.

    Only that allocator can also free the blocks that MuPDF has already obtained from `malloc`.
    """
    source = _PythonAllocator()
    ctypes.pythonapi.PyMem_GetAllocator(_PYMEM_DOMAIN_OBJ, ctypes.byref(source))
    target = _MupdfAllocator.from_address(int(mupdf.internal_context_get().alloc.this))
    for name, *_ in target._fields_:
        setattr(target, name, getattr(source, name))
    # Exit before the interpreter is finalized, as the static destructors of MuPDF would then call pymalloc.
    atexit.register(lambda: os._exit(int(hasattr(sys, "last_exc"))))
