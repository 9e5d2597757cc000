"""Reclaims disk space after loading and compaction, without waiting for locks."""

from blobproc_assets.catalog.database import Catalog


def truncate_sqlite_wal(catalog: Catalog) -> None:
    """Truncate SQLite's write-ahead log, which keeps its peak size, unless another connection uses it."""
    with catalog.connect() as connection:
        if connection.dialect.name == "sqlite":
            busy_timeout_ms = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
            connection.exec_driver_sql("PRAGMA busy_timeout=0")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={busy_timeout_ms}")


def vacuum_postgres_blocks(catalog: Catalog) -> None:
    """Vacuum `cdx_blocks`. Autovacuum runs at most once a minute, in which a merge can double the table."""
    with catalog.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.rollback()
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM (SKIP_LOCKED, TRUNCATE false) cdx_blocks")
