"""The whole archive, partitioned by SHA1 prefix. Materializing a shard recomputes its outdated rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import dagster as dg

from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns
from blobproc_assets.models import Asset
from blobproc_assets.operations import reruns as operations
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.orchestration import names, versions
from blobproc_assets.orchestration.defs.documents import OUTAGE_TIMEOUT_S
from blobproc_assets.orchestration.defs.grobid_version import log_grobid_observation
from blobproc_assets.orchestration.event_rows import PartitionEvent
from blobproc_assets.orchestration.io_manager import ArtifactIOManager
from blobproc_assets.orchestration.materializations import RunReporter, log_partition_events
from blobproc_assets.orchestration.op_runner import run_operation
from blobproc_assets.orchestration.run_config import FilterConfig, RerunConfig, RollbackConfig
from blobproc_assets.pipeline.results import Result
from blobproc_assets.settings.model import Settings

JOB = "rerun"
_DERIVED_ASSETS = [asset for asset in Asset if asset is not Asset.PDF]
_SHARDS_PER_RUN = 32
_COMMAND_OUTAGE_TIMEOUT_S = 60


def list_shard_names(settings: Settings) -> list[str]:
    digits = settings.rerun.shard_digits
    return [f"{number:0{digits}x}" for number in range(16**digits)]


def create_definitions(settings: Settings) -> dg.Definitions:
    partitions = dg.StaticPartitionsDefinition(list_shard_names(settings))

    @dg.multi_asset(
        name="archive",
        specs=[_build_spec(asset, partitions) for asset in _DERIVED_ASSETS],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.multi_run(_SHARDS_PER_RUN),
    )
    def archive(
        context: dg.AssetExecutionContext,
        config: FilterConfig,
        artifacts: dg.ResourceParam[ArtifactIOManager],
        progress: dg.ResourceParam[Progress],
    ) -> Iterator[dg.MaterializeResult[None]]:
        reporter, unfinished_note = RunReporter(context, artifacts.installation, progress), ""
        try:
            for asset in _DERIVED_ASSETS:
                if names.get_shards_key(asset) in context.selected_asset_keys:
                    _rerun_shards(context, artifacts, config, asset, reporter, progress)
        except Exception as error:
            unfinished_note = f"The rerun is incomplete: {error}"
            raise
        finally:
            reporter.log_summary(unfinished_note)
        yield from ()

    job = dg.define_asset_job(
        JOB, [archive], description="Recomputes the outdated rows of a range of shards."
    )
    return dg.Definitions(assets=[archive], jobs=[job, run_plan, run_rollback, run_prune])


def _build_spec(asset: Asset, partitions: dg.StaticPartitionsDefinition) -> dg.AssetSpec:
    return dg.AssetSpec(
        names.get_shards_key(asset),
        deps=[
            dg.AssetDep(asset.value, partition_mapping=dg.AllPartitionMapping()),
            *([names.GROBID_VERSION] if asset is Asset.TEI else []),
        ],
        description=f"The {asset} of the whole archive, by SHA1 prefix. A backfill recomputes outdated rows.",
        partitions_def=partitions,
        code_version=versions.get_code_version(asset),
        skippable=True,
        group_name="archive",
    )


def _rerun_shards(
    context: dg.AssetExecutionContext,
    artifacts: ArtifactIOManager,
    filters: FilterConfig,
    asset: Asset,
    reporter: RunReporter,
    progress: Progress,
) -> None:
    installation, shards = artifacts.installation, context.partition_keys
    recomputed_counts, kept_counts = Counter[str](), Counter[str]()

    def on_results(results: Sequence[Result]) -> None:
        reporter.on_results(results)
        for result in results:
            if not (result.row.lane or result.is_original_missing):
                counts = kept_counts if result.is_worse else recomputed_counts
                counts[result.row.sha1[: len(shards[0])]] += 1

    def on_message(message: str) -> None:
        context.log.info(message)
        progress.show_message(message)

    # One selection for the whole range, so that GROBID is not idle at the end of each shard.
    selection = replace(build_selection(filters, asset), shards=(shards[0], shards[-1]))
    timeout_s = _COMMAND_OUTAGE_TIMEOUT_S if names.COMMAND_TAG in context.run.tags else OUTAGE_TIMEOUT_S
    target = reruns.run_rerun(
        installation, selection, context.run.run_id, artifacts.writer, on_results, timeout_s, on_message
    )
    if installation.stopping.is_set():
        return
    metadata = {"producer": target}
    if active_filters := filters.model_dump(exclude_defaults=True):
        metadata["filters"] = str(active_filters)
    events = [
        PartitionEvent(
            shard, {"recomputed": recomputed_counts[shard], "kept_previous": kept_counts[shard], **metadata}
        )
        for shard in shards
    ]
    log_partition_events(context, names.get_shards_key(asset), events)
    if asset is Asset.TEI and recomputed_counts:
        log_grobid_observation(context, installation)


@dg.op(name="plan_outdated")
def plan_outdated(
    context: dg.OpExecutionContext,
    config: RerunConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    run_operation(context, progress, lambda: operations.plan_rerun(installation, config))


@dg.op(name="restore")
def restore_previous_versions(
    context: dg.OpExecutionContext,
    config: RollbackConfig,
    artifacts: dg.ResourceParam[ArtifactIOManager],
    progress: dg.ResourceParam[Progress],
) -> None:
    installation = artifacts.installation
    reporter, digits = RunReporter(context, installation, progress), installation.settings.rerun.shard_digits
    counts_by_shard, counts_by_producer = Counter[str](), Counter[str]()

    def on_restored(rows: list[DerivativeRow]) -> None:
        reporter.log_rows(rows, "restored")
        counts_by_shard.update(row.sha1[:digits] for row in rows)
        counts_by_producer.update(row.producer for row in rows)

    try:
        run_operation(
            context, progress, lambda: operations.roll_back_rerun(installation, config, progress, on_restored)
        )
    finally:
        if counts_by_shard:
            producer = ", ".join(name for name, _ in counts_by_producer.most_common())
            _log_rollback(context, installation, config, counts_by_shard, producer)


def _log_rollback(
    context: dg.OpExecutionContext,
    installation: Installation,
    config: RollbackConfig,
    counts_by_shard: Counter[str],
    producer: str,
) -> None:
    """Update the shards and `grobid_version`, whose latest events name the version that was rolled back."""
    asset = build_selection(config, config.asset).asset
    asset_key, shards = names.get_shards_key(asset), set(counts_by_shard)
    if not config.model_dump(exclude_defaults=True, exclude={"asset"}):  # No filter: it covered every shard.
        shards |= context.instance.get_materialized_partitions(asset_key)
    events = [
        PartitionEvent(shard, {"restored": counts_by_shard[shard], "producer": producer})
        for shard in sorted(shards)
    ]
    log_partition_events(context, asset_key, events)
    if asset is Asset.TEI:
        log_grobid_observation(context, installation)


@dg.op(name="delete_copies")
def delete_previous_versions(
    context: dg.OpExecutionContext,
    config: RollbackConfig,
    artifacts: dg.ResourceParam[ArtifactIOManager],
    progress: dg.ResourceParam[Progress],
) -> None:
    run_operation(
        context,
        progress,
        lambda: operations.prune_previous_versions(artifacts.installation, config, progress),
    )


@dg.job(name="plan_rerun", description="Counts the outdated documents and estimates a rerun's duration.")
def run_plan() -> None:
    plan_outdated()


@dg.job(name="rollback", description="Restores the results that the latest rerun replaced.")
def run_rollback() -> None:
    restore_previous_versions()


@dg.job(name="prune", description="Deletes the previous results that reruns kept for a rollback.")
def run_prune() -> None:
    delete_previous_versions()
