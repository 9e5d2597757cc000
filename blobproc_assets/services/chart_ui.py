"""The UI of `up`, under the command line that Dagster's Helm chart hard-codes for `dagster-webserver`."""

import argparse
from pathlib import Path

from blobproc_assets.logs import configure_logging
from blobproc_assets.orchestration import processes
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.settings.model import Address
from blobproc_assets.web.server import bind_socket


def main() -> None:
    # Any other option of the chart is an error, since ignoring `--read-only` would be unsafe.
    parser = argparse.ArgumentParser("dagster-webserver", add_help=False)
    parser.add_argument("-h", "--host", required=True)
    parser.add_argument("-p", "--port", required=True, type=int)
    parser.add_argument("-w", "--workspace", required=True, type=Path)
    arguments = parser.parse_args()
    address = Address(arguments.host, arguments.port)
    settings = load_settings({"server.ui_addr": str(address)})
    configure_logging(settings.log_file, settings.debug)
    settings.data_dir.mkdir(parents=True, exist_ok=True)  # for the token file
    processes.serve_workspace(arguments.workspace, settings, bind_socket(address, "--port"))
