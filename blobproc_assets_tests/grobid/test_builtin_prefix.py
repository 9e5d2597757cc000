"""Built-in TEI under `grobid/`, where sandcrawler's readers look for TEI."""

import pytest
from lxml import etree

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.derive.producers import TEI_VERSION_DATE
from blobproc_assets.maintenance import reruns, rollbacks
from blobproc_assets.models import Asset
from blobproc_assets.store.layout import Location
from blobproc_assets_tests.support import go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.web.client import create_client

PAPER = samples.build_paper(page_count=1)
SHA1 = compute_sha1(PAPER)
GROBID_LOCATION = Location("sandcrawler", f"grobid/{SHA1[:2]}/{SHA1[2:4]}/{SHA1}.tei.xml")


@pytest.fixture
def installation(create_installation):
    return create_installation({"s3.builtin_tei_prefix": "grobid"})


def test_builtin_tei_is_stored_under_grobid_with_engine_date(installation, create_installation):
    pipeline_driver.process_documents(installation, PAPER)
    tei = installation.store.get(GROBID_LOCATION)
    assert etree.fromstring(tei).find(".//{*}application").get("when").startswith(TEI_VERSION_DATE)
    assert create_client(create_installation()).get(f"/documents/{SHA1}/tei").content == tei


def test_builtin_tei_never_overwrites_grobid_tei(installation):
    go_blobproc.write_legacy_objects(installation, SHA1)
    pipeline_driver.process_documents(installation, PAPER)
    assert installation.store.get(GROBID_LOCATION) == build_expected_tei(SHA1, "0.8.1")
    assert pipeline_driver.load_derivative(installation, SHA1, "tei").key.startswith("tei/")


def test_grobid_replaces_builtin_tei_and_rollback_restores_it(installation, create_installation):
    pipeline_driver.process_documents(installation, PAPER)
    builtin_tei = installation.store.get(GROBID_LOCATION)
    with FakeGrobid() as grobid:
        upgraded = create_installation({"grobid.host": grobid.url})
        writer = pipeline_driver.create_writer(upgraded)
        reruns.run_rerun(upgraded, Selection(Asset.TEI), "test", writer, lambda _: None, 5, print)
    assert installation.store.get(GROBID_LOCATION) == build_expected_tei(SHA1)
    rollbacks.roll_back(upgraded, Selection(Asset.TEI), lambda _: None)
    assert installation.store.get(GROBID_LOCATION) == builtin_tei


def test_adoption_does_not_take_builtin_tei_for_grobid_tei(installation, create_installation, tmp_path):
    pipeline_driver.process_documents(installation, PAPER)
    other = create_installation({"data_dir": tmp_path / "other"})
    go_blobproc.write_legacy_objects(other, SHA1, tei=installation.store.get(GROBID_LOCATION))
    go_blobproc.run_adoption(other)
    assert "built-in" in pipeline_driver.load_derivative(other, SHA1, "tei").reason
