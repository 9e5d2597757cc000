"""Settings of the crawl API that weblinks are sent to."""

import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from blobproc_assets.settings.field_types import Duration, Seconds, Section

_URL = re.compile(r"https?://(?:[^/@]*@)?(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:[/?].*)?", re.ASCII)


class CrawlSettings(Section):
    # A secret, as many endpoints have their key in the URL.
    url: SecretStr = Field(
        SecretStr(""), description="URL of the crawl API; if unset, no weblinks are submitted"
    )
    api: Literal["spn", "plain"] = Field(
        "spn", description="`spn` for Save Page Now, `plain` for a JSON POST with `url`"
    )
    access_key: SecretStr = Field(SecretStr(""), description="Save Page Now access key")
    secret_key: SecretStr = Field(SecretStr(""), description="Save Page Now secret key")
    token: SecretStr = Field(SecretStr(""), description="bearer token for the `plain` API")
    per_minute: float = Field(
        6, ge=0.01, le=60_000, description="maximum URLs submitted per minute, across all processes"
    )
    timeout: Duration = Field(Seconds(60), gt=0, description="timeout for one request")

    @field_validator("url", "access_key", "secret_key", "token")
    @classmethod
    def _validate_ascii(cls, secret: SecretStr) -> SecretStr:
        if not re.fullmatch("[!-~]*", value := secret.get_secret_value().strip()):
            raise ValueError("expected printable ASCII characters, without spaces")
        return SecretStr(value)

    @field_validator("url")
    @classmethod
    def _validate_url(cls, url: SecretStr) -> SecretStr:
        if url and not _URL.fullmatch(url.get_secret_value()):
            raise ValueError("expected a URL such as https://web.archive.org/save")
        return url
