"""Launches each job from its form in Chromium. All cases share one `up`, which is slow to start."""

import json
import re
import threading
from collections import namedtuple

import httpx
import pytest

from blobproc_assets.importers.report import load_recent_reports
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.browser import leave_page, navigate_to, open_browser_page
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.pipeline_driver import finish_documents, receive_document
from blobproc_assets_tests.support.warc_builder import build_warc, site, write_file

__all__ = ["site"]

Case = namedtuple("Case", "job_name config status message")

OP_NAMES = {
    "adopt": "register_existing",
    "doctor": None,
    "export": "exports",
    "fetch": "imports",
    "forget": "delete_documents",
    "ingest": "ingest_files",
    "pause": "pause_lanes",
    "plan_rerun": "plan_outdated",
    "prune": "delete_copies",
    "rerun": "archive",
    "resume": "resume_lanes",
    "retry": "requeue_derivatives",
    "rollback": "restore",
    "send_weblinks": "crawl_requests",
    "trial": "compare_results",
    "verify": "verify_objects",
}
ASSET_JOBS = {"export", "rerun", "send_weblinks"}
JOBS_CHECKED_ON_RUN_PAGE = {"doctor", "forget"}
"""A run's page costs seconds of CPU, so the messages of the other jobs are read through GraphQL."""
STATUS_QUERY = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
EVENTS_QUERY = """query($id: ID!) { runOrError(runId: $id) { ... on Run { jobName eventConnection { events {
  ... on MessageEvent { message }
  ... on ExecutionStepFailureEvent { error { message } }
} } } } }"""
BACKFILLS_QUERY = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"


class DagsterUi:
    def __init__(self, service, page):
        self.service, self.page = service, page
        page.goto("/jobs")
        page.get_by_text("plan_rerun").wait_for()

    def launch_job(self, job_name, config):
        """Submit `config` through the job's form. Return the run id."""
        page, op_name = self.page, OP_NAMES[job_name]
        run_config = json.dumps({"ops": {op_name: {"config": config}}} if op_name else {})
        if job_name in ASSET_JOBS:
            navigate_to(page, f"/locations/blobproc/jobs/{job_name}")
            page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
            form, button_name = page.get_by_role("dialog"), "Materialize"
        else:
            navigate_to(page, f"/locations/blobproc/jobs/{job_name}/playground")
            form, button_name = page, "Launch Run"
        form.get_by_text("Config actions").wait_for()  # appears once the editor has validated its text
        if job_name == "rerun":
            select_first_partition(page, form)
        if op_name:
            with page.expect_response(lambda response: is_validation_of(response.request, run_config)):
                form.locator(".CodeMirror").evaluate(
                    "(node, text) => node.CodeMirror.setValue(text)", run_config
                )
        with page.expect_response(re.compile("op=LaunchPipelineExecution")) as launch:
            form.get_by_role("button", name=re.compile(f"{button_name}$")).click()
        if job_name in ASSET_JOBS:
            form.wait_for(state="hidden")
        else:
            page.wait_for_url("**/runs/*")
        return launch.value.json()["data"]["launchPipelineExecution"]["run"]["id"]

    def wait_for_run(self, run_id):
        """Return the final status."""

        def get_final_status():
            status = self.service.query_graphql(STATUS_QUERY, id=run_id)["runOrError"]["status"]
            return status in ("SUCCESS", "FAILURE", "CANCELED") and status

        return wait_until(get_final_status, 180, 0.5)

    def check_case(self, case):
        run_id = self.launch_job(case.job_name, case.config)
        leave_page(self.page)
        assert self.wait_for_run(run_id) == case.status
        run = self.service.query_graphql(EVENTS_QUERY, id=run_id)["runOrError"]
        assert run["jobName"] == case.job_name
        events = run["eventConnection"]["events"]
        assert case.message in "\n".join((event.get("error") or event)["message"] for event in events)
        if case.job_name in JOBS_CHECKED_ON_RUN_PAGE:
            navigate_to(self.page, f"/runs/{run_id}")
            self.page.get_by_text(case.message).first.wait_for(state="attached")


def select_first_partition(page, form):
    form.get_by_role("img", name="sort_by_alpha").wait_for()  # Loading the keys replaces the field.
    form.get_by_placeholder("Partition").click()
    with page.expect_response(re.compile("op=ConfigPartitionForAssetJobQuery")):
        page.get_by_role("menuitem").first.click()
    form.get_by_text("Generating configuration").wait_for(state="hidden")  # It overwrites the editor's text.


def is_validation_of(request, run_config):
    return "op=PreviewConfigQuery" in request.url and json.dumps(run_config)[1:-1] in request.post_data


def list_cases(directory, site_url, damaged_sha1, unwanted_sha1):
    """No case depends on another's result. Commands test most successes."""
    warc_path = write_file(directory / "a.warc.gz", build_warc(1))
    output = str(directory / "export")
    successes = [
        ("fetch", {"sources": [str(warc_path)]}, "is complete"),
        ("export", {"output": f"{output}-1", "sources": ["intact"]}, "Exported 1 document"),
        ("forget", {"sha1s": [unwanted_sha1]}, f"Forgot {unwanted_sha1}"),
    ]
    failures = [
        ("fetch", {"sources": [f"{site_url}/gone.warc.gz"]}, "had 1 failure"),
        ("ingest", {"paths": [str(directory / "gone")]}, str(directory / "gone")),
        ("retry", {"statuses": ["failed"]}, "choose from pending"),
        ("pause", {"lanes": ["everything"]}, "choose from local"),
        ("resume", {"lanes": ["everything"]}, "choose from local"),
        ("verify", {"sha1s": [damaged_sha1], "dry_run": True}, "originals lost: 1"),
        ("adopt", {"urlmap_file": str(directory / "gone.db")}, "gone.db"),
        ("plan_rerun", {"asset": "pdf"}, "never outdated"),
        ("trial", {"report": "report.txt"}, "an .html file"),
        ("rollback", {"since": "yesterday"}, "expected YYYY-MM-DD"),
        ("prune", {"since": "yesterday"}, "expected YYYY-MM-DD"),
        ("export", {"output": f"{output}-2", "sources": ["damaged"]}, "the store lacks 1 text"),
        ("send_weblinks", {"limit": -1}, "limit is -1"),
        ("forget", {"sha1s": ["a" * 40]}, "holds no document"),
        ("rerun", {"since": "yesterday"}, "expected YYYY-MM-DD"),
    ]
    return [
        Case(job_name, config, status, message)
        for status, rows in (("SUCCESS", successes), ("FAILURE", failures))
        for job_name, config, message in rows
    ]


