from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.queue import Lease, Scope
from blobproc_assets.catalog.schema.core import leases
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError
from blobproc_assets.grobid.pool import GrobidPool
from blobproc_assets.maintenance import reruns, retries, rollbacks
from blobproc_assets.models import Asset, Lane, Priority, utc_now
from blobproc_assets.pipeline import batches, lane_state
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import (
    create_writer,
    load_derivative,
    process_documents,
    read_stored,
)

TEI = Selection(Asset.TEI)
MAX_REQUESTS = 4


@pytest.fixture
def grobid():
    with FakeGrobid(version="0.8.1") as server:
        yield server


@pytest.fixture
def installation(create_installation, grobid):
    return create_installation({"grobid.host": grobid.url, "grobid.max_requests": MAX_REQUESTS})


@pytest.fixture
def block_responses(grobid, monkeypatch):
    """Return a function that blocks responses after the first `response_count` until the run is stopped."""
    stop_events, process_jobs = [], GrobidPool.process

    def record_stop_event(pool, jobs, stop):
        stop_events.append(stop)
        return process_jobs(pool, jobs, stop)

    def block(response_count):
        def wait_for_stop(sha1):
            if sha1 in grobid.sha1s[response_count:]:
                stop_events[-1].wait(120)
            return 0

        grobid.delay_s = wait_for_stop

    monkeypatch.setattr(GrobidPool, "process", record_stop_event)
    return block


def create_outdated_archive(installation, grobid, count):
    """Process `count` papers with GROBID 0.8.1, then upgrade the server to 0.8.2."""
    sha1s = process_documents(
        installation, *(samples.build_paper(seed, page_count=1) for seed in range(count))
    )
    grobid.version = "0.8.2"
    grobid.requests.clear()
    return sha1s


def run_rerun(installation, selection=TEI, on_message=print):
    reruns.run_rerun(
        installation, selection, "test", create_writer(installation), lambda _: None, 5, on_message
    )


def roll_back(installation):
    return rollbacks.roll_back(installation, TEI, lambda _: None)["restored"]


def list_previous_versions(installation):
    return list(installation.store.list("sandcrawler", "previous/"))


def test_rerun_redoes_only_outdated_rows(installation, grobid):
    process_documents(installation, samples.build_html_page(), b"%PDF-1.4 and no more")
    old = create_outdated_archive(installation, grobid, 3)
    process_documents(installation, samples.build_paper(99))
    grobid.requests.clear()
    text = load_derivative(installation, old[0], "text")
    plan = reruns.plan_rerun(installation, TEI)
    assert plan.outdated == 3
    assert plan.bytes_to_read == sum(len(samples.build_paper(seed, page_count=1)) for seed in range(3))
    for _ in range(2):
        run_rerun(installation)
        assert sorted(grobid.sha1s) == sorted(old)
    assert read_stored(installation, old[0], "tei") == build_expected_tei(old[0], "0.8.2")
    assert load_derivative(installation, old[0], "text") == text


def test_empty_result_keeps_the_previous_tei(installation, grobid):
    [sha1] = create_outdated_archive(installation, grobid, 1)
    grobid.script(sha1, "204")
    run_rerun(installation)
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1")
    assert "0.8.1" in load_derivative(installation, sha1, "tei").producer
    assert reruns.plan_rerun(installation, TEI).by_producer == {
        load_derivative(installation, sha1, "tei").producer: 1
    }


def test_results_kept_by_a_stopped_rerun_are_redone_after_resume(installation, grobid):
    *repaired_sha1s, unreadable_sha1 = sha1s = create_outdated_archive(installation, grobid, 6)
    for sha1 in repaired_sha1s:
        grobid.script(sha1, "204", times=2)
    grobid.script(unreadable_sha1, "204")
    with pytest.raises(reruns.RerunStopped):
        run_rerun(installation)
    assert reruns.plan_rerun(installation, TEI).outdated == len(sha1s)
    lane_state.resume_lane(installation.catalog, lane_state.RERUN)
    run_rerun(installation)  # all fail again, which does not pause the rerun
    run_rerun(installation)
    assert reruns.plan_rerun(installation, TEI).outdated == 1
    assert all(read_stored(installation, sha1, "tei") == build_expected_tei(sha1) for sha1 in repaired_sha1s)


