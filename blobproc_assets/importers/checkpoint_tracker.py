"""Advances the checkpoint of one part, never past data that is not durable or must be retried."""

import time
from dataclasses import replace

from blobproc_assets.catalog.imports import Checkpoint
from blobproc_assets.importers.events import ImportPart, Problem
from blobproc_assets.importers.recorder import ImportRecorder

_SAVE_INTERVAL_S = 0.25


class CheckpointTracker:
    def __init__(self, recorder: ImportRecorder, part: ImportPart, checkpoint: Checkpoint) -> None:
        self._recorder, self._size, self.checkpoint = recorder, part.size, checkpoint
        self.is_frozen, self._is_deferred = not part.version, False
        self._position = self._saved_position = checkpoint.position
        self._saved_at = time.monotonic()

    def advance_to(self, position: int) -> None:
        self._position = position
        if time.monotonic() - self._saved_at > _SAVE_INTERVAL_S:
            self._save_progress()

    def record_problem(self, problem: Problem) -> None:
        if problem.is_damage:
            self.checkpoint = replace(self.checkpoint, damage=self.checkpoint.damage or str(problem))
        else:
            self.freeze_checkpoint()

    def freeze_checkpoint(self) -> None:
        if self._position:
            self._save_progress()
        self.is_frozen = True

    def defer_checkpoints(self) -> None:
        """Save no checkpoint until `resume_checkpoints`, because a segment is not yet joined."""
        if self._position:
            self._save_progress()
        self._is_deferred = True

    def resume_checkpoints(self) -> None:
        self._is_deferred = False
        self._save_progress()

    def finish_part(self, is_done: bool) -> None:
        if is_done:
            self._position = max(self._position, self._size)
            self.checkpoint = replace(self.checkpoint, is_done=True)
        self._save_progress()

    def _save_progress(self) -> None:
        self._recorder.increment_counts(
            bytes_read=min(self._position, self._size) - min(self._saved_position, self._size)
        )
        self._saved_position, self._saved_at = self._position, time.monotonic()
        if not (self.is_frozen or self._is_deferred):
            self._recorder.record_checkpoint(replace(self.checkpoint, position=self._position))
