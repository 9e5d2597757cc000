import hashlib
import itertools
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import httpx
import pytest

from blobproc_assets.errors import CatalogUnavailable, GrobidUnavailable, StoreUnavailable
from blobproc_assets.grobid.host_health import HostState, probe_hosts
from blobproc_assets.grobid.pool import Deferred, GrobidPool
from blobproc_assets.grobid.probe_pdf import PROBE_PDF
from blobproc_assets.grobid.tuning import PoolTuning
from blobproc_assets.models import Derivative, Priority, Status
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.grobid.memory_state import MemorySharedState
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei

FAST_TUNING = PoolTuning(
    initial_backoff_s=0.5,
    probe_retry_delays_s=(0.05, 0.1),
    uncontended_sync_interval_s=0.05,
    contended_sync_interval_s=0.02,
)


def build_pdf(number):
    return f"%PDF-1.4 number {number}".encode()


def get_sha1(number):
    return hashlib.sha1(build_pdf(number)).hexdigest()


def build_jobs(numbers):
    return ((number, build_pdf(number)) for number in numbers)


class CountedJobs:
    """`queued_count` is the number of jobs that the pool has queued."""

    def __init__(self, job_count):
        self._job_count, self.queued_count = job_count, 0

    def __iter__(self):
        for job in build_jobs(range(self._job_count)):
            yield job
            self.queued_count += 1


def delay_until(condition, delay_s=0):
    """Return a `delay_s` function for FakeGrobid that first blocks until `condition(sha1)` is true."""
    return lambda sha1: wait_until(lambda: condition(sha1), 30, 0.01) and delay_s


def run_pool(
    jobs, *servers, shared_state=None, priority=Priority.LIVE, stop=None, tuning=FAST_TUNING, **options
):
    settings = GrobidSettings(**{"host": [server.url for server in servers], **options})
    with GrobidPool(settings, shared_state or MemorySharedState(), priority, tuning) as pool:
        yield from pool.process(jobs, stop or threading.Event())


def get_succeeded_keys(results):
    return sorted(number for number, result in results if result.status == Status.SUCCESS)


def load_host_state(shared_state, server):
    return HostState.from_json(shared_state.load_hosts()[server.url])


@pytest.fixture
def grobid():
    with FakeGrobid() as server:
        yield server


@pytest.fixture
def script_failure(grobid, monkeypatch):
    """Like `grobid.script`, but a request times out as soon as it hangs, so no timeout needs to be short."""
    send_request, hanging_pdfs = httpx.HTTPTransport.handle_request, {}

    def send_or_time_out(transport, request):
        if not (sha1s := [sha1 for sha1, pdf in hanging_pdfs.items() if pdf in request.read()]):
            return send_request(transport, request)
        hang_count = grobid.sha1s.count(*sha1s)
        future = executor.submit(send_request, transport, request)
        wait_until(lambda: future.done() or grobid.sha1s.count(*sha1s) > hang_count, interval_s=0.01)
        if future.done():
            return future.result()
        raise httpx.ReadTimeout("timed out")

    def script(number, failure):
        grobid.script(get_sha1(number), failure)
        if failure == "hang":
            hanging_pdfs[get_sha1(number)] = build_pdf(number)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send_or_time_out)
    with ThreadPoolExecutor() as executor:
        yield script
        grobid.stop()  # ends the requests that hang


def test_tei_is_returned_unchanged_after_one_request(grobid):
    results = dict(run_pool(build_jobs(range(30)), grobid))
    assert {number: result.content for number, result in results.items()} == {
        number: build_expected_tei(build_pdf(number)) for number in range(30)
    }
    assert len(grobid.requests) == 30
    assert grobid.probe_count == 0
    assert results[0].producer == "grobid/0.8.2 consolidate=0"
    assert (
        results[0].figures.items()
        >= {"title": f"Document {get_sha1(0)}", "authors": 2, "references": 10}.items()
    )


