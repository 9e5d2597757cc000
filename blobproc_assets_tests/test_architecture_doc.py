"""docs/architecture.md names only functions and packages that exist."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text()


def get_section(title):
    return PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def list_steps(title):
    return re.findall(r"^\| `([\w.]+)` \| `([\w.]+)` \|", get_section(title), re.MULTILINE)


PATH_STEPS = list_steps("The path of one PDF")


def test_path_leads_from_the_receiver_to_the_commit():
    assert PATH_STEPS[0] == ("web.uploads", "UploadHandler.receive_upload")
    assert ("pipeline.committer", "commit_results") in PATH_STEPS


@pytest.mark.parametrize(("module", "qualified_name"), PATH_STEPS + list_steps("OCR"))
def test_function_on_the_path_exists(module, qualified_name):
    scope = ast.parse((ROOT / "blobproc_assets" / f"{module.replace('.', '/')}.py").read_text())
    for name in qualified_name.split("."):
        definitions = {
            node.name: node
            for node in ast.walk(scope)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        }
        assert name in definitions
        scope = definitions[name]


def test_package_table_matches_the_import_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    first_cells = re.findall(r"^\| (`.*?) \|", get_section("Packages"), re.MULTILINE)
    assert [cell.replace("`", "").replace(",", " |") for cell in first_cells] == contracts[0]["layers"]
