"""Observes GROBID's version. A change marks TEI as unsynced, but starts no rerun."""

import dagster as dg

from blobproc_assets.catalog.counters import count_by_asset
from blobproc_assets.catalog.selection import Selection, count_selection
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns
from blobproc_assets.models import Asset, Status
from blobproc_assets.orchestration import names, versions
from blobproc_assets.orchestration.materializations import Context, build_table
from blobproc_assets.settings.model import Settings

type _Metadata = dict[str, str | int | dg.TableMetadataValue]


@dg.observable_source_asset(
    key=names.GROBID_VERSION,
    group_name="documents",
    description="The current TEI producer: GROBID's version and options, or else the built-in engine.",
)
def grobid_version(
    context: dg.OpExecutionContext, installation: dg.ResourceParam[Installation]
) -> dg.ObserveResult:
    data_version, metadata = _probe_version(context, installation)
    return dg.ObserveResult(metadata=metadata, data_version=dg.DataVersion(data_version))


def log_grobid_observation(context: Context, installation: Installation) -> None:
    """Observe `grobid_version` from a run that has changed TEI, without waiting for the schedule."""
    data_version, metadata = _probe_version(context, installation)
    tags = {names.DATA_VERSION_TAG: data_version}
    context.op_execution_context.log_event(
        dg.AssetObservation(names.GROBID_VERSION, metadata=metadata, tags=tags)
    )


def _probe_version(context: Context, installation: Installation) -> tuple[str, _Metadata]:
    from blobproc_assets.grobid.host_health import probe_hosts

    catalog, hosts = installation.catalog, probe_hosts(installation.settings.grobid)
    producers = sorted(
        {host.producer for host in hosts if host.usable} if hosts else [versions.get_code_version(Asset.TEI)]
    )
    data_version = versions.GROBID_VERSION_SEPARATOR.join(producers)
    metadata: _Metadata = {"producer": data_version or "no host is available"}
    if len(producers) == 1:
        outdated_selection = reruns.select_outdated(catalog, Selection(Asset.TEI), producers[0])
        metadata["outdated"] = count_selection(catalog, outdated_selection).documents
    if len(producers) > 1:
        warning = f"The GROBID hosts run mixed versions ({data_version}), so TEI depends on the host."
        metadata["warning"] = warning
        context.log.warning(warning)
    if hosts:
        metadata["hosts"] = build_table(
            {"host": host.url, "version": host.version, "problem": host.problem} for host in hosts
        )
    if counts := count_by_asset(catalog, "producer", Status.SUCCESS)[Asset.TEI]:
        metadata["tei_by_producer"] = build_table(
            {"producer": producer, "documents": count} for producer, count in counts.items()
        )
    # An outage must not change the data version.
    return data_version or versions.get_observed_grobid_version(context.instance) or "unknown", metadata


def create_definitions(settings: Settings) -> dg.Definitions:
    job = dg.define_asset_job(
        "observe_grobid", [grobid_version], description="Queries the version of each GROBID host."
    )
    schedule = dg.ScheduleDefinition(
        job=job,
        cron_schedule="*/15 * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING
        if settings.grobid.host
        else dg.DefaultScheduleStatus.STOPPED,
    )
    return dg.Definitions(assets=[grobid_version], jobs=[job], schedules=[schedule])
