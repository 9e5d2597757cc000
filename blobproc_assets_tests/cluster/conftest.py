import uuid

import pytest

from blobproc_assets_tests.support.redis_server import Redis
from blobproc_assets_tests.support.seaweedfs import ACCESS_KEY, SECRET_KEY


@pytest.fixture
def cluster_settings(postgres_url, seaweedfs):
    """The settings that all hosts of a cluster have in common."""
    bucket = f"cluster-{uuid.uuid4().hex}"
    return {
        "catalog_url": postgres_url,
        "s3.endpoint": seaweedfs.settings.endpoint,
        "s3.access_key": ACCESS_KEY,
        "s3.secret_key": SECRET_KEY,
        "s3.default_bucket": bucket,
        "s3.thumbnail_bucket": bucket,
    }


@pytest.fixture
def redis():
    with Redis() as server:
        yield server
