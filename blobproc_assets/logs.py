"""Logging as JSON lines with `time`, `level` and `msg`, the format of the Go blobproc."""

import json
import logging
from datetime import UTC, datetime
from logging.handlers import WatchedFileHandler
from pathlib import Path

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.errors import SettingError

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonLinesFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "msg": record.getMessage().strip(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: _sanitize_field(value) for name, value in line.items()}, default=str)


def _sanitize_field(value: object) -> object:
    return strip_credentials(value) if isinstance(value, str) else value


def create_file_handler(path: Path) -> logging.Handler:
    """Return a handler that reopens `path` after logrotate moves it."""
    try:
        return WatchedFileHandler(path, encoding="utf-8")
    except OSError as error:
        raise SettingError(
            f"cannot write the log {path}: {error.strerror}; choose another log file"
        ) from None


def configure_logging(file: Path | None, debug: bool) -> None:
    handler = create_file_handler(file) if file else logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter())
    # Libraries stay at WARNING even with --debug: botocore's debug lines hold credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("blobproc_assets").setLevel(logging.DEBUG if debug else logging.INFO)