def test_consolidation_is_sent_and_recorded_in_producer(grobid):
    [(_, result)] = run_pool(build_jobs([1]), grobid, consolidate_citations=2)
    assert result.producer == "grobid/0.8.2 consolidate=citations:2"
    assert grobid.requests[0].form == {
        "consolidateHeader": ["0"],
        "consolidateCitations": ["2"],
        "consolidateFunders": ["0"],
        "generateIDs": ["1"],
        "includeRawCitations": ["1"],
        "includeRawAffiliations": ["1"],
        "segmentSentences": ["1"],
        "teiCoordinates": ["ref", "figure", "persName", "formula", "biblStruct"],
    }


def test_each_failure_on_healthy_host_maps_to_status(grobid):
    expected = {
        "204": (Derivative, Status.EMPTY_PDF),
        "empty": (Derivative, Status.EMPTY_PDF),
        "NO_BLOCKS": (Derivative, Status.NEEDS_OCR),
        "BAD_INPUT_DATA": (Derivative, Status.BAD_PDF),
        "TOO_MANY_BLOCKS": (Derivative, Status.TOO_LARGE),
        "TOO_MANY_TOKENS": (Derivative, Status.TOO_LARGE),
        "TIMEOUT": (Deferred, Status.TIMEOUT),
        "413": (Deferred, Status.TOO_LARGE),
        **dict.fromkeys(
            ["PDFALTO_CONVERSION_FAILURE", "GENERAL", "500", "malformed", "html", "reset", "proxy-error"],
            (Deferred, Status.PARSE_ERROR),
        ),
    }
    for failure in expected:
        grobid.script(get_sha1(failure), failure)
    results = dict(run_pool(build_jobs(expected), grobid))
    assert {failure: (type(result), result.status) for failure, result in results.items()} == expected
    for result in results.values():
        assert result.reason
        assert result.producer == "grobid/0.8.2 consolidate=0"
        assert getattr(result, "content", None) is None


def test_timeout_on_healthy_host_is_deferred(grobid, script_failure):
    script_failure(1, "hang")
    [(_, result)] = run_pool(build_jobs([1]), grobid, timeout="2m")
    assert isinstance(result, Deferred)
    assert result.status is Status.TIMEOUT
    assert "within 2m" in result.reason
    assert result.producer == "grobid/0.8.2 consolidate=0"


def test_file_above_max_file_size_is_not_sent(grobid):
    results = dict(run_pool(build_jobs([1, 10]), grobid, max_file_size=len(build_pdf(1))))
    assert results[1].status == Status.SUCCESS
    assert results[10].status == Status.TOO_LARGE
    assert grobid.sha1s == [get_sha1(1)]


@pytest.mark.parametrize("failure", ["503", "reset"])
def test_transient_failure_does_not_count_as_attempt(grobid, failure):
    grobid.script(get_sha1(1), failure, times=1)
    assert get_succeeded_keys(run_pool(build_jobs([1]), grobid)) == [1]


@pytest.mark.parametrize(
    "failure", ["PDFALTO_CONVERSION_FAILURE", "BAD_INPUT_DATA", "proxy-error", "html", "reset", "hang", "503"]
)
def test_host_failing_all_requests_enters_backoff_without_results(grobid, failure):
    grobid.failure, shared_state = failure, MemorySharedState()
    with pytest.raises(GrobidUnavailable, match=grobid.url):
        next(run_pool(build_jobs(range(20)), grobid, shared_state=shared_state, timeout="300ms"))
    assert load_host_state(shared_state, grobid).consecutive_failures >= 1


def test_rejection_during_host_failure_is_not_final(grobid):
    grobid.failure, shared_state, results = "BAD_INPUT_DATA", MemorySharedState(), []

    def block_request(sha1):
        if sha1 == get_sha1("slow"):
            wait_until(shared_state.load_hosts)
            grobid.failure = None
        else:
            wait_until(lambda: get_sha1("slow") in grobid.sha1s)
        return 0

    grobid.delay_s = block_request
    with pytest.raises(GrobidUnavailable):
        results.extend(run_pool(build_jobs(["slow", "quick"]), grobid, shared_state=shared_state))
    assert results == []


