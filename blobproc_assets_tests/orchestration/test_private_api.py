"""Fails when an upgrade of Dagster removes or changes a private member that is overridden or patched."""

import inspect

import pytest
from dagster._core.workspace.load_target import EmptyWorkspaceTarget
from dagster._daemon import controller
from dagster._daemon.daemon import SensorDaemon
from dagster._grpc.server import DagsterApiServer
from dagster_webserver.graphql import GraphQLServer

from blobproc_assets.orchestration import processes
from blobproc_assets.orchestration.catalog_status import CatalogInstance
from blobproc_assets.orchestration.event_log import SqliteEventLog
from blobproc_assets.orchestration.launcher import LaneLauncher
from blobproc_assets.orchestration.postgres import PostgresEventLog, PostgresRuns, PostgresSchedules
from blobproc_assets.orchestration.sqlite import SqliteRuns, SqliteSchedules
from blobproc_assets.orchestration.ui_patch import build_patched_script_route

# The parameters of Dagster's own member, or None for a property.
CONFIGURABLE = {"config_type": "", "from_config_value": "inst_data config_value"}
EVENT_LOG = CONFIGURABLE | {
    "_has_asset_key_index_cols_on_connection": "conn",
    "add_dynamic_partitions": "partitions_def_name partition_keys",
    "dispose": "",
    "fetch_failed_materializations": "records_filter limit cursor ascending",
    "fetch_observations": "records_filter limit cursor ascending",
    "get_asset_event_summary_records": (
        "event_type asset_key run_id storage_ids after_storage_id before_storage_id limit ascending"
    ),
    "get_asset_status_cache_values": "partitions_defs_by_key context",
    "has_table": "table_name",
    "store_event": "event",
    "supports_partition_subset_in_asset_materialization_planned_events": None,
}
POSTGRES = CONFIGURABLE | {"optimize_for_webserver": "statement_timeout pool_recycle max_overflow"}
OVERRIDES = {
    SqliteRuns: CONFIGURABLE | {"connect": ""},
    SqliteSchedules: CONFIGURABLE | {"connect": "", "_has_instigators_table": "conn"},
    SqliteEventLog: EVENT_LOG
    | {"_connect": "", "watch": "run_id cursor callback", "end_watch": "run_id handler"},
    PostgresRuns: POSTGRES | {"handle_run_event": "run_id event update_timestamp"},
    PostgresSchedules: POSTGRES,
    PostgresEventLog: POSTGRES | EVENT_LOG,
    CatalogInstance: {"get_status_by_partition": "asset_key partition_keys partitions_def"},
    LaneLauncher: CONFIGURABLE
    | {
        "dispose": "",
        "get_run_worker_debug_info": "run include_container_logs",
        "launch_run": "context",
        "supports_check_run_worker_health": None,
        "supports_resume_run": None,
        "terminate": "run_id",
    },
}


def describe_overridden_members(subclass):
    """Return the parameter names of each Dagster member that `subclass` or its mixins override."""
    own_classes = [cls for cls in subclass.__mro__ if cls.__module__.startswith("blobproc_assets")]
    dagster_classes = [cls for cls in subclass.__mro__ if cls.__module__.startswith("dagster")]
    own_names = {
        name
        for cls in own_classes
        for name in vars(cls)
        if not name.startswith(("__", "_abc", "_is_protocol"))
    }
    members = {}
    for name in own_names:
        if base := next((cls for cls in dagster_classes if name in vars(cls)), None):
            member = getattr(base, name)
            parameters = inspect.signature(member).parameters if callable(member) else None
            members[name] = None if parameters is None else " ".join(filter("self".__ne__, parameters))
    return members


@pytest.mark.parametrize("subclass", OVERRIDES)
def test_overridden_members_have_the_expected_parameters(subclass):
    assert describe_overridden_members(subclass) == OVERRIDES[subclass]


def test_code_server_has_the_multiprocessing_context_that_is_patched():
    assert "self._mp_ctx = " in inspect.getsource(DagsterApiServer.__init__)
    assert "self._mp_ctx.Process(" in inspect.getsource(DagsterApiServer.StartRun)


def test_daemon_finishes_its_ticks_before_their_workspace_closes(instance, monkeypatch):
    monkeypatch.setattr(
        controller, "DagsterDaemonController", controller.DagsterDaemonController
    )  # restores it
    monkeypatch.setattr(controller, "configure_loggers", lambda **_: None)
    processes._drain_daemons_on_exit()
    events, daemon = [], SensorDaemon({"use_threads": True})
    monkeypatch.setattr(daemon, "run_daemon_loop", lambda *_: None)
    monkeypatch.setattr(daemon._threadpool_executor, "shutdown", lambda wait: events.append("ticks joined"))
    monkeypatch.setattr(controller.WorkspaceProcessContext, "__exit__", lambda *_: events.append("closed"))
    with controller.daemon_controller_from_instance(
        instance, EmptyWorkspaceTarget(), gen_daemons=lambda _: [daemon]
    ):
        pass
    assert events == ["ticks joined", "closed"]


def test_webserver_calls_the_graphql_functions_that_are_cached():
    source = inspect.getsource(GraphQLServer.gen_graphql_response)
    assert "= parse(query)" in source
    assert "= validate(" in source


def test_instance_has_the_method_that_commands_replace():
    assert callable(CatalogInstance.get_yaml_python_handlers)


def test_ui_script_has_the_expressions_that_are_patched():
    assert b"[m.description]" in build_patched_script_route().endpoint(None).body
