"""The S3 store, for AWS, SeaweedFS, MinIO and other compatible servers."""

import base64
import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.credentials import CredentialResolver
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import convert_body_to_file_like_object
from botocore.parsers import ResponseParserError
from botocore.response import StreamingBody
from urllib3.exceptions import HTTPError

from blobproc_assets.errors import SettingError, StoreUnavailable
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store.base import CHUNK_BYTES, Store
from blobproc_assets.store.layout import Location, get_content_type
from blobproc_assets.store.s3_errors import ListingTruncated, describe_error, get_error_code, get_http_status

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ObjectTypeDef

_DEFAULT_REGION = "us-east-1"
_DEFAULT_KEY = "minioadmin"  # the Go blobproc's default access key and secret key
_LOCAL_CREDENTIAL_PROVIDERS = ("env", "shared-credentials-file", "custom-process", "config-file")
_IN_MEMORY_BYTES = 8 * 2**20
MAX_SINGLE_PUT_BYTES = 5 * 10**9  # S3's limit
RETRY_WINDOW_S = 5
_S3_ERRORS = (ClientError, BotoCoreError, Boto3Error, ResponseParserError, HTTPError, OSError)
_create_md5 = partial(hashlib.md5, usedforsecurity=False)


def create_session(settings: S3Settings) -> boto3.Session:
    """Create a session with credentials and a region.

    With `settings.endpoint`, only local credential providers are used, because the others contact other
    hosts.
    """
    botocore_session = botocore.session.get_session()
    botocore_session.set_config_variable("defaults_mode", "legacy")  # `auto` queries instance metadata
    if settings.access_key:
        botocore_session.set_credentials(
            settings.access_key.get_secret_value(), settings.secret_key.get_secret_value()
        )
    elif settings.endpoint:
        chain = botocore_session.get_component("credential_provider")
        local_chain = CredentialResolver([chain.get_provider(name) for name in _LOCAL_CREDENTIAL_PROVIDERS])
        botocore_session.register_component("credential_provider", local_chain)
        if botocore_session.get_credentials() is None:
            botocore_session.set_credentials(_DEFAULT_KEY, _DEFAULT_KEY)
    region = settings.region or botocore_session.get_config_variable("region") or _DEFAULT_REGION
    return boto3.Session(botocore_session=botocore_session, region_name=region)


def build_client_config(settings: S3Settings) -> Config:
    style = settings.addressing_style
    return Config(
        signature_version="s3" if settings.signature_version == "v2" else "s3v4",
        s3={
            "addressing_style": "path" if style == "auto" and settings.endpoint else style,
            "payload_signing_enabled": False,  # the signature covers Content-MD5, which covers the body
        },
        # Some stores reject boto3's checksums, and some store the checksum framing as object data.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        connect_timeout=settings.timeout,
        read_timeout=settings.timeout,
        retries={"mode": "standard", "total_max_attempts": 3},
        parameter_validation=False,
        max_pool_connections=32,
        tcp_keepalive=True,
    )


def create_s3_client(settings: S3Settings, session: boto3.Session | None = None, **options: Any) -> S3Client:
    """Create a thread-safe client without contacting the store.

    `session` and boto3's client `options` override the values derived from `settings`.
    """
    if settings.ca_file and not settings.ca_file.is_file():
        raise SettingError(f"s3.ca_file: {settings.ca_file} is not a file. Set it to the path of a PEM file")
    options = {
        "endpoint_url": settings.endpoint_url,
        "verify": str(settings.ca_file) if settings.ca_file else None,
        "config": build_client_config(settings),
    } | options
    try:
        client = (session or create_session(settings)).client("s3", **options)
    except (BotoCoreError, ValueError) as error:
        raise SettingError(
            f"cannot set up S3: {error}. Check the s3 settings, the AWS_* variables and ~/.aws"
        ) from error
    events: Any = client.meta.events  # the stubs allow no handler that returns a value
    events.register("before-call.s3", _set_retry_deadline)
    events.register_first("needs-retry.s3", _limit_retries)
    # By default boto3 wraps bytes in a file, waits for `100 Continue`, and writes in small blocks.
    events.unregister("before-parameter-build.s3.PutObject", convert_body_to_file_like_object)
    return client


def _set_retry_deadline(context: dict[str, Any], **_: object) -> None:
    context["retry_deadline"] = time.monotonic() + RETRY_WINDOW_S


def _limit_retries(request_dict: dict[str, Any], response: Any, **_: object) -> bool | None:
    """Return False to stop retrying, or None to let boto3 decide.

    After the deadline, a request without a response is not repeated, since three timeouts would take a
    minute. A slow upload also passes the deadline, so a server error still gets one more attempt.
    """
    context = request_dict["context"]
    if time.monotonic() <= context["retry_deadline"]:
        return None
    if response is None:
        return False
    if response[0].status_code < 500:  # includes the 301 and 400 that redirect to the bucket's region
        return None
    context["late_error_count"] = context.get("late_error_count", 0) + 1
    return None if context["late_error_count"] == 1 else False


