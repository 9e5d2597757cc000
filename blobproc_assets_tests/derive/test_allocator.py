import os
import subprocess
import sys
from pathlib import Path

import pymupdf
import pytest

SCRIPT = """
import sys
from pymupdf import mupdf
from blobproc_assets.derive.pdf.allocator import install_pymalloc

earlier_buffer = mupdf.FzBuffer(100)
install_pymalloc()
del earlier_buffer
array = mupdf.pdf_new_array(mupdf.PdfDocument(), 0)
block_count = sys.getallocatedblocks()
for number in range(5000):
    array.pdf_array_push_int(number)
print(sys.getallocatedblocks() - block_count, flush=True)
raise ValueError
"""


@pytest.fixture(scope="module")
def script_result():
    environment = os.environ | {"PYTHONMALLOC": "pymalloc"}
    return subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, check=False)


def test_pdf_objects_are_allocated_by_pymalloc(script_result):
    assert int(script_result.stdout) > 4000


def test_uncaught_exception_exits_with_code_1_instead_of_crashing(script_result):
    assert script_result.returncode == 1


def test_pymupdf_never_releases_the_gil():
    extension_paths = [Path(module.__file__) for module in (pymupdf.mupdf._mupdf, pymupdf.extra._extra)]
    assert not any(b"PyEval_SaveThread" in path.read_bytes() for path in extension_paths)
