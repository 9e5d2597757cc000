import json
from unittest.mock import patch

import pytest

from blobproc_assets.cli import main


@pytest.fixture
def run_cli(installation, capsys):
    """Run a command in this process, and assert its exit code. Return its JSON, or both output streams."""

    def run_command(*arguments, exit_code=0):
        assert main([*map(str, arguments), "--data-dir", str(installation.settings.data_dir)]) == exit_code
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in arguments else output.out + output.err

    with patch("blobproc_assets.cli.configure_logging"):
        yield run_command
