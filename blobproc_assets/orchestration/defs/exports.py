"""The job `export`, and one asset per export format. Each covers the whole archive."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from blobproc_assets.exports.formats import Format
from blobproc_assets.exports.output_location import parse_output
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.op_runner import OperationFailure, run_operation
from blobproc_assets.orchestration.run_config import ExportConfig
from blobproc_assets.orchestration.takedowns import resume_takedowns
from blobproc_assets.settings.model import Settings

JOB = "export"

_DESCRIPTIONS = {
    Format.PARQUET: "One row per document, with SHA1, URLs, metadata, language and text, in Parquet files.",
    Format.JSONL: "One line per document, with SHA1, URLs, metadata, language and text, in zstd files.",
    Format.GIASHARD: "Texts sharded by site, as `SHARD/BATCH/COLUMN.gz`, for tools such as Bitextor.",
}


def get_export_key(format_: Format) -> dg.AssetKey:
    return dg.AssetKey(f"{format_}_export")


@dg.multi_asset(
    name="exports",
    specs=[
        dg.AssetSpec(
            get_export_key(format_),
            deps=[names.get_asset_key(Asset.TEXT), names.get_asset_key(Asset.METADATA)],
            description=description,
            skippable=True,
            group_name="exports",
            kinds={"parquet" if format_ is Format.PARQUET else "file"},
        )
        for format_, description in _DESCRIPTIONS.items()
    ],
    can_subset=True,
)
def materialize_exports(
    context: dg.AssetExecutionContext,
    config: ExportConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> Iterator[dg.MaterializeResult[None]]:
    """Updates each selected export to match the archive."""
    from blobproc_assets.exports.corpus import ExportCancelled
    from blobproc_assets.operations.exports import (  # imports the text readers
        ExportReport,
        check_sharding_options,
        export_archive,
        get_format_options,
    )

    settings = installation.settings
    formats = [format_ for format_ in Format if get_export_key(format_) in context.selected_asset_keys]

    def export_format(format_: Format) -> ExportReport:
        check_sharding_options(config.model_dump(exclude_defaults=True), formats)
        root = parse_output(
            settings, config.output or str(settings.export.dir or settings.data_dir / "exports")
        )
        output = root if config.output and len(formats) == 1 else root / format_
        return export_archive(
            installation, get_format_options(config, format_, formats), progress, format_, output
        )

    if not config.dry_run:
        resume_takedowns(context.instance, installation)  # a restored catalog still lists forgotten documents
    failures = []
    for format_ in formats:
        try:
            report = run_operation(context, progress, partial(export_format, format_))
        except OperationFailure as failure:
            failures.append(failure)  # the other formats are still written
            continue
        except ExportCancelled:
            return
        if not config.dry_run:
            metadata = report.data | {"dagster/row_count": report.data["documents"]}
            yield dg.MaterializeResult(asset_key=get_export_key(format_), metadata=metadata)
    if failures:
        raise failures[0]


def create_definitions(_: Settings) -> dg.Definitions:
    job = dg.define_asset_job(
        JOB, [materialize_exports], description="Exports the archive's texts as data sets."
    )
    return dg.Definitions(assets=[materialize_exports], jobs=[job])
