import pytest

from blobproc_assets_tests.cluster.conftest import cluster_settings

__all__ = ["cluster_settings"]


@pytest.fixture(params=["local", pytest.param("cluster", marks=pytest.mark.xdist_group("seaweedfs"))])
def deployment_flags(request):
    """Settings for SQLite with the local store, and for PostgreSQL with SeaweedFS."""
    return request.getfixturevalue("cluster_settings") if request.param == "cluster" else {}
