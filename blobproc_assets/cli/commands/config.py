"""The commands `config` and `token`."""

from argparse import Namespace

from blobproc_assets.cli import settings_output
from blobproc_assets.cli.output import print_json, print_line
from blobproc_assets.errors import InputError
from blobproc_assets.settings.loading import find_file
from blobproc_assets.settings.model import Settings
from blobproc_assets.web.access_token import load_token, uses_generated_token


def print_config(arguments: Namespace, settings: Settings) -> None:
    if arguments.json:
        print_json(settings_output.get_masked_values(Settings() if arguments.show_defaults else settings))
    elif arguments.show_defaults:
        print_line(settings_output.format_settings_reference())
    else:
        path = find_file(arguments.config)
        print_line(f"Config file: {path or 'none found; using flags, variables and defaults'}")
        if not arguments.show_file:
            print_line(settings_output.format_effective_settings(settings))


def print_token(_: Namespace, settings: Settings) -> None:
    if uses_generated_token(settings) and not settings.data_dir.is_dir():
        raise InputError(
            f"there is no data directory {settings.data_dir}; start `blobproc up`, or pass its --data-dir"
        )
    print(load_token(settings))