def test_backoff_propagates_to_other_runs(grobid):
    grobid.delay_s, shared_state = 0.02, MemorySharedState()
    report = {"claim": {"holder": "other", "priority": 0, "wanted": 0}, "memory": {"problem": "probe failed"}}
    with pytest.raises(GrobidUnavailable, match="probe failed"):
        for _ in run_pool(build_jobs(range(500)), grobid, shared_state=shared_state, max_requests=2):
            report["memory"]["resting_until"] = time.time() + 30
            shared_state.exchange("other", {grobid.url: report})


def test_healthy_host_takes_over_from_failed_hosts(grobid):
    with FakeGrobid() as stopped_server:
        pass
    with FakeGrobid(failure="PDFALTO_CONVERSION_FAILURE") as unhealthy:
        assert get_succeeded_keys(run_pool(build_jobs(range(40)), unhealthy, stopped_server, grobid)) == list(
            range(40)
        )


def test_recovered_host_is_reused_in_same_run(grobid):
    grobid.delay_s, shared_state, stop = 0.05, MemorySharedState(), threading.Event()
    with FakeGrobid(failure="GENERAL") as recovering_server:
        jobs = build_jobs(itertools.count())
        for _, result in run_pool(
            jobs, grobid, recovering_server, shared_state=shared_state, stop=stop, max_requests=2
        ):
            assert result.status == Status.SUCCESS
            if (
                recovering_server.failure
                and recovering_server.url in shared_state.load_hosts()
                and not recovering_server.open_requests
            ):
                recovering_server.failure = None
                recovering_server.requests.clear()
            is_repaired = not recovering_server.failure
            if is_repaired and not load_host_state(shared_state, recovering_server).health_error:
                stop.set()
    assert recovering_server.requests
    assert load_host_state(shared_state, recovering_server).consecutive_failures == 0


def test_large_files_are_not_all_loaded_at_once(grobid):
    tuning = replace(FAST_TUNING, max_loaded_bytes=1)
    grobid.delay_s = 0.02
    assert get_succeeded_keys(run_pool(build_jobs(range(6)), grobid, tuning=tuning)) == list(range(6))
    assert grobid.peak_requests == 1


def test_loss_of_last_host_raises_after_finished_results(grobid):
    completed_jobs = []
    with pytest.raises(GrobidUnavailable, match="Start GROBID"):
        for result in run_pool(build_jobs(itertools.count()), grobid):
            completed_jobs.append(result)
            grobid.stop()
    assert len(get_succeeded_keys(completed_jobs)) == len(completed_jobs) > 0


@pytest.mark.parametrize(("failure", "capacity"), [("crash", 10), ("hang", 1)])
def test_crash_input_is_isolated_across_runs(grobid, script_failure, failure, capacity):
    grobid.delay_s, grobid.capacity, grobid.wait_s = 0.02, capacity, 0.1
    script_failure(2, failure)
    shared_state, results = MemorySharedState(), {}
    for _ in range(6):
        with suppress(GrobidUnavailable):
            pending = [number for number in range(6) if number not in results]
            results.update(run_pool(build_jobs(pending), grobid, shared_state=shared_state))
            break
        grobid.restart()
        wait_until(lambda: not load_host_state(shared_state, grobid).backoff_remaining_s)
    assert get_succeeded_keys(results.items()) == [0, 1, 3, 4, 5]
    assert isinstance(results[2], Deferred)
    assert [request.concurrent_requests for request in grobid.requests if request.sha1 == get_sha1(2)][
        -1
    ] == 0
    assert load_host_state(shared_state, grobid).suspects == (get_sha1(2)[:16],)


