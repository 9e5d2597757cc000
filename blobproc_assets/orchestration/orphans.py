"""Detects crashed runs by their expired leases, as Dagster's default launcher does not monitor them."""

import dagster as dg

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.queue import Lease
from blobproc_assets.installation import Installation
from blobproc_assets.orchestration import names


def reap_dead_runs(
    instance: dg.DagsterInstance, installation: Installation, has_daemon: bool = True
) -> list[Lease]:
    """Mark crashed runs as failed and release their leases. Return the active leases.

    Unless `has_daemon`, a queued run never starts, so its lease is not renewed.
    """
    catalog, active_leases = installation.catalog, []
    waiting_statuses = [dg.DagsterRunStatus.QUEUED] if has_daemon else []
    if has_daemon and installation.settings.cluster.broker_url:
        waiting_statuses.append(dg.DagsterRunStatus.STARTING)  # waiting for a Celery worker
    for lease in queue.list_open_leases(catalog):
        is_dead = lease.is_expired(installation.settings.processing.lease)
        run = _find_run(instance, lease) if is_dead or not lease.pid else None
        if run and not lease.pid:  # a sensor's lease that no process has acquired yet
            is_dead = run.is_finished or (is_dead and run.status not in waiting_statuses)
            if run.status in waiting_statuses:
                queue.renew_lease(catalog, lease.id)
        if not is_dead:
            active_leases.append(lease)
            continue
        if run and run.status is dg.DagsterRunStatus.CANCELING:
            instance.report_run_canceled(run)
        elif run and not run.is_finished:
            instance.report_run_failed(
                run, "The run's process exited or its lease expired. Unfinished documents were requeued."
            )
        queue.release_lease(catalog, lease.id)
    if installation.settings.cluster.broker_url:
        from blobproc_assets.orchestration.launcher import LaneLauncher

        if isinstance(launcher := instance.run_launcher, LaneLauncher):
            launcher.check_unstarted_runs({lease.run_id for lease in active_leases})
    return active_leases


def _find_run(instance: dg.DagsterInstance, lease: Lease) -> dg.DagsterRun | None:
    if lease.run_id:
        return instance.get_run_by_id(lease.run_id)
    return next(iter(instance.get_runs(dg.RunsFilter(tags={names.LEASE_TAG: lease.id}), limit=1)), None)
