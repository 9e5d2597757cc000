"""Converts errors, signals and a closed output pipe to exit codes."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from blobproc_assets.cli.output import print_warning
from blobproc_assets.errors import BlobprocError, ExitCode


def run_with_exit_code(function: Callable[[], ExitCode | None]) -> int:
    """Print a BlobprocError or OSError as one message. `--debug` adds the traceback."""
    try:
        exit_code = function()
        sys.stdout.flush()
        return exit_code or ExitCode.OK
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.OK
    except (BlobprocError, OSError) as error:
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        print_warning(str(error))
        return ExitCode.FAILED


@contextmanager
def stop_on_signals(stop_event: threading.Event) -> Iterator[None]:
    """Set `stop_event` on SIGINT or SIGTERM. Repeating the signal terminates the process."""

    def handle_signal(number: int, _: object) -> None:
        stop_event.set()
        signal.signal(number, signal.SIG_DFL)
        print_warning("stopping after the documents in progress; run the command again to resume")

    previous_handlers = {
        number: signal.signal(number, handle_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
