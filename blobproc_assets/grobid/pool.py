"""The package's entry point: send documents to GROBID hosts and yield results as they finish."""

import secrets
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from typing import Self

from blobproc_assets.errors import GrobidUnavailable, Outage
from blobproc_assets.grobid.attempt import Deferred
from blobproc_assets.grobid.client import GrobidClient
from blobproc_assets.grobid.concurrency_limit import Claim
from blobproc_assets.grobid.dispatcher import Dispatcher
from blobproc_assets.grobid.host_health import HostState
from blobproc_assets.grobid.host_slots import HostSlots
from blobproc_assets.grobid.shared_state import SharedState
from blobproc_assets.grobid.state_sync import StateSync
from blobproc_assets.grobid.tuning import DEFAULT_TUNING, PoolTuning
from blobproc_assets.models import Derivative, Priority
from blobproc_assets.settings.grobid import GrobidSettings

__all__ = ["Deferred", "GrobidPool"]


_STOP_POLL_S = 0.1


class GrobidPool:
    """Thread-safe: concurrent `process` calls divide the hosts through `shared_state`, as processes do."""

    def __init__(
        self,
        settings: GrobidSettings,
        shared_state: SharedState,
        priority: Priority,
        tuning: PoolTuning = DEFAULT_TUNING,
    ) -> None:
        self._clients = [GrobidClient(url, settings, tuning) for url in settings.host]
        self._shared_state = shared_state
        self._priority = priority
        self._tuning = tuning

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients:
            client.close()

    def process[K](
        self, jobs: Iterable[tuple[K, bytes]], stop: threading.Event
    ) -> Generator[tuple[K, Derivative | Deferred]]:
        """Yield a result for each job, which is a key and the bytes of a PDF.

        Jobs are pulled in the calling thread, slightly in advance and within a memory bound. After
        `stop`, an outage in `jobs` or the loss of every host (`GrobidUnavailable`), the requests in flight
        are finished and yielded before this returns or raises. A job that was not yielded stays pending.
        """
        if not self._clients:
            raise GrobidUnavailable("no GROBID host is configured. Set grobid.host")
        holder = f"{time.time_ns():x}-{secrets.token_hex(4)}"
        claim = Claim(holder, int(self._priority), requested=0)
        stored_states = self._shared_state.load_hosts()
        hosts = [
            HostSlots(client, HostState.from_json(stored_states.get(client.url, {})), claim)
            for client in self._clients
        ]
        dispatcher = Dispatcher[K](hosts, stop, self._tuning.max_loaded_bytes)
        state_sync = StateSync(self._shared_state, holder, dispatcher, self._tuning)
        try:
            yield from _iter_results(iter(jobs), dispatcher, state_sync)
        finally:
            with dispatcher.changed:
                dispatcher.close()
            state_sync.close()


def _iter_results[K](
    jobs: Iterator[tuple[K, bytes]], dispatcher: Dispatcher[K], state_sync: StateSync
) -> Iterator[tuple[K, Derivative | Deferred]]:
    while True:
        while dispatcher.needs_jobs:
            _pull_job(jobs, dispatcher)
            if state_sync.ident is None and dispatcher.backlog:  # a run with no jobs never syncs
                state_sync.start()
        with dispatcher.changed:
            if not dispatcher.results:
                if dispatcher.needs_jobs:
                    continue
                if not (dispatcher.in_flight or dispatcher.backlog):
                    break
                dispatcher.changed.wait(_STOP_POLL_S)
                continue
            result = dispatcher.results.popleft()
        yield result
    if dispatcher.error:
        raise dispatcher.error


def _pull_job[K](jobs: Iterator[tuple[K, bytes]], dispatcher: Dispatcher[K]) -> None:
    try:
        job = next(jobs, None)
    except Outage as error:
        with dispatcher.changed:
            dispatcher.record_error(error)
        return
    with dispatcher.changed:
        if job is None:
            dispatcher.has_more_jobs = False
        else:
            dispatcher.add_job(*job)
        dispatcher.dispatch_work()
