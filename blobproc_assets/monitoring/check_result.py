"""The result of one health check or `doctor` diagnostic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class CheckStatus(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILURE = "failure"


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    status: CheckStatus
    detail: str
    """For a warning or a failure, the cause and the remedy."""
    figures: Mapping[str, int | float] = field(default_factory=dict)
