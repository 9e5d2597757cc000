"""Formats the settings for `blobproc config`."""

import re
from itertools import groupby

from pydantic import SecretStr

from blobproc_assets.settings.keys import KEYS, SettingKey
from blobproc_assets.settings.model import Settings

_ACRONYMS = {word.lower(): word for word in ("S3", "GROBID", "OCR", "SSL", "UI", "URL", "CA")}
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/,]*@")


def get_masked_values(settings: Settings) -> dict[str, str]:
    computed_values = {"spool_dir": str(settings.spool_path), "store": "s3" if settings.uses_s3 else "folder"}
    return {name: _format_masked_value(key, settings) for name, key in KEYS.items()} | computed_values


def format_effective_settings(settings: Settings) -> str:
    values, lines = get_masked_values(settings), []
    for section, keys in groupby(KEYS.values(), lambda key: key.path[:-1]):
        lines += ["", f"{_format_label(section[0]) if section else 'Effective Configuration'}:"]
        lines += [f"  {_format_label(key.path[-1])}: {values[key.name]}".rstrip() for key in keys]
    return "\n".join(lines)


def format_settings_reference() -> str:
    defaults = Settings()
    return "\n".join(
        f"{key.name}: {key.format_value(defaults)}".rstrip()
        + f"\n    {key.field.description}\n    {', '.join(key.flags)}, {key.variable}"
        for key in KEYS.values()
    )


def _format_masked_value(key: SettingKey, settings: Settings) -> str:
    text = key.format_value(settings)
    if text and isinstance(key.get_value(settings), SecretStr):
        # The Go blobproc also shows both ends of an S3 key, which distinguishes keys.
        return f"{text[:2]}****{text[-2:]}" if key.path[0] == "s3" and len(text) > 4 else "****"
    return _PASSWORD_IN_URL.sub("****@", text)


def _format_label(name: str) -> str:
    return " ".join(_ACRONYMS.get(word, word.title()) for word in name.split("_"))
