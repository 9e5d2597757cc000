"""Every setting, with its default. Keys that the Go blobproc has keep their names."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, SecretStr, model_validator

from blobproc_assets.settings.cdx import CdxSettings
from blobproc_assets.settings.checks import CheckSettings
from blobproc_assets.settings.cluster import ClusterSettings
from blobproc_assets.settings.crawl import CrawlSettings
from blobproc_assets.settings.derive import LimitSettings, OcrSettings
from blobproc_assets.settings.export import ExportSettings
from blobproc_assets.settings.field_types import AbsolutePath, Duration, Seconds, Section
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets.settings.host_resources import get_parser_count
from blobproc_assets.settings.imports import ImportSettings
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.settings.tika import TikaSettings


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, written: str) -> Self:
        host, colon, port = written.rpartition(":")
        if not (colon and port.isdecimal() and int(port) < 2**16):
            raise ValueError("write host:port, such as 127.0.0.1:8000")
        return cls(host.strip("[]") or "0.0.0.0", int(port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


HostAndPort = Annotated[str, AfterValidator(lambda written: str(Address.parse(written)))]


class ServerSettings(Section):
    addr: HostAndPort = Field("127.0.0.1:8000", description="where the receiver listens")
    ui_addr: HostAndPort = Field("127.0.0.1:3000", description="where the Dagster UI listens")
    token: SecretStr = Field(SecretStr(""), description="token for every route; by default one is generated")
    no_token: bool = Field(False, description="generate no token, for a host behind its own authentication")
    timeout: Duration = Field(Seconds(15), description="how long a client may stay silent")
    access_log: AbsolutePath | None = Field(None, description="file for a line a request, Common Log Format")
    urlmap_file: AbsolutePath | None = Field(None, description="SQLite file that also gets each URL and SHA1")
    urlmap_header: str = Field("X-Original-URL", description="a further header that names the source URL")
    max_upload_size: NonNegativeInt = Field(2 * 2**30, description="bytes above which 413 is sent; 0 is none")
    min_free_disk_percent: float = Field(10, ge=0, le=100, description="free space below which 429 is sent")


class ProcessingSettings(Section):
    workers: Annotated[int, AfterValidator(lambda count: max(count, 1))] = Field(
        get_parser_count(), description="parser processes in each run"
    )
    keep_spool: bool = Field(False, description="leave finished files in the spool")
    settle: Duration = Field(Seconds(5), description="how long a dropped file must rest before it is taken")
    batch_size: int = Field(1000, ge=1, le=5000, description="documents in one run")
    runs: PositiveInt = Field(2, description="runs at once in each lane")
    window: int = Field(25_000, ge=1, le=100_000, description="SHA1 partitions that Dagster keeps")
    lease: Duration = Field(Seconds(45), ge=1, description="silence after which a run counts as dead")


class RerunSettings(Section):
    max_worse_percent: float = Field(
        10, ge=0, le=100, description="share of failed or empty results at which a rerun stops itself"
    )
    shard_digits: int = Field(2, ge=1, le=3, description="hex digits in a shard's name: 2 gives 256 shards")


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "blobproc"


class Settings(Section):
    data_dir: AbsolutePath = Field(default_factory=_default_data_dir, description="where all state is kept")
    spool_dir: AbsolutePath | None = Field(None, description="the spool; by default in the data directory")
    store: Literal["folder", "s3"] | None = Field(
        None, description="where artifacts go; by default S3 when an endpoint is given"
    )
    catalog_url: SecretStr = Field(
        SecretStr(""), description="postgresql://...; by default SQLite in the data directory"
    )
    timeout: Duration = Field(Seconds(300), gt=0, description="deadline for parsing one document")
    debug: bool = Field(False, description="log more, and show tracebacks")
    log_file: AbsolutePath | None = Field(None, description="file for the log; by default standard error")

    server: ServerSettings = Field(default_factory=ServerSettings)
    s3: S3Settings = Field(default_factory=S3Settings)
    grobid: GrobidSettings = Field(default_factory=GrobidSettings)
    processing: ProcessingSettings = Field(default_factory=ProcessingSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    ocr: OcrSettings = Field(default_factory=OcrSettings)
    imports: ImportSettings = Field(default_factory=ImportSettings)
    cdx: CdxSettings = Field(default_factory=CdxSettings)
    crawl: CrawlSettings = Field(default_factory=CrawlSettings)
    tika: TikaSettings = Field(default_factory=TikaSettings)
    export: ExportSettings = Field(default_factory=ExportSettings)
    checks: CheckSettings = Field(default_factory=CheckSettings)
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    rerun: RerunSettings = Field(default_factory=RerunSettings)

    @model_validator(mode="after")
    def _keep_state_out_of_the_spool(self) -> Self:
        own_files = (self.data_dir, self.log_file, self.server.access_log, self.server.urlmap_file)
        for path in own_files:
            if path and path.resolve().is_relative_to(self.spool_path.resolve()):
                raise ValueError(
                    f"{path} lies in the spool {self.spool_path}, where every file is taken and removed; "
                    "give --spool-dir a folder of its own"
                )
        return self

    @property
    def spool_path(self) -> Path:
        return self.spool_dir or self.data_dir / "spool"

    @property
    def uses_s3(self) -> bool:
        return self.store == "s3" if self.store else bool(self.s3.endpoint)
