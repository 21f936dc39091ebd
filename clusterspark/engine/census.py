"""The size and shape of an input, found in the JVM while reading as few columns as possible."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame, functions

from clusterspark.engine.columns import NO_VECTOR, SPARSE_VECTOR, Features
from clusterspark.engine.decoding import (
    LARGEST_VALUE,
    SPARSE_BYTES_PER_VALUE,
    WIDEST_ALWAYS_DENSE,
    stays_sparse,
)
from clusterspark.errors import InputError

_ROWS_TO_PEEK_AT = 32


class Census(NamedTuple):
    rows: int
    partitions: int
    width: int
    row_bytes: float
    """In memory, on average."""
    weight: float
    lightest: float
    """The smallest weight above 0."""


def take_census(df: DataFrame, features: Features, weight: Column | None) -> Census:
    width, may_stay_sparse = peek(df, features)
    usable_weight = functions.lit(1.0)
    if weight is not None:
        usable_weight = functions.when((weight > 0) & (weight <= LARGEST_VALUE), weight)
    stored = functions.size(features.select()[3]) if may_stay_sparse else functions.lit(width)
    rows, last_partition, values_per_row, total_weight, lightest = (
        df.select(functions.spark_partition_id(), stored, usable_weight)
        .toDF("part", "stored", "weight")
        .selectExpr("count(*)", "max(part)", "avg(stored)", "sum(weight)", "min(weight)")
        .collect()[0]
    )
    if not rows:
        raise InputError("The input has no rows.")
    if not width:
        raise InputError(f"Column {features.names[0]!r} is null or empty in every row.")
    if not total_weight:
        raise InputError("No row has a weight above 0 in weightCol.")
    sparse = stays_sparse(width, values_per_row)
    row_bytes = SPARSE_BYTES_PER_VALUE * values_per_row if sparse else 8 * width
    return Census(rows, last_partition + 1, width, row_bytes, total_weight, lightest)


def peek(df: DataFrame, features: Features) -> tuple[int, bool]:
    """The length of the first rows, and whether they are wide sparse vectors."""
    if features.form == "plain":
        return len(features.fields), False
    selected = features.select()
    length, sparse = functions.size(selected[-1]), functions.lit(False)
    if features.form == "vector":
        kind, size = selected[:2]
        sparse = kind == SPARSE_VECTOR
        length = functions.when(sparse, size).when(kind != NO_VECTOR, length)
    shapes = df.select(length.alias("length"), sparse).where("length > 0")
    first = shapes.limit(_ROWS_TO_PEEK_AT).collect()
    width = first[0][0] if first else 0
    return width, width > WIDEST_ALWAYS_DENSE and any(row[1] for row in first)