def launch_lineage_backfill(ui, installation):
    for seed in (8, 9):  # for a single partition, Dagster launches a run instead of a backfill
        ui.service.upload(samples.build_paper(seed, page_count=1))
    wait_until(lambda: reports.get_status(installation)["derivatives"]["tei"] == {"success": 5}, 120)
    navigate_to(ui.page, "/assets/parquet_export?view=lineage&lineageScope=upstream&lineageDepth=5")
    ui.page.get_by_text("imports", exact=True).first.wait_for()
    ui.page.get_by_role("button", name="Materialize all").click()
    dialog = ui.page.get_by_role("dialog")
    dialog.get_by_role("button", name="All", exact=True).click()
    dialog.get_by_role("button", name="Launch").click()
    dialog.wait_for(state="hidden")


def check_lineage_backfill(ui, installation):
    def get_final_status():
        backfills = ui.service.query_graphql(BACKFILLS_QUERY)["partitionBackfillsOrError"]["results"]
        return backfills and backfills[0]["status"] != "REQUESTED" and backfills[0]["status"]

    assert wait_until(get_final_status, 180, 1) == "COMPLETED_SUCCESS"
    assert list((installation.settings.data_dir / "exports/parquet").glob("*.parquet"))


def check_trial_report(ui, sha1):
    """The run's page is not reloaded, so the link must arrive through the live log."""
    ui.wait_for_run(ui.launch_job("trial", {"sha1s": [sha1]}))
    link = ui.page.get_by_role("link", name="/blobproc/reports/")
    url = ui.service.ui_url + link.get_attribute("href")
    with ui.page.expect_popup() as popup:
        link.click()
    popup.value.get_by_text(sha1[:12]).first.wait_for()
    popup.value.close()
    assert httpx.get(url).status_code == 401
    assert sha1 in ui.service.client.get(url).text
    return url


def check_terminated_import(ui, installation, site):
    # The import waits for the response and then for `Retry-After`, so only the termination can end it.
    is_terminating = threading.Event()
    site.pages["/slow.warc.gz"] = lambda handler: (
        is_terminating.wait(180) and handler.send_page(503, {"Retry-After": 120}, b"")
    )
    run_id = ui.launch_job("fetch", {"sources": [f"{site.url}/slow.warc.gz"], "label": "slow"})
    wait_until(lambda: "/slow.warc.gz" in site.get_paths())
    ui.page.reload()  # A page that loaded before the run started offers only to force its termination.
    ui.page.get_by_role("button", name="Terminate").click()
    ui.page.get_by_role("dialog").get_by_role("button", name=re.compile("Terminate")).click()
    ui.page.get_by_text("Canceling").first.wait_for()
    is_terminating.set()
    assert ui.wait_for_run(run_id) == "CANCELED"
    states = [result.state for result in load_recent_reports(installation.catalog) if result.label == "slow"]
    assert states == ["cancelled"]


@pytest.mark.timeout(700)
def test_job_forms_launch_runs_with_expected_status_and_message(
    blobproc, installation, site, tmp_path, subtests
):
    sha1s = _, damaged_sha1, unwanted_sha1 = [
        receive_document(installation, samples.build_paper(seed, page_count=1), source=source)
        for seed, source in enumerate(("intact", "damaged", "unwanted"))
    ]
    finish_documents(installation, *sha1s)  # with built-in TEI, which is outdated once GROBID is configured
    flags = ["-w", 1, "--rerun-shard-digits", 1, "--crawl-url", f"{site.url}/save", "--crawl-api", "plain"]
    flags += ["--imports-timeout", "3m"]  # The terminated import must outlast a slow page load.
    site.pages["/save"] = b""
    with (
        FakeGrobid() as grobid,
        blobproc.start_service("up", "--grobid-host", grobid.url, *flags) as service,
        open_browser_page(service.ui_url, service.token) as page,
    ):
        ui = DagsterUi(service, page)
        launch_lineage_backfill(ui, installation)  # runs during the next two checks
        report_url = check_trial_report(ui, unwanted_sha1)
        with subtests.test("terminated import"):
            check_terminated_import(ui, installation, site)
        with subtests.test("Materialize all on the upstream lineage of an export"):
            check_lineage_backfill(ui, installation)

        for asset in (Asset.PDF, Asset.TEXT):
            installation.store.delete(installation.layout.locate(asset, damaged_sha1))
        for case in list_cases(tmp_path, site.url, damaged_sha1, unwanted_sha1):
            with subtests.test(f"{case.job_name}: {case.message}"):
                ui.check_case(case)
        assert unwanted_sha1 not in service.client.get(report_url).raise_for_status().text

        grobid.stop()
        with subtests.test("doctor without GROBID"):
            ui.check_case(Case("doctor", {}, "FAILURE", grobid.url))
