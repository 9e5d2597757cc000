"""The body of `POST /async`: Tika's FetchEmitTuples."""

import codecs
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.errors import InputError
from blobproc_assets.settings.tika import TikaSettings, parse_endpoints
from blobproc_assets.tika.responses import ContentHandler

MAX_KEY_BYTES = 1024  # S3's limit
_HANDLER_CONFIG = "org.apache.tika.pipes.HandlerConfig"


def _validate_key(key: str) -> str:
    path = PurePosixPath(key)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in key:
        raise ValueError("must be a file path relative to the root, with no leading slash and no `..`")
    if len(key.encode()) > MAX_KEY_BYTES:
        raise ValueError(f"the key is longer than {MAX_KEY_BYTES} bytes")
    return key


def _parse_handler(value: object) -> ContentHandler:
    try:
        return ContentHandler.from_name(str(value))
    except InputError as error:
        raise ValueError(str(error)) from None


_LOWERCASE = BeforeValidator(lambda value: str(value).lower())
Text = Annotated[str, AfterValidator(strip_credentials)]
Key = Annotated[Text, AfterValidator(_validate_key)]


class _Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, coerce_numbers_to_str=True, extra="forbid"
    )


class HandlerConfig(_Model):
    type: Annotated[ContentHandler, BeforeValidator(_parse_handler)] = ContentHandler.TEXT
    write_limit: int = -1
    max_embedded_resources: int = -1
    # Every value of these two gives the same output here: one object, truncated at `write_limit`.
    parse_mode: Annotated[Literal["rmeta", "concatenate"], _LOWERCASE] = "rmeta"
    throw_on_write_limit_reached: bool = True


class FetchEmit(_Model):
    id: Text = ""
    fetcher: str
    fetch_key: Key
    emitter: str
    emit_key: Key
    fetch_range_start: int = Field(-1, ge=-1)
    fetch_range_end: int = Field(-1, ge=-1)
    metadata: dict[str, Text | list[Text]] = {}
    on_parse_exception: Annotated[Literal["emit", "skip"], _LOWERCASE] = "emit"
    handler_config: HandlerConfig = HandlerConfig()

    @model_validator(mode="before")
    @classmethod
    def _apply_tika_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = {name: item for name, item in value.items() if item is not None}
        if not str(fields.get("emitKey", "")).strip() and "fetchKey" in fields:
            fields["emitKey"] = fields["fetchKey"]
        context = fields.pop("parseContext", {})
        if not isinstance(context, dict) or context.keys() - {_HANDLER_CONFIG}:
            raise ValueError(f"parseContext supports only the key {_HANDLER_CONFIG}")
        if context:
            fields["handlerConfig"] = context[_HANDLER_CONFIG]
        return fields

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        first, last = self.fetch_range_start, self.fetch_range_end
        if (first, last) != (-1, -1) and not 0 <= first <= last:
            raise ValueError("set both fetchRangeStart and fetchRangeEnd, with start <= end, or neither")
        return self

    @property
    def byte_range(self) -> range | None:
        return range(self.fetch_range_start, self.fetch_range_end + 1) if self.fetch_range_end >= 0 else None

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


_TUPLES = TypeAdapter(list[FetchEmit])


def parse_tuples(body: bytes, settings: TikaSettings) -> list[FetchEmit]:
    """Parse and validate the request `body`. Raise InputError for the first invalid tuple."""
    try:
        tuples = _TUPLES.validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = first_error["msg"].removeprefix("Value error, ")
        if first_error["type"] == "extra_forbidden":
            cause = "this field is not supported"
        if not first_error["loc"]:
            raise InputError(f"the body must be a JSON array of tuples in UTF-8 ({cause})") from None
        index, *field = first_error["loc"]
        raise InputError(": ".join([f"tuple {int(index) + 1}", *map(str, field[:2]), cause])) from None
    for role, endpoints in (("fetcher", settings.fetchers), ("emitter", settings.emitters)):
        names = parse_endpoints(endpoints)
        if unknown := {getattr(request, role) for request in tuples} - names.keys():
            raise InputError(f"unknown {role} {min(unknown)!r}; --tika-{role}s defines {', '.join(names)}")
    return tuples
