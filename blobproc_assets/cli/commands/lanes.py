"""The commands `pause` and `resume`."""

from argparse import Namespace

from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.output import print_report
from blobproc_assets.errors import ExitCode
from blobproc_assets.installation import Installation
from blobproc_assets.operations import lanes
from blobproc_assets.options import PauseOptions, ResumeOptions
from blobproc_assets.settings.model import Settings


def pause_processing(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(PauseOptions, arguments, lanes=arguments.lanes + arguments.lane)
    with Installation(settings) as installation:
        return print_report(lanes.pause_lanes(installation, options))


def resume_processing(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(ResumeOptions, arguments, lanes=arguments.lanes + arguments.lane)
    with Installation(settings) as installation:
        return print_report(lanes.resume_lanes(installation, options))
