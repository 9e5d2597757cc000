"""Does the setup of new archives once per test process, since it costs more CPU than most tests.

Subprocesses are unaffected, so the tests that start one cover the uncached code.
"""

import os
import shutil
from functools import cache
from unittest.mock import patch

import alembic.util
import pytest
import sqlalchemy as sa
from botocore.loaders import JSONFileLoader

from blobproc_assets.catalog import migrations
from blobproc_assets.orchestration import instance


@pytest.fixture(autouse=True, scope="session")
def cache_catalog_migrations():
    """Record the SQL that migrates an empty database of each dialect, and replay it for the next ones."""
    upgrade_schema, statements_by_target = migrations.upgrade_schema, {}

    def upgrade_or_replay(connection):
        target = connection.dialect.name, migrations.HEAD  # The tests of migrations patch `HEAD`.
        if sa.inspect(connection).has_table(migrations.VERSION_TABLE):
            upgrade_schema(connection)
        elif statements := statements_by_target.get(target):
            for statement, parameters in statements:
                connection.exec_driver_sql(statement, parameters)
        else:
            statements_by_target[target] = _record_writes(connection, upgrade_schema)

    with patch.object(migrations, "upgrade_schema", upgrade_or_replay):
        yield


def _record_writes(connection, function):
    statements = []

    def record_statement(_connection, _cursor, statement, parameters, *_):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA main.", "PRAGMA temp.")):
            statements.append((statement, parameters))

    sa.event.listen(connection, "before_cursor_execute", record_statement)
    try:
        function(connection)
    finally:
        sa.event.remove(connection, "before_cursor_execute", record_statement)
    return statements


@pytest.fixture(autouse=True, scope="session")
def cache_dagster_home(tmp_path_factory):
    """Start each new Dagster instance on SQLite from a copy of an empty one."""
    set_up_instance = instance._set_up_instance
    sqlite_module = "blobproc_assets.orchestration.sqlite"

    @cache
    def get_template_directory():
        return tmp_path_factory.mktemp("dagster-template") / "home"

    def copy_and_set_up(home, config):
        if config["run_storage"]["module"] == sqlite_module and not home.exists():
            if not (template := get_template_directory()).exists():
                with patch.dict(os.environ, DAGSTER_HOME=str(template)):
                    set_up_instance(template, config).dispose()
            shutil.copytree(template, home, ignore=shutil.ignore_patterns("*-shm"))
        return set_up_instance(home, config)

    with patch.object(instance, "_set_up_instance", copy_and_set_up):
        yield


@pytest.fixture(autouse=True, scope="session")
def cache_library_files():
    """Dagster loads its migration scripts for each instance, and boto3 its API models for each session."""
    load_script = alembic.util.load_python_file
    load_cached_script, load_model = cache(load_script), cache(JSONFileLoader().load_file)

    def load_or_reuse_script(directory, filename):
        is_entry_point = filename == "env.py"  # loading it runs the migrations
        return (load_script if is_entry_point else load_cached_script)(directory, filename)

    with (
        patch.object(alembic.util, "load_python_file", load_or_reuse_script),
        patch.object(JSONFileLoader, "load_file", staticmethod(load_model)),
    ):
        yield
