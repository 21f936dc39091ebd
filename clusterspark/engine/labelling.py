"""A column of labels, computed from the features alone.

It is a deterministic scalar UDF and not mapInArrow, so Spark can still prune columns and
partitions through it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.functions import pandas_udf

from clusterspark.core.rows import Ints, Rows
from clusterspark.engine.columns import Features
from clusterspark.engine.decoding import Decoder
from clusterspark.engine.shipping import shipped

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

    def on_pandas(self, columns: Sequence[pd.Series]) -> pd.Series:
        kinds = [pa.list_(pa.float64()) if self.decoder.form == "array" else pa.float64()]
        if self.decoder.form == "vector":
            kinds = [pa.int32(), pa.int32(), pa.list_(pa.int32()), pa.list_(pa.float64())]
        arrays = [pa.array(column, kinds[at % len(kinds)]) for at, column in enumerate(columns)]
        return self(arrays).to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)


def with_labels(
    df: DataFrame, name: str, features: Features, decoder: Decoder, label: Callable[[Rows], Ints]
) -> DataFrame:
    """`label` is given valid rows in the decoder's space. Invalid rows get null."""
    unpack = shipped(_Labeller(decoder, label))

    # With one argument, Spark passes each batch bare instead of in a tuple.
    def on_arrow(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        labeller = unpack()
        for batch in batches:
            yield labeller(batch if isinstance(batch, tuple) else [batch])

    def on_pandas(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.Series]:
        labeller = unpack()
        for batch in batches:
            yield labeller.on_pandas(batch if isinstance(batch, tuple) else [batch])

    if arrow_udf := getattr(functions, "arrow_udf", None):  # from Spark 4.1
        packed = len(features.fields) >= _COLUMNS_WORTH_PACKING
        labels = arrow_udf(on_arrow, types.IntegerType())(*features.select(as_array=packed))
        return df.where(_ROW_BY_ROW).withColumn(name, labels)
    udf = pandas_udf(on_pandas, types.IntegerType())  # type: ignore[call-overload]
    return df.withColumn(name, udf(*features.select()))
