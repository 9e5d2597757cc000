"""Settings of imports."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt, SecretStr, field_validator

from blobproc_assets.settings.field_types import Duration, Seconds, Section, StringList


class ImportSettings(Section):
    max_size: PositiveInt = Field(
        2**30, description="maximum document size in bytes; larger documents are skipped"
    )
    threads: PositiveInt = Field(4, description="number of files that an import reads concurrently")
    connections: PositiveInt = Field(8, description="concurrent requests for URL lists and CDX files")
    timeout: Duration = Field(Seconds(30), description="timeout for a connection that transfers no data")
    retries: NonNegativeInt = Field(3, description="maximum retries after a transient failure")
    backpressure_timeout: Duration = Field(
        Seconds(30),
        description="timeout for an import that waits for disk space while no run drains the spool",
    )

    url_timeout: Duration = Field(
        Seconds(300), gt=0, description="total timeout for one download from a URL list"
    )
    delay: Duration = Field(Seconds(1), description="delay between requests to the same host in a URL list")
    user_agent: str = Field(
        "blobproc/2.0", pattern=r"^[ -~]+$", description="User-Agent header; include your contact address"
    )
    allow_private: bool = Field(
        False, description="allow URL lists to access private and link-local addresses"
    )

    archive_url: str = Field(
        "https://archive.org",
        pattern=r"^https?://[\w.-]+(:\d{1,4}\d?)?(/\S*)?$",
        description="base URL of archive.org",
    )
    archive_keys: SecretStr = Field(
        SecretStr(""), description="ACCESS:SECRET for restricted archive.org items"
    )

    directories: StringList = Field(
        (), description="directories that HTTP imports may read: PROVENANCE=/path, or /path for all"
    )

    @field_validator("directories")
    @classmethod
    def _validate_directories(cls, directories: tuple[str, ...]) -> tuple[str, ...]:
        if not all(_parse_directory(raw_value)[1].is_absolute() for raw_value in directories):
            raise ValueError("expected PROVENANCE=/absolute/path or /absolute/path")
        return directories

    def get_directories(self, provenance: str) -> list[Path]:
        return [path for label, path in map(_parse_directory, self.directories) if label in ("", provenance)]


def _parse_directory(raw_value: str) -> tuple[str, Path]:
    label, _, path = ("", "", raw_value) if raw_value.startswith("/") else raw_value.partition("=")
    return label, Path(path)
