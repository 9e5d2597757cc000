from dataclasses import replace

import lxml.html
import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError
from blobproc_assets.maintenance import trials
from blobproc_assets.maintenance.trial_report import TrialReport
from blobproc_assets.models import Asset
from blobproc_assets_tests.support import catalog_factory, go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.fake_grobid import FakeGrobid

MARKUP_TITLE = "<img src=x> and [links](http://a) in <b>Titles</b>"


def run_trial(installation, asset, size):
    return trials.run_trial(installation, Selection(Asset(asset)), size, lambda: None)


def snapshot_state(installation, sha1s):
    objects = {path: path.read_bytes() for path in installation.store.root.rglob("*") if path.is_file()}
    return objects, list(derivatives.load_documents(installation.catalog, sha1s))


def mark_outdated(installation, sha1, asset):
    with edit_documents(installation.catalog, [sha1]) as editor:
        editor.put(
            replace(
                editor.documents[sha1].get_derivative(Asset(asset)),
                producer="old/1",
                producer_version="old/1",
            )
        )


def test_grobid_trial_ranks_worst_first_without_changing_state(create_installation):
    with FakeGrobid(version="0.8.2") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        grobid.script(compute_sha1(samples.build_paper(3)), "BAD_INPUT_DATA", times=1)
        same, worse, failed, recovered = sha1s = pipeline_driver.process_documents(
            installation, *map(samples.build_paper, range(4))
        )
        assert not run_trial(installation, "tei", 10).pairs
        go_blobproc.write_legacy_objects(installation, *catalog_factory.generate_sha1s(1, "no original"))
        go_blobproc.run_adoption(installation)
        grobid.version = "0.9.0"
        grobid.script(worse, "worse")
        grobid.script(failed, "TAGGING_ERROR")
        original_state = snapshot_state(installation, sha1s)

        assert len(run_trial(installation, "tei", 2).pairs) == 2
        trial = run_trial(installation, "tei", 10)
    assert snapshot_state(installation, sha1s) == original_state
    assert trial.target == "grobid/0.9.0 consolidate=0"
    assert trial.outdated == 5
    report = TrialReport(trial)
    rows = report.get_worst_changes(10)
    expected = [(failed, "failed"), (worse, "worse"), (same, "same"), (recovered, "recovered")]
    assert [(row["sha1"], row["outcome"]) for row in rows] == expected
    assert rows[1]["old references"] == 10
    assert rows[1]["new references"] == 1
    assert rows[1]["new excerpt"] == ""
    differences = [row["old → new"] for row in report.get_brief_changes(3)]
    assert "TAGGING_ERROR" in differences[0]
    assert "references 10 → 1" in differences[1]
    assert differences[2] == ""
    summary = {row["measure"]: (row["old"], row["new"]) for row in report.summary}
    assert summary["failures"] == (1, 1)
    assert summary["references, mean"] == (7.5, 5.25)


def test_text_trial_compares_word_counts(installation):
    (sha1,) = pipeline_driver.process_documents(installation, samples.build_paper())
    word_count = len(pipeline_driver.read_stored(installation, sha1, "text").split())
    installation.store.put(installation.layout.locate(Asset.TEXT, sha1), b"only   three\nwords\f")
    mark_outdated(installation, sha1, "text")
    (row,) = TrialReport(run_trial(installation, "text", 5)).get_worst_changes(5)
    assert row["outcome"] == "better"
    assert row["old words"] == 3
    assert row["old characters"] == 16
    assert row["new words"] == word_count


def test_report_escapes_markup_and_is_self_contained(installation, tmp_path):
    (sha1,) = pipeline_driver.process_documents(installation, samples.build_paper(title=MARKUP_TITLE))
    mark_outdated(installation, sha1, "tei")
    TrialReport(run_trial(installation, "tei", 1)).write(tmp_path / "trial.html")
    page = lxml.html.fromstring((tmp_path / "trial.html").read_bytes())
    assert page.text_content().count(MARKUP_TITLE) == 2
    assert [url[:22] for url in page.xpath("//@src | //@href")] == ["data:image/png;base64,"]


@pytest.mark.parametrize(("asset", "size"), [("thumbnail", 5), ("tei", 0), ("tei", 10**6)])
def test_invalid_asset_or_sample_size_is_rejected(installation, asset, size):
    with pytest.raises(InputError, match="a trial"):
        run_trial(installation, asset, size)
