"""Measure the speed and peak memory of `blobproc export` from the local store, at two archive sizes.

python -m benchmarks.export --documents 100000
"""

import json
import os
import random
import shutil
from itertools import batched, count, islice

from benchmarks import harness
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE
from blobproc_assets.exports.formats import Format
from blobproc_assets_tests.exports.archive import FakeDocument, put_documents
from blobproc_assets_tests.support.cli_runner import CliRunner
from blobproc_assets_tests.support.workload import open_installation

VOCABULARY_SIZE = 30_000
SITE_COUNT = 5000
METADATA = {"metadata": {"pdfinfo": {f"property_{number}": "a short value" for number in range(25)}}}


def generate_documents(text_bytes):
    """Yield documents of random words with Zipf frequencies, which compress about as well as prose."""
    rng = random.Random(0)
    letters = "eeeeeetttttaaaaoooiiinnnsssrrhhllddcumfpgwybvké"
    words = [
        "".join(rng.choices(letters, k=2 + min(rank // 40, rank % 9))) for rank in range(VOCABULARY_SIZE)
    ]
    weights = [1 / rank for rank in range(1, VOCABULARY_SIZE + 1)]
    text = " ".join(rng.choices(words, weights, k=4_000_000))
    for seed in count():
        start = rng.randrange(len(text) - text_bytes)
        url = f"https://www.site{rng.randrange(SITE_COUNT)}.org/papers/{seed}.pdf"
        yield FakeDocument(seed, text[start : start + text_bytes], url, metadata=METADATA)


def measure_export(blobproc, export_format, output_directory, document_count):
    """Measure one `export` command, including Dagster's start-up, then delete `output_directory`."""
    os.sync()
    wall_s, peak_mb, stdout = harness.run_with_peak_memory(
        blobproc.build_command("export", "--format", export_format, "-o", output_directory, "--json")
    )
    assert json.loads(stdout)["documents"] == document_count
    output_mb = harness.measure_directory_megabytes(output_directory)
    shutil.rmtree(output_directory)
    return {
        "documents_per_s": round(document_count / wall_s),
        "wall_s": round(wall_s, 1),
        "peak_mb": peak_mb,
        "output_mb": output_mb,
    }


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--text-bytes", type=int, default=50_000, help="text size per document")
    parser.add_argument("--format", action="append", choices=[*map(str, Format)])
    options = parser.parse_args()
    os.environ["BLOBPROC_CONFIG"] = os.devnull
    documents, stored_count = generate_documents(options.text_bytes), 0
    report = {export_format: {} for export_format in options.format or Format}
    with harness.create_scratch_directory() as directory:
        blobproc = CliRunner(directory / "data")
        blobproc("run")  # creates the catalog
        blobproc("export", "-o", directory / "empty")  # creates Dagster's databases
        for size_name, document_count in {
            "small": options.documents // 10,
            "large": options.documents,
        }.items():
            with open_installation(blobproc.data_dir) as installation:
                for batch in batched(islice(documents, document_count - stored_count), QUERY_BATCH_SIZE):
                    put_documents(installation, *batch)
                installation.store.flush()
            stored_count = document_count
            for export_format, results in report.items():
                results[size_name] = measure_export(blobproc, export_format, directory / "out", stored_count)
    for results in report.values():
        results["memory_ratio"] = round(results["large"]["peak_mb"] / results["small"]["peak_mb"], 2)
    harness.print_report({"text_bytes": options.text_bytes, **report})


if __name__ == "__main__":
    main()
