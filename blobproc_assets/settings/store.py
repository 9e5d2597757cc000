"""Settings of the object store."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from blobproc_assets.settings.field_types import AbsolutePath, Duration, Seconds, Section

_ENDPOINT = re.compile(r"(https?://)?([a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>[0-9]{1,5}))?(/[\w./~-]*)?")


def _validate_bucket_name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9._-]{0,254}", name):
        raise ValueError("expected a bucket name: letters, digits, dots and hyphens, with no slash")
    return name


def _strip_whitespace(raw_value: object) -> object:
    return raw_value.strip() if isinstance(raw_value, str) else raw_value


BucketName = Annotated[str, AfterValidator(_validate_bucket_name)]
Credential = Annotated[
    SecretStr, BeforeValidator(_strip_whitespace)
]  # a key read from a file ends in a newline


class S3Settings(Section):
    endpoint: str = Field("", description="`host:port` or URL of an S3-compatible store")
    access_key: Credential = Field(
        SecretStr(""), description="access key; by default from the AWS environment variables or profile"
    )
    secret_key: Credential = Field(SecretStr(""), description="secret key for the access key")
    default_bucket: BucketName = Field("sandcrawler", description="bucket for originals, text and TEI")
    thumbnail_bucket: BucketName = Field(
        "thumbnail", description="bucket for thumbnails; may equal the default bucket"
    )
    builtin_tei_prefix: Literal["tei", "grobid"] = Field(
        "tei", description="key prefix of built-in TEI; `grobid` never overwrites TEI from GROBID"
    )
    use_ssl: bool = Field(False, description="use TLS with an endpoint written as `host:port`")
    region: str = Field("", pattern=r"^[a-zA-Z0-9-]*$", description="region for request signing")
    addressing_style: Literal["auto", "path", "virtual"] = Field(
        "auto", description="bucket addressing style; `auto` means `path` if an endpoint is set"
    )
    signature_version: Literal["v4", "v2"] = Field(
        "v4", description="request signature version; `v2` is for older stores"
    )
    ca_file: AbsolutePath | None = Field(
        None, description="PEM file of the CA that signed the store's TLS certificate"
    )
    timeout: Duration = Field(Seconds(20), gt=0, description="connect and read timeout for S3 requests")

    @field_validator("endpoint")
    @classmethod
    def _validate_endpoint(cls, endpoint: str) -> str:
        endpoint = endpoint.strip().rstrip("/")
        if endpoint and not ((match := _ENDPOINT.fullmatch(endpoint)) and int(match["port"] or 0) < 2**16):
            raise ValueError("expected host:port or an http(s) URL, with no user name or password")
        return endpoint

    @model_validator(mode="after")
    def _validate_key_pair(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError("set both s3.access_key and s3.secret_key, or neither")
        return self

    @property
    def endpoint_url(self) -> str | None:
        """The endpoint with its scheme, or None for AWS."""
        if not self.endpoint or "://" in self.endpoint:
            return self.endpoint or None
        return f"{'https' if self.use_ssl else 'http'}://{self.endpoint}"
