"""Run blocking calls for routes that must respond even if the call hangs."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future


class SingleFlight[T]:
    """Concurrent callers share one call of `function`, so a hung disk or database costs one thread."""

    def __init__(self, function: Callable[[], T], timeout_s: float) -> None:
        self._function, self._timeout_s = function, timeout_s
        self._future: Future[T] | None = None

    async def get_result(self) -> T:
        """Return the shared call's result. Raise its exception, or TimeoutError after `timeout_s`."""
        if not self._future or self._future.done():
            self._future = Future()
            # A running future cannot be cancelled by one caller's timeout.
            self._future.set_running_or_notify_cancel()
            # An executor would join a hung thread at exit.
            threading.Thread(target=self._run_function, args=(self._future,), daemon=True).start()
        return await asyncio.wait_for(asyncio.wrap_future(self._future), self._timeout_s)

    def _run_function(self, future: Future[T]) -> None:
        try:
            future.set_result(self._function())
        except Exception as error:
            future.set_exception(error)
