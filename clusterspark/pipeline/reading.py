"""A job's input, through Spark's readers."""

import csv
from contextlib import suppress
from pathlib import PurePosixPath
from statistics import median

from pyspark.sql import DataFrame, SparkSession

from clusterspark.engine.progress import logger
from clusterspark.errors import InputError
from clusterspark.ml.persistence import literal_path
from clusterspark.pipeline.storage import Location

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".data"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".orc": "orc",
}
_LINES_TO_SNIFF = 50


def find_input(spark: SparkSession, path: str) -> list[Location]:
    location = Location.of(spark, path)
    found = [location] if location.exists() else location.matches()
    if not found:
        raise InputError(f"The input {path} does not exist.")
    return found


def read_input(
    spark: SparkSession, sources: list[Location], kind: str | None, options: dict[str, str]
) -> DataFrame:
    first = next(filter(None, (source.first_file() for source in sources)), None)
    if first is None:
        raise InputError(f"The input {sources[0]} holds no files.")
    suffixes = reversed(PurePosixPath(first.name.lower()).suffixes)
    kind = kind or next((_FORMATS[s] for s in suffixes if s in _FORMATS), "parquet")
    # By default Spark turns a line that it cannot parse into nulls, and drops surplus fields.
    defaults = {"mode": "FAILFAST"} if kind.lower() in ("csv", "json") else {}
    if kind.lower() == "csv":
        defaults |= _csv_options(spark, first, {key.lower(): options[key] for key in options})
        if sources != [first]:
            defaults["enforceSchema"] = "false"  # else files with other column orders are mixed up
    reader = spark.read.format(kind).options(**defaults).options(**options)
    return reader.load([literal_path(str(source)) for source in sources])


def _csv_options(spark: SparkSession, file: Location, given: dict[str, str]) -> dict[str, str]:
    text = spark.read.text(literal_path(str(file))).where("trim(value) != ''")
    lines = [row[0] for row in text.head(_LINES_TO_SNIFF)]
    if not lines:
        raise InputError(f"The input {file} is empty.")
    separator = given.get("sep") or given.get("delimiter") or ","
    if not {"sep", "delimiter"} & set(given):
        with suppress(csv.Error):  # one column has no separator to find
            separator = csv.Sniffer().sniff("\n".join(lines), ",;\t| ").delimiter
    header = given.get("header") or _has_header(file, lines, separator)
    logger.info("Reading CSV with sep=%r and header=%s", separator, header)
    return {
        "sep": separator,
        "header": header,
        "inferSchema": "true",
        "nullValue": "NA",
        "escape": '"',
        "ignoreLeadingWhiteSpace": "true",
        "ignoreTrailingWhiteSpace": "true",
    }


def _has_header(file: Location, lines: list[str], separator: str) -> str:
    filled = [
        [cell for raw in line.split(separator) if (cell := raw.strip('\ufeff" '))] for line in lines
    ]
    if len(filled[0]) == 1 and median(map(len, filled)) > 2:
        raise InputError(
            f"The first line of {file}, {lines[0]!r:.60}, looks like a title. Remove what "
            "stands above the column names."
        )
    numbers = [cell for cell in filled[0] if is_number_text(cell)]
    if numbers and all(cell.isdigit() for cell in numbers):  # years, say, or pandas' 0,1,2
        raise InputError(
            f"The first line of {file}, {lines[0]!r:.60}, could be names or values. "
            "Say which with --option header=true or --option header=false."
        )
    return "false" if numbers else "true"


def is_number_text(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
