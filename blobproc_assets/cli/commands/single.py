"""The command `single`."""

import signal
from argparse import Namespace
from functools import partial
from pathlib import Path

from blobproc_assets.cli.output import print_json, print_warning
from blobproc_assets.errors import BlobprocError, ExitCode
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets.settings.model import Settings
from blobproc_assets.workers.forked_call import call_with_limits


def print_document(arguments: Namespace, settings: Settings) -> ExitCode:
    path, limits = arguments.file, settings.limits
    if path.is_file() and (size := path.stat().st_size) > limits.max_file_size:
        raise BlobprocError(
            f"{path}: {Status.TOO_LARGE}: {size} bytes exceeds --max-file-size ({limits.max_file_size} bytes)"
        )
    result = call_with_limits(lambda: _parse_and_print(path, settings), settings.timeout, limits)
    if not isinstance(result, int):
        raise BlobprocError(f"{path}: {result.status}: the parser {result.reason}")
    return ExitCode(result)


def _parse_and_print(path: Path, settings: Settings) -> None:
    """Runs in a forked child, which the parent kills if MuPDF hangs. Only the child loads MuPDF."""
    from blobproc_assets.library import DEFAULT_ASSETS, is_ocr_available, process_pdf

    for signal_number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(signal_number, signal.SIG_DFL)
    assets = {*(settings.processing.assets or (*DEFAULT_ASSETS, Asset.MARKDOWN))} - {Asset.PDF}
    parse = partial(process_pdf, path, assets=assets, limits=settings.limits)
    try:
        result = parse(ocr=None)
        if Flag.NEEDS_OCR in result.flags and is_ocr_available(settings.ocr):
            result = parse(ocr=settings.ocr)
        if result.status is not Status.SUCCESS:
            raise BlobprocError(f"{path}: {result.status}: {result.reason}")
    except BlobprocError as error:
        print_warning(str(error))
        raise SystemExit(ExitCode.FAILED) from None
    for asset, derivative in result.derivatives.items():
        if derivative.status not in (Status.SUCCESS, Status.NOT_PDF):
            print_warning(f"{path}: no {asset}: {derivative.status}: {derivative.reason}")
    print_json(result.to_blobproc_dict())
