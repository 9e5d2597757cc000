import pytest

from blobproc_assets.settings import host_resources
from blobproc_assets.settings.host_resources import GIB, MIB


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    """Simulate a host with 64 cores and 256 GiB, and the given cgroup files."""

    def write_cgroup_files(memberships, files):
        for name, content in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(host_resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(host_resources, "CGROUP_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 256 * GIB // 4096, "SC_PAGE_SIZE": 4096}.get)
    for name in ("get_cpu_count", "get_memory_bytes"):
        monkeypatch.setattr(host_resources, name, getattr(host_resources, name).__wrapped__)
    return write_cgroup_files


@pytest.mark.parametrize(
    ("memberships", "files", "cpu_count", "memory_bytes"),
    [
        pytest.param("0::/", {"cpu.max": "150000 100000", "memory.max": 8 * GIB}, 2, 8 * GIB, id="v2"),
        pytest.param(
            "0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 256 * GIB, id="v2-unlimited"
        ),
        pytest.param(
            "0::/a.slice/b.service",
            {
                "a.slice/cpu.max": "300000 100000",
                "a.slice/memory.high": GIB,
                "a.slice/b.service/memory.max": 2 * GIB,
            },
            3,
            GIB,
            id="v2-parent",
        ),
        pytest.param(
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
            {
                "cpu/cpu.cfs_quota_us": 50000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 2 * GIB,
            },
            1,
            2 * GIB,
            id="v1-container",
        ),
        pytest.param(
            "4:memory:/\n2:cpu:/",
            {
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 9223372036854771712,
            },
            64,
            256 * GIB,
            id="v1-unlimited",
        ),
    ],
)
def test_resources_follow_cgroup_limits(create_cgroups, memberships, files, cpu_count, memory_bytes):
    create_cgroups(memberships, files)
    assert host_resources.get_cpu_count() == cpu_count
    assert host_resources.get_memory_bytes() == memory_bytes


def test_resources_without_cgroups_are_those_of_the_host(create_cgroups):
    assert host_resources.get_parser_count() == 66
    assert host_resources.get_parser_memory_bytes() == 192 * GIB


@pytest.mark.parametrize(
    ("limit", "parser_bytes", "parser_count", "ocr_count"),
    [
        (256 * MIB, 512 * MIB, 2, 1),
        (2 * GIB, GIB, 4, 2),
        (4 * GIB, 2560 * MIB, 10, 5),
        (8 * GIB, 6 * GIB, 24, 12),
    ],
)
def test_defaults_follow_memory_limit(create_cgroups, limit, parser_bytes, parser_count, ocr_count):
    create_cgroups("0::/", {"memory.max": limit})
    assert host_resources.get_parser_memory_bytes() == parser_bytes
    assert host_resources.get_parser_count() == parser_count
    assert host_resources.get_ocr_process_count() == ocr_count
