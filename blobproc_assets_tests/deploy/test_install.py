"""Dependency pins, and the choice of interpreter by `make`."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from blobproc_assets.derive.producers import READER_LIBRARIES

ROOT = Path(__file__).parents[2]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize("library", [*READER_LIBRARIES, "lxml", "pycld2"])
def test_library_that_determines_a_derivative_is_pinned_to_the_tested_version(library):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    constraint = re.search(rf"(?m)^{library}==\S+", (ROOT / "constraints.txt").read_text())[0]
    assert constraint in dependencies


@pytest.fixture
def bin_directory(tmp_path):
    """A PATH entry with the script's utilities, and neither Python nor uv."""
    for program in ("cat", "dirname"):
        (tmp_path / program).symlink_to(shutil.which(program))
    return tmp_path


def find_python(bin_directory):
    script = ROOT / "deploy/find-python.sh"
    return subprocess.run([script], env={"PATH": bin_directory}, capture_output=True, text=True)


def test_versioned_interpreter_is_found_on_the_path(bin_directory):
    (interpreter := bin_directory / f"python{PYTHON_VERSION}").symlink_to(sys.executable)
    assert find_python(bin_directory).stdout == f"{interpreter}\n"


def test_missing_interpreter_fails_with_one_line(bin_directory):
    result = find_python(bin_directory)
    assert result.returncode == 1
    assert re.fullmatch(rf"blobproc needs Python {PYTHON_VERSION}: install .*\n", result.stderr)
