"""Measure the F1 score of the built-in TEI against publishers' JATS and GROBID's TEI, and its CPU time.

python -m benchmarks.accuracy PAPERS SCORER

PAPERS contains NAME.pdf with NAME.jats.xml or NAME.tei.xml.
SCORER is run as `SCORER tei PAPERS OUTPUT --truth jats|grobid`. Every third paper by name is held out:
do not inspect those while changing the engine, or the held-out score becomes biased.
"""

import hashlib
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks import harness
from blobproc_assets.derive.document import derive_assets
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset
from blobproc_assets.settings.derive import LimitSettings

REFERENCE_SUFFIXES = {"jats": ".jats.xml", "grobid": ".tei.xml"}


def list_references(paper_directory, suffix, split):
    paths = sorted(paper_directory.glob(f"*{suffix}"))
    return [path for index, path in enumerate(paths) if (index % 3 == 2) == (split == "held_out")]


def time_derivation(data, *assets):
    """Derive `assets` from `data`. Return the content of the last derivative, and the CPU seconds."""
    start_cpu_s = time.process_time()
    derivatives = list(derive_assets(data, DeriveRequest(frozenset(assets), LimitSettings())))
    return derivatives[-1].content, time.process_time() - start_cpu_s


def run_scorer(scorer, paper_directory, output_directory, reference):
    command = [sys.executable, scorer, "tei", paper_directory, output_directory, "--truth", reference]
    stdout = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    f1_by_field = {name: float(f1) for name, f1 in re.findall(r"(\w+) +F1 ([\d.]+)", stdout)}
    return {
        "paper_count": len(list(paper_directory.glob(f"*{REFERENCE_SUFFIXES[reference]}"))),
        **f1_by_field,
        "mean": float(stdout.split()[-1]),
    }


def measure_split(paper_directory, scorer, split):
    reference_paths = [
        path
        for suffix in REFERENCE_SUFFIXES.values()
        for path in list_references(paper_directory, suffix, split)
    ]
    pdf_paths = sorted({path.with_name(path.name.rsplit(".", 2)[0] + ".pdf") for path in reference_paths})
    total_cpu_s = Counter()
    with (
        harness.create_scratch_directory() as input_directory,
        harness.create_scratch_directory() as output_directory,
    ):
        for path in (*reference_paths, *pdf_paths):
            (input_directory / path.name).symlink_to(path.absolute())
        time_derivation(pdf_paths[0].read_bytes(), Asset.TEI)  # excludes import time from the measurement
        for path in pdf_paths:
            data = path.read_bytes()
            total_cpu_s["text"] += time_derivation(data, Asset.TEXT)[1]
            tei, cpu_s = time_derivation(data, Asset.TEXT, Asset.TEI)
            total_cpu_s["text_and_tei"] += cpu_s
            (output_directory / f"{hashlib.sha1(data).hexdigest()}.tei.xml").write_bytes(tei or b"")
        scores = {
            reference: run_scorer(scorer, input_directory, output_directory, reference)
            for reference in REFERENCE_SUFFIXES
        }
    cpu_ms = {name: round(1000 * cpu_s / len(pdf_paths), 1) for name, cpu_s in total_cpu_s.items()}
    return scores | {"cpu_ms_per_paper": cpu_ms}


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("papers", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--held-out", action="store_true", help="also score the held-out publishers")
    options = parser.parse_args()
    splits = ["development", "held_out"] if options.held_out else ["development"]
    harness.print_report({split: measure_split(options.papers, options.scorer, split) for split in splits})


if __name__ == "__main__":
    main()
