"""Option parsing, timing and reporting for the benchmarks."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.process_tree import measure_tree_megabytes

_SENSOR_TICKS_QUERY = """{ sensorOrError(sensorSelector: {repositoryLocationName: "blobproc",
    repositoryName: "__repository__", sensorName: "spool"})
    { ... on Sensor { sensorState { ticks { status } } } } }"""


def create_parser(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def parse_options(description, **defaults):
    """Parse one flag per keyword of `defaults`. A value that is a type makes the flag required."""
    parser = create_parser(description)
    for name, default in defaults.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(default, type):
            parser.add_argument(flag, type=default, required=True)
        else:
            parser.add_argument(flag, type=type(default), default=default)
    return parser.parse_args()


def print_report(report):
    print(json.dumps(report, default=str))


@contextmanager
def create_scratch_directory():
    with tempfile.TemporaryDirectory(prefix="bench-") as directory:
        yield Path(directory)


def write_pdfs(directory, bodies):
    directory.mkdir(parents=True)
    for number, body in enumerate(bodies):
        (directory / f"{number}.pdf").write_bytes(body)
    return directory


def run_with_peak_memory(command):
    """Run `command`. Return its wall time in seconds, the peak megabytes of its process tree, and stdout."""
    start_time, peak_mb = time.perf_counter(), 0
    with tempfile.TemporaryFile() as stdout:
        process = psutil.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL)
        while process.poll() is None:  # `ru_maxrss` would include the memory of the forking process
            with suppress(psutil.Error):
                peak_mb = max(peak_mb, measure_tree_megabytes(process))
                process.wait(0.2)
        assert not process.returncode, f"exit code {process.returncode} from {command}"
        stdout.seek(0)
        return time.perf_counter() - start_time, peak_mb, stdout.read()


def get_children_cpu_s():
    """Return the CPU seconds of all terminated child processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(command):
    """Run `command`. Return its wall time and the CPU time of its process tree, in seconds."""
    start_cpu_s, start_time = get_children_cpu_s(), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time, get_children_cpu_s() - start_cpu_s


def time_fastest_run(command, run_count=7):
    return round(min(time_command(command)[0] for _ in range(run_count)), 3)


def upload_documents(service, bodies, connection_count=8):
    with ThreadPoolExecutor(connection_count) as executor:
        return list(executor.map(service.upload, bodies))


def measure_directory_megabytes(directory):
    total_bytes = 0
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):
            total_bytes += path.stat().st_size
    return round(total_bytes / 1e6)


def wait_for_first_tick(service):
    """Wait for the first tick of the spool sensor, to exclude the start-up of `up` from a measurement."""

    def get_ticks():
        sensor = service.query_graphql(_SENSOR_TICKS_QUERY)["sensorOrError"]
        return sensor.get("sensorState", {}).get("ticks")

    wait_until(get_ticks, 120, 0.5)
