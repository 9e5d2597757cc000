"""The argument parser. A setting's flag is accepted before or after the command."""

import argparse
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from blobproc_assets.cli.command import Command
from blobproc_assets.cli.declarations import COMMAND_GROUPS, COMMANDS
from blobproc_assets.errors import ExitCode
from blobproc_assets.settings.keys import KEYS, SettingKey

_COMMON_SETTINGS = ("data_dir", "spool_dir", "s3.endpoint", "grobid.host", "timeout", "log_file", "debug")
_SETTINGS_HINT = (
    "Each setting is a flag, a BLOBPROC_* variable and a YAML key: see `blobproc config --show-defaults`."
)
_BOOLEAN_ASSIGNMENT = re.compile(r"(--?[\w-]+)=(true|false|1|0)", re.IGNORECASE)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(ExitCode.FAILED, f"{self.prog}: {message}; see `{self.prog} --help`\n")


class _VersionAction(argparse.Action):
    def __call__(self, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # slow to import

        print(f"blobproc version {version('blobproc')}")
        sys.exit()


def parse_arguments(argv: Sequence[str]) -> tuple[argparse.Namespace, dict[str, object]]:
    """Return the command's arguments, and the settings that were given as flags, by key."""
    settings_parser = Parser(prog="blobproc", add_help=False)
    _add_settings(settings_parser, KEYS.values())
    boolean_flags, argv = _extract_boolean_assignments(argv)
    setting_values, argv = settings_parser.parse_known_args(argv)
    flags = vars(setting_values) | boolean_flags

    if argv[:1] == ["help"]:  # as in the Go blobproc
        argv = [*argv[1:2], "--help"]
    if not argv or argv[0] not in COMMANDS:
        _exit_without_command(argv)
    command = COMMANDS[argv[0]]
    namespace = argparse.Namespace(command=command, config=flags.pop("config", None))
    return _build_command_parser(command).parse_args(argv[1:], namespace), flags


def _extract_boolean_assignments(argv: Sequence[str]) -> tuple[dict[str, object], list[str]]:
    """Return the settings in Go's `--keep=false` syntax, which argparse rejects, and the other arguments."""
    key_by_flag = {flag: key.name for key in KEYS.values() if key.is_switch for flag in key.flags}
    values: dict[str, object] = {}
    remaining_arguments = []
    for argument in argv:
        if (match := _BOOLEAN_ASSIGNMENT.fullmatch(argument)) and match[1] in key_by_flag:
            values[key_by_flag[match[1]]] = match[2]
        else:
            remaining_arguments.append(argument)
    return values, remaining_arguments


def _exit_without_command(argv: Sequence[str]) -> NoReturn:
    """Print the version, the list of commands, or a usage error."""
    sections = ["Receives PDFs, and extracts text, Markdown, a thumbnail and TEI into S3 or a directory."]
    for title, commands in COMMAND_GROUPS.items():
        sections.append("\n".join([f"{title}:", *(f"  {item.name:<15}{item.summary}" for item in commands)]))
    parser = Parser(
        prog="blobproc",
        usage="blobproc COMMAND [options]",
        description="\n\n".join(sections),
        epilog=_format_epilog("blobproc up\ncurl --data-binary @paper.pdf localhost:8000/spool"),
    )
    parser.add_argument("-v", "--version", action=_VersionAction, nargs=0, help="print the version")
    _add_settings(parser, _select_keys(_COMMON_SETTINGS))
    if argv and not argv[0].startswith("-"):
        parser.error(f"unknown command {argv[0]!r}")
    parser.parse_args(argv)
    parser.print_help()
    sys.exit()


def _build_command_parser(command: Command) -> Parser:
    parser = Parser(
        prog=f"blobproc {command.name}",
        description=f"{command.summary}.\n\n{command.description}".strip(),
        epilog=_format_epilog(command.example),
    )
    command.add_arguments(parser)
    _add_settings(parser, _select_keys(("data_dir", *command.settings)))
    return parser


def _format_epilog(example: str) -> str:
    return f"example:\n{textwrap.indent(example, '  ')}\n\n{_SETTINGS_HINT}"


def _select_keys(names: Sequence[str]) -> list[SettingKey]:
    """Each of `names` is a key or a section."""
    return [key for key in KEYS.values() if key.name in names or key.path[0] in names]


def _add_settings(parser: argparse.ArgumentParser, keys: Iterable[SettingKey]) -> None:
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    group.add_argument("--config", type=Path, metavar="FILE", help="YAML file; by default blobproc.yaml")
    for key in keys:
        keywords: dict[str, Any] = {"action": "store_true"}
        if not key.is_switch:
            metavar = key.path[-1].split("_")[-1].upper()
            keywords = {"action": "append" if key.is_list else "store", "metavar": metavar}
        help_text = (key.field.description or "").replace("%", "%%")
        group.add_argument(*key.flags, dest=key.name, help=help_text, **keywords)
