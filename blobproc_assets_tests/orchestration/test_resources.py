import dagster as dg

from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.resources import build_resources
from blobproc_assets.orchestration.s3_resource import StoreS3Resource
from blobproc_assets.settings.store import S3Settings

S3_SETTINGS = S3Settings(endpoint="127.0.0.1:9", access_key="settings-key", secret_key="secret", timeout="7s")


def get_presigned_url(client):
    return client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "key"})


def test_s3_resource_uses_given_settings_and_not_the_environment(monkeypatch):
    monkeypatch.setenv("BLOBPROC_S3_TIMEOUT", "99s")
    client = StoreS3Resource.from_settings(S3_SETTINGS).get_client()
    assert client.meta.config.read_timeout == 7
    assert get_presigned_url(client).startswith("http://127.0.0.1:9/bucket/key")
    assert "settings-key" in get_presigned_url(client)


def test_s3_resource_fields_override_settings():
    client = StoreS3Resource(
        settings=S3_SETTINGS,
        aws_access_key_id="field-key",
        aws_secret_access_key="secret",
        aws_session_token="field-token",
        max_attempts=9,
    ).get_client()
    assert "field-key" in get_presigned_url(client)
    assert "field-token" in get_presigned_url(client)
    assert client.meta.config.retries["total_max_attempts"] == 9


def test_run_store_gets_its_client_from_the_s3_resource(create_installation):
    settings = create_installation({"s3.endpoint": "127.0.0.1:9"}).settings

    @dg.op
    def get_endpoint(installation: dg.ResourceParam[object]):
        return installation.store.client.meta.endpoint_url

    @dg.job(resource_defs=build_resources(settings, None, Progress()))
    def read_endpoint():
        get_endpoint()

    assert read_endpoint.execute_in_process().output_for_node("get_endpoint") == "http://127.0.0.1:9"
