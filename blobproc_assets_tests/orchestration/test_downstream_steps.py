"""For a single partition, "Materialize all" launches one run with every step, and no backfill."""

import dagster as dg

from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.pipeline_driver import process_documents


@dg.asset(partitions_def=names.SHA1_PARTITIONS, io_manager_key=names.ARTIFACTS)
def upper_case(text):
    return {sha1: content.upper() for sha1, content in text.items()}


def test_downstream_assets_run_in_same_run_as_documents(instance, installation):
    [sha1] = process_documents(installation, samples.build_paper(page_count=1))
    instance.add_dynamic_partitions(names.SHA1, [sha1])
    definitions = dg.Definitions.merge(build_definitions(installation.settings), dg.Definitions([upper_case]))
    keys = list(map(dg.AssetKey, ("pdf", "text", "metadata", "jsonl_export", "upper_case")))
    definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance, partition_key=sha1, asset_selection=keys
    )
    event_counts = [len(instance.fetch_materializations(key, limit=9).records) for key in keys]
    assert event_counts == [1] * len(keys)
