"""A column of labels, computed from the features alone.

It is a deterministic scalar UDF and not mapInArrow, so Spark can still prune columns and
partitions through it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import to_arrow_type

from clusterspark.core.rows import Ints, Rows
from clusterspark.engine.columns import Features
from clusterspark.engine.decoding import Decoder
from clusterspark.engine.shipping import shipped

_arrow_udf = getattr(functions, "arrow_udf", None)  # from Spark 4.1
_COLUMNS_WORTH_PACKING = 32
# Right above a columnar scan, Spark 4.3 fails to carry a Vector column past any Arrow UDF, and is
# slower too. This filter keeps every row, is not optimised away, and so stands between the two.
_ROW_BY_ROW = "exists(array(true), kept -> kept)"


@dataclass(frozen=True)
class _Labeller:
    decoder: Decoder
    label: Callable[[Rows], Ints]

    def __call__(self, arrays: Sequence[pa.Array]) -> pa.Array:
        labels = np.zeros(len(arrays[0]), np.int32)
        valid = np.zeros(len(labels), bool)
        for block in self.decoder.blocks(arrays):
            valid[block.span] = block.valid
            labels[block.span][block.valid] = self.label(block.rows)
        return pa.array(labels, mask=~valid)


def with_labels(
    df: DataFrame, name: str, features: Features, decoder: Decoder, label: Callable[[Rows], Ints]
) -> DataFrame:
    """`label` is given valid rows in the decoder's space. Invalid rows get null."""
    # Arrays are quicker than many columns in Arrow, and slower in pandas.
    packed = len(features.fields) >= _COLUMNS_WORTH_PACKING and _arrow_udf is not None
    return with_integers(df, name, features.select(as_array=packed), _Labeller(decoder, label))


def with_integers(
    df: DataFrame, name: str, inputs: list[Column], compute: Callable[[list[pa.Array]], pa.Array]
) -> DataFrame:
    unpack = shipped(compute)

    # With one argument, Spark passes each batch bare instead of in a tuple.
    def on_arrow(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        compute = unpack()
        for batch in batches:
            yield compute(list(batch) if isinstance(batch, tuple) else [batch])

    if _arrow_udf is not None:
        integers = _arrow_udf(on_arrow, types.IntegerType())(*inputs)
        return df.where(_ROW_BY_ROW).withColumn(name, integers)
    kinds = [to_arrow_type(field.dataType) for field in df.select(*inputs).schema]

    def on_pandas(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.Series]:
        compute = unpack()
        for batch in batches:
            columns = zip(batch if isinstance(batch, tuple) else [batch], kinds, strict=True)
            integers = compute([pa.array(column, kind) for column, kind in columns])
            yield integers.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)

    udf = pandas_udf(on_pandas, types.IntegerType())  # type: ignore[call-overload]
    return df.withColumn(name, udf(*inputs))
