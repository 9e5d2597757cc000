"""Settings of the endpoints that are compatible with Apache Tika's server."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from blobproc_assets.settings.field_types import Section, StringList

S3_SCHEME = "s3://"
_ROOT = re.compile(r"s3://[a-zA-Z0-9][a-zA-Z0-9._-]*(/.*)?|(?!\w+://).+")


def parse_endpoints(endpoints: Sequence[str]) -> dict[str, str]:
    return {
        name.strip(): root.strip() for name, _, root in (endpoint.partition("=") for endpoint in endpoints)
    }


def _validate_endpoints(endpoints: tuple[str, ...]) -> tuple[str, ...]:
    roots = parse_endpoints(endpoints)
    if len(roots) < len(endpoints) or not all(name and _ROOT.fullmatch(root) for name, root in roots.items()):
        raise ValueError("expected NAME=PATH or NAME=s3://bucket/prefix, with unique names")
    return tuple(
        f"{name}={root if root.startswith(S3_SCHEME) else Path(root).expanduser().absolute()}"
        for name, root in roots.items()
    )


Endpoints = Annotated[StringList, AfterValidator(_validate_endpoints)]


class TikaSettings(Section):
    api_version: int = Field(
        3, ge=3, le=4, description="Tika version whose keys and default formats apply where 3 and 4 differ"
    )
    fetchers: Endpoints = Field(
        (), description="roots that /async may read: NAME=PATH or NAME=s3://bucket/prefix"
    )
    emitters: Endpoints = Field(
        (), description="roots that /async may write: NAME=PATH or NAME=s3://bucket/prefix"
    )
    on_exists: Literal["fail", "skip", "replace"] = Field(
        "fail", description="action of /async when a different file exists at the output key"
    )
    queue_size: PositiveInt = Field(1_000_000, description="maximum queued tuples before /async is throttled")
    workers: PositiveInt = Field(2, description="number of parser processes for /tika and /rmeta")
    max_requests: PositiveInt = Field(
        64, description="maximum concurrent /tika and /rmeta requests; more get 503"
    )

    @model_validator(mode="after")
    def _validate_endpoint_pair(self) -> Self:
        if bool(self.fetchers) != bool(self.emitters):
            raise ValueError("set both tika.fetchers and tika.emitters, or neither")
        return self
