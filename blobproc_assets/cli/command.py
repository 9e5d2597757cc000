"""The types with which `declarations` describes a command."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from importlib import import_module
from typing import Any

from pydantic.fields import FieldInfo

from blobproc_assets.errors import ExitCode
from blobproc_assets.options import Options
from blobproc_assets.settings.model import Settings

type Handler = Callable[[Namespace, Settings], ExitCode | None]


class ArchiveUse(Enum):
    """What must exist before a command runs. `archive_guard` enforces it."""

    UNCHECKED = auto()
    """The command creates the archive, opens none, or checks for it by itself."""
    CREATES_UNLESS_DRY_RUN = auto()
    REQUIRES_DIRECTORY = auto()
    """A data directory or spool is enough: before the first run, a receiver has created no catalog."""
    REQUIRES_CATALOG = auto()


class Argument:
    """The parameters of one `ArgumentParser.add_argument` call."""

    def __init__(self, *names: str, **keywords: Any) -> None:
        self.names, self.keywords = names, keywords
        name = next((name for name in names if name.startswith("--")), names[0])  # as argparse chooses
        self.destination: str = keywords.get("dest") or name.lstrip("-").replace("-", "_")

    def add_to(self, parser: ArgumentParser, field: FieldInfo | None) -> None:
        """`field` supplies the help, default, type and action that `keywords` omit."""
        keywords = (self._derive_keywords(field) if field else {}) | self.keywords
        if text := keywords.get("help"):  # a form shows sentences, and argparse's style is a phrase
            keywords["help"] = text[0].lower() + text[1:].removesuffix(".")
        parser.add_argument(*self.names, **keywords)

    def _derive_keywords(self, field: FieldInfo) -> dict[str, Any]:
        if not self.names[0].startswith("-"):
            return {"help": field.description}
        default = self.keywords.get("default", field.default)
        keywords = {"default": default, "help": field.description}
        if isinstance(default, bool):
            return keywords | {"action": "store_true"}
        if isinstance(default, list):
            return keywords | {"action": "append", "help": f"{field.description} Repeatable."}
        effective_default = field.default if default is SUPPRESS else default
        suffix = f" Default: {effective_default}." if effective_default else ""
        return keywords | {"type": field.annotation, "help": f"{field.description}{suffix}"}


@dataclass(frozen=True)
class Command:
    name: str
    handler: str
    """`module:function` in `cli.commands`. Importing it on dispatch keeps start-up fast."""
    summary: str
    _: KW_ONLY
    example: str
    archive_use: ArchiveUse
    description: str = ""
    options: type[Options] = Options
    """Each field becomes `--field-name`, unless `arguments` has an entry with that destination."""
    arguments: Sequence[Argument] = ()
    settings: Sequence[str] = ()
    """The setting keys or sections that the command's help lists."""
    is_read_only: bool = False
    uses_archive: Callable[[Namespace], bool] = lambda _: True

    def import_handler(self) -> Handler:
        module_name, function_name = self.handler.split(":")
        handler: Handler = getattr(import_module(f"{__package__}.commands.{module_name}"), function_name)
        return handler

    def add_arguments(self, parser: ArgumentParser) -> None:
        fields = self.options.model_fields
        declared_names = {argument.destination for argument in self.arguments}
        # A field with the name of a setting is given through that setting's flag.
        declared_names.update(key.rpartition(".")[2] for key in self.settings)
        field_arguments = [
            Argument(f"--{name.replace('_', '-')}") for name in fields if name not in declared_names
        ]
        for argument in (*self.arguments, *field_arguments):
            argument.add_to(parser, fields.get(argument.destination))


def parse_options[Model: Options](model: type[Model], arguments: Namespace, **overrides: object) -> Model:
    values = {name: value for name, value in vars(arguments).items() if name in model.model_fields}
    return model.model_validate(values | overrides)
