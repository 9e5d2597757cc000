"""The result of an operation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

type TableRow = Mapping[str, str | int | float | bool | None]


@dataclass(frozen=True, slots=True)
class Report[Data]:
    message: str
    data: Data
    """What `--json` prints."""
    tables: Mapping[str, Sequence[TableRow]] = field(default_factory=dict)
    """By title. A takedown deletes the rows with its `sha1` from Dagster's history, so a document's title
    or text belongs in such a row and never in `message`."""
    warnings: Sequence[str] = ()
    error: str = ""
    """If not empty, the command exits with 1 and the run fails."""
