import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.declarations import COMMANDS
from blobproc_assets.cli.parser import parse_arguments


def capture_exit(capsys, *arguments):
    """Return the exit code and the output of a command line that ends in the parser."""
    with pytest.raises(SystemExit) as exit_info:
        parse_arguments(arguments)
    return exit_info.value.code, "".join(capsys.readouterr())


def test_setting_flags_are_accepted_before_and_after_command():
    arguments, flags = parse_arguments(
        shlex.split("--debug --s3-use-ssl=false --timeout=1m run -w 2 -k papers --grobid-max-filesize 9")
    )
    assert arguments.command.name == "run"
    assert arguments.paths == [str(Path("papers").absolute())]
    assert flags == {
        "debug": True,
        "s3.use_ssl": "false",
        "timeout": "1m",
        "processing.workers": "2",
        "processing.keep_spool": True,
        "grobid.max_file_size": "9",
    }


@pytest.mark.parametrize("command", COMMANDS.values(), ids=list(COMMANDS))
def test_help_examples_parse_into_valid_options(command):
    lines = [
        line for line in re.split(r"[|\n<>]|&&", command.example) if line.strip().startswith("blobproc ")
    ]
    examples = [parse_arguments(shlex.split(line, comments=True)[1:])[0] for line in lines]
    assert command in [arguments.command for arguments in examples]
    for arguments in examples:
        parse_options(arguments.command.options, arguments)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=list(COMMANDS))
def test_declared_handler_exists(command):
    assert callable(command.import_handler())


def test_flags_and_defaults_come_from_options_model():
    arguments, _ = parse_arguments(shlex.split("export -o out --language en --language de -n 4 --replace"))
    options = parse_options(arguments.command.options, arguments)
    expected = {"output": "out", "languages": ["en", "de"], "shard_bits": 4, "replace": True}
    assert options.model_dump(exclude_defaults=True) == expected


@pytest.mark.parametrize("topic", [(), ("run",)])
def test_help_command_equals_help_flag(capsys, topic):
    exit_code, output = capture_exit(capsys, "help", *topic)
    assert exit_code == 0
    assert output == capture_exit(capsys, *topic, "--help")[1]


@pytest.mark.parametrize("arguments", [("stats",), ("help", "stats")])
def test_unknown_command_is_named(capsys, arguments):
    exit_code, output = capture_exit(capsys, *arguments)
    assert exit_code == 1
    assert "unknown command 'stats'" in output


def test_parser_imports_no_handler_or_slow_library():
    program = "import sys, blobproc_assets.cli; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not modules & {"blobproc_assets.cli.commands", "sqlalchemy", "dagster", "httpx", "pymupdf"}
