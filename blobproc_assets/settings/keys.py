"""The three names of each setting: YAML key, variable and flag."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from blobproc_assets.settings.field_types import Section
from blobproc_assets.settings.model import Settings

_SECTIONS_WITHOUT_FLAG_PREFIX = ("server", "processing", "limits")
_IRREGULAR_FLAGS = {
    "grobid.max_file_size": ("--grobid-max-filesize",),
    "processing.keep_spool": ("-k", "--keep"),
    "processing.workers": ("-w", "--workers"),
    "server.timeout": ("--server-timeout",),
}


@dataclass(frozen=True)
class SettingKey:
    path: tuple[str, ...]
    field: FieldInfo

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def variable(self) -> str:
        return "_".join(("blobproc", *self.path)).upper()

    @property
    def flags(self) -> tuple[str, ...]:
        words = self.path[1:] if self.path[0] in _SECTIONS_WITHOUT_FLAG_PREFIX else self.path
        return _IRREGULAR_FLAGS.get(self.name, ("--" + "-".join(words).replace("_", "-"),))

    @property
    def is_switch(self) -> bool:
        return self.field.annotation is bool

    @property
    def is_list(self) -> bool:
        return get_origin(self.field.annotation) is tuple

    def get_value(self, settings: Settings) -> object:
        return reduce(getattr, self.path, settings)

    def format_value(self, settings: Settings) -> str:
        """Format the value in the syntax that `load_settings` accepts. Secrets are not masked."""
        match self.get_value(settings):
            case None:
                return ""
            case SecretStr() as secret:
                return secret.get_secret_value()
            case bool() as switch:
                return str(switch).lower()
            case tuple() as words:
                return ",".join(words)
            case other:
                return str(other)


def _iter_keys(section: type[Section], parent: tuple[str, ...] = ()) -> Iterator[SettingKey]:
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from _iter_keys(field.annotation, (*parent, name))
        else:
            yield SettingKey((*parent, name), field)


KEYS = {key.name: key for key in _iter_keys(Settings)}
