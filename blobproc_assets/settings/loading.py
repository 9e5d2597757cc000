"""Loads the settings. In order of precedence: flags, environment variables, the YAML file, defaults."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.keys import KEYS
from blobproc_assets.settings.model import Settings

FILE_VARIABLE = "BLOBPROC_CONFIG"

_YAML_EXTENSIONS = ("yaml", "yml")
# The Go blobproc also reads these, through Viper. Viper's `env` is left out: it is systemd's EnvironmentFile.
_UNSUPPORTED_EXTENSIONS = ("json", "toml", "properties", "props", "prop", "hcl", "tfvars", "dotenv", "ini")


def find_file(explicit_path: Path | None = None) -> Path | None:
    if explicit_path := explicit_path or (
        Path(os.environ[FILE_VARIABLE]) if os.environ.get(FILE_VARIABLE) else None
    ):
        return explicit_path
    directories = (Path(), Path.home() / ".config/blobproc", Path("/etc/blobproc"))
    extensions = (*_YAML_EXTENSIONS, *_UNSUPPORTED_EXTENSIONS)
    candidates = (
        directory / f"blobproc.{extension}" for directory in directories for extension in extensions
    )
    path = next((path.absolute() for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113 - Path.is_file may raise on an unreadable directory
    if path and path.suffix[1:] in _UNSUPPORTED_EXTENSIONS:
        raise SettingError(
            f"cannot read the configuration file {path}: only YAML is supported; convert it to "
            f"{path.with_suffix('.yaml')}, rename it, or name another file with --config"
        )
    return path


def load_settings(flags: Mapping[str, object] | None = None, file: Path | None = None) -> Settings:
    """`flags` maps keys such as `s3.endpoint` to values."""
    file = find_file(file)
    layers = (
        ((name, value, f"{name} in {file}") for name, value in (_read_file(file) if file else ())),
        ((name, os.environ.get(key.variable), key.variable) for name, key in KEYS.items()),
    )
    values_by_key = {
        name: (value, origin) for layer in layers for name, value, origin in layer if value not in ("", None)
    }
    values_by_key |= {name: (value, KEYS[name].flags[-1]) for name, value in (flags or {}).items()}

    nested_values: dict[str, Any] = {}
    for name, (value, _) in values_by_key.items():
        section, _, field = name.rpartition(".")
        if value != "":
            (nested_values.setdefault(section, {}) if section else nested_values)[field] = value
    try:
        return Settings.model_validate(nested_values)
    except ValidationError as error:
        raise SettingError("\n".join(_format_errors(error, values_by_key))) from None


def to_environment(settings: Settings) -> dict[str, str]:
    """Return the environment variables that reproduce `settings` in a child process, without a file."""
    defaults = Settings()
    variables = {
        key.variable: key.format_value(settings) if key.get_value(settings) != key.get_value(defaults) else ""
        for key in KEYS.values()
    }
    return variables | {KEYS["data_dir"].variable: str(settings.data_dir), FILE_VARIABLE: os.devnull}


def _format_errors(error: ValidationError, values_by_key: Mapping[str, tuple[object, str]]) -> Iterator[str]:
    for problem in error.errors():
        name = ".".join(part for part in problem["loc"][:2] if isinstance(part, str))
        message = problem["msg"].removeprefix("Value error, ")
        yield f"invalid value for {values_by_key[name][1]}: {message}" if name in values_by_key else message


def _read_file(file: Path) -> Iterator[tuple[str, object]]:
    # Deferred, so that commands without a configuration file do not import PyYAML.
    from blobproc_assets.settings.yaml_file import read_settings_file

    return read_settings_file(file)
