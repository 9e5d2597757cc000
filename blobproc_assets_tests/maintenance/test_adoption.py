import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.selection import Selection, count_selection
from blobproc_assets.documents import takedown
from blobproc_assets.errors import InputError
from blobproc_assets.maintenance import reruns, retries
from blobproc_assets.maintenance.urlmap_adoption import require_urlmap
from blobproc_assets.models import Asset, Status, utc_now
from blobproc_assets.monitoring import reports
from blobproc_assets.store.layout import Location
from blobproc_assets_tests.support import catalog_factory, go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.go_blobproc import run_adoption, write_legacy_objects, write_urlmap

FIRST_SHA1, SECOND_SHA1, THIRD_SHA1 = catalog_factory.generate_sha1s(3)
TIMESTAMP = "2021-03-04 05:06:07"


def test_objects_are_registered_once_with_their_grobid_version(create_installation):
    with FakeGrobid(version="0.8.2") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        write_legacy_objects(installation, FIRST_SHA1)
        write_legacy_objects(
            installation, SECOND_SHA1, build_expected_tei(SECOND_SHA1, "0.8.2"), thumbnail=False
        )
        installation.store.put(Location("sandcrawler", "text/README"), b"not uploaded")

        preview = run_adoption(installation, dry_run=True)
        assert reports.get_status(installation)["documents"] == 0
        report = run_adoption(installation)
        assert report == preview
        assert report.documents == 2
        assert report.other_keys == 1
        assert report.adopted == {"text": 2, "tei": 2, "thumbnail": 1}
        assert report.tei_by_version == {"grobid/0.8.1": 1, "grobid/0.8.2": 1}
        assert pipeline_driver.read_stored(installation, FIRST_SHA1, "tei") == build_expected_tei(
            FIRST_SHA1, "0.8.1"
        )
        assert not any(reports.get_status(installation)["queued"].values())

        plan = reruns.plan_rerun(installation, Selection(Asset.TEI))
        assert plan.outdated == 1
        assert plan.missing_originals == 2
        assert not grobid.requests
    original_documents = list(derivatives.load_documents(installation.catalog, [FIRST_SHA1, SECOND_SHA1]))
    second_report = run_adoption(installation)
    assert second_report.documents == 0
    assert second_report.adopted == {}
    assert second_report.known == 5
    assert (
        list(derivatives.load_documents(installation.catalog, [FIRST_SHA1, SECOND_SHA1]))
        == original_documents
    )


@pytest.mark.parametrize(
    ("asset", "body"),
    [
        ("tei", b""),
        ("tei", b"[NO_BLOCKS] PDF parsing resulted in empty content"),
        ("tei", b"<html><body>503 Service Unavailable</body></html>"),
        ("tei", b'<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/><text><body/></text></TEI>'),
        ("text", b"\f\f\f"),
        ("thumbnail", b"\xff\xd8"),
    ],
)
def test_unusable_object_stays_pending_until_replaced(installation, asset, body):
    write_legacy_objects(installation, FIRST_SHA1, **{asset: body})
    report = run_adoption(installation)
    assert report.unusable == {asset: 1}
    assert FIRST_SHA1 in report.unusable_objects[0]["object"]
    row = pipeline_driver.load_derivative(installation, FIRST_SHA1, asset)
    assert row.status == Status.PENDING
    assert row.key is None
    assert not run_adoption(installation).unusable
    write_legacy_objects(installation, FIRST_SHA1)
    assert run_adoption(installation).adopted == {asset: 1}


def test_upload_after_adoption_produces_only_missing_derivatives(create_installation):
    paper = samples.build_paper()
    with FakeGrobid() as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        sha1 = write_legacy_objects(installation, compute_sha1(paper), tei=b"Service Unavailable")
        run_adoption(installation)
        pipeline_driver.process_documents(installation, paper)
        assert grobid.sha1s == [sha1]
    assert {pipeline_driver.load_derivative(installation, sha1, asset).status for asset in Asset} == {
        Status.SUCCESS
    }
    assert pipeline_driver.read_stored(installation, sha1, "pdf") == paper
    assert pipeline_driver.read_stored(installation, sha1, "text") == go_blobproc.TEXT
    assert pipeline_driver.read_stored(installation, sha1, "tei") == build_expected_tei(paper)
    assert count_selection(installation.catalog, Selection(Asset.TEXT)).original_bytes == len(paper)
    assert installation.spool.count_files() == 0


def test_stored_original_is_adopted_with_its_size(installation):
    write_legacy_objects(installation, sha1 := compute_sha1(b"original"))
    installation.store.put(installation.layout.locate(Asset.PDF, sha1), b"original")
    assert run_adoption(installation).adopted["pdf"] == 1
    assert derivatives.load_document(installation.catalog, sha1).size == 8


