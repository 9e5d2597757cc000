"""The producer of a host's results, and which stored results a change of host outdates."""

import pytest

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.grobid.host_health import probe_hosts
from blobproc_assets.maintenance import reruns
from blobproc_assets.models import Asset
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.support import catalog_factory, pipeline_driver, samples
from blobproc_assets_tests.support.fake_grobid import FakeGrobid

BASE_PRODUCER = "grobid/0.9.1 consolidate=0"


def count_outdated(installation):
    return reruns.plan_rerun(installation, Selection(Asset.TEI)).outdated


@pytest.mark.parametrize(
    ("host", "options", "expected_producer"),
    [
        ({"version": "0.9.1"}, {}, BASE_PRODUCER),
        ({"version": "0.9.1", "revision": "0.9.1-3-gabc"}, {}, f"{BASE_PRODUCER} revision=0.9.1-3-gabc"),
        (
            {"version": "0.9.1", "delft_models": ["header", "citation"]},
            {},
            f"{BASE_PRODUCER} delft=citation+header",
        ),
        ({"version": "0.9.1", "delft_models": ["patent-citation"]}, {}, BASE_PRODUCER),
        ({"version": "0.8.1"}, {"label": "full"}, "grobid/0.8.1 consolidate=0 label=full"),
        ({"version": "0.8.0"}, {"consolidate_funders": 1}, "grobid/0.8.0 consolidate=funders:1"),
        ({"version": "0.7.3"}, {"consolidate_funders": 1}, "grobid/0.7.3 consolidate=0"),
    ],
)
def test_producer_names_revision_models_and_effective_options(host, options, expected_producer):
    with FakeGrobid(**host) as grobid:
        [report] = probe_hosts(GrobidSettings(host=grobid.url, **options))
    assert report.producer == expected_producer


def test_host_with_unknown_version_is_usable_with_one_warning(caplog):
    with FakeGrobid(version="unknown") as grobid:
        reports = [probe_hosts(GrobidSettings(host=grobid.url))[0] for _ in range(2)]
    assert [report.producer for report in reports] == ["grobid/unknown consolidate=0"] * 2
    assert caplog.text.count("reports its version as unknown") == 1


@pytest.mark.parametrize(("attribute", "value"), [("revision", "b2"), ("delft_models", ["citation"])])
def test_change_of_revision_or_models_outdates_results(create_installation, attribute, value):
    with FakeGrobid(version="0.9.1") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        [sha1] = pipeline_driver.process_documents(installation, samples.build_paper(page_count=1))
        setattr(grobid, attribute, value)
        assert count_outdated(installation) == 1
        writer = pipeline_driver.create_writer(installation)
        reruns.run_rerun(installation, Selection(Asset.TEI), "test", writer, lambda _: None, 5, print)
        assert count_outdated(installation) == 0
    assert pipeline_driver.load_derivative(installation, sha1, "tei").producer != BASE_PRODUCER


def test_results_stored_without_revision_are_current_until_the_host_changes(create_installation):
    with FakeGrobid(version="0.9.1", revision="a1", delft_models=["citation"]) as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        stored_fields = {"producer": BASE_PRODUCER, "producer_version": BASE_PRODUCER}
        catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(3), tei=stored_fields)
        assert count_outdated(installation) == 0
        grobid.revision = "b2"
        assert count_outdated(installation) == 3
