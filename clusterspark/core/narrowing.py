"""Keeping each line of a matrix in the smallest type that holds it exactly."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterspark.core.jit import exact_kernel
from clusterspark.core.rows import Floats, Ints, kernel_input

# Each holds all the values of those before it.
TYPES = [np.dtype(kind) for kind in (np.uint8, np.int16, np.float32, np.float64)]


def narrowest(matrix: Floats) -> Ints:
    """For each line, a place in TYPES."""
    return _narrowest(kernel_input(matrix))


class Narrowed(NamedTuple):
    kinds: Ints
    parts: list[NDArray[Any]]
    """For each type, the lines that have it."""

    @staticmethod
    def of(matrix: Floats) -> "Narrowed":
        kinds = narrowest(matrix)
        return Narrowed(kinds, [matrix[kinds == at].astype(t) for at, t in enumerate(TYPES)])

    @property
    def size(self) -> int:
        return int(self.parts[0].shape[1])

    def widen(self, rows: Ints | slice = slice(None)) -> Floats:
        parts = [part[:, rows] for part in self.parts]
        matrix = np.empty((len(self.kinds), parts[0].shape[1]))
        for kind, part in enumerate(parts):
            matrix[self.kinds == kind] = part
        return matrix


class RecordFormat:
    """The columns of a matrix as records, which can be cut apart and joined in any order."""

    def __init__(self, kinds: Ints) -> None:
        self._lines = {t.name: np.flatnonzero(kinds == at) for at, t in enumerate(TYPES)}
        self.dtype = np.dtype([(name, name, (len(at),)) for name, at in self._lines.items()])

    def pack(self, matrix: Floats) -> NDArray[np.void]:
        records = np.empty(matrix.shape[1], self.dtype)
        for name, lines in self._lines.items():
            for place, line in enumerate(lines):
                records[name][:, place] = matrix[line]
        return records.view(f"V{self.dtype.itemsize}")  # NumPy moves these whole, not by field

    def lines(self, packed: NDArray[np.uint8]) -> list[NDArray[Any]]:
        """Those of the matrix, as views of the records."""
        records = packed.view(self.dtype)
        views = {
            line: records[name][:, place]
            for name, lines in self._lines.items()
            for place, line in enumerate(lines.tolist())
        }
        return [views[line] for line in range(len(views))]


@exact_kernel
def _narrowest(matrix: Floats) -> Ints:
    kinds = np.empty(len(matrix), np.int64)
    for line in range(len(matrix)):
        values, kind = matrix[line], 3
        for start in range(0, len(values), 256):  # short runs use SIMD, and can still stop early
            wide = fractional = signed = False
            for value in values[start : start + 256]:
                wide |= (np.float32(value) != value) & (value == value)
                fractional |= (np.floor(value) != value) | (abs(value) > 32767)
                signed |= (value < 0) | (value > 255)
            found = 3 if wide else 2 if fractional else 1 if signed else 0
            kind = max(kind, found) if start else found
            if kind == 3:
                break
        kinds[line] = kind if len(values) else 0
    return kinds
