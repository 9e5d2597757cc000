from dataclasses import replace

import pytest

from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.maintenance import verification
from blobproc_assets.models import Asset, Status
from blobproc_assets_tests.support import catalog_factory, go_blobproc, pipeline_driver, samples


def verify_assets(installation, *assets, filters=None, **options):
    selections = verification.build_selections(list(map(Asset, assets)), filters or Selection(Asset.PDF))
    return verification.verify_objects(installation, selections, **options)


def locate_object(installation, sha1, asset):
    return installation.layout.locate(Asset(asset), sha1)


def test_missing_and_altered_objects_are_regenerated(installation):
    first, second = pipeline_driver.process_documents(
        installation, samples.build_paper(1), samples.build_paper(2)
    )
    text, thumbnail = (
        pipeline_driver.read_stored(installation, first, "text"),
        pipeline_driver.read_stored(installation, second, "thumbnail"),
    )
    installation.store.put(locate_object(installation, first, "text"), text.swapcase())
    installation.store.delete(locate_object(installation, second, "thumbnail"))

    preview = verify_assets(installation, dry_run=True)
    assert preview.checked == 10
    assert preview.faults == {"altered": 1, "missing": 1}
    assert preview.queued == {}
    assert verify_assets(installation, "text", filters=Selection(Asset.PDF, sha1s=[second])).checked == 1
    report = verify_assets(installation)
    assert report.queued == {"text": 1, "thumbnail": 1}
    assert report.unrecoverable_summary == ""

    pipeline_driver.finish_documents(installation, first, second)
    assert pipeline_driver.read_stored(installation, first, "text") == text
    assert pipeline_driver.read_stored(installation, second, "thumbnail") == thumbnail
    assert not verify_assets(installation).faults


def test_lost_original_is_reported_until_reupload(installation):
    (sha1,) = pipeline_driver.process_documents(installation, samples.build_paper())
    installation.store.put(locate_object(installation, sha1, "pdf"), b"something else")
    installation.store.delete(locate_object(installation, sha1, "text"))
    report = verify_assets(installation)
    assert report.lost_originals == 1
    assert report.without_original == 1
    pipeline_driver.finish_documents(installation, sha1)
    assert verify_assets(installation).lost_originals == 1

    pipeline_driver.process_documents(installation, samples.build_paper())
    report = verify_assets(installation)
    assert report.checked == 5
    assert report.faults == {}


def test_adopted_objects_are_checked_by_size(installation):
    first, second = (
        go_blobproc.write_legacy_objects(installation, sha1, text=b"word " * 500)
        for sha1 in catalog_factory.generate_sha1s(2)
    )
    go_blobproc.run_adoption(installation)
    installation.store.put(locate_object(installation, first, "text"), b"cut short")
    report = verify_assets(installation)
    [damaged_object] = report.damaged_objects
    assert damaged_object.sha1 == first
    assert damaged_object.fault == "altered"
    assert not damaged_object.is_recoverable
    assert report.checked == 6
    assert report.lost_originals == 0
    assert pipeline_driver.load_derivative(installation, second, "text").status is Status.SUCCESS


def test_sample_limits_the_objects_read(installation):
    installation.store.create_buckets(installation.layout.buckets)
    catalog_factory.insert_documents(
        installation, catalog_factory.generate_sha1s(30), text={"key": "somewhere"}
    )
    assert verify_assets(installation, "pdf").checked == 0
    assert verify_assets(installation, sample=7, dry_run=True).faults == {"missing": 7}
    with pytest.raises(InputError, match="stored in the catalog"):
        verify_assets(installation, "metadata")


def test_object_replaced_during_the_read_is_not_damaged(installation, monkeypatch):
    (sha1,) = catalog_factory.insert_documents(
        installation, catalog_factory.generate_sha1s(1), text={"key": "somewhere", "checksum": "old"}
    )

    def replace_and_stream(_):
        with edit_documents(installation.catalog, [sha1]) as editor:
            editor.put(replace(editor.documents[sha1].get_derivative(Asset.TEXT), checksum="new"))
        return iter([b"new"])

    monkeypatch.setattr(installation.store, "stream", replace_and_stream)
    report = verify_assets(installation)
    assert report.checked == 1
    assert report.faults == {}


def test_absent_or_wrong_store_invalidates_nothing(installation, monkeypatch):
    monkeypatch.setattr(verification, "WRONG_STORE_THRESHOLD", 10)
    sha1s = catalog_factory.insert_documents(
        installation, catalog_factory.generate_sha1s(25), text={"key": "somewhere"}
    )
    with pytest.raises(StoreUnavailable, match="Mount its disk"):
        verify_assets(installation)
    installation.store.create_buckets(installation.layout.buckets)
    with pytest.raises(StoreUnavailable, match="wrong store"):
        verify_assets(installation)
    assert {pipeline_driver.load_derivative(installation, sha1, "text").status for sha1 in sha1s} == {
        Status.SUCCESS
    }
    assert verify_assets(installation, force=True).queued == {"text": 25}
