import os
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from blobproc_assets.errors import SettingError, StoreUnavailable
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store import s3
from blobproc_assets.store.layout import Location
from blobproc_assets.store.s3 import S3Store, create_s3_client, create_session
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable
from blobproc_assets.streams.s3_file import S3File
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.seaweedfs import SECRET_KEY, WORKER_ACCESS_KEY

TEXT = Location("sandcrawler", "s3-test/a.txt")


@pytest.fixture(autouse=True)
def no_aws_configuration(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


def create_store(settings, **changes):
    return S3Store(create_s3_client(S3Settings(**settings.model_dump(exclude={"timeout"}) | changes)))


@contextmanager
def serve_response(status, body=b"", length=None, head_statuses=(404,), headers=None):
    """Serve one response to every GET and PUT. Yield the server's settings and its list of requests.

    Statuses and error codes follow botocore 1.45's `data/s3/2006-03-01/service-2.json`. A HEAD response has
    no body, and takes the next of `head_statuses`.
    """
    requests, head_statuses = [], list(head_statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            content = self.rfile.read(int(self.headers["Content-Length"] or 0))
            requests.append((self.path, self.headers, content))
            self.send_response_only(status)
            for name, value in {"Content-Length": length or len(body), **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT

        def do_HEAD(self):
            self.send_response_only(head_statuses.pop(0) if len(head_statuses) > 1 else head_statuses[0])
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield S3Settings(endpoint=f"localhost:{server.server_port}"), requests
        finally:
            server.shutdown()


def build_error(code):
    return f"<Error><Code>{code}</Code></Error>".encode()


def test_put_sends_plain_body_with_md5_and_path_style():
    with serve_response(200) as (settings, requests):
        create_store(settings).put(TEXT, b"hello")
    [(path, headers, body)] = requests
    assert path == "/sandcrawler/s3-test/a.txt"
    assert body == b"hello"
    assert headers["Content-MD5"] == "XUFAKrxLKna5cZ2REBfFkg=="
    assert headers["Content-Type"] == "text/plain; charset=utf-8"
    assert "content-md5" in headers["Authorization"]
    assert not [name for name in headers if "checksum" in name.lower() or name == "Expect"]


@pytest.mark.parametrize(("region", "is_sent"), [("", False), ("us-east-1", False), ("eu-west-1", True)])
def test_location_constraint_is_omitted_for_default_region(region, is_sent):
    with serve_response(200) as (settings, requests):
        create_store(settings, region=region).create_buckets(["new"])
    assert (b"LocationConstraint" in requests[-1][2]) == is_sent


@pytest.mark.parametrize(
    ("status", "body", "remediation"),
    [
        (403, build_error("InvalidObjectState"), "Restore it"),
        (400, build_error("InvalidToken"), "session token"),
        (400, build_error("RequestTimeout"), "upload stalled"),
        (400, build_error("KMS.DisabledException"), "KMS key"),
        (403, build_error("InvalidAccessKeyId"), "web-identity"),
        (502, b"<html>Bad Gateway", "502"),
        (404, b"<html>Not Found</html>", "S3 port"),
        (403, b"<Error><Code>InvalidAccessKeyId</Code><Message>minioadmin?</Message></Error>", "access_key"),
    ],
)
def test_error_response_is_an_outage_with_remediation(status, body, remediation):
    with (
        serve_response(status, body) as (settings, _),
        pytest.raises(StoreUnavailable, match=remediation) as raised,
    ):
        create_store(settings).get(TEXT)
    assert "minioadmin" not in "".join(traceback.format_exception(raised.value))


# SeaweedFS sets its Server header in `track`, in weed/s3api/stats.go.
@pytest.mark.parametrize("server", ["SeaweedFS 30GB 4.18", "AmazonS3"])
def test_volume_hint_is_given_only_for_seaweedfs(server):
    with (
        serve_response(500, build_error("InternalError"), headers={"Server": server}) as (settings, _),
        pytest.raises(StoreUnavailable) as raised,
    ):
        create_store(settings).put(TEXT, b"x")
    assert ("volume.max" in str(raised.value)) == server.startswith("SeaweedFS")


@pytest.mark.parametrize("head_status", [200, 400, 403])
def test_bucket_is_not_created_unless_head_returns_404(head_status):
    with serve_response(200, head_statuses=[head_status]) as (settings, requests):
        create_store(settings).create_buckets(["existing"])
    assert requests == []


def test_throttled_head_bucket_is_an_outage_and_creates_nothing():
    with (
        serve_response(200, head_statuses=[503]) as (settings, requests),
        pytest.raises(StoreUnavailable, match="503"),
    ):
        create_store(settings).create_buckets(["existing"])
    assert requests == []


def test_bucket_name_of_another_account_is_reported():
    with (
        serve_response(409, build_error("BucketAlreadyExists"), head_statuses=[404, 403]) as (settings, _),
        pytest.raises(StoreUnavailable, match="another account"),
    ):
        create_store(settings).create_buckets(["thumbnail"])


def test_bucket_created_concurrently_is_accepted():
    error_body = build_error("BucketAlreadyExists")
    with serve_response(409, error_body, head_statuses=[404, 200]) as (settings, requests):
        create_store(settings).create_buckets(["new"])
    assert len(requests) == 1


@pytest.mark.parametrize(("status", "code"), [(500, "InternalError"), (301, "PermanentRedirect")])
def test_slow_put_is_repeated_once_after_error_or_redirect(monkeypatch, status, code):
    monkeypatch.setattr(s3, "RETRY_WINDOW_S", -1)
    with (
        serve_response(status, build_error(code), headers={"x-amz-bucket-region": "eu-west-1"}) as served,
        pytest.raises(StoreUnavailable),
    ):
        create_store(served[0]).put(TEXT, b"hello")
    assert [body for *_, body in served[1]] == [b"hello"] * 2


def test_endpoint_from_environment_keeps_full_credential_chain(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://localhost:1")
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/worker")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
    assert create_session(S3Settings()).get_credentials().method == "assume-role-with-web-identity"
    assert create_s3_client(S3Settings()).meta.endpoint_url == "http://localhost:1"


@pytest.mark.parametrize(
    ("status", "code", "error_type"),
    [
        (400, "ExpiredToken", FileUnreachable),
        (400, "RequestTimeout", FileUnreachable),
        (404, "NoSuchKey", FileUnreadable),
    ],
)
def test_source_file_error_is_classified_by_code(status, code, error_type):
    with serve_response(status, build_error(code)) as (settings, _), pytest.raises(error_type, match=code):
        S3File(create_s3_client(settings), "s3://crawls/a.warc.gz", None).read(1)


def test_truncated_body_is_an_outage():
    with (
        serve_response(200, b"half", length=8) as (settings, _),
        pytest.raises(StoreUnavailable, match="running"),
    ):
        create_store(settings).get(TEXT)


def test_truncated_listing_without_token_is_an_outage():
    page = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    with serve_response(200, page) as (settings, _), pytest.raises(StoreUnavailable, match="first page"):
        list(create_store(settings).list("sandcrawler", "text/"))


def test_refused_connection_is_reported():
    with pytest.raises(StoreUnavailable, match="refused"):
        create_store(S3Settings(endpoint=f"127.0.0.1:{find_free_port()}")).put(TEXT, b"x")


def test_fast_failure_gets_three_attempts():
    with serve_response(503) as (settings, requests), pytest.raises(StoreUnavailable):
        create_store(settings).put(TEXT, b"hello")
    assert [body for *_, body in requests] == [b"hello"] * 3


def test_timeout_is_not_retried(monkeypatch):
    monkeypatch.setattr(s3, "RETRY_WINDOW_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        store = create_store(S3Settings(), endpoint=f"127.0.0.1:{listener.getsockname()[1]}", timeout="100ms")
        with pytest.raises(StoreUnavailable, match=r"s3\.timeout"):
            store.put(TEXT, b"x")
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("size", [10, 5_000_000])
@pytest.mark.parametrize("setting", ["access_key", "secret_key"])
def test_wrong_key_is_reported_without_its_value(seaweedfs, setting, size):
    with pytest.raises(StoreUnavailable, match=f"s3.{setting}") as raised:
        create_store(seaweedfs.settings, **{setting: "hunter2"}).put(TEXT, bytes(size))
    assert "hunter2" not in str(raised.value)
    assert SECRET_KEY not in str(raised.value)


def test_unknown_certificate_is_rejected(seaweedfs):
    with pytest.raises(StoreUnavailable, match=r"s3\.ca_file"):
        create_store(seaweedfs.tls_settings, ca_file=None).probe("sandcrawler")


def test_signature_v2_works(seaweedfs):
    store = create_store(seaweedfs.settings, signature_version="v2")
    store.put(TEXT, b"signed the old way")
    assert store.get(TEXT) == b"signed the old way"


def test_worker_needs_no_permission_to_create_buckets(seaweedfs):
    store = create_store(seaweedfs.settings, access_key=WORKER_ACCESS_KEY)
    store.create_buckets(["sandcrawler", "forbidden"])
    store.probe("sandcrawler")
    with pytest.raises(StoreUnavailable, match="forbidden"):
        store.probe("forbidden")


def test_file_above_single_put_limit_uses_multipart_upload(seaweedfs, monkeypatch, tmp_path):
    monkeypatch.setattr(s3, "MAX_SINGLE_PUT_BYTES", 0)
    (tmp_path / "large").write_bytes(data := os.urandom(9 * 2**20))
    store = create_store(seaweedfs.settings)
    store.put_file(TEXT, tmp_path / "large")
    assert store.get(TEXT) == data


def test_credential_precedence_is_settings_environment_profile_default(monkeypatch, tmp_path):
    def get_access_key(**keys):
        return create_session(S3Settings(endpoint="localhost:1", **keys)).get_credentials().access_key

    for provider in ("InstanceMetadataProvider", "ContainerProvider"):
        monkeypatch.setattr(
            f"botocore.credentials.{provider}.load", lambda _: pytest.fail("contacted another host")
        )
    assert get_access_key() == "minioadmin"
    (tmp_path / "credentials").write_text("[default]\naws_access_key_id=profile\naws_secret_access_key=s")
    assert get_access_key() == "profile"
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "variable")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
    assert get_access_key() == "variable"
    assert get_access_key(access_key=" setting\n", secret_key="s") == "setting"


def test_missing_profile_or_ca_file_is_a_setting_error(monkeypatch, tmp_path):
    with pytest.raises(SettingError, match="ca_file"):
        create_s3_client(S3Settings(endpoint="localhost:1", ca_file=tmp_path / "absent"))
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(SettingError, match="absent"):
        create_s3_client(S3Settings(endpoint="localhost:1"))


@pytest.mark.parametrize(
    "values",
    [
        {"endpoint": "http://user:hunter2@localhost"},
        {"endpoint": "ftp://localhost"},
        {"endpoint": "localhost:99999"},
        {"secret_key": "hunter2"},
        {"default_bucket": "../up"},
        {"timeout": "0"},
    ],
)
def test_invalid_settings_are_rejected_without_their_values(values):
    with pytest.raises(ValidationError) as raised:
        S3Settings(**values)
    assert "hunter2" not in str(raised.value)


def test_numeric_yaml_keys_are_accepted():
    assert S3Settings(access_key=1234, secret_key=5678).secret_key.get_secret_value() == "5678"


def test_local_store_does_not_import_boto3():
    program = "import sys, blobproc_assets.store.local; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
