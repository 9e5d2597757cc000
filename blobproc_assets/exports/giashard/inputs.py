"""Shards giashard's input formats: directories with one gzip file per column, and JSON Lines."""

import codecs
import gzip
import hashlib
import io
import logging
import os
import socket
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import IO

from pybase64 import b64encode
from pydantic import BaseModel, ConfigDict, ValidationError

from blobproc_assets.errors import InputError
from blobproc_assets.exports.destination import Destination
from blobproc_assets.exports.giashard.batches import (
    SOURCE,
    Row,
    Sharding,
    encode_line,
    parse_columns,
    write_batches,
)
from blobproc_assets.filesystem import to_printable

log = logging.getLogger(__name__)

STDIN = "-"
MAX_LINE_BYTES = 256 * 2**20
_DEFAULT_COLUMNS = "url,mime,plain_text"
_JSONL_COLUMNS = ("url", "text", "id")
_MAX_LOGGED_SKIPS = 10


class _JsonRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    u: str | None = None
    text: str | None = None
    id: str | None = None


class Inputs:
    def __init__(self, names: Iterable[str], is_jsonl: bool, columns: str = "") -> None:
        self._names: dict[str, str] = {}
        """Maps each resolved path to the name given by the user, so that duplicates are read once."""
        for name in names:
            if name != STDIN and not Path(name).exists():
                raise InputError(f"no such file or directory: {to_printable(name)}")
            if is_jsonl == (name != STDIN and Path(name).is_dir()):
                raise InputError(
                    f"{to_printable(name)} is the wrong kind of input: "
                    "expected a directory of column files, or with --jsonl a zstd file or -"
                )
            self._names.setdefault(name if name == STDIN else to_printable(Path(name).resolve()), name)
        self._is_jsonl = is_jsonl
        self.columns = _JSONL_COLUMNS if is_jsonl else parse_columns(columns or _DEFAULT_COLUMNS)
        self.counts = Counter(documents=0, without_url=0, without_text=0)
        self.has_pipe = STDIN in self._names
        self._stdin_digest = hashlib.sha1()

    @property
    def scope(self) -> list[str]:
        """The input paths. Standard input is identified by its SHA1, which is final once it is read."""
        stdin_scope = f"standard input (SHA1 {self._stdin_digest.hexdigest()})"
        return [stdin_scope if path == STDIN else path for path in self._names]

    def iter_rows(self, sharding: Sharding, on_row: Callable[[], object]) -> Iterator[tuple[str, Row]]:
        for name in self._names.values():
            source = encode_line(f"{socket.gethostname()}:{name}")
            for row in self._read_rows(name):
                on_row()
                url = row[self.columns.index("url")].decode(errors="surrogateescape").strip()
                if slug := sharding.suffixes.get_slug(url):
                    self.counts["documents"] += 1
                    yield slug, (*row, source)
                    continue
                self.counts["without_url"] += 1
                if self.counts["without_url"] <= _MAX_LOGGED_SKIPS:
                    log.warning(f"skipped a record of {to_printable(name)}: URL {url[:100]!r} has no host")

    def _read_rows(self, name: str) -> Iterator[Row]:
        try:
            if not self._is_jsonl:
                yield from self._read_column_rows(Path(name))
            elif name == STDIN:
                yield from self._read_json_rows(sys.stdin.buffer, name)
            else:
                with zstd.open(name) as file:
                    yield from self._read_json_rows(file, name)
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            remediation = (
                "expected a complete zstd file; pipe uncompressed JSON Lines to -"
                if self._is_jsonl
                else "expected a complete gzip file for each column in -f"
            )
            raise InputError(f"cannot read {to_printable(name)}: {error}; {remediation}") from None

    def _read_column_rows(self, directory: Path) -> Iterator[Row]:
        paths = [directory / f"{column}.gz" for column in self.columns]
        with ExitStack() as stack:
            files = [_read_lines(stack.enter_context(gzip.open(path)), str(path)) for path in paths]
            row_count = 0
            for row in zip_longest(*files):
                if None not in row:
                    row_count += 1
                    yield row
                elif any(value.strip() for value in filter(None, row)):  # trailing blank lines are ignored
                    raise InputError(
                        f"{to_printable(paths[row.index(None)])} ends after {row_count} lines but other "
                        "columns are longer, so the rows may be misaligned; rewrite the columns "
                        "with a line feed after each value"
                    )

    def _read_json_rows(self, file: IO[bytes] | io.BufferedIOBase, name: str) -> Iterator[Row]:
        for number, raw_line in enumerate(_read_lines(file, name), 1):
            if name == STDIN:
                self._stdin_digest.update(raw_line + b"\n")
            if not raw_line.strip():
                continue
            try:
                line = _JsonRecord.model_validate_json(raw_line)
            except ValidationError as error:
                problem = error.errors()[0]
                cause = ": ".join(map(str, (*problem["loc"], problem["msg"])))
                raise InputError(
                    f"line {number} of {to_printable(name)}: {cause}; "
                    'expected one UTF-8 object per line, such as {"u": "http://example.org/", "text": "..."}'
                ) from None
            if line.text:
                yield encode_line(line.u or ""), b64encode(line.text.encode()), encode_line(line.id or "")
            else:
                self.counts["without_text"] += 1


def _read_lines(file: IO[bytes] | io.BufferedIOBase, name: str) -> Iterator[bytes]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError(
                f"line {number} of {to_printable(name)} exceeds the limit of {MAX_LINE_BYTES} bytes"
            )
        yield line.removeprefix(codecs.BOM_UTF8 if number == 1 else b"").rstrip(b"\r\n")


def read_input_names(listing: Path) -> Sequence[str]:
    """Read one path per line. Lines are decoded as file names, so that any locale works."""
    lines = listing.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    return [os.fsdecode(line.strip()) for line in lines if line.strip()]


def export_inputs(
    inputs: Inputs, destination: Destination, sharding: Sharding, on_row: Callable[[], object] = lambda: None
) -> Counter[str]:
    if not inputs.has_pipe:
        destination.check_scope(inputs.scope)
    staged_files = write_batches(
        inputs.iter_rows(sharding, on_row), [*inputs.columns, SOURCE], sharding, destination
    )
    counts = inputs.counts
    if counts["without_url"] + counts["without_text"] and not counts["documents"]:
        raise InputError("no record has both a URL and a text; in JSONL, their fields are `u` and `text`")
    counts.update(files=len(staged_files), files_written=len(staged_files))
    destination.publish(dict.fromkeys(staged_files, ""), staged_files, inputs.scope, counts)
    return counts
