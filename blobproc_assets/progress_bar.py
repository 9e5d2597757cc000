"""A progress bar on standard error: redrawn on a terminal or in a notebook, and otherwise logged as lines."""

import io
import sys
import threading
from typing import NoReturn

from tqdm import tqdm


class _Bar(tqdm):  # type: ignore[type-arg]  # generic only in the stubs
    _lock = threading.RLock()  # tqdm's default lock starts multiprocessing's resource tracker process


class _LineWriter(io.StringIO):
    """Writes each redraw as a line. tqdm's carriage returns would make one endless line in a log file."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr)
        return len(text)


def create_progress_bar(label: str, unit: str, unit_scale: bool = False) -> tqdm[NoReturn]:
    """The bar appears after a delay, so a quick command shows none."""
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return _Bar(
        desc=label,
        unit=unit,
        unit_scale=unit_scale,
        file=sys.stderr if is_interactive else _LineWriter(),
        delay=0.5 if is_interactive else 10,
        mininterval=0.1 if is_interactive else 10,
        maxinterval=60,
        miniters=0,
        smoothing=0,
        leave=False,
    )
