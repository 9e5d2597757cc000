"""Terminal output. Titles and URLs are untrusted, so control characters are replaced."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from blobproc_assets.errors import ExitCode
from blobproc_assets.formatting import format_counts, format_table
from blobproc_assets.operations.report import Report

type Outcomes = Mapping[str, Mapping[str, int]]
"""Document counts by asset and outcome."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""With the bidirectional overrides, which make a name display as another."""
# A spreadsheet may split at a semicolon instead of the comma, and then starts a cell after it.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")


def print_line(line: str = "") -> None:
    print(_CONTROL_CHARACTERS.sub("\ufffd", line))


def print_warning(line: str) -> None:
    print("blobproc: " + _CONTROL_CHARACTERS.sub("\ufffd", line), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def to_single_line(text: str) -> str:
    """Replace line breaks too, with which untrusted `text` could pose as further lines of output."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text).replace("\n", "\ufffd")


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a list as its items, separated by spaces. An apostrophe keeps text from being a formula."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        cells = (" ".join(cell) if isinstance(cell, list) else str(cell) for cell in row)
        writer.writerow(_FORMULA_START.sub("'", to_single_line(cell)) for cell in cells)


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    for line in format_table(rows, indent):
        print_line(line)


def print_outcomes(outcomes: Outcomes) -> None:
    print_table((asset, format_counts(counts)) for asset, counts in outcomes.items())


def print_report(report: Report[Any], as_json: bool = False, outcomes: Outcomes | None = None) -> ExitCode:
    """Print `report`, and the `outcomes` of the documents that the command processed afterwards."""
    if as_json:
        data = to_jsonable_python(report.data)
        print_json(data if outcomes is None else data | {"outcomes": outcomes})
    else:
        print_line(report.message)
        for title, rows in report.tables.items():
            if rows:
                print_line(f"{title}:")
                print_table([list(rows[0]), *(list(row.values()) for row in rows)], "  ")
        print_outcomes(outcomes or {})
    return print_errors(report)


def print_errors(report: Report[Any]) -> ExitCode:
    """Print the warnings and the error of `report` to standard error, and return its exit code."""
    sys.stdout.flush()  # keeps the order when both streams go to one file
    for line in (*report.warnings, *report.error.splitlines()):
        print_warning(line)
    return ExitCode.FAILED if report.error else ExitCode.OK
