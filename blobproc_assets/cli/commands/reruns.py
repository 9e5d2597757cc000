"""The commands `rerun`, `rollback` and `prune`."""

from argparse import Namespace

from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.job_runner import execute_job, open_job_runner, run_operation
from blobproc_assets.cli.output import print_json, print_line, print_outcomes, print_report
from blobproc_assets.errors import ExitCode, InputError
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.reruns import RerunPlan
from blobproc_assets.operations import reruns
from blobproc_assets.options import FilterOptions, RerunOptions, RollbackOptions, TrialOptions
from blobproc_assets.settings.model import Settings


def rerun_outdated(arguments: Namespace, settings: Settings) -> ExitCode:
    if arguments.trial is None and arguments.report:
        raise InputError("--report requires --trial N")
    if arguments.trial is not None and not arguments.dry_run:
        options = parse_options(TrialOptions, arguments, documents=arguments.trial)
        return print_report(execute_job(settings, "trial", options), arguments.json)
    with Installation(settings) as installation:
        plan_report = reruns.plan_rerun(installation, parse_options(RerunOptions, arguments))
    if arguments.dry_run:
        return print_report(plan_report, arguments.json)
    _execute_rerun(arguments, settings, plan_report.data)
    return ExitCode.OK


def _execute_rerun(arguments: Namespace, settings: Settings, plan: RerunPlan) -> None:
    """Materialize every shard of `plan.asset` in one run."""
    from blobproc_assets.orchestration import names  # imports Dagster, which a dry run does not need
    from blobproc_assets.orchestration.defs.reruns import JOB, list_shard_names

    with open_job_runner(Installation(settings), "rerun") as (runner, progress):
        if plan.outdated:
            progress.set_total(plan.outdated)
            shards = list_shard_names(settings)
            range_tags = {names.RANGE_START: shards[0], names.RANGE_END: shards[-1]}
            filters = parse_options(FilterOptions, arguments)
            runner.execute(JOB, filters.model_dump(), [names.get_shards_key(plan.asset)], range_tags)
    if arguments.json:
        outcomes = progress.outcomes.get(plan.asset, {})
        print_json({"target": plan.target, "outdated": plan.outdated, "outcomes": outcomes})
    elif plan.outdated:
        print_line(f"Reran {plan.asset} for {format_count(plan.outdated, 'document')} with {plan.target}.")
        print_outcomes(progress.outcomes)
    else:
        print_line(f"No {plan.asset} is outdated; the current version is {plan.target}.")


def restore_previous_versions(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(RollbackOptions, arguments)
    return print_report(run_operation(settings, "rollback", reruns.roll_back_rerun, options), arguments.json)


def delete_previous_versions(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(RollbackOptions, arguments)
    report = run_operation(settings, "prune", reruns.prune_previous_versions, options)
    return print_report(report, arguments.json)
