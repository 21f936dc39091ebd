"""Class histograms over bins of each attribute's values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clusterspark.core.jit import exact_kernel
from clusterspark.core.rows import Floats, Ints, Mask, kernel_input
from clusterspark.core.tree.rules import CLASS, WEIGHT

# A histogram has a line for each bin: its least and greatest value, its rows, and class weights.
LOW, HIGH, ROWS, FIRST_CLASS = range(4)
_ROWS_AT_ONCE = 4096


class Grid(NamedTuple):
    """The bins of all attributes, one after another.

    An edge is the greatest value that its bin can take. Each attribute's edges end with infinity,
    and then NaN for the bin of its missing values.
    """

    edges: Floats
    starts: Ints

    @staticmethod
    def of(edges: Sequence[Floats]) -> "Grid":
        closed = [np.append(np.unique(np.append(own, np.inf)), np.nan) for own in edges]
        return Grid(np.concatenate(closed), np.cumsum([0, *map(len, closed)]))

    def span(self, attribute: int) -> slice:
        return slice(self.starts[attribute], self.starts[attribute + 1])

    def covering(self, attribute: int, low: float, high: float) -> slice:
        first, last = np.searchsorted(self.edges[self.span(attribute)], [low, high])
        return slice(self.starts[attribute] + first, self.starts[attribute] + last + 1)

    def histogram(self, table: Floats, classes: int) -> Floats:
        histogram, zeros = empty(len(self.edges), classes), np.zeros(table.shape[1], np.int64)
        nothing = np.zeros(len(self.edges), bool)
        tally(table, zeros, zeros, self.edges, self.starts[None], nothing, histogram)
        return histogram


def bin_bytes(classes: int) -> int:
    return 8 * (FIRST_CLASS + classes)


def empty(bins: int, classes: int) -> Floats:
    histogram = np.zeros((bins, FIRST_CLASS + classes))
    histogram[:, LOW], histogram[:, HIGH] = np.inf, -np.inf
    return histogram


def add_to(histogram: Floats, other: Floats) -> None:
    np.minimum(histogram[:, LOW], other[:, LOW], out=histogram[:, LOW])
    np.maximum(histogram[:, HIGH], other[:, HIGH], out=histogram[:, HIGH])
    histogram[:, ROWS:] += other[:, ROWS:]


def tally(
    table: Floats,
    grids: Ints,
    offsets: Ints,
    edges: Floats,
    starts: Ints,
    held_bins: Mask,
    histogram: Floats,
) -> Mask:
    """Add each row to the histogram, unless it falls in a held bin; gives the rows that do.

    A row is binned on `starts[grid]`, or left out if its grid is -1, and counted at bin + offset.
    """
    inputs = (table, np.flatnonzero(grids >= 0), grids, offsets, edges, starts, held_bins)
    steps = np.log2(np.diff(starts).max(axis=0) - 1.5).astype(np.int64) + 1
    return _tally(*map(kernel_input, (*inputs, steps)), histogram)


@exact_kernel
def _tally(
    table: Floats,
    rows: Ints,
    grids: Ints,
    offsets: Ints,
    edges: Floats,
    starts: Ints,
    held_bins: Mask,
    steps: Ints,
    histogram: Floats,
) -> Mask:
    held = np.zeros(table.shape[1], np.bool_)
    bins = np.empty((len(steps), _ROWS_AT_ONCE), np.uint32)
    values, lasts = np.empty(_ROWS_AT_ONCE), np.empty(_ROWS_AT_ONCE, np.uint32)
    for begin in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[begin : begin + _ROWS_AT_ONCE]
        for attribute, found in enumerate(bins):
            for at, row in enumerate(some):
                values[at], found[at] = table[attribute, row], starts[grids[row], attribute]
                lasts[at] = starts[grids[row], attribute + 1] - 2
            # Binary searches, a step at a time for all rows, so that none waits for another.
            for step in range(steps[attribute] - 1, -1, -1):
                stride = np.uint32(1 << step)
                for at in range(len(some)):
                    tried = min(np.uint32(found[at] + stride - 1), lasts[at])
                    found[at] += stride * np.uint32(edges[tried] < values[at])
            for at, row in enumerate(some):
                found[at] = (lasts[at] + 1 if np.isnan(values[at]) else found[at]) + offsets[row]
                held[row] |= held_bins[found[at]]
        for attribute, found in enumerate(bins):
            for at, row in enumerate(some):
                if not held[row]:
                    line, value = found[at], table[attribute, row]
                    histogram[line, LOW] = min(histogram[line, LOW], value)
                    histogram[line, HIGH] = max(histogram[line, HIGH], value)
                    histogram[line, ROWS] += 1
                    histogram[line, FIRST_CLASS + np.uint32(table[CLASS, row])] += table[
                        WEIGHT, row
                    ]
    return held
