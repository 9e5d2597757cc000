"""A parser process that injects the fault named in a document's trailing comment."""

import ctypes
import itertools
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from blobproc_assets.derive import document
from blobproc_assets.workers import main as worker_main

ENTRY_POINT = "from blobproc_assets_tests.workers.faulty_worker import main; main()"


def list_parsers(parent_pid=None):
    """Return the parsers among a process's children. A test process has others, such as SeaweedFS."""
    parsers = []
    for child in psutil.Process(parent_pid).children():
        with suppress(psutil.NoSuchProcess):
            if ENTRY_POINT in child.cmdline():
                parsers.append(child)
    return parsers


def count_siblings_above(size):
    sibling_count = 0
    for parser in list_parsers(os.getppid()):
        with suppress(psutil.NoSuchProcess):
            sibling_count += parser.pid != os.getpid() and parser.memory_info().rss > size
    return sibling_count


def hold_memory():
    """Hold 300 MiB for a second and until no other parser holds as much. Log how many still do after 30 s.

    The pool polls its parsers' memory, so a parser exceeds the budget briefly before it is preempted.
    """
    allocation, deadline = b"x" * 300 * 2**20, time.monotonic() + 30
    time.sleep(1)
    while (sibling_count := count_siblings_above(len(allocation))) and time.monotonic() < deadline:
        time.sleep(0.1)
    with Path(os.environ["BLOBPROC_TEST_LOG"]).open("a") as log:
        print(sibling_count, file=log)


def hang_forever():
    if marker_file := os.environ.get("BLOBPROC_TEST_LOG"):
        Path(marker_file).touch()
    time.sleep(600)


_FAULTS = {
    "hold": hold_memory,
    "crash": lambda: ctypes.string_at(0),
    "hang": hang_forever,
    "bloat": lambda: (b"x" * 400 * 2**20, time.sleep(600)),
    "raise": lambda: 1 / 0,
}


def add_fault(pdf, fault, asset="text", after_documents=0):
    """The fault occurs only in a worker that has already parsed `after_documents` documents."""
    return pdf + f"\n%fault {fault} {asset} {after_documents}".encode()


def main():
    derive_assets, document_counter = document.derive_assets, itertools.count(1)

    def derive_with_fault(data, request, on_progress):
        fault, asset, after = (
            data.rpartition(b"%fault ")[2].decode().split() if b"%fault " in data else ("", "", 0)
        )
        document_count = next(document_counter)
        for derivative in derive_assets(data, request, on_progress):
            if derivative.asset == asset and document_count > int(after):
                on_progress(asset, 1)
                _FAULTS[fault]()
            yield derivative

    document.derive_assets = derive_with_fault
    worker_main.main()
