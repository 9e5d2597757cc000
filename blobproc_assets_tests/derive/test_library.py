import base64
import hashlib
import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pymupdf
import pytest

from blobproc_assets.errors import InputError
from blobproc_assets.library import process_pdf
from blobproc_assets.models import Status
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets_tests.support import samples

PAPER = samples.build_paper()


def test_bytes_and_paths_yield_equal_results(tmp_path):
    (path := tmp_path / "paper.pdf").write_bytes(PAPER)
    result = process_pdf(PAPER)
    assert result == process_pdf(path) == process_pdf(str(path))
    assert result.sha1 == hashlib.sha1(PAPER).hexdigest()
    assert result.status == Status.SUCCESS
    assert result.metadata["title"] == samples.TITLE
    assert result.weblinks == [samples.get_paper_url()]
    assert result.tei == ""
    assert samples.TITLE in process_pdf(PAPER, assets=["tei"]).tei


def test_row_has_the_same_keys_for_a_paper_and_a_failed_document():
    paper_row, failed_row = (
        process_pdf(data, assets=["metadata", "tei"]).to_dict() for data in (PAPER, b"not a PDF")
    )
    assert paper_row.keys() == failed_row.keys() >= {"authors", "doi", "abstract", "tei"}
    assert paper_row["title"] == samples.TITLE
    assert failed_row["title"] is None


def test_concurrent_calls_match_a_single_call():
    with pymupdf.open(stream=samples.build_paper(page_count=6)) as document:
        # The rendered colour depends on MuPDF's process-wide ICC setting.
        document[0].draw_rect((0, 0, 200, 40), fill=(1, 0, 0, 0))
        cmyk_pdf = document.tobytes()
    expected, interval_s = process_pdf(cmyk_pdf), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(process_pdf, [cmyk_pdf] * 40)) == [expected] * 40
    finally:
        sys.setswitchinterval(interval_s)


def test_to_blobproc_dict_matches_go_blobproc_output():
    output = json.loads(json.dumps(process_pdf(PAPER).to_blobproc_dict()))
    keys = {"sha1hex", "status", "fileinfo", "text", "page0thumbnail", "metadata", "pdfextra", "weblinks"}
    assert output.keys() == keys
    assert base64.b64decode(output["page0thumbnail"]).startswith(b"\xff\xd8")
    assert output["metadata"]["pdfinfo"]["pages"] == 2
    assert "encrypted" not in output["metadata"]["pdfinfo"]
    assert output["metadata"]["pdfcpu"]["infos"][0]["pageSizes"] == [{"width": 595, "height": 842}]


def test_bad_document_returns_a_status():
    result = process_pdf(samples.build_encrypted_pdf())
    assert result.status == Status.ENCRYPTED
    assert result.text == ""
    assert result.metadata == {}
    assert "password" in result.reason


def test_bad_argument_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"absent\.pdf"):
        process_pdf(tmp_path / "absent.pdf")
    with pytest.raises(InputError, match="thumbnail"):
        process_pdf(PAPER, assets=["txt"])


def test_process_pdf_imports_no_heavy_modules():
    heavy_modules = "{'dagster', 'sqlalchemy', 'boto3', 'anydoc', 'numpy', 'onnxruntime'}"
    call = "import sys, blobproc_assets.library as l; l.process_pdf(sys.stdin.buffer.read())"
    script = f"{call}; print({heavy_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], input=PAPER).strip() == b"set()"


def test_oversized_file_is_refused_without_being_loaded(tmp_path):
    data, limits = PAPER.ljust(2**23), LimitSettings(max_file_size=1000)
    (path := tmp_path / "paper.pdf").write_bytes(data)
    tracemalloc.start()
    try:
        result = process_pdf(path, limits=limits)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.status is Status.TOO_LARGE
    assert result == process_pdf(data, limits=limits)
    assert peak_bytes < len(data) / 4
