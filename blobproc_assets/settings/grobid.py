"""Settings of the GROBID pool."""

import re
from contextlib import suppress
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, field_validator

from blobproc_assets.settings.field_types import Duration, Seconds, Section, StringList


def strip_credentials(url: str) -> str:
    """Return `url` without its userinfo, to identify the host in messages, logs and the catalog."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _parse_base_url(raw_url: str) -> str:
    url = (raw_url if "://" in raw_url else f"http://{raw_url}").rstrip("/")
    with suppress(ValueError):  # its message would quote part of a password
        parts = urlsplit(url)
        is_plain = url.isprintable() and not re.search("[ @?#]", strip_credentials(url))
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError("expected a URL such as http://localhost:8070, with any password percent-encoded")


class GrobidSettings(Section):
    host: StringList = Field(
        (),
        repr=False,
        description="GROBID URL; repeat for a pool. If unset, the built-in engine produces TEI",
    )
    mode: Literal["only", "upgrade"] = Field(
        "only", description="`only` waits for GROBID; `upgrade` stores built-in TEI until GROBID replaces it"
    )
    label: str = Field(
        "",
        pattern=r"^[\w.+-]{0,64}$",
        description="added to the producer; change it when the models change but the version does not",
    )
    max_file_size: PositiveInt = Field(
        268_435_456, description="maximum size in bytes of a PDF sent to GROBID"
    )
    timeout: Duration = Field(
        Seconds(180), gt=0, description="timeout for one request; GROBID's own limit is 2m"
    )
    max_requests: PositiveInt = Field(
        128, description="maximum concurrent requests per host, across all runs"
    )
    consolidate_header: int = Field(
        0, ge=0, le=3, description="1 to 3: GROBID completes the header from Crossref"
    )
    consolidate_citations: int = Field(0, ge=0, le=2, description="1 or 2: GROBID looks up each reference")
    consolidate_funders: int = Field(0, ge=0, le=2, description="1 or 2: GROBID looks up each funder")

    @field_validator("host")
    @classmethod
    def _normalize_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple({strip_credentials(url): url for url in map(_parse_base_url, hosts)}.values())
