"""The whole stack: real processes, a real SeaweedFS and a fake GROBID."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets.pipeline.writer import compute_checksum
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.backends import format_flags, get_s3_settings
from blobproc_assets_tests.support.chaos import run_chaos
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.process_tree import is_alive
from blobproc_assets_tests.support.seaweedfs import SECRET_KEY
from blobproc_assets_tests.support.title_queries import assert_titles_are_found
from blobproc_assets_tests.support.workload import count_finished

REPOSITORY_ROOT = Path(__file__).parents[1]
TEI_STATS_QUERY = """{
    assetNodes(assetKeys: [{path: ["tei"]}]) { partitionStats { numMaterialized numFailed } }
}"""

pytestmark = pytest.mark.timeout(700)


def assert_all_processed(installation, paths):
    """Assert that each file has an intact object, or a failure reason, for every asset."""
    sha1s = {compute_sha1(path.read_bytes()) for path in paths}
    documents = list(derivatives.load_documents(installation.catalog, sha1s))
    assert len(documents) == len(paths)
    for document in documents:
        assert document.get_derivative(Asset.PDF).checksum == document.sha1
        for row in map(document.get_derivative, Asset):
            assert row.status != "pending", row
            assert row.status == "success" or row.reason, row
            if row.key:
                location = installation.layout.locate(row.asset, row.sha1, row.producer)
                assert compute_checksum(installation.store.get(location)) == row.checksum
    assert installation.spool.count_files() == 0


def list_corpus_pdfs(corpus, paper_step=1):
    return sorted((corpus / "hard").glob("*.pdf")) + sorted((corpus / "papers").glob("*.pdf"))[::paper_step]


def query_tei_partition_stats(service):
    return service.query_graphql(TEI_STATS_QUERY)["assetNodes"][0]["partitionStats"]


def test_sensor_processes_the_corpus_into_seaweedfs(corpus, blobproc, create_installation, seaweedfs):
    buckets = {"s3.default_bucket": "corpus", "s3.thumbnail_bucket": "corpus-thumbnails"}
    settings = get_s3_settings(seaweedfs) | buckets
    installation, paths = create_installation(settings), list_corpus_pdfs(corpus, paper_step=4)
    blobproc.flags += [*format_flags(settings), "--ocr-enabled=false", "-w", 2]
    with FakeGrobid() as grobid, blobproc.start_service("up", "--grobid-host", grobid.url) as service:
        for path in paths[::2]:
            service.upload(path.read_bytes())
        for path in paths[1::2]:
            (installation.spool.root / path.name).write_bytes(path.read_bytes())
        wait_until(lambda: count_finished(installation, "tei") == len(paths), 500, 1)
        status_counts = reports.get_status(installation)["derivatives"]["tei"]
        success_count = status_counts["success"]
        failure_count = len(paths) - success_count - status_counts["needs-ocr"]  # scans wait for OCR
        expected_stats = {"numMaterialized": success_count, "numFailed": failure_count}
        wait_until(lambda: query_tei_partition_stats(service) == expected_stats, 120, 1)
        children = service.process.children(recursive=True)
    assert service.process.returncode == 0
    assert not list(filter(is_alive, children))
    assert_all_processed(installation, paths)
    assert len(grobid.sha1s) == success_count
    output_paths = [service.log_path, *(path for path in blobproc.data_dir.rglob("*") if path.is_file())]
    assert not [path for path in output_paths if SECRET_KEY.encode() in path.read_bytes()]


def test_run_processes_the_corpus_into_the_local_store(
    corpus, blobproc, installation, create_installation, postgres_url
):
    paths = list_corpus_pdfs(corpus)
    blobproc("run", *paths, "--ocr-enabled=false", "-w", 2)
    assert_all_processed(installation, paths)
    assert_titles_are_found(installation, corpus / "papers")
    blobproc("move-catalog", "--catalog-url", postgres_url)
    assert_titles_are_found(create_installation({"catalog_url": postgres_url}), corpus / "papers")


def test_acknowledged_uploads_survive_kills_and_a_grobid_outage(tmp_path):
    receiver_faults = ("receiver", "all-processes")
    faults = (*receiver_faults, "run", "fork-server", "worker", "daemon", "grobid")
    report = run_chaos(tmp_path, 150, len(faults), seed=1, interval_s=3, fault_kinds=faults)
    assert report["errors"] == []
    assert report["fault_counts"] == dict.fromkeys(faults, 1)
    # The client waits for the receiver after a failure, so only uploads at the moment of a kill fail.
    assert len(report["upload_errors"]) <= 2 * len(receiver_faults), report["upload_errors"]
    assert report["acknowledged_count"] == 150 + report["extra_upload_count"] - len(report["upload_errors"])


def test_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=REPOSITORY_ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (tmp_path / "paper.pdf").write_bytes(samples.build_paper())
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    script = "import blobproc_assets.cli as cli; print(cli.__file__);"
    script += "cli.main('run paper.pdf --data-dir data'.split())"
    stdout = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert stdout.startswith(str(tmp_path / "site"))
    assert len(list(tmp_path.glob("data/store/*/*/*/*/*"))) == len(STORED_ASSETS)
