"""A DataFrame as an estimator sees it: weighted rows that can be sampled and summarised."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from pyspark.sql import DataFrame, functions

from clusterspark.core.moments import total_deviations, total_moments
from clusterspark.core.packing import packed_row_bytes
from clusterspark.core.partition import Partition
from clusterspark.core.rows import Points
from clusterspark.core.sampling import Sample
from clusterspark.core.space import Space
from clusterspark.engine.budget import Budget
from clusterspark.engine.census import take_census
from clusterspark.engine.columns import Features, as_double, number_fields
from clusterspark.engine.decoding import Decoder
from clusterspark.engine.gathering import Gathered, GatherPacked, gather
from clusterspark.engine.progress import Progress
from clusterspark.engine.reducing import Result, reduce_partitions
from clusterspark.engine.scanning import Scan, Scanned, Summarise
from clusterspark.engine.tally import Tally
from clusterspark.errors import InputError

_LEAST_GAIN_FROM_PACKING = 6
# From this many on, plain columns reach Python faster as one array for each row.
_COLUMNS_WORTH_PACKING = 4


class Dataset:
    """Summaries see only valid rows, already moved into `space`."""

    def __init__(
        self,
        df: DataFrame,
        features: Features,
        weight_name: str | None,
        strict: bool,
        max_invalid: float,
        progress: Progress,
    ) -> None:
        self.features, self.progress, self.spark = features, progress, df.sparkSession
        self.budget = Budget.of(self.spark)
        self._weight_name, self._strict, self._max_invalid = weight_name, strict, max_invalid

        columns = features.select(as_array=len(features.fields) >= _COLUMNS_WORTH_PACKING)
        # Spark's Python functions fail on names with dots or backticks.
        columns = [column.alias(f"f{place}") for place, column in enumerate(columns)]
        weight = None
        if weight_name is not None:
            weight = as_double(number_fields(df.schema, [weight_name])[0])
            columns.append(weight.alias("weight"))
        self._df, self._columns, self._weight = df, columns, weight

        self.census = take_census(df, features, weight)
        self._partitions = self.census.partitions
        self.space = Space.plain(self.census.width)
        self._checksum: int | None = None
        self.tally = Tally(self.census.rows)
        progress.step(f"{self.census.rows:,} rows of {self.census.width:,} features")

    @property
    def room(self) -> int:
        """How many rows a sample, or the result of one pass, may hold."""
        return self.budget.rows(self.census.row_bytes)

    def scale(self, method: str, spherical: bool) -> None:
        """Work out the space from all valid rows: one pass, and two for "mad"."""
        width = self.census.width
        if method == "none":
            self.space = Space.plain(width, spherical)
            return
        moments = self.reduce(partial(total_moments, width=width), 32 * width, "column statistics")
        self.require_weight(moments.weight)
        offset, spread = moments.mean, np.sqrt(moments.squares / moments.weight)
        if method == "range":
            offset, spread = moments.low, moments.high - moments.low
        if method == "mad":
            summarise = partial(total_deviations, centre=moments.mean)
            spread = self.reduce(summarise, 8 * width, "mean deviations") / moments.weight
        if self.tally.has_sparse_vectors:
            offset = np.zeros(width)
        self.space = Space.scaled(moments, offset, spread, spherical)

    def reduce(self, summarise: Summarise[Result], fixed_bytes: int, purpose: str) -> Result:
        """One pass over all rows. `fixed_bytes` is the size of a summary apart from its rows."""
        self.progress.step(f"reading all rows for {purpose}")
        scanned = self._scan(self._df, summarise, fixed_bytes)
        if scanned is None:
            raise InputError("The input lost all its rows during the fit; cache it first.")
        tally = scanned.tally
        if tally.rows != self.tally.rows or self._checksum not in (None, tally.checksum):
            self.progress.warn(
                "the input gave different rows on different passes, so the summary describes "
                "only one of them. Cache the input, or write it out first."
            )
        self.tally, self._checksum = tally, tally.checksum
        tally.require_mostly_valid(self._max_invalid)
        return scanned.summary

    def sample(self, count: int, rng: np.random.Generator) -> Sample:
        """About `count` rows, or fewer as the budget demands, drawn in proportion to weight.

        The JVM draws them, so the rows that are left out never cross to Python.
        """
        width = self.census.width
        if self.census.rows <= min(count, self.room):
            points = Points.join(self.reduce(gather, 0, "a fit in memory").exact, width)
            self.require_weight(points.weights.sum())
            return Sample(points, np.inf)

        exact_count = drawn_count = min(count, self.room)
        packed_room = 2 * self.budget.rows(packed_row_bytes(width))
        if count > 2 * self.room and packed_room > _LEAST_GAIN_FROM_PACKING * self.room:
            exact_count, drawn_count = -(-self.room // 2), min(2 * count, packed_room)
        rate = exact_count / self.census.weight
        while True:
            self.progress.step(f"drawing a sample of {min(drawn_count, self.census.rows):,} rows")
            gathered = self._draw(rate, rate * drawn_count / exact_count, rng)
            points = Points.join(gathered.exact, width)
            if 2 * points.size >= exact_count or rate * self.census.lightest >= 1:
                self.require_weight(points.weights.sum())
                return Sample(points, rate, tuple(gathered.packed))
            # Invalid rows, or a few very heavy ones, have taken up the draws.
            rate *= max(1.5, exact_count / (points.size + 3))

    def _draw(self, exact_rate: float, rate: float, rng: np.random.Generator) -> Gathered:
        # Never the user's seed itself: their own rand(seed) would draw the very same numbers.
        seed = int(rng.integers(2**62))
        # Unlike sample(), a filter moves below projections, so that they too skip the other rows.
        chance = rate if self._weight is None else self._weight * rate
        drawn = self._df.where(functions.rand(seed) < chance)
        packing = rate > 2 * exact_rate
        scanned = self._scan(drawn, GatherPacked(rate, exact_rate, seed) if packing else gather, 0)
        return scanned.summary if scanned else Gathered()

    def _scan(
        self, df: DataFrame, summarise: Summarise[Result], fixed_bytes: int
    ) -> Scanned[Result] | None:
        decoder = Decoder(
            self.features.names, self.features.form, self.space, self._strict, self.budget
        )
        task = Scan(summarise, decoder, self._weight_name, self._partitions, self.census.rows)
        fan_in = self.budget.fan_in(fixed_bytes)
        scanned = reduce_partitions(df.select(*self._columns), task, self._partitions, fan_in)
        if scanned is not None:
            # The census reads fewer columns, so Spark may have given it fewer partitions.
            self._partitions = max(self._partitions, scanned.tally.last_partition + 1)
        return scanned

    def require_weight(self, weight: float) -> None:
        if weight > 0:
            return
        if not self.tally.invalid:  # a sample alone cannot say which columns are at fault
            self.reduce(count_rows, 0, "a count of invalid rows")
        cause = self.tally.describe_invalid() if self.tally.invalid else "all weights are 0"
        raise InputError(f"No row is left to fit on: {cause}.")


def count_rows(blocks: Iterable[Points], _: Partition) -> int:
    return sum(block.size for block in blocks)