def test_adoption_skips_existing_invalidated_and_tombstoned_rows(installation):
    catalog_factory.insert_documents(installation, [FIRST_SHA1], tei={"status": Status.TIMEOUT})
    write_legacy_objects(installation, SECOND_SHA1)
    run_adoption(installation)
    retries.invalidate_rows(
        installation, [pipeline_driver.load_derivative(installation, SECOND_SHA1, "text")], "altered"
    )
    pipeline_driver.finish_documents(installation, SECOND_SHA1)
    takedown.forget_document(installation, THIRD_SHA1)
    original_documents = list(
        derivatives.load_documents(installation.catalog, [FIRST_SHA1, SECOND_SHA1, THIRD_SHA1])
    )
    write_legacy_objects(installation, FIRST_SHA1)
    write_legacy_objects(installation, THIRD_SHA1)

    report = run_adoption(
        installation,
        write_urlmap(installation.settings.data_dir / "map", [("http://a/", THIRD_SHA1, TIMESTAMP)]),
    )
    assert report.adopted == {}
    assert report.forgotten == 1
    assert report.urls == 0
    assert (
        list(derivatives.load_documents(installation.catalog, [FIRST_SHA1, SECOND_SHA1, THIRD_SHA1]))
        == original_documents
    )


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("thumbnail", [go_blobproc.THUMBNAIL, False], ids=["thumbnail", "no-thumbnail"])
def test_other_default_bucket_is_rejected_until_objects_are_copied(create_installation, thumbnail, dry_run):
    write_legacy_objects(create_installation(), FIRST_SHA1, thumbnail=thumbnail)
    installation = create_installation({"s3.default_bucket": "test-bucket"})
    with pytest.raises(InputError, match=r"s3.default_bucket is 'test-bucket', but .* is in 'sandcrawler'"):
        run_adoption(installation, dry_run=dry_run)
    assert not documents.has_documents(installation.catalog)
    write_legacy_objects(installation, FIRST_SHA1, thumbnail=thumbnail)
    assert run_adoption(installation, dry_run=dry_run).documents == 1


def test_another_archive_in_sandcrawler_does_not_block_adoption(create_installation):
    write_legacy_objects(create_installation(), FIRST_SHA1)
    installation = create_installation({"s3.default_bucket": "papers", "s3.thumbnail_bucket": "images"})
    write_legacy_objects(installation, SECOND_SHA1)
    assert run_adoption(installation).documents == 1


def test_interrupted_adoption_resumes_at_its_cursor(installation):
    for sha1 in catalog_factory.generate_sha1s(520):
        write_legacy_objects(installation, sha1, text=False, thumbnail=False)
    assert run_adoption(installation, on_page=lambda _: installation.stopping.set()).documents == 500
    installation.stopping.clear()
    resumed_report = run_adoption(installation)
    assert resumed_report.documents == 20
    assert resumed_report.known == 0
    assert run_adoption(installation).known == 520


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_urlmap_rows_become_captures_once(create_installation, tmp_path, request, database):
    installation = create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if database != "sqlite" else {}
    )
    write_legacy_objects(installation, FIRST_SHA1)
    uploaded_sha1 = pipeline_driver.receive_document(
        installation, b"uploaded here", "https://example.org/uploaded"
    )
    rows = [
        *[("https://example.org/1", FIRST_SHA1, TIMESTAMP)] * 2,
        (b"https://example.org/\xff", FIRST_SHA1.upper(), None),
        ("https://example.org/2", SECOND_SHA1, TIMESTAMP),
        ("https://example.org/uploaded", uploaded_sha1, f"{utc_now():%Y-%m-%d %H:%M:%S}"),
        ("https://example.org/bad", "no sha1", TIMESTAMP),
    ]
    urlmap = write_urlmap(tmp_path / "url map?.db", rows)
    report = run_adoption(installation, urlmap)
    assert report.urls == 3
    assert report.known_only_by_url == 1
    assert report.bad_urlmap_rows == 1
    captures = documents.load_captures(installation.catalog, [FIRST_SHA1, uploaded_sha1])
    assert captures[FIRST_SHA1][-1].captured_at == datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert len(captures[uploaded_sha1]) == 1
    assert (
        reports.look_up_document(installation, "https://example.org/2")["derivatives"]["tei"]["status"]
        == "pending"
    )
    assert run_adoption(installation, urlmap).urls == 0


_CELLS = st.one_of(
    st.none(), st.text(), st.binary(), st.floats(), st.sampled_from([FIRST_SHA1, TIMESTAMP, "0000-01-01"])
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(st.tuples(_CELLS, st.just(FIRST_SHA1) | _CELLS, _CELLS), max_size=8))
def test_arbitrary_urlmap_is_adopted_idempotently(installation, rows):
    with tempfile.TemporaryDirectory() as directory:
        urlmap = write_urlmap(Path(directory, "map"), rows)
        run_adoption(installation, urlmap)
        assert run_adoption(installation, urlmap).urls == 0


def test_invalid_urlmap_is_rejected_without_creating_a_file(tmp_path):
    (tmp_path / "text").write_text("url,sha1\n" * 100)
    for name in ("text", "absent"):
        with pytest.raises(InputError, match="--urlmap-file"):
            require_urlmap(tmp_path / name)
    assert not (tmp_path / "absent").exists()
