"""Settings of an installation on several hosts."""

from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from blobproc_assets.settings.field_types import Section


class ClusterSettings(Section):
    broker_url: SecretStr = Field(
        SecretStr(""), description="redis:// URL of the broker that sends runs to `blobproc worker`"
    )
    dagster_url: SecretStr = Field(
        SecretStr(""),
        description="postgresql:// URL for Dagster's history; by default the catalog's database",
    )

    @field_validator("broker_url")
    @classmethod
    def _validate_broker_url(cls, url: SecretStr) -> SecretStr:
        with suppress(ValueError):  # its message would quote part of a password
            parts = urlsplit(url.get_secret_value())
            is_plain = "@" not in parts.path + parts.query + parts.fragment and parts.port != 0
            if not url or (parts.scheme in ("redis", "rediss") and parts.hostname and is_plain):
                return url
        raise ValueError("expected redis://:PASSWORD@HOST:6379/0, with the password percent-encoded")
