"""Bulk imports requested over HTTP. They run in threads of the receiver process."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from blobproc_assets.errors import InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.options import FetchOptions
from blobproc_assets.settings.model import Settings

log = logging.getLogger(__name__)

_MAX_CONCURRENT_IMPORTS = 4


class ImportsBusy(Outage):
    pass


class HttpImports:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._running: dict[Path, str] = {}
        self.is_draining = False

    @property
    def running(self) -> list[str]:
        return list(self._running.values())

    def start(self, provenance: str, directory: str, delete: bool) -> str:
        """Start importing `directory` in a background thread, and return the import id."""
        from blobproc_assets.importers.job import ImportJob

        path = self._resolve_directory(provenance, directory)
        with self._lock:
            if self.is_draining:
                raise ImportsBusy(
                    "the service is draining; POST /api/cancelShutdownService to accept imports"
                )
            for running_path, import_id in self._running.items():
                if path.is_relative_to(running_path) or running_path.is_relative_to(path):
                    raise ImportsBusy(f"import {import_id} is reading {directory!r}; retry when it finishes")
            if len(self._running) >= _MAX_CONCURRENT_IMPORTS:
                raise ImportsBusy(f"{_MAX_CONCURRENT_IMPORTS} imports are running; retry later")
            installation = Installation(self._settings)
            options = FetchOptions(sources=[str(path)], label=provenance, delete_source=delete)
            job = ImportJob(installation, options, is_http_import=True)
            self._running[path] = job.report.id

        def run_job() -> None:
            try:
                with installation:
                    job.run()
            except Exception as error:
                log.error(f"import {job.report.id} failed: {error}", exc_info=not isinstance(error, Outage))
            finally:
                with self._lock:
                    del self._running[path]

        # A daemon thread: an import can resume from any point, so it need not delay the receiver's exit.
        threading.Thread(target=run_job, daemon=True).start()
        return job.report.id

    def _resolve_directory(self, provenance: str, directory: str) -> Path:
        """Resolve `directory` under the roots of `provenance`.

        A missing path and a forbidden one raise the same error, so that callers cannot probe the file system.
        """
        if not (roots := self._settings.imports.get_directories(provenance)):
            raise InputError(
                f"no directory is set for the provenance {provenance!r}; add one to imports.directories"
            )
        for root in (root.resolve() for root in roots):
            with suppress(OSError, ValueError, RuntimeError):
                if (path := (root / directory).resolve()).is_relative_to(root) and path.is_dir():
                    return path
        raise InputError(f"{directory!r} is not a directory under imports.directories for {provenance!r}")
