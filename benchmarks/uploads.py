"""Measure fsynced uploads against another version, and against nginx, which neither hashes nor fsyncs.

    python -m benchmarks.uploads --paper PDF --baseline EXECUTABLE [--count 4000] [--rounds 3]
        [--kilobytes 600] [--connections 32]

--baseline is the `blobproc` executable of the other version. The two versions alternate for --rounds rounds
of --count uploads in total, and the median round of each is reported. Each upload is the paper, padded to
--kilobytes, with a distinct suffix. The `up` result is measured while the documents are being parsed.
"""

import asyncio
import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from itertools import count, islice, repeat
from operator import itemgetter
from pathlib import Path

import uvloop

from benchmarks import harness
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.support.executables import find_free_port, is_listening, require_executable
from blobproc_assets_tests.support.workload import count_finished, open_installation

NGINX_CONFIG = """
daemon off; worker_processes auto; pid {directory}/pid; error_log {directory}/errors; {user}
events {{}}
http {{
    access_log off; client_max_body_size 0; client_body_temp_path {directory}/partial;
    keepalive_requests 1000000;
    server {{ listen 127.0.0.1:{port}; root {directory}/files; dav_methods PUT; create_full_put_path on; }}
}}
"""


class BaselineRunner(CliRunner):
    def __init__(self, data_dir, executable):
        super().__init__(data_dir)
        self._executable = executable

    def build_command(self, *arguments):
        """Unset PYTHONPATH, which could make the executable import this version."""
        return [
            "env",
            "-u",
            "PYTHONPATH",
            *map(str, (self._executable, *arguments, "--data-dir", self.data_dir)),
        ]


@contextmanager
def run_nginx(directory):
    port, config_path = find_free_port(), directory / "nginx.conf"
    directory.mkdir()
    user_directive = "user root;" if os.geteuid() == 0 else ""
    config_path.write_text(NGINX_CONFIG.format(directory=directory, port=port, user=user_directive))
    server = subprocess.Popen([require_executable("nginx"), "-c", config_path])
    try:
        wait_until(lambda: is_listening("127.0.0.1", port))
        yield port
    finally:
        server.terminate()
        server.wait()


async def send_uploads(port, path_template, body, numbers, connection_count):
    """PUT `body` once for each of `numbers`. Raw streams keep the client from taking the server's CPU."""
    latencies_s, remaining_numbers = [], iter(numbers)

    async def run_connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in remaining_numbers:
            suffix, request_time = b"\n%%%d\n" % number, time.perf_counter()
            headers = f"Host: localhost\r\nContent-Length: {len(body) + len(suffix)}\r\n"
            request_head = f"PUT {path_template.format(number)} HTTP/1.1\r\n{headers}\r\n"
            writer.writelines([request_head.encode(), body, suffix])
            response_head = await reader.readuntil(b"\r\n\r\n")
            assert response_head.startswith(b"HTTP/1.1 20"), response_head
            latencies_s.append(time.perf_counter() - request_time)
        writer.close()

    start_time = time.perf_counter()
    await asyncio.gather(*(run_connection() for _ in range(connection_count)))
    return {
        "uploads_per_s": round(len(latencies_s) / (time.perf_counter() - start_time)),
        "p99_ms": round(1000 * statistics.quantiles(latencies_s, n=100)[-1]),
    }


def measure_disk_writes_per_s(path, body, write_count):
    """Write `body` repeatedly to one file with one fsync. The rate bounds that of any server that fsyncs."""
    os.sync()
    start_time = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        file.writelines(repeat(body, write_count))
        os.fsync(file.fileno())
    return round(write_count / (time.perf_counter() - start_time))


def main():
    options = harness.parse_options(
        __doc__, paper=Path, baseline=Path, count=4000, rounds=3, kilobytes=600, connections=32
    )
    body, suffix_numbers = options.paper.read_bytes().ljust(1000 * options.kilobytes, b" "), count()

    def measure_server(port, path_template="/spool", upload_count=options.count):
        os.sync()
        numbers = islice(suffix_numbers, upload_count)
        return uvloop.run(send_uploads(port, path_template, body, numbers, options.connections))

    def measure_round(service):
        upload_count, start_cpu_s = options.count // options.rounds, sum(service.process.cpu_times()[:2])
        result = measure_server(service.port, upload_count=upload_count)
        cpu_s = sum(service.process.cpu_times()[:2]) - start_cpu_s
        return result | {"cpu_ms_per_upload": round(1000 * cpu_s / upload_count, 2)}

    with harness.create_scratch_directory() as directory:
        with run_nginx(directory / "nginx") as port:
            report = {"nginx": measure_server(port, "/{}")}
        report["disk_writes_per_s"] = measure_disk_writes_per_s(directory / "plain", body, options.count)
        blobproc = CliRunner(directory / "data")
        baseline = BaselineRunner(directory / "baseline", options.baseline)
        with baseline.start_service("serve") as baseline_service, blobproc.start_service("serve") as service:
            rounds = [
                (measure_round(baseline_service), measure_round(service)) for _ in range(options.rounds)
            ]
        for name, results in zip(("baseline", "serve"), zip(*rounds, strict=True), strict=True):
            report[name] = sorted(results, key=itemgetter("uploads_per_s"))[len(results) // 2]
        with blobproc.start_service("up") as service, open_installation(blobproc.data_dir) as installation:
            wait_until(lambda: count_finished(installation, "text"), 120, 1)
            report["up"] = measure_server(service.port)
    for name in ("baseline", "nginx"):
        report[f"ratio_to_{name}"] = round(
            report["serve"]["uploads_per_s"] / report[name]["uploads_per_s"], 2
        )
    harness.print_report(report)


if __name__ == "__main__":
    main()
