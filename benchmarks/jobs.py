"""Whole jobs from a cold start, beside a bare PySpark script that copies the same input."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.measuring import timed
from benchmarks.shapes import SHAPES, materialise

_BARE = """
import sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().read.parquet(sys.argv[1]).write.parquet(sys.argv[2])
"""


def time_jobs(name: str, source: Path, work: Path) -> dict[str, str]:
    job = ["-m", "clusterspark"]
    fit = [*job, "kmeans", "--input", source, "--all-columns", "--k", str(SHAPES[name].k)]
    predict = [*job, "predict", "--input", source, "--model", work / "again/model"]
    commands = {
        "bare copy": ["-c", _BARE, source, work / "copy"],
        "kmeans, first run": [*fit, "--output", work / "first"],
        "kmeans": [*fit, "--output", work / "again"],
        "predict": [*predict, "--output", work / "scored"],
    }
    environment = os.environ | {"NUMBA_CACHE_DIR": str(work / "compiled")}  # empty at first

    def run(command: list[str]) -> None:
        subprocess.run([sys.executable, *command], env=environment, check=True, capture_output=True)

    seconds = {label: timed(run, command)[0] for label, command in commands.items()}
    ratios = {label: f"{s:.1f} s ({s / seconds['bare copy']:.1f}x)" for label, s in seconds.items()}
    return {"input": name} | ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, default=Path("out/benchmarks"))
    scratch, lines = parser.parse_args().scratch, []
    for name in ("tiny", "blobs"):
        with tempfile.TemporaryDirectory() as work:
            lines.append(time_jobs(name, materialise(name, scratch, None), Path(work)))
    print(tabulate(lines, "keys", "github"))


if __name__ == "__main__":
    main()
