"""Determines from the settings whether the installation spans several hosts."""

from importlib.util import find_spec

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.model import Settings


def is_shared(settings: Settings) -> bool:
    """Return whether both the catalog and the store are reachable from other hosts."""
    return bool(settings.catalog_url) and settings.uses_s3


def uses_celery(settings: Settings) -> bool:
    if settings.cluster.broker_url and not is_shared(settings):
        raise SettingError(
            "workers share no disk, so --cluster-broker-url needs --catalog-url (PostgreSQL) and an S3 store"
        )
    return bool(settings.cluster.broker_url)


def require_cluster_extra() -> None:
    if not all(map(find_spec, ("psycopg2", "dagster_postgres", "dagster_celery", "redis"))):
        raise SettingError("PostgreSQL and Celery need the `cluster` extra: pip install '.[cluster]'")
