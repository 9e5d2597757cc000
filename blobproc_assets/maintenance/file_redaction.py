"""Removes tombstoned documents from log files and trial reports."""

import gzip
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from blobproc_assets.documents.redaction import Redactor
from blobproc_assets.models import Sha1

_TRIAL_TITLE = b"<title>Trial of "
_TRIAL_ROW = re.compile(rb"<tbody>.*?</tbody>", re.DOTALL)


def redact_log(path: Path, redactor: Redactor) -> None:
    """Overwrite each name with as many asterisks, in place, since other processes may be appending."""
    if path.suffix == ".gz":
        return _redact_compressed_log(path, redactor)
    with path.open("rb") as file:
        offset, patches = 0, []
        for line in file:
            if (masked_line := _mask_line(line, redactor)) != line:
                patches.append((masked_line, offset))
            offset += len(line)
    if patches:
        with path.open("r+b") as file:
            for masked_line, offset in patches:
                os.pwrite(file.fileno(), masked_line, offset)
            os.fsync(file.fileno())
    return None


def _redact_compressed_log(path: Path, redactor: Redactor) -> None:
    with gzip.open(path) as file:
        if any(map(redactor.byte_pattern.search, file)):
            file.seek(0)
            lines = (_mask_line(line, redactor) for line in file)
            _replace_file(path, lines, is_compressed=True)


def _mask_line(line: bytes, redactor: Redactor) -> bytes:
    return redactor.byte_pattern.sub(lambda match: b"*" * len(match[0]), line)


def redact_trial_report(path: Path, sha1s: Collection[Sha1]) -> None:
    """Delete the table rows of `sha1s`. Any other HTML file is left unchanged."""
    with path.open("rb") as file:
        if _TRIAL_TITLE not in file.read(1024):
            return
    markers = [f"<code>{sha1}</code>".encode() for sha1 in sha1s]
    page = path.read_bytes()
    redacted_html = _TRIAL_ROW.sub(
        lambda row: b"" if any(marker in row[0] for marker in markers) else row[0], page
    )
    if redacted_html != page:
        _replace_file(path, [redacted_html])


def _replace_file(path: Path, chunks: Iterable[bytes], is_compressed: bool = False) -> None:
    temporary_path = path.with_name(f".{path.name}.redacted")
    with (gzip.open if is_compressed else open)(temporary_path, "wb") as file:
        file.writelines(chunks)
    with temporary_path.open("rb") as replacement:
        os.fsync(replacement.fileno())
    shutil.copymode(path, temporary_path)
    temporary_path.replace(path)
