"""Dagster in the test's own process: sensor ticks, backfill runs and GraphQL, without a daemon."""

import logging

import dagster as dg
from dagster._core.definitions.reconstruct import ReconstructableRepository
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._daemon.backfill import execute_backfill_iteration
from dagster_graphql.test.utils import execute_dagster_graphql

from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.settings.loading import load_settings

_STATUS_QUERY = """query ($keys: [AssetKeyInput!]) { assetNodes(assetKeys: $keys) {
  assetKey { path } partitionKeys
  assetPartitionStatuses { ... on DefaultPartitionStatuses {
    materializedPartitions failedPartitions materializingPartitions
  } }
} }"""
_HISTORY_QUERY = """query ($key: AssetKeyInput!, $partitions: [String!], $limit: Int!) {
  assetOrError(assetKey: $key) { ... on Asset {
    assetEventHistory(partitions: $partitions, limit: $limit,
                      eventTypeSelectors: [MATERIALIZATION, OBSERVATION, FAILED_TO_MATERIALIZE]) {
      results {
        __typename
        ... on MessageEvent { timestamp }
        ... on DisplayableEvent { metadataEntries {
          label
          ... on TextMetadataEntry { text }
          ... on MarkdownMetadataEntry { mdStr }
          ... on IntMetadataEntry { intValue }
        } }
      }
    }
  } }
}"""
_BACKFILL_MUTATION = """mutation ($parameters: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $parameters) { ... on LaunchBackfillSuccess { backfillId } }
}"""
_STALE_QUERY = """query ($key: AssetKeyInput!, $partition: String) {
  assetNodeOrError(assetKey: $key) { ... on AssetNode { staleStatus(partition: $partition) } }
}"""


def load_definitions():
    """The code location of `GraphqlClient`, with the settings that `open_instance` has exported."""
    return build_definitions(load_settings())


class DagsterDriver:
    def __init__(self, instance, installation, definitions=None):
        self.instance = instance
        definitions = definitions or build_definitions(installation.settings, installation)
        self.repository = definitions.get_repository_def()

    def evaluate_sensor(self, name="spool"):
        sensor, all_resources = (
            self.repository.get_sensor_def(name),
            self.repository.get_top_level_resources(),
        )
        resources = {key: all_resources[key] for key in sensor.required_resource_keys}
        with dg.build_sensor_context(
            self.instance, repository_def=self.repository, resources=resources
        ) as context:
            return sensor.evaluate_tick(context)

    def run_sensor(self, name="spool"):
        """Evaluate one tick and execute its runs. Return their results."""
        return list(map(self.execute_request, self.evaluate_sensor(name).run_requests))

    def execute_request(self, request):
        return self._execute(request.asset_selection, request.tags)

    def materialize(self, sha1s, *assets):
        """Execute the run that a backfill starts for the adjacent partitions `sha1s`."""
        self.instance.add_dynamic_partitions(names.SHA1, sha1s)
        return self.materialize_range(sha1s[0], sha1s[-1], *assets)

    def materialize_range(self, first_key, last_key, *assets):
        tags = {names.RANGE_START: first_key, names.RANGE_END: last_key}
        return self._execute([dg.AssetKey(str(asset)) for asset in assets], tags)

    def run_job(self, name, **config):
        job = self.repository.get_job(name)
        run_config = {"ops": {job.nodes[0].name: {"config": config}}} if config else {}
        return job.execute_in_process(run_config, instance=self.instance)

    def _execute(self, asset_keys, tags):
        return self.repository.get_job("__ASSET_JOB").execute_in_process(
            instance=self.instance, asset_selection=asset_keys, tags=tags, raise_on_error=False
        )

    def get_summary(self, result):
        """Return the last engine event of the run's step."""
        entries = self.instance.all_logs(result.run_id, dg.DagsterEventType.ENGINE_EVENT)
        return [entry.dagster_event for entry in entries if entry.step_key][-1]


class GraphqlClient:
    """Sends the queries of the UI's asset pages."""

    def __init__(self, instance):
        target = LoadableTargetOrigin(module_name=__name__, attribute="load_definitions")
        origin = InProcessCodeLocationOrigin(target, location_name=names.LOCATION)
        self._workspace = WorkspaceProcessContext(instance, InProcessTestWorkspaceLoadTarget(origin))

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._workspace.__exit__(*exc_info)

    def query(self, query, **variables):
        return execute_dagster_graphql(self._workspace.create_request_context(), query, variables).data

    def run_backfill(self, *assets):
        """Launch a backfill of all partitions, and act as the daemon until it ends. Return its status."""
        parameters = {"assetSelection": [{"path": [asset]} for asset in assets], "allPartitions": True}
        backfill_id = self.query(_BACKFILL_MUTATION, parameters=parameters)["launchPartitionBackfill"][
            "backfillId"
        ]
        instance = self._workspace.instance
        for _ in range(10):
            list(execute_backfill_iteration(self._workspace, logging.getLogger(__name__)))
            for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])):
                job = ReconstructableRepository.for_module(
                    __name__, "load_definitions"
                ).get_reconstructable_job(run.job_name)
                instance.report_dagster_event(dg.DagsterEvent("PIPELINE_STARTING", run.job_name), run.run_id)
                execute_run(job, instance.get_run_by_id(run.run_id), instance)
            if (status := instance.get_backfill(backfill_id).status.value) != "REQUESTED":
                break
        return status

    def get_statuses(self, *assets):
        """Return `{asset: {partition: status}}`, with the precedence that the UI applies."""
        statuses = {}
        for node in self.query(_STATUS_QUERY, keys=[{"path": [str(asset)]} for asset in assets])[
            "assetNodes"
        ]:
            by_partition = dict.fromkeys(node["partitionKeys"], "missing")
            for status in ("materialized", "failed", "materializing"):
                by_partition |= dict.fromkeys(node["assetPartitionStatuses"][f"{status}Partitions"], status)
            statuses[node["assetKey"]["path"][0]] = by_partition
        return statuses

    def get_status(self, asset, sha1):
        return self.get_statuses(asset)[asset][sha1]

    def get_events(self, asset, sha1=None, limit=100):
        """Return the events, newest first, each as its metadata with `type` and `timestamp`."""
        data = self.query(_HISTORY_QUERY, key={"path": [asset]}, partitions=sha1 and [sha1], limit=limit)
        return [
            {"type": event["__typename"], "timestamp": event["timestamp"]}
            | {entry.pop("label"): next(iter(entry.values()), None) for entry in event["metadataEntries"]}
            for event in data["assetOrError"]["assetEventHistory"]["results"]
        ]

    def get_stale_status(self, asset, sha1):
        return self.query(_STALE_QUERY, key={"path": [asset]}, partition=sha1)["assetNodeOrError"][
            "staleStatus"
        ]
