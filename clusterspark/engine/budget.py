"""The memory budget: how much row data the driver or one task may hold at once."""

import re
from typing import NamedTuple

from pyspark.sql import SparkSession

from clusterspark.errors import InputError

SETTING = "spark.clusterspark.memoryBudget"
_DEFAULT = "128m"
_LEAST_BYTES = 16 * 1024
_LARGEST_FAN_IN = 256
_BYTES_BESIDE_A_ROW = 16  # its weight, and its key in a shortlist


class Budget(NamedTuple):
    """A quarter each goes to a sample, to a pass's rows, to its sums, and to working copies."""

    total: int

    @staticmethod
    def of(spark: SparkSession) -> "Budget":
        text = str(spark.conf.get(SETTING, _DEFAULT))
        match = re.fullmatch(r"(\d+)\s*([kmgt]?)b?", text.strip().lower())
        total = int(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
        if total < _LEAST_BYTES:
            raise InputError(f"{SETTING} must be a size of 16k or more, like 256m; got {text!r}.")
        return Budget(total)

    @property
    def quarter(self) -> int:
        return self.total // 4

    def fan_in(self, result_bytes: int) -> int:
        """How many results of a pass one process may merge."""
        return min(max(self.quarter // max(result_bytes, 1), 2), _LARGEST_FAN_IN)

    def rows(self, row_bytes: float) -> int:
        """How many rows fit in a quarter."""
        return max(1, int(self.quarter / (row_bytes + _BYTES_BESIDE_A_ROW)))
