"""Queries about Dagster's runs and sensor ticks."""

import re

import dagster as dg

FINISHED_STATUSES = (dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED)
UNFINISHED_STATUSES = tuple(status for status in dg.DagsterRunStatus if status not in FINISHED_STATUSES)


def has_unfinished_run(instance: dg.DagsterInstance, job_name: str) -> bool:
    return instance.get_runs_count(dg.RunsFilter(job_name=job_name, statuses=list(UNFINISHED_STATUSES))) > 0


def is_preview(context: dg.SensorEvaluationContext) -> bool:
    """Return True under "Preview tick result", whose run requests are not launched.

    Dagster has no flag for this. The daemon ends the log key with the tick's id; a preview has no tick, so
    the code server ends it with the time.
    """
    log_name = context.log_key[-1] if context.log_key else ""
    return context.code_location_origin is not None and bool(re.fullmatch(r"\d{8}_\d{6}", log_name))