def test_suspect_is_sent_in_isolation_despite_other_runs(grobid):
    grobid.delay_s = 0.02
    grobid.script(get_sha1("crash input"), "reset")
    shared_state, stop = MemorySharedState(), threading.Event()
    with ThreadPoolExecutor() as threads:
        other_run = threads.submit(
            list,
            run_pool(
                build_jobs(itertools.count()), grobid, shared_state=shared_state, stop=stop, max_requests=6
            ),
        )
        try:
            wait_until(lambda: grobid.requests)
            [(_, result)] = run_pool(
                build_jobs(["crash input"]), grobid, shared_state=shared_state, max_requests=6
            )
        finally:
            stop.set()
    assert isinstance(result, Deferred)
    assert [
        request.concurrent_requests for request in grobid.requests if request.sha1 == get_sha1("crash input")
    ][-1] == 0
    assert len(get_succeeded_keys(other_run.result())) == len(other_run.result())


def test_producer_follows_upgrade_during_run(grobid):
    producers = set()
    for number, result in run_pool(build_jobs(range(60)), grobid, max_requests=2):
        grobid.version = "0.9.0"
        assert result.content == build_expected_tei(
            build_pdf(number), result.producer.split()[0].removeprefix("grobid/")
        )
        producers.add(result.producer)
    assert producers == {
        "grobid/0.8.2 consolidate=0",
        probe_hosts(GrobidSettings(host=grobid.url))[0].producer,
    }


def test_increased_limit_is_reused_by_next_run():
    shared_state, jobs = MemorySharedState(), CountedJobs(16)

    def may_respond(sha1):
        """Respond only to a saturated client with a backlog, so the limit grows by 1 from 4 until a 503."""
        sent_count = 4 + 2 * grobid.sha1s.index(sha1)
        return grobid.overload_count or sent_count <= len(grobid.requests) < jobs.queued_count

    with FakeGrobid(9, delay_until(may_respond), wait_s=0) as grobid:
        assert get_succeeded_keys(run_pool(jobs, grobid, shared_state=shared_state)) == list(range(16))
        assert int(load_host_state(shared_state, grobid).capacity.limit) == 9
        grobid.requests.clear()
        grobid.delay_s = delay_until(lambda _: len(grobid.requests) == 9)
        list(run_pool(build_jobs(range(9)), grobid, shared_state=shared_state))
        assert max(request.concurrent_requests for request in grobid.requests) == 8


def test_decreased_limit_is_reused_by_next_run():
    shared_state = MemorySharedState()
    with FakeGrobid(1, delay_until(lambda _: grobid.overload_count), wait_s=0) as grobid:
        assert get_succeeded_keys(run_pool(build_jobs(range(2)), grobid, shared_state=shared_state)) == [0, 1]
        limit = int(load_host_state(shared_state, grobid).capacity.limit)
        assert limit == 4 - grobid.overload_count < 4
        grobid.requests.clear()
        grobid.capacity, grobid.peak_requests = 10, 0
        grobid.delay_s = delay_until(lambda _: len(grobid.requests) >= limit, 0.2)
        list(run_pool(build_jobs(range(limit + 1)), grobid, shared_state=shared_state))
        assert grobid.peak_requests == limit


def test_concurrent_runs_share_one_limit(grobid):
    grobid.delay_s, shared_state = delay_until(lambda _: grobid.peak_requests >= 4, 0.03), MemorySharedState()
    runs = [
        run_pool(build_jobs(range(start, start + 20)), grobid, shared_state=shared_state, max_requests=4)
        for start in (0, 20, 40)
    ]
    with ThreadPoolExecutor() as threads:
        assert get_succeeded_keys(itertools.chain(*threads.map(list, runs))) == list(range(60))
    assert grobid.peak_requests == 4
    assert not any(shared_state.exchange("observer", {}).values())


