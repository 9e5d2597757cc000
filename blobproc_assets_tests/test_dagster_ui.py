"""The Dagster UI of `blobproc up`, in Chromium. One test covers it all, since `up` is slow to start."""

import os
import re
from pathlib import Path

import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.browser import leave_page, navigate_to, open_browser_page
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import load_derivative, read_stored

MARKUP_TITLE = "<b>Bold</b> and [a link](http://example.org) **here**"
BACKFILLS_QUERY = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
RUNS_QUERY = "{ runsOrError { ... on Runs { results { status tags { key value } } } } }"


def save_screenshot(page, name):
    """BLOBPROC_TEST_PICTURES names the output directory of the screenshots for the docs."""
    if directory := os.environ.get("BLOBPROC_TEST_PICTURES"):
        page.wait_for_timeout(3000)
        wait_until(lambda: not page.get_by_text("Loading").count())
        page.screenshot(path=Path(directory, f"{name}.png"))


def write_documented_asset(directory):
    documentation = (Path(__file__).parents[1] / "docs/extending.md").read_text()
    module_path = directory / "my_assets.py"
    module_path.write_text(re.search(r"```python\n(.*?)```", documentation, re.DOTALL)[1])
    return module_path


def check_materialized_partition(page, installation, sha1):
    page.goto(f"/assets/thumbnail?view=partitions&partition={sha1}")
    page.get_by_text(load_derivative(installation, sha1, "thumbnail").key).wait_for()
    wait_until(lambda: page.get_by_alt_text("first page").evaluate("image => image.naturalWidth") == 180)
    artifact_url = page.get_by_role("link", name="thumbnail", exact=True).last.get_attribute("href")
    assert page.request.get(artifact_url).body() == read_stored(installation, sha1, "thumbnail")
    navigate_to(page, f"/assets/metadata?view=partitions&partition={sha1}")
    page.get_by_text("<b>Bold</b> and [a link](http://example.org)").wait_for()


def check_failed_partition(page, sha1):
    navigate_to(page, "/assets/text")
    page.get_by_role("row", name=re.compile("archive: encrypted.* 1$")).wait_for()
    navigate_to(page, f"/assets/text?view=partitions&partition={sha1}")
    for text in ("Failed (2)", "Materialized (3)", "the PDF needs a password", "Upload a copy without"):
        page.get_by_text(text).wait_for()
    page.get_by_text("Failed", exact=True).wait_for()
    save_screenshot(page, "failed-partition")
    page.get_by_role("link", name="document page").click()
    page.wait_for_url(f"**/blobproc/lookup?q={sha1}")
    page.get_by_text("the PDF needs a password").first.wait_for()


def check_lineage(page):
    page.goto("/assets/tei?view=lineage&lineageScope=neighbors")
    for neighbor in ("pdf", "grobid_version", "tei_shards"):
        page.get_by_text(neighbor, exact=True).first.wait_for()
    save_screenshot(page, "lineage")


def launch_backfill(page, asset, selection):
    navigate_to(page, f"/assets/{asset}?view=partitions")
    page.get_by_role("button", name=re.compile("Materialize")).first.click()
    page.get_by_role("button", name=selection, exact=True).click()
    save_screenshot(page, f"backfill-{selection.lower()}")
    with page.expect_response(lambda response: "LaunchPartitionBackfill" in response.url):
        page.get_by_role("button", name=re.compile("Launch")).click()
    page.get_by_role("dialog").wait_for(state="hidden")
    leave_page(page)


def list_backfill_statuses(up):
    return [
        result["status"]
        for result in up.query_graphql(BACKFILLS_QUERY)["partitionBackfillsOrError"]["results"]
    ]


def wait_until_idle(up):
    """Wait until no run is unfinished, and return all runs. A schedule can start one at any time."""

    def list_runs_if_finished():
        runs = up.query_graphql(RUNS_QUERY)["runsOrError"]["results"]
        return {run["status"] for run in runs} <= {"SUCCESS", "FAILURE", "CANCELED"} and runs

    return wait_until(list_runs_if_finished, 180, 0.5)


@pytest.mark.timeout(600)
def test_ui_shows_partitions_and_launches_backfills(blobproc, installation, tmp_path):
    flags = ["--rerun-shard-digits", 1, "-w", 1, "--assets-module", write_documented_asset(tmp_path)]
    with (
        FakeGrobid(version="0.8.1") as grobid,
        blobproc.start_service("up", "--grobid-host", grobid.url, *flags) as up,
        open_browser_page(up.ui_url, up.token) as page,
    ):
        sha1s = [up.upload(samples.build_paper(seed, title=MARKUP_TITLE)) for seed in range(3)]
        bad_sha1s = [up.upload(samples.build_encrypted_pdf()), up.upload(b"%PDF-1.4\nbroken")]
        expected_counts = {"success": 3, "encrypted": 1, "parse-error": 1}
        wait_until(lambda: reports.get_status(installation)["derivatives"]["tei"] == expected_counts, 180)
        user_locations = [installation.layout.locate_user_asset("first_page", sha1) for sha1 in sha1s]
        wait_until(lambda: all(map(installation.store.get_size, user_locations)), 180)
        wait_until_idle(up)  # A run logs its events after it commits to the catalog.
        old_documents = list(derivatives.load_documents(installation.catalog, sha1s))
        check_materialized_partition(page, installation, sha1s[0])
        check_failed_partition(page, bad_sha1s[0])
        check_lineage(page)

        grobid.version = "0.8.2"
        grobid.requests.clear()
        launch_backfill(page, "tei_shards", "All")
        launch_backfill(page, "text", "Failed")
        expected_statuses = ["COMPLETED_FAILED", "COMPLETED_SUCCESS"]  # The bad documents fail again.
        wait_until(lambda: list_backfill_statuses(up) == expected_statuses, 300, interval_s=1)
        runs = wait_until_idle(up)
        page.goto(f"/assets/tei?view=partitions&partition={sha1s[0]}")
        page.get_by_text("grobid/0.8.2").first.wait_for()

    assert {run["status"] for run in runs} == {"SUCCESS"}
    run_tags = [{tag["key"]: tag["value"] for tag in run["tags"]} for run in runs]
    backfill_tag_values = {
        value for tags in run_tags if "dagster/backfill" in tags for value in tags.values()
    }
    assert backfill_tag_values & {*sha1s, *bad_sha1s} == set(bad_sha1s)
    assert sorted(grobid.sha1s) == sorted(sha1s)
    for old_document, new_document in zip(
        old_documents, derivatives.load_documents(installation.catalog, sha1s), strict=True
    ):
        changed_assets = [
            asset
            for asset in Asset
            if old_document.get_derivative(asset) != new_document.get_derivative(asset)
        ]
        assert changed_assets == [Asset.TEI]
        assert read_stored(installation, new_document.sha1, "tei") == build_expected_tei(
            new_document.sha1, "0.8.2"
        )
        first_page = installation.store.get(
            installation.layout.locate_user_asset("first_page", new_document.sha1)
        )
        assert first_page == read_stored(installation, new_document.sha1, "text").partition(b"\f")[0]
