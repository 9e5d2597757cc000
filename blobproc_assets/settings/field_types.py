"""Field types for settings, and the base class of every settings section."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_UNITS_S)})")


class Seconds(float):
    """A duration in Go's syntax: `300ms`, `1.5h`, `2h45m`."""

    @classmethod
    def parse(cls, raw_value: object) -> Seconds:
        if isinstance(raw_value, cls):
            return raw_value
        text = str(raw_value).strip().removeprefix("+")
        if text != "0" and not (text and not _TERM.sub("", text)):
            raise ValueError("expected a duration with a unit, such as 30s, 5m or 1h30m")
        return cls(sum(float(number) * _UNITS_S[unit] for number, unit in _TERM.findall(text)))

    def __str__(self) -> str:
        if 0 < self < 1:
            return f"{self * 1000:.9f}".rstrip("0").rstrip(".") + "ms"
        minutes, seconds = divmod(self, 60)
        hours, minutes = divmod(int(minutes), 60)
        prefix = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
        return prefix + f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


def _split_commas(raw_value: object) -> object:
    if isinstance(raw_value, str):
        raw_value = [raw_value]
    if isinstance(raw_value, list | tuple):
        return [word.strip() for item in raw_value for word in str(item).split(",") if word.strip()]
    return raw_value


def _to_absolute_path(path: Path) -> Path:
    return path.expanduser().absolute()


Duration = Annotated[float, BeforeValidator(Seconds.parse), AfterValidator(Seconds)]
"""A float in seconds. Declare defaults as `Seconds(30)`."""

StringList = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
"""A YAML list, a repeated flag, or comma-separated values."""

AbsolutePath = Annotated[Path, AfterValidator(_to_absolute_path)]


class Section(BaseModel):
    """Each field is a YAML key, a `BLOBPROC_*` variable and a flag; its description is their help."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True, defer_build=True
    )
