"""What all benchmarks share: the session, the unit of one scan, clocks and memory readings."""

import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import psutil
from pyspark.sql import DataFrame, SparkSession

Result = TypeVar("Result")


def session() -> SparkSession:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    return (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", "6g")  # so that MLlib can cache its input
        .config("spark.log.level", "ERROR")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )


def scan(df: DataFrame) -> None:
    """One scan: the input into an empty mapInArrow."""

    def drain(batches: Iterator[Any]) -> Iterator[Any]:
        for _ in batches:
            pass
        return iter(())

    df.mapInArrow(drain, "unused int").collect()


def write_nowhere(df: DataFrame) -> None:
    df.write.format("noop").mode("overwrite").save()


def in_own_process(measure: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """Adds the peak `memory` to what `measure` finds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        found = pool.submit(measure, *arguments).result()
        return found | {"memory": pool.submit(peak_megabytes).result()}


def timed(action: Callable[..., Result], *arguments: Any) -> tuple[float, Result]:
    start = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - start, result


def peak_megabytes() -> dict[str, int]:
    """The peak resident memory of this process, its JVM and its largest worker. Linux only."""
    driver, peaks = psutil.Process(), {}
    for process in [driver, *driver.children(recursive=True)]:
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        role = "driver" if process == driver else "JVM" if process.name() == "java" else "worker"
        if peak:  # a process that has ended has none
            peaks[role] = max(peaks.get(role, 0), int(peak[1]) // 1024)
    return peaks
