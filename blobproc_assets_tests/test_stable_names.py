"""Names that are also data: scripts, stored rows or Dagster's history depend on their spelling."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

import blobproc_assets
from blobproc_assets.catalog.rows import DerivativeRow, ReasonCode
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.cli import main
from blobproc_assets.exports.output_directory import Manifest
from blobproc_assets.grobid.host_health import HostState
from blobproc_assets.importers.events import Problem, Skipped
from blobproc_assets.models import Asset, Capture, Lane, Receipt
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.pipeline import lane_state
from blobproc_assets.settings.keys import KEYS
from blobproc_assets_tests.support.pipeline_driver import receive_document
from blobproc_assets_tests.web.client import create_client

COMMANDS = """adopt check config doctor export fetch forget imports move-catalog pause prune rerun resume
    retry rollback run send-weblinks serve shard-id show single status token truncated up verify weblinks
    worker"""
JOBS = """adopt check_health doctor export fetch forget ingest observe_grobid pause plan_rerun process prune
    rerun resume retry rollback send_weblinks tika_async trial verify"""
SENSORS = "finished_imports grobid_lane housekeeping new_weblinks ocr_lane spool tika_queue"
SCHEDULES = "check_health_schedule observe_grobid_schedule"
ASSETS = """archive_health crawl_requests giashard_export grobid_version imports jsonl_export metadata
    metadata_shards parquet_export pdf spool tei tei_shards text text_shards thumbnail thumbnail_shards
    weblinks weblinks_shards markdown markdown_shards"""
SETTINGS = {
    "": "data_dir spool_dir store catalog_url timeout debug log_file",
    "server.": """addr ui_addr token no_token timeout access_log urlmap_file urlmap_header max_upload_size
        min_free_disk_percent""",
    "s3.": """endpoint access_key secret_key default_bucket thumbnail_bucket use_ssl region addressing_style
        signature_version ca_file timeout""",
    "grobid.": """host mode max_file_size timeout max_requests consolidate_header consolidate_citations
        consolidate_funders""",
    "processing.": "workers keep_spool settle batch_size runs window lease",
    "limits.": "max_file_size max_pages max_memory total_memory",
    "ocr.": "enabled languages detect_language workers timeout page_timeout max_pixels",
    "imports.": """max_size threads connections timeout retries backpressure_timeout url_timeout delay
        user_agent allow_private archive_url archive_keys directories""",
    "cdx.": "max_post_size processes",
    "crawl.": "url api access_key secret_key token per_minute timeout",
    "tika.": "fetchers emitters on_exists queue_size workers max_requests",
    "export.": "dir suffix_list",
    "checks.": "max_backlog_age max_failure_percent min_coverage_percent sample",
    "cluster.": "broker_url dagster_url",
    "rerun.": "max_worse_percent shard_digits",
}
STATE_NAMESPACES = """adoption doctor foreign-assets grobid-holders grobid-hosts grobid-mode identity
    last-replacement moves pauses pending-takedowns rates recent-reruns replacing-recipes rests store
    search-backfill tombstone-sync waits"""
SERIALIZED_FIELDS = {
    Receipt: "sha1 size capture priority",
    Capture: """source url captured_at declared_type record_id warc warc_offset warc_length truncated
        holds_original""",
    Problem: "where reason offset line url is_damage",
    Skipped: "reason where detail",
}


@pytest.mark.parametrize("name", COMMANDS.split())
def test_command_name_is_stable(name, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([name, "--help"])
    assert exit_info.value.code == 0
    assert f"usage: blobproc {name} " in capsys.readouterr().out


@pytest.mark.parametrize(("prefix", "names"), SETTINGS.items(), ids=list(SETTINGS))
def test_setting_keys_are_stable(prefix, names):
    assert {prefix + name for name in names.split()} <= KEYS.keys()


def test_dagster_definition_names_are_stable(create_installation, tmp_path):
    optional_features = {
        "grobid.host": "http://127.0.0.1:9",
        "crawl.url": "http://127.0.0.1:9",
        "tika.fetchers": f"in={tmp_path / 'in'}",
        "tika.emitters": f"out={tmp_path / 'out'}",
    }
    repository = build_definitions(create_installation(optional_features).settings).get_repository_def()
    asset_names = {key.to_user_string() for key in repository.asset_graph.get_all_asset_keys()}
    assert set(JOBS.split()) <= set(repository.job_names)
    assert set(SENSORS.split()) <= {sensor.name for sensor in repository.sensor_defs}
    assert set(SCHEDULES.split()) <= {schedule.name for schedule in repository.schedule_defs}
    assert set(ASSETS.split()) <= asset_names


@pytest.mark.parametrize(("record_type", "names"), SERIALIZED_FIELDS.items())
def test_serialized_field_names_are_stable(record_type, names):
    assert set(names.split()) <= {field.name for field in fields(record_type)}


def test_manifest_parses_stored_json():
    stored_json = (
        '{"complete": true, "scope": ["a"], "counts": {"files": 1}, "files": [["part-0", "m", "f"]]}'
    )
    manifest = Manifest.model_validate_json(stored_json)
    assert manifest.complete
    assert manifest.scope == ["a"]
    assert manifest.counts == {"files": 1}
    assert manifest.files == [("part-0", "m", "f")]


def test_grobid_host_state_parses_stored_json():
    stored_json = {"capacity": {"refusals": 1, "limit": 4.0, "streak": 2}, "suspects": ["ab"]}
    state = HostState.from_json(stored_json)
    assert state.capacity.limit == 4
    assert state.suspects == ("ab",)


def test_each_state_namespace_is_declared_once_under_its_stored_name():
    sources = "".join(path.read_text() for path in Path(blobproc_assets.__file__).parent.rglob("*.py"))
    names = re.findall(r'StateNamespace(?:\[.*?\])?\(\s*"([^"]+)"', sources)
    assert len(names) == len(set(names))
    assert set(STATE_NAMESPACES.split()) <= set(names)


def test_stored_lane_state_is_read(installation):
    catalog = installation.catalog
    StateNamespace("pauses", dict).save(catalog, "ocr", {"reason": "disk full", "by_itself": True})
    StateNamespace("rests", dict).save(catalog, "local", {"rest_s": 5, "until": 2**33, "reason": "no S3"})
    StateNamespace("grobid-mode", object).save(catalog, "up", None)
    assert lane_state.load_pauses(catalog)["ocr"].is_outage
    assert "no S3" in lane_state.get_lane_backoff(catalog, Lane.LOCAL).reason
    assert lane_state.get_grobid_mode(catalog, installation.settings.grobid) is None


@pytest.mark.parametrize(
    ("reason", "expected_code"),
    [
        (
            "the original is not in the spool, the store or its WARC, or is damaged; send the document again",
            ReasonCode.ORIGINAL_MISSING,
        ),
        ("not adopted: the buckets had none; send the document to have it made", ReasonCode.NOT_ADOPTED),
        ("the stored original was missing or altered", None),
    ],
)
def test_stored_reason_is_recognized(reason, expected_code):
    assert DerivativeRow("a" * 40, Asset.TEXT, reason=reason).reason_code is expected_code


@pytest.mark.parametrize("path", ["/stats", "/lookup", "/metrics", "/health", "/spool", "/tika"])
def test_fixed_route_is_not_shadowed_by_cdx_collection_route(installation, path):
    installation.create_directories()
    receive_document(installation, b"%PDF-1.4")
    assert create_client(installation).get(path).status_code == 200
