"""The token that protects the archive: the `--token` setting, or one generated into the data directory."""

import fcntl
import os
import secrets
from functools import partial
from pathlib import Path

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.model import Settings

_TOKEN_BYTES = 24
_OWNER_ONLY = 0o600


def get_token_path(settings: Settings) -> Path:
    return settings.data_dir / "token"


def uses_generated_token(settings: Settings) -> bool:
    return not (settings.server.token or settings.server.no_token)


def load_token(settings: Settings) -> str:
    """Return the token in effect, generating it on first use. It is empty under `--no-token`."""
    if not uses_generated_token(settings):
        return settings.server.token.get_secret_value()
    path = get_token_path(settings)
    try:
        with open(path, "a+", encoding="latin-1", opener=partial(os.open, mode=_OWNER_ONLY)) as file:
            os.fchmod(file.fileno(), _OWNER_ONLY)  # A restored backup may have a wider mode.
            fcntl.flock(file, fcntl.LOCK_EX)  # The receiver and the UI start concurrently.
            file.seek(0)
            if not (token := file.read().strip()):
                file.write(token := secrets.token_hex(_TOKEN_BYTES))
            return token
    except OSError as error:
        raise SettingError(
            f"cannot open the token file {path}: {error.strerror}; run as its owner, or set --token"
        ) from None
