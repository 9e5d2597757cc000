"""`processing.assets`, and documents that were received before an asset was enabled."""

import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import SettingError
from blobproc_assets.maintenance import reruns, retries
from blobproc_assets.models import Asset, Status
from blobproc_assets.monitoring import health_checks, reports
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support import go_blobproc, samples
from blobproc_assets_tests.support.pipeline_driver import (
    create_writer,
    load_derivative,
    process_documents,
    read_stored,
    receive_document,
)

MARKDOWN = Selection(Asset.MARKDOWN)


def list_assets(installation, sha1):
    return set(derivatives.load_document(installation.catalog, sha1).derivatives)


@pytest.fixture
def sha1(create_installation):
    """A document that was received while Markdown was off, and never parsed."""
    return receive_document(create_installation({"processing.assets": "Thumbnail"}), samples.build_paper())


def test_unknown_asset_is_rejected_with_the_choices():
    with pytest.raises(SettingError, match=r"unknown asset 'md'.*markdown"):
        load_settings({"processing.assets": "text,md"})


def test_recorded_assets_apply_until_the_setting_is_given_again(create_installation, sha1):
    installation = create_installation()
    assert list_assets(installation, sha1) == {"pdf", "text", "metadata", "thumbnail"}
    assert "markdown" not in list_assets(installation, receive_document(installation, b"second"))
    installation = create_installation({"processing.assets": "all"})
    assert list_assets(installation, receive_document(installation, b"third")) == set(Asset)


def test_disabled_asset_is_neither_pending_nor_a_problem(installation, sha1):
    status = reports.get_status(installation)
    assert status["derivatives"]["markdown"] == {}
    assert status["disabled"] == ["tei", "weblinks", "markdown"]
    assert reports.describe_document(installation, sha1)["derivatives"]["markdown"]["status"] == "absent"
    assert health_checks.run_check(installation, "markdown_coverage").status == "ok"
    pending = Selection(Asset.PDF, [Status.PENDING])
    assert "markdown" not in retries.requeue_derivatives(installation, [], pending, ocr=False, dry_run=False)


def test_adoption_adds_no_row_for_a_disabled_asset(create_installation):
    installation = create_installation({"processing.assets": "text"})
    go_blobproc.write_legacy_objects(installation, "a" * 40)
    go_blobproc.run_adoption(installation)
    assert list_assets(installation, "a" * 40) == {"pdf", "text", "metadata", "thumbnail", "tei"}


def test_rerun_makes_an_asset_that_was_enabled_later(create_installation):
    installation = create_installation({"processing.assets": "text"})
    [sha1] = process_documents(installation, samples.build_paper())
    installation = create_installation({"processing.assets": "all"})
    process_documents(installation, samples.build_paper(1))
    assert reports.get_status(installation)["absent"]["markdown"] == 1
    assert health_checks.run_check(installation, "markdown_coverage").status == "warning"
    assert reruns.plan_rerun(installation, MARKDOWN).outdated == 1
    reruns.run_rerun(installation, MARKDOWN, "test", create_writer(installation), lambda _: None, 1, print)
    assert samples.TITLE.encode() in read_stored(installation, sha1, "markdown")
    assert reruns.plan_rerun(installation, MARKDOWN).outdated == 0
    assert "markdown" not in reports.get_status(installation)["absent"]


def test_placeholder_of_a_stopped_rerun_is_unqueued_and_outdated(installation, sha1):
    reruns.insert_placeholders(installation, MARKDOWN)
    assert load_derivative(installation, sha1, "markdown").lane is None
    assert reruns.plan_rerun(installation, MARKDOWN).outdated == 1
