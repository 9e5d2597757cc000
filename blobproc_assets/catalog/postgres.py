"""PostgreSQL-specific URL parsing, engine setup and SQL."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from blobproc_assets.catalog.database import build_unavailable_error
from blobproc_assets.errors import SettingError
from blobproc_assets.settings.deployment import require_cluster_extra

IDLE_TRANSACTION_TIMEOUT = "idle_in_transaction_session_timeout = '20s'"
"""Limits how long a hung or disconnected writer can block other hosts with its row locks."""

BEGIN_WRITING = (
    f"SET LOCAL {IDLE_TRANSACTION_TIMEOUT};"
    # Commits must be durable, because spool files are deleted as soon as one returns.
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)

# Client and server both drop a dead connection after about 20 s. TCP's default is hours.
_SERVER_TIMEOUTS = ("tcp_keepalives_idle = 10", "tcp_keepalives_interval = 5", "tcp_user_timeout = 20000")
_CLIENT_OPTIONS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "20000",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "application_name": "blobproc",
}


def parse_url(raw_url: str, flag: str = "--catalog-url") -> sa.URL:
    try:
        url = sa.make_url(raw_url)
    except sa.exc.ArgumentError, ValueError:
        url = None
    # With an unencoded @ in the password, its remainder would be parsed as the host and logged.
    if not url or url.get_backend_name() not in ("postgresql", "postgres") or "@" in (url.host or ""):
        raise SettingError(
            f"invalid value for {flag}: expected postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with the password percent-encoded"
        )
    return url.set(drivername="postgresql+psycopg2", query=_CLIENT_OPTIONS | dict(url.query))


def escape_nul(text: str) -> str:
    """Replace NUL, which PostgreSQL rejects. One NUL in a URL would otherwise block all later receipts."""
    return text.replace("\0", "\ufffd")


class _NulEscapedString(sa.String):
    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        return lambda value: escape_nul(value) if isinstance(value, str) else value


class Insert(postgresql.Insert):
    """Accepts `index_elements` as the first positional argument, like SQLite's `Insert`."""

    inherit_cache = True

    def on_conflict_do_update(self, index_elements: Any = None, **options: Any) -> Any:  # type: ignore[override]
        return super().on_conflict_do_update(index_elements=index_elements, **options)

    def on_conflict_do_nothing(self, index_elements: Any = None, **options: Any) -> Any:  # type: ignore[override]
        return super().on_conflict_do_nothing(index_elements=index_elements, **options)


def probe_table_creation(raw_url: str) -> None:
    """Create a table and roll back. Raise CatalogUnavailable if that fails."""
    engine = create_engine(parse_url(raw_url))
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql("CREATE TABLE blobproc_probe (id integer)")
    except sa.exc.DBAPIError as error:
        raise build_unavailable_error("the catalog", engine.url, error) from error
    finally:
        engine.dispose()


def create_engine(url: sa.URL, *session_settings: str, **options: Any) -> sa.Engine:
    """Create an engine that runs `SET` with each of `session_settings` on every new connection."""
    require_cluster_extra()
    engine = sa.create_engine(url, pool_pre_ping=True, pool_size=3, max_overflow=20, **options)
    engine.dialect.colspecs = {**engine.dialect.colspecs, sa.String: _NulEscapedString}

    @sa.event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _: object) -> None:
        connection.cursor().execute(
            ";".join(f"SET {setting}" for setting in (*_SERVER_TIMEOUTS, *session_settings))
        )
        connection.commit()

    return engine
