"""A seekable file over an S3 object."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from blobproc_assets.streams.byte_stream import CHUNK_BYTES
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable, RangedFile

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_TRANSIENT_CODES = ("ExpiredToken", "TokenRefreshRequired", "RequestTimeout", "RequestTimeTooSkewed")


def split_s3_url(location: str) -> tuple[str, str]:
    bucket, _, key = location.removeprefix("s3://").partition("/")
    return bucket, key


class S3File(RangedFile):
    def __init__(self, client: S3Client, location: str, end: int | None) -> None:
        super().__init__(end)
        self._client, (self._bucket, self._key) = client, split_s3_url(location)

    def stream_from(self, offset: int) -> Generator[bytes]:
        while True:
            start_offset = offset
            try:
                with _translate_errors():
                    response = self._client.get_object(
                        Bucket=self._bucket, Key=self._key, Range=self.format_range(offset)
                    )
                    size = response.get("ContentRange", "").partition("/")[2] or response["ContentLength"]
                    self.record_version(int(size), response["ETag"])
                    with closing(response["Body"]) as body:
                        for chunk in body.iter_chunks(CHUNK_BYTES):
                            offset += len(chunk)
                            yield chunk
                return
            except FileUnreachable:
                if offset == start_offset:
                    raise


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        # Report only the error code: the server's message may contain the access key.
        code = error.response["Error"].get("Code")
        is_transient = code in _TRANSIENT_CODES or error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
        if code != "InvalidRange":
            raise (FileUnreachable if is_transient else FileUnreadable)(
                f"S3 returned the error {code}"
            ) from None
    except (BotoCoreError, HTTPError, OSError) as error:
        raise FileUnreachable(f"the S3 request failed ({error})") from None
