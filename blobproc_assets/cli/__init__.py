"""The command line: parses arguments, calls a handler, and prints its result."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from blobproc_assets.cli.archive_guard import guard_archive
from blobproc_assets.cli.command import Command
from blobproc_assets.cli.exit_handling import run_with_exit_code
from blobproc_assets.cli.parser import parse_arguments
from blobproc_assets.errors import ExitCode
from blobproc_assets.logs import configure_logging
from blobproc_assets.settings.loading import load_settings


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(20_000)  # imports allocate many objects and little garbage
    atexit.register(gc.freeze)  # skips the full collection at interpreter exit
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # plugin discovery reads every package
    arguments, flags = parse_arguments(sys.argv[1:] if argv is None else argv)

    def run_command() -> ExitCode | None:
        configure_logging(None, debug=False)
        settings = load_settings(flags, arguments.config)
        configure_logging(settings.log_file, settings.debug)
        command: Command = arguments.command
        arguments.data_dir = settings.data_dir  # for messages, as the guard may substitute a temporary one
        with guard_archive(arguments, settings) as guarded_settings:
            return command.import_handler()(arguments, guarded_settings)

    return run_with_exit_code(run_command)