class S3Store(Store):
    concurrency = 8

    def __init__(self, client: S3Client) -> None:
        self.client = client

    def put(self, location: Location, data: bytes) -> None:
        with self._translate_errors("write", location):
            self._put_object(location, data, _create_md5(data).digest())

    def put_file(self, location: Location, path: Path) -> None:
        with self._translate_errors("write", location):
            size = path.stat().st_size
            if size <= _IN_MEMORY_BYTES:
                self.put(location, path.read_bytes())
            elif size <= MAX_SINGLE_PUT_BYTES:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, _create_md5).digest()
                    file.seek(0)
                    self._put_object(location, file, digest)
            else:
                headers = {"ContentType": get_content_type(location.key)}
                self.client.upload_file(str(path), location.bucket, location.key, headers)

    def flush(self) -> None:
        """Do nothing: S3 acknowledges a put only when it is durable."""

    def stream(self, location: Location) -> Iterator[bytes] | None:
        with self._translate_errors("read", location), _suppress_error_codes("NoSuchKey"):
            body = self.client.get_object(Bucket=location.bucket, Key=location.key)["Body"]
            return self._iter_chunks(location, body)
        return None

    def read_from(self, location: Location, offset: int) -> bytes:
        """Return an existing object's bytes from `offset` to its end."""
        with self._translate_errors("read", location):
            response = self.client.get_object(
                Bucket=location.bucket, Key=location.key, Range=f"bytes={offset}-"
            )
            return response["Body"].read()

    def copy(self, source: Location, target: Location) -> None:
        """Copy `source` to `target` with a server-side copy."""
        config = TransferConfig(multipart_threshold=MAX_SINGLE_PUT_BYTES, use_threads=False)
        with self._translate_errors("write", target):
            self.client.copy(
                {"Bucket": source.bucket, "Key": source.key}, target.bucket, target.key, Config=config
            )

    def get_size(self, location: Location) -> int | None:
        with self._translate_errors("read", location), _suppress_error_codes("NoSuchKey"):
            try:
                return self.client.head_object(Bucket=location.bucket, Key=location.key)["ContentLength"]
            except ClientError:  # a HEAD response has no error code to distinguish key from bucket
                response = self.client.get_object(Bucket=location.bucket, Key=location.key)
                response["Body"].close()
                return response["ContentLength"]
        return None

    def delete(self, location: Location) -> None:
        with self._translate_errors("delete", location), _suppress_error_codes("NoSuchKey"):
            self.client.delete_object(Bucket=location.bucket, Key=location.key)

    def list(self, bucket: str, prefix: str, after: str = "") -> Iterator[tuple[str, int]]:
        return ((entry["Key"], entry["Size"]) for entry in self.list_objects(bucket, prefix, after))

    def list_objects(self, bucket: str, prefix: str, after: str = "") -> Iterator[ObjectTypeDef]:
        """Like `list`, but yield the complete ListObjectsV2 entries."""
        if not after.startswith(prefix):  # with such a StartAfter, SeaweedFS ignores Prefix
            if after > prefix:
                return
            after = ""
        with self._translate_errors("list", Location(bucket, prefix)):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=bucket, Prefix=prefix, StartAfter=after):
                yield from page.get("Contents", ())
                if page.get("IsTruncated") and not page.get("NextContinuationToken"):
                    raise ListingTruncated  # boto3 would end the listing silently

    def create_buckets(self, buckets: Iterable[str]) -> None:
        for bucket in buckets:
            # In us-east-1, CreateBucket on an existing bucket succeeds and resets its ACLs.
            if self.is_bucket_missing(bucket):
                with self._translate_errors("set up", Location(bucket, "")):
                    self._create_bucket(bucket)

    def is_bucket_missing(self, bucket: str) -> bool:
        with self._translate_errors("set up", Location(bucket, "")):
            return self._head_bucket(bucket) == HTTPStatus.NOT_FOUND

    def get_url(self, location: Location) -> str:
        return f"s3://{location}"

    def _head_bucket(self, bucket: str) -> int:
        """Return the HTTP status, or raise for a server error.

        HEAD has no error body, so the next operation on the bucket gives a better message for a 4xx status.
        """
        try:
            self.client.head_bucket(Bucket=bucket)
        except ClientError as error:
            if (status := get_http_status(error)) >= 500:
                raise
            return status
        return HTTPStatus.OK

    def _create_bucket(self, bucket: str) -> None:
        region = self.client.meta.region_name
        options: dict[str, Any] = {}
        if region != _DEFAULT_REGION:  # S3 rejects that region as a LocationConstraint
            options["CreateBucketConfiguration"] = {"LocationConstraint": region}
        try:
            with _suppress_error_codes("AccessDenied", "BucketAlreadyOwnedByYou"):
                self.client.create_bucket(Bucket=bucket, **options)
        except ClientError:
            if self._head_bucket(bucket) != HTTPStatus.OK:  # OK if another process has just created it
                raise

    def _put_object(self, location: Location, body: bytes | BinaryIO, md5: bytes) -> None:
        self.client.put_object(
            Bucket=location.bucket,
            Key=location.key,
            Body=body,
            ContentMD5=base64.b64encode(md5).decode(),
            ContentType=get_content_type(location.key),
        )

    def _iter_chunks(self, location: Location, body: StreamingBody) -> Iterator[bytes]:
        with self._translate_errors("read", location), closing(body):
            yield from body.iter_chunks(CHUNK_BYTES)

    @contextmanager
    def _translate_errors(self, action: str, location: Location) -> Iterator[None]:
        try:
            yield
        except _S3_ERRORS as error:
            # Not chained: the server's error message may contain the access key.
            raise StoreUnavailable(
                f"cannot {action} {self.get_url(location)} at {self.client.meta.endpoint_url}: "
                f"{describe_error(error)}"
            ) from None


@contextmanager
def _suppress_error_codes(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if get_error_code(error) not in codes:
            raise