def test_live_run_has_priority_over_rerun(grobid):
    shared_state, stop, live_jobs = MemorySharedState(), threading.Event(), CountedJobs(40)
    live = {get_sha1(number) for number in range(40)}

    def may_respond(sha1):
        """A live run whose backlog ran empty would rightly leave slots to the rerun."""
        return sha1 not in live or live_jobs.queued_count >= min(40, len(live.intersection(grobid.sha1s)) + 4)

    grobid.delay_s = delay_until(may_respond, 0.03)
    pool_options = {"shared_state": shared_state, "max_requests": 4}
    rerun = run_pool(
        build_jobs(itertools.count(1000)), grobid, priority=Priority.RERUN, stop=stop, **pool_options
    )
    with ThreadPoolExecutor() as threads:
        threads.submit(list, rerun)
        try:
            wait_until(lambda: grobid.requests)
            assert len(get_succeeded_keys(run_pool(live_jobs, grobid, **pool_options))) == 40
            sent = len(grobid.requests)
            wait_until(lambda: len(grobid.requests) > sent)
        finally:
            stop.set()
    indexes = [index for index, sent in enumerate(grobid.sha1s) if sent in live]
    assert indexes[30] - indexes[10] <= 22


def test_pool_pulls_jobs_lazily_in_the_calling_thread_until_stopped(grobid):
    grobid.delay_s, stop, calling_threads = 0.02, threading.Event(), []

    def generate_jobs():
        for job in build_jobs(itertools.count()):
            calling_threads.append(threading.current_thread())
            yield job

    completed_jobs = []
    for number, _ in run_pool(generate_jobs(), grobid, stop=stop, max_requests=4):
        completed_jobs.append(get_sha1(number))
        time.sleep(0.02)
        assert len(calling_threads) - len(completed_jobs) <= 12
        if len(completed_jobs) == 10:
            stop.set()
    assert set(calling_threads) == {threading.current_thread()}
    assert sorted(completed_jobs) == sorted(grobid.sha1s)


def test_closed_run_releases_slots(grobid):
    shared_state = MemorySharedState()
    with closing(run_pool(build_jobs(itertools.count()), grobid, shared_state=shared_state)) as results:
        next(results)
        assert any(shared_state.exchange("observer", {}).values())
    assert not any(shared_state.exchange("observer", {}).values())


def test_outage_while_reading_jobs_propagates(grobid):
    def read_jobs():
        yield from build_jobs(range(3))
        raise StoreUnavailable("the store is down")

    with pytest.raises(StoreUnavailable):
        list(run_pool(read_jobs(), grobid))


def test_catalog_outage_ends_run_after_claims_expire(grobid):
    def raise_outage(*_):
        raise CatalogUnavailable("the catalog is down")

    tuning = replace(FAST_TUNING, sync_outage_timeout_s=0.3)
    grobid.delay_s, shared_state = 0.05, MemorySharedState()
    with pytest.raises(CatalogUnavailable):
        for _ in run_pool(
            build_jobs(itertools.count()), grobid, shared_state=shared_state, max_requests=2, tuning=tuning
        ):
            shared_state.exchange = raise_outage


def test_empty_run_contacts_no_host(grobid):
    grobid.stop()
    assert list(run_pool([], grobid)) == []


def test_credentials_are_sent_but_never_reported(grobid, caplog):
    caplog.set_level(logging.DEBUG)
    url, shared_state = grobid.url.replace("//", "//user:hunter%402@"), MemorySharedState()
    list(run_pool(build_jobs([1]), host=url))
    assert grobid.requests[0].headers["Authorization"] == "Basic dXNlcjpodW50ZXJAMg=="
    grobid.stop()
    with pytest.raises(GrobidUnavailable) as raised:
        list(run_pool(build_jobs([1]), host=url, shared_state=shared_state))
    settings = GrobidSettings(host=url)
    assert (
        "hunter"
        not in f"{raised.value} {shared_state.load_hosts()} {probe_hosts(settings)} {settings} {caplog.text}"
    )


@pytest.mark.skipif(not os.environ.get("BLOBPROC_TEST_GROBID"), reason="set BLOBPROC_TEST_GROBID to a URL")
def test_real_grobid_processes_probe_pdf():
    url = os.environ["BLOBPROC_TEST_GROBID"]
    results = dict(run_pool([("good", PROBE_PDF), ("bad", build_pdf(1))], host=url))
    assert results["good"].status == Status.SUCCESS
    assert results["good"].producer == probe_hosts(GrobidSettings(host=url))[0].producer
    assert results["bad"].status == Status.BAD_PDF
