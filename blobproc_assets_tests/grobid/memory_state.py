import threading
import time

from blobproc_assets.grobid.shared_state import REPORT_TTL_S


class MemorySharedState:
    """An in-memory `SharedState` for the pools of one process."""

    def __init__(self):
        self._lock = threading.Lock()
        self._reports = {}
        self._hosts = {}

    def exchange(self, holder, state):
        with self._lock:
            now = time.monotonic()
            self._reports = {name: report for name, report in self._reports.items() if report[0] > now}
            self._reports[holder] = now + REPORT_TTL_S, state
            return {name: other for name, (_, other) in self._reports.items() if name != holder}

    def save_host(self, host, state):
        with self._lock:
            self._hosts[host] = state

    def load_hosts(self):
        with self._lock:
            return dict(self._hosts)