def test_rerun_pauses_itself_when_results_get_worse(installation, grobid, block_responses):
    sha1s = create_outdated_archive(installation, grobid, 12)
    block_responses(response_count=5)
    for sha1 in sha1s:
        grobid.script(sha1, "204")
    with pytest.raises(reruns.RerunStopped, match=r"stopped itself.*returned an empty result"):
        run_rerun(installation)
    assert len(grobid.sha1s) <= 5 + MAX_REQUESTS
    assert all(read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1") for sha1 in sha1s)


def test_paused_rerun_continues_after_resume(installation, grobid):
    sha1s, sent_while_paused = create_outdated_archive(installation, grobid, 2), []
    lane_state.pause_lane(installation.catalog, lane_state.RERUN)

    def resume_rerun(_message):
        sent_while_paused.extend(grobid.sha1s)
        lane_state.resume_lane(installation.catalog, lane_state.RERUN)

    run_rerun(installation, on_message=resume_rerun)
    assert sent_while_paused == []
    assert sorted(grobid.sha1s) == sorted(sha1s)


def test_stopped_rerun_leaves_nothing_queued(installation, grobid, block_responses):
    sha1s = create_outdated_archive(installation, grobid, 2 * MAX_REQUESTS)
    block_responses(response_count=0)
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(run_rerun, installation)
        wait_until(lambda: grobid.sha1s)
        installation.stopping.set()
        future.result()
    assert reruns.plan_rerun(installation, TEI).outdated
    assert not any(load_derivative(installation, sha1, "tei").lane for sha1 in sha1s)


def test_rollback_skips_routine_upgrades(create_installation, grobid):
    installation = create_installation({"grobid.host": grobid.url, "grobid.mode": "upgrade"})
    [old] = create_outdated_archive(installation, grobid, 1)
    assert roll_back(installation) == 0
    run_rerun(installation)
    [new] = process_documents(installation, samples.build_paper(99))
    assert roll_back(installation) == 1
    assert load_derivative(installation, old, "tei").producer.split()[0] == "grobid/0.8.1"
    assert load_derivative(installation, new, "tei").producer.split()[0] == "grobid/0.8.2"


def test_mixed_grobid_versions_are_rejected(create_installation, grobid):
    with FakeGrobid(version="0.9.0") as other, pytest.raises(InputError, match="mixed"):
        reruns.plan_rerun(create_installation({"grobid.host": [grobid.url, other.url]}), TEI)


def test_rolled_back_result_is_outdated_again(installation, grobid):
    [sha1] = create_outdated_archive(installation, grobid, 1)
    run_rerun(installation)
    assert roll_back(installation) == 1
    assert roll_back(installation) == 0
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1")
    assert list_previous_versions(installation) == []
    assert reruns.plan_rerun(installation, TEI).outdated == 1


def test_rollback_undoes_only_the_latest_rerun(installation, grobid):
    first, second = create_outdated_archive(installation, grobid, 2)
    run_rerun(installation)
    grobid.version = "0.9.0"
    run_rerun(installation, Selection(Asset.TEI, sha1s=[first]))
    roll_back(installation)
    assert read_stored(installation, first, "tei") == build_expected_tei(first)
    assert read_stored(installation, second, "tei") == build_expected_tei(second)


def test_rollback_skips_results_that_the_latest_rerun_list_previous_versions(installation, grobid):
    replaced_sha1, unchanged_sha1 = create_outdated_archive(installation, grobid, 2)
    run_rerun(installation)
    grobid.version = "0.9.0"
    grobid.script(unchanged_sha1, "204")
    run_rerun(installation)
    assert roll_back(installation) == 1
    assert read_stored(installation, replaced_sha1, "tei") == build_expected_tei(replaced_sha1)
    assert read_stored(installation, unchanged_sha1, "tei") == build_expected_tei(unchanged_sha1)


def test_rollback_waits_for_requests_of_a_paused_rerun(installation, grobid):
    [sha1] = create_outdated_archive(installation, grobid, 1)
    grobid.delay_s = 1.5
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(run_rerun, installation)
        wait_until(lambda: grobid.sha1s)
        lane_state.pause_lane(installation.catalog, lane_state.RERUN)
        assert roll_back(installation) == 1
        installation.stopping.set()
        future.result()
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1")


def test_rerun_takes_over_an_expired_lease(installation, grobid):
    [sha1] = create_outdated_archive(installation, grobid, 1)
    retries.requeue_selection(installation, TEI)
    expired_lease = Lease(Lane.GROBID, Priority.RERUN, machine="another", pid=1)
    batches.lease_batch(installation.catalog, expired_lease, [sha1], Scope())
    with installation.catalog.begin() as connection:
        connection.execute(leases.update().values(renewed_at=utc_now() - timedelta(minutes=1)))
    run_rerun(installation)
    assert grobid.sha1s == [sha1]


def test_prune_deletes_previous_versions(installation, grobid):
    [sha1] = create_outdated_archive(installation, grobid, 1)
    run_rerun(installation)
    assert (
        len(list_previous_versions(installation))
        == rollbacks.prune_previous_versions(installation, TEI, lambda _: None)
        == 1
    )
    assert list_previous_versions(installation) == []
    assert roll_back(installation) == 0
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.2")


def test_builtin_tei_is_replaced_by_grobid_but_not_the_reverse(create_installation, installation):
    without_grobid = create_installation()
    [sha1] = process_documents(without_grobid, samples.build_paper())
    original_tei = read_stored(without_grobid, sha1, "tei")
    run_rerun(installation)
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1")
    assert reruns.plan_rerun(without_grobid, TEI).outdated == 0
    roll_back(installation)
    assert read_stored(installation, sha1, "tei") == original_tei
    assert list(installation.store.list("sandcrawler", "grobid/")) == []


def test_text_kept_after_a_failed_rerun_stays_outdated(create_installation):
    installation, selection = create_installation(), Selection(Asset.TEXT)
    [sha1] = process_documents(installation, samples.build_paper())
    with edit_documents(installation.catalog, [sha1]) as editor:
        row = editor.documents[sha1].get_derivative(Asset.TEXT)
        editor.put(replace(row, producer="blobproc-text/0", producer_version="blobproc-text/0"))
    run_rerun(create_installation({"limits.max_file_size": 100}), selection)
    assert reruns.plan_rerun(installation, selection).by_producer == {"blobproc-text/0": 1}
    run_rerun(installation, selection)
    assert reruns.plan_rerun(installation, selection).outdated == 0


def test_text_is_rerun_after_a_parser_upgrade(create_installation, monkeypatch):
    installation = create_installation()
    with monkeypatch.context() as patch:
        patch.setattr(
            "blobproc_assets.pipeline.routing.get_producer_version",
            lambda asset, producer: f"blobproc-{asset}/0",
        )
        process_documents(installation, samples.build_paper())
    assert reruns.plan_rerun(installation, Selection(Asset.TEXT)).outdated == 1
    run_rerun(installation, Selection(Asset.TEXT))
    assert reruns.plan_rerun(installation, Selection(Asset.TEXT)).outdated == 0
    assert reruns.plan_rerun(installation, Selection(Asset.THUMBNAIL)).outdated == 1
