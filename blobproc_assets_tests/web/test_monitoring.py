import json
import math
import re
import shutil
import threading
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from blobproc_assets.pipeline import lane_state
from blobproc_assets.web import metrics
from blobproc_assets.web.routes import monitoring
from blobproc_assets_tests.support import catalog_factory, pipeline_driver
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.web.client import create_client

DEPLOY = Path(__file__).parents[2] / "deploy"


def scrape_metrics(client):
    """Return sample values, keyed by metric name and label values."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def test_metrics_track_uploads_spool_and_catalog(installation):
    client = create_client(installation)
    old_metrics = scrape_metrics(client)
    pipeline_driver.receive_document(installation, b"queued")
    client.post("/spool", content=b"in the journal")
    client.post("/spool", content=b"")
    lane_state.pause_lane(installation.catalog, "ocr")
    new_metrics = scrape_metrics(client)
    expected_increases = {
        "blobproc_uploads_total 202": 1,
        "blobproc_uploads_total 400": 1,
        "blobproc_upload_bytes_total upload": 14,
        "blobproc_spool_files": 2,
        "blobproc_spool_bytes": 20,
        "blobproc_documents": 1,
        "blobproc_derivatives tei pending": 1,
        "blobproc_queued_documents local": 1,
        "blobproc_paused ocr": 1,
    }
    assert {name: new_metrics[name] - old_metrics[name] for name in expected_increases} == expected_increases
    assert new_metrics["blobproc_backlog_age_seconds local"] > new_metrics["blobproc_intake_age_seconds"] > 0


def test_dashboard_and_alerts_use_only_served_metrics(installation):
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(1))
    served_names = {name.split()[0] for name in scrape_metrics(create_client(installation))}
    panels = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
    groups = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    for queries in (
        [target["expr"] for panel in panels for target in panel["targets"]],
        [rule["expr"] for group in groups for rule in group["rules"]],
    ):
        assert set() < set(re.findall(r"blobproc_\w+", " ".join(queries))) <= served_names
    documentation = (DEPLOY.parent / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"`(blobproc_\w+)", documentation)) == served_names


def test_catalog_outage_keeps_health_and_spool_metrics(create_installation):
    client = create_client(
        create_installation({"catalog_url": f"postgresql://127.0.0.1:{find_free_port()}/down"})
    )
    assert client.get("/health").json() == {"status": "ok"}
    values = scrape_metrics(client)
    assert values["blobproc_catalog_up"] == 0
    assert values["blobproc_accepting_uploads"] == 1
    assert "blobproc_disk_free_bytes spool" in values
    assert "blobproc_documents" not in values
    assert client.get("/stats").status_code == client.get("/lookup").status_code == 503


def test_hung_catalog_uses_one_thread_and_reports_down(installation, monkeypatch):
    release_event, calls = threading.Event(), []
    monkeypatch.setattr(monitoring, "PROBE_TIMEOUT_S", 0.1)
    monkeypatch.setattr(metrics, "collect_catalog_metrics", lambda _: calls.append(1) or release_event.wait())
    with create_client(installation) as client:
        assert [scrape_metrics(client)["blobproc_catalog_up"] for _ in range(3)] == [0, 0, 0]
        release_event.set()
    assert len(calls) == 1


def test_health_needs_no_token_and_reports_cause(create_installation):
    client = create_client(
        create_installation({"server.addr": "0.0.0.0:8000", "server.min_free_disk_percent": 100})
    )
    del client.headers["Authorization"]
    response = client.get("/health")
    assert response.status_code == 503
    assert "--min-free-disk-percent" in response.json()["reason"]
    for path in ("/metrics", "/stats", "/lookup", f"/documents/{'0' * 40}", f"/documents/{'0' * 40}/text"):
        assert client.get(path).status_code == 401


def test_health_detects_unwritable_spool(installation):
    shutil.rmtree(installation.spool.root / ".blobproc")
    (installation.spool.root / ".blobproc").touch()
    assert "cannot write to the spool" in create_client(installation).get("/health").json()["reason"]


def test_time_until_full_uses_last_hour():
    trend = metrics.FreeSpaceTrend()
    assert (
        trend.estimate_time_until_full_s(1000, now=0)
        == trend.estimate_time_until_full_s(990, now=10)
        == math.inf
    )
    assert trend.estimate_time_until_full_s(900, now=100) == 900
    estimates = [trend.estimate_time_until_full_s(900, now) for now in range(115, 3900, 15)]
    assert estimates[-1] == math.inf
    assert trend.estimate_time_until_full_s(-5, now=3900) == 0
