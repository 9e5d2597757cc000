"""Consistency of the files in deploy/ with the CLI and the settings."""

import asyncio
import re
import runpy
import shlex
from pathlib import Path

import httpx
import pytest
import yaml

from blobproc_assets.cli.parser import parse_arguments
from blobproc_assets.orchestration.instance import build_instance_config
from blobproc_assets.settings.keys import KEYS
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.web import server

DEPLOY = Path(__file__).parents[2] / "deploy"


def load_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def test_helm_values_match_the_instance_config_of_up():
    flags = {"catalog_url": "postgresql://db/a", "cluster.broker_url": "redis://db", "s3.endpoint": "s3:1"}
    expected, values = build_instance_config(load_settings(flags)), load_yaml("helm/values.yaml")
    additional_config = values["additionalInstanceConfig"]
    assert additional_config == {key: expected[key] for key in additional_config}
    assert values["runLauncher"]["config"]["customRunLauncher"] == expected["run_launcher"] | {"config": {}}
    queue = values["dagsterDaemon"]["runCoordinator"]["config"]["queuedRunCoordinator"]
    assert {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in queue.items()} == expected[
        "run_queue"
    ]


def test_helm_code_server_is_isolated_and_keeps_its_data_directory():
    [code_server] = load_yaml("helm/values.yaml")["dagster-user-deployments"]["deployments"]
    resources = {
        item["kind"]: item for item in yaml.safe_load_all((DEPLOY / "helm/workloads.yaml").read_text())
    }
    policy, claim = resources["NetworkPolicy"]["spec"], code_server["volumes"][0]["persistentVolumeClaim"]
    assert policy["podSelector"]["matchLabels"]["deployment"] == code_server["name"]
    assert policy["ingress"][0]["ports"] == [{"port": code_server["port"]}]
    assert claim["claimName"] == resources["PersistentVolumeClaim"]["metadata"]["name"]
    mount_path = code_server["volumeMounts"][0]["mountPath"]
    assert f"BLOBPROC_DATA_DIR={mount_path}\n" in (DEPLOY / "docker/Dockerfile").read_text()


def test_webserver_command_of_the_helm_chart_requires_the_token(tmp_path, monkeypatch):
    (workspace_file := tmp_path / "workspace.yaml").write_text("load_from: []")
    monkeypatch.setattr("sys.argv", ["", "-h", "127.0.0.1", "-p", "0", "-w", str(workspace_file)])
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    monkeypatch.setenv("BLOBPROC_DATA_DIR", str(tmp_path / "data"))
    status_codes = []

    def send_requests(app, listener, timeout_s):
        listener.close()
        for token in ("", (tmp_path / "data/token").read_text()):
            client = httpx.AsyncClient(transport=httpx.ASGITransport(app), auth=("user", token))
            status_codes.append(asyncio.run(client.get("http://localhost/server_info")).status_code)

    monkeypatch.setattr(server, "serve_app", send_requests)
    runpy.run_path(DEPLOY / "docker/dagster-webserver")
    assert status_codes == [401, 200]


@pytest.mark.parametrize("unit", sorted(DEPLOY.glob("systemd/*.service")), ids=lambda path: path.name)
def test_systemd_unit_runs_a_valid_command(unit):
    arguments = shlex.split(re.search("ExecStart=(.*)", unit.read_text())[1].removesuffix("$LANES"))
    assert parse_arguments(arguments[1:])[0].command.name == arguments[1]


def test_debian_settings_examples_are_valid(tmp_path, caplog):
    uncommented_yaml = re.sub(r"(?m)^# (?= *\w+:)", "", (DEPLOY / "debian/blobproc.yaml").read_text())
    (file := tmp_path / "blobproc.yaml").write_text(uncommented_yaml)
    assert load_settings(file=file).cluster.broker_url
    assert not caplog.records


def test_compose_sets_known_variables_and_publishes_only_blobproc():
    services = load_yaml("docker/compose.yaml")["services"]
    assert set(services["blobproc"]["environment"]) <= {key.variable for key in KEYS.values()}
    assert [name for name, service in services.items() if "ports" in service] == ["blobproc"]
