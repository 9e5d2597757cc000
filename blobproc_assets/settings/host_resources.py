"""The cores and memory that this process may use, and the defaults that follow from them."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MIB, GIB = 2**20, 2**30
OCR_ENGINE_BYTES = 512 * MIB
"""The memory for the OCR of one page."""
CGROUP_ROOT, CGROUP_MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def get_cpu_count() -> int:
    """Return the cores of the affinity mask, or the cgroup's CPU quota rounded up if that is lower."""
    counts = [os.process_cpu_count() or 1]
    for file_names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # v2, v1
        counts += (math.ceil(quota / period) for quota, period in _read_cgroup_limits("cpu", file_names))
    return min(counts)


@cache
def get_memory_bytes() -> int:
    """Return the physical memory, or the cgroup's memory limit if that is lower."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file_name in ("memory.max", "memory.high", "memory.limit_in_bytes"):  # v2, v2, v1
        sizes += (size for [size] in _read_cgroup_limits("memory", [file_name]))
    return min(sizes)


def get_parser_memory_bytes() -> int:
    """Return the memory for all parser processes. The remainder is for Dagster, the receiver and runs."""
    memory_bytes = get_memory_bytes()
    reserved_bytes = max(memory_bytes // 4, min(memory_bytes // 2, 1536 * MIB))
    return max(memory_bytes - reserved_bytes, 512 * MIB)


def get_parser_count() -> int:
    """Return one process for each core, and two that take over while slow documents occupy others."""
    return min(get_cpu_count() + 2, get_parser_memory_bytes() // (256 * MIB))


def get_ocr_process_count() -> int:
    return min(get_cpu_count(), get_parser_memory_bytes() // OCR_ENGINE_BYTES)


def _read_cgroup_limits(controller: str, file_names: list[str]) -> Iterator[list[int]]:
    """Yield the numbers in `file_names` for each enclosing cgroup that sets a limit there."""
    for directory in _list_cgroup_directories(controller):
        with suppress(OSError):
            values = [value for name in file_names for value in (directory / name).read_text().split()]
            if values and all(map(str.isdecimal, values)):  # "max" and "-1" mean unlimited
                yield [int(value) for value in values]


def _list_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and its ancestors. A container has its own cgroup mounted as the root."""
    with suppress(OSError):  # only Linux has cgroups
        for line in CGROUP_MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount_point = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
                cgroup = Path(path.lstrip("/"))
                yield from (mount_point / ancestor for ancestor in (cgroup, *cgroup.parents))
