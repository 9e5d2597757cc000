import itertools
import os
import signal
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from blobproc_assets import bulk_library, process_documents, process_pdf
from blobproc_assets.errors import InputError
from blobproc_assets.models import Flag, Status
from blobproc_assets.workers import pool
from blobproc_assets_tests.support import executables, samples
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.workers.faulty_worker import ENTRY_POINT, add_fault

PAPER = samples.build_paper()


@pytest.fixture
def worker_pids(monkeypatch):
    """The ids of the parser processes that the test starts."""
    pids, start_process = [], psutil.Popen

    def record_process(*arguments, **options):
        process = start_process(*arguments, **options)
        pids.append(process.pid)
        return process

    monkeypatch.setattr(pool.Worker, "entry_point", ENTRY_POINT)
    monkeypatch.setattr(pool, "CANCEL_GRACE_S", 0)
    monkeypatch.setattr(psutil, "Popen", record_process)
    return pids


def write_file(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def test_mixed_files_give_one_row_each(tmp_path):
    paper = write_file(tmp_path / "in/paper.pdf", PAPER)
    write_file(tmp_path / "in/web/page.HTML", samples.build_html_page())
    write_file(tmp_path / "in/.hidden.pdf", PAPER)
    write_file(tmp_path / os.fsdecode(b"in/empty\xff.pdf"), b"")
    os.mkfifo(tmp_path / "pipe")
    paths = [str(tmp_path / "in"), tmp_path / "absent.pdf", tmp_path / "pipe"]
    results = list(process_documents(paths, workers=1))
    frame = pd.DataFrame(result.to_dict() for result in results).set_index("file_name")
    assert frame.status.to_dict() == {
        "paper.pdf": "success",
        "page.HTML": "success",
        "empty\ufffd.pdf": "not-pdf",
        "absent.pdf": "parse-error",
        "pipe": "parse-error",
    }
    assert frame.reason["absent.pdf"] == "cannot read the file: No such file or directory"
    assert frame.path["paper.pdf"] == str(paper)
    assert frame.title["paper.pdf"] == samples.TITLE
    assert process_pdf(paper).to_dict() in [result.to_dict() for result in results]
    frame.to_parquet(tmp_path / "rows.parquet")


def test_hang_and_crash_fail_only_their_documents(tmp_path, worker_pids):
    for fault in ("hang", "crash"):
        write_file(tmp_path / f"{fault}.pdf", add_fault(PAPER, fault))
    [hung_result] = process_documents(tmp_path / "hang.pdf", timeout=0.2)
    assert hung_result.status is Status.TIMEOUT
    results = process_documents([tmp_path / "crash.pdf", write_file(tmp_path / "ok.pdf", PAPER)], workers=1)
    assert {result.path.name: result.status for result in results} == {
        "crash.pdf": Status.BAD_PDF,
        "ok.pdf": Status.SUCCESS,
    }
    assert not any(map(psutil.pid_exists, worker_pids))


def test_break_from_endless_input_ends_a_hung_parser(tmp_path, worker_pids):
    hung_path = write_file(tmp_path / "hang.pdf", add_fault(PAPER, "hang"))
    paths = itertools.chain([hung_path], itertools.repeat(write_file(tmp_path / "ok.pdf", PAPER)))
    for result in process_documents(paths, workers=2):
        assert result.status is Status.SUCCESS
        break
    assert worker_pids
    assert not any(map(psutil.pid_exists, worker_pids))


def test_suspended_iterator_ends_its_parsers_and_resumes(tmp_path, worker_pids, monkeypatch):
    monkeypatch.setattr(bulk_library, "_IDLE_TIMEOUT_S", 0.1)
    results = process_documents([write_file(tmp_path / "ok.pdf", PAPER)] * 4, workers=1)
    next(results)
    wait_until(lambda: not any(map(psutil.pid_exists, worker_pids)))
    assert [result.status for result in results] == [Status.SUCCESS] * 3


def test_interrupted_script_without_main_guard_leaves_no_process(tmp_path):
    write_file(tmp_path / "in/hang.pdf", add_fault(PAPER, "hang"))
    write_file(tmp_path / "in/ok.pdf", PAPER)
    script = f"""
import signal, time
from blobproc_assets import process_documents
from blobproc_assets.workers import pool
signal.signal(signal.SIGINT, signal.default_int_handler)
pool.Worker.entry_point, pool.CANCEL_GRACE_S = {ENTRY_POINT!r}, 0
results = process_documents({str(tmp_path / "in")!r}, workers=2)
for result in results:
    print(result.status, flush=True)
    while True:  # SIGINT does not interrupt a sleep that starts just after it arrives.
        time.sleep(0.05)
"""
    command = [sys.executable, write_file(tmp_path / "script.py", script.encode())]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        first_line, children = process.stdout.readline(), process.children()
        process.send_signal(signal.SIGINT)
    assert first_line == b"success\n"
    assert children
    assert not any(child.is_running() for child in children)


def test_scan_is_read_by_default(tmp_path):
    executables.require_executable("tesseract")
    path = write_file(tmp_path / "scan.pdf", samples.build_scan())
    [result] = process_documents(path)
    assert result.status is Status.SUCCESS
    assert Flag.OCR in result.flags
    assert process_pdf(path).text == result.text


def test_scan_needs_ocr_without_tesseract(monkeypatch):
    monkeypatch.setattr("blobproc_assets.derive.tesseract.find_missing_dependency", lambda _: "install it")
    assert process_pdf(samples.build_scan()).status is Status.NEEDS_OCR


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"paths": "absent-directory"}, "no such file or directory: absent-directory"),
        ({"paths": [], "workers": 0}, "workers must be at least 1"),
        ({"paths": [], "timeout": 0}, "timeout must be a positive"),
        ({"paths": [], "assets": ["txt"]}, "assets must be"),
    ],
)
def test_invalid_argument_raises_before_iteration(arguments, message):
    with pytest.raises(InputError, match=message):
        process_documents(**arguments)
