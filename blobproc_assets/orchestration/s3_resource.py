"""dagster-aws's S3 resource, with the client options that self-hosted stores need."""

from typing import Any, Self

import boto3
import dagster as dg
from botocore import UNSIGNED
from botocore.config import Config
from dagster_aws.s3 import S3Resource

from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store.s3 import build_client_config, create_s3_client


class StoreS3Resource(S3Resource):
    """An S3 client configured by the `s3` settings. A field that is set overrides the matching setting."""

    # Not config fields, so that the keys appear in neither the run config nor the UI. The stock resource
    # also has no fields for addressing style, checksums, signature version or timeouts.
    settings: dg.ResourceDependency[S3Settings]
    max_attempts: int = 3

    @classmethod
    def from_settings(cls, settings: S3Settings) -> Self:
        return cls(settings=settings, endpoint_url=settings.endpoint_url, region_name=settings.region or None)

    def get_client(self) -> Any:
        overrides = {"endpoint": self.endpoint_url, "region": self.region_name}
        settings = self.settings.model_copy(update={key: value for key, value in overrides.items() if value})
        config = build_client_config(settings).merge(
            Config(retries={"mode": "standard", "total_max_attempts": self.max_attempts})
        )
        if self.use_unsigned_session:
            config = config.merge(Config(signature_version=UNSIGNED))
        options: dict[str, Any] = {"config": config, "use_ssl": self.use_ssl}
        if self.verify is not None:
            options["verify"] = self.verify
        return create_s3_client(settings, self._create_session(settings), **options)

    def _create_session(self, settings: S3Settings) -> boto3.Session | None:
        """Return None, which selects the credentials of `settings`, unless a credential field is set."""
        if not (self.profile_name or self.aws_access_key_id):
            return None
        return boto3.Session(
            aws_access_key_id=self.aws_access_key_id,
            aws_secret_access_key=self.aws_secret_access_key,
            aws_session_token=self.aws_session_token,
            region_name=settings.region or None,
            profile_name=self.profile_name,
        )
