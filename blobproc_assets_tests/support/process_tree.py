"""State and resource usage of a process and its descendants."""

from contextlib import suppress

import psutil


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def measure_tree_megabytes(process):
    """Return the summed resident memory. A shared page counts once in every process that maps it."""
    return round(_sum_over_tree(process, lambda member: member.memory_info().rss) / 1e6)


def measure_tree_cpu_s(process):
    """Return the summed user and system time, including that of terminated descendants."""
    return _sum_over_tree(process, lambda member: sum(member.cpu_times()[:4]))


def _sum_over_tree(process, measure_process):
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += measure_process(member)
    return total
