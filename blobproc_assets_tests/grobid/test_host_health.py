import socket
import time
from dataclasses import replace

import pymupdf
import pytest
from pydantic import ValidationError

from blobproc_assets.grobid.concurrency_limit import ConcurrencyLimit
from blobproc_assets.grobid.host_health import HostReport, HostState, probe_hosts
from blobproc_assets.grobid.probe_pdf import PROBE_PDF
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.grobid.memory_state import MemorySharedState
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.fake_grobid import FakeGrobid


@pytest.mark.parametrize("version", ["0.7.3", "0.8.2", "0.9.1-SNAPSHOT"])
def test_probe_reads_version_of_each_release(version):
    with FakeGrobid(version=version) as grobid:
        reports = probe_hosts(GrobidSettings(host=grobid.url))
    assert reports == [HostReport(grobid.url, True, version, f"grobid/{version} consolidate=0")]
    assert grobid.probe_count == 0


def test_unusable_host_report_names_remediation():
    with FakeGrobid(version="0.9.0") as unhealthy:
        unhealthy.alive = False
        urls = [unhealthy.url, f"{unhealthy.url}/api", f"127.0.0.1:{find_free_port()}"]
        reports = probe_hosts(GrobidSettings(host=urls))
    assert [report.usable for report in reports] == [False] * 3
    for report, remediation in zip(reports, ["its log", "without /api", "Start GROBID"], strict=True):
        assert remediation in report.problem


def test_unresponsive_host_is_unusable():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        [report] = probe_hosts(GrobidSettings(host=f"127.0.0.1:{listener.getsockname()[1]}"), timeout_s=0.2)
    assert not report.usable
    assert report.problem


def test_host_in_backoff_must_pass_probe_to_become_usable():
    shared_state, state = MemorySharedState(), HostState().with_backoff("probe failed", 50)
    with FakeGrobid(failure="PDFALTO_CONVERSION_FAILURE") as grobid:
        settings = GrobidSettings(host=grobid.url)
        assert probe_hosts(settings, shared_state)[0].usable
        assert not probe_hosts(settings, shared_state, always_probe=True)[0].usable
        shared_state.save_host(grobid.url, state.to_json())
        assert "probe failed" in probe_hosts(settings, shared_state)[0].problem
        shared_state.save_host(grobid.url, replace(state, backoff_until=0).to_json())
        assert "PDFALTO" in probe_hosts(settings, shared_state)[0].problem
        grobid.failure = None
        assert probe_hosts(settings, shared_state)[0].usable


def test_stored_state_round_trips_with_released_keys():
    stored_state = {
        "capacity": {"refusals": 1, "limit": 4.0, "streak": 2},
        "strikes": 3,
        "resting_until": 12.5,
        "problem": "probe failed",
        "suspects": ["ab"],
    }
    state = HostState.from_json(stored_state)
    assert state == HostState(ConcurrencyLimit(1, 4.0, 2), 3, 12.5, "probe failed", ("ab",))
    assert state.to_json() == stored_state


def test_backoff_from_skewed_clock_is_ignored():
    assert HostState(backoff_until=time.time() + 86_400).backoff_remaining_s == 0


def test_state_merge_keeps_changes_of_other_runs():
    old_state = HostState(suspects=("cleared",))
    stored_state = replace(old_state, suspects=("cleared", "theirs")).with_backoff("connection reset", 2)
    merged_state = stored_state.with_changes(old_state, replace(old_state, suspects=("ours",)))
    assert merged_state.suspects == ("theirs", "ours")
    assert merged_state.health_error == "connection reset"


def test_probe_pdf_is_valid_and_has_text():
    with pymupdf.open(stream=PROBE_PDF) as document:
        assert not document.is_repaired
        assert "the server is at fault" in document[0].get_text()


def test_host_urls_are_normalized_and_deduplicated():
    assert GrobidSettings(host="one:8070,http://one:8070/,https://two/grobid").host == (
        "http://one:8070",
        "https://two/grobid",
    )


@pytest.mark.parametrize(
    "url", ["ftp://host", "http://", "host:port", "http://u:hunter/2@host", "a b", "http://u:1/hunter@h"]
)
def test_invalid_url_error_hides_password(url):
    with pytest.raises(ValidationError) as raised:
        GrobidSettings(host=url)
    assert "hunter" not in str(raised.value)
