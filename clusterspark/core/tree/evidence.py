"""What a pass has shown of a node's rows, and the exact split that follows from it, if one does.

Most rows are known only by histograms, and some are held whole. A cut between bins is scored
exactly. A cut through a bin is ruled out by its bound, or scored exactly if all the bin's rows are
held. The split is proved once no other bin is left that could match it.
"""

from typing import NamedTuple

import numpy as np

from clusterspark.core.jit import exact_kernel
from clusterspark.core.rows import Floats, Ints, Mask
from clusterspark.core.tree.bins import FIRST_CLASS, HIGH, LOW, ROWS, Grid, add_to
from clusterspark.core.tree.impurity import NO_SPLIT, gain, gain_bound, midpoint, winner
from clusterspark.core.tree.nodes import Tree
from clusterspark.core.tree.rules import Rules
from clusterspark.core.tree.subsets import best_subset


class Stretch(NamedTuple):
    """The values of an attribute from `low` to `high`, both included."""

    attribute: int
    low: float
    high: float


class Verdict(NamedTuple):
    best: Tree | None
    """The best split seen, as a stump."""
    proved: bool
    suspects: list[Stretch]
    """A pass that holds their rows, and keeps `edges`, proves the split."""
    suspect_rows: int
    edges: list[Floats]


class Evidence(NamedTuple):
    grid: Grid
    cells: list[Floats]
    """Histograms. A child inherits them only if no cell has rows on both sides of the split."""
    held: Floats

    def whole(self, classes: int) -> tuple[Floats, Mask]:
        """The histogram of all rows, and the bins whose rows are all held."""
        histogram = self.grid.histogram(self.held, classes)
        held_rows = histogram[:, ROWS].copy()
        for cell in self.cells:
            add_to(histogram, cell)
        return histogram, held_rows == histogram[:, ROWS]

    def judge(self, categories: Ints, rules: Rules) -> Verdict:
        histogram, all_held = self.whole(rules.classes)
        spans = map(self.grid.span, range(len(categories)))
        columns = [
            _Column(attribute, histogram[span], all_held[span], bool(categories[attribute]), rules)
            for attribute, span in enumerate(spans)
        ]

        def alive() -> list[Mask]:
            top = max(column.gain for column in columns)
            floors = (column.gain if rules.by_ratio else top for column in columns)
            return [c.bounds >= max(floor, 0) for c, floor in zip(columns, floors, strict=True)]

        for column, bins in zip(columns, alive(), strict=True):
            column.open_up(bins & column.all_held, self.held)
        suspects = list(zip(columns, alive(), strict=True))
        gains, shares = np.array([(c.gain, c.left_share) for c in columns]).T.copy()
        attribute = winner(gains, shares, rules.by_ratio)
        return Verdict(
            columns[attribute].stump() if attribute >= 0 else None,
            all(column.all_held[bins].all() for column, bins in suspects),
            [Stretch(c.attribute, *ends) for c, bins in suspects for ends in c.bins[bins, :ROWS]],
            int(sum(column.bins[bins, ROWS].sum() for column, bins in suspects)),
            [column.bins[:, HIGH].copy() for column in columns],
        )

    def divide(self, split: Tree) -> "tuple[Evidence, Evidence] | tuple[None, None]":
        attribute = split.nodes[0]["attribute"]
        sides: tuple[list[Floats], list[Floats]] = ([], [])
        for cell in self.cells:
            bins = cell[self.grid.span(attribute)]
            ends = np.append(
                bins[:-1][bins[:-1, ROWS] > 0, :ROWS], [np.nan] * (bins[-1, ROWS] > 0).item()
            )
            left = split.goes_left(ends)
            if left.any() and not left.all():
                return None, None
            sides[0 if left.any() else 1].append(cell)
        left = split.goes_left(self.held[attribute])
        return (
            Evidence(self.grid, sides[0], self.held.compress(left, axis=1)),
            Evidence(self.grid, sides[1], self.held.compress(~left, axis=1)),
        )


class _Column:
    """One attribute's bins that have rows, and its best split between them."""

    def __init__(
        self, attribute: int, histogram: Floats, all_held: Mask, categorical: bool, rules: Rules
    ) -> None:
        self.attribute, self._categorical, self._rules = attribute, categorical, rules
        filled = np.flatnonzero(histogram[:-1, ROWS])
        self.bins, self.all_held, self._missing = histogram[filled], all_held[filled], histogram[-1]
        self._sums = histogram[:, ROWS:].sum(axis=0)
        self.bounds = self._search(self.bins)

    def open_up(self, bins: Mask, held: Floats) -> None:
        """Search again, with a bin for each value in these bins."""
        if not bins.any():
            return
        values = held[self.attribute]
        inside = np.append(bins, False)[np.searchsorted(self.bins[:, HIGH], values)]
        rows = held[[self.attribute, -2, -1]].compress(inside, axis=1)
        by_value = Grid.of([rows[0]]).histogram(rows, self._rules.classes)
        finer = np.concatenate([self.bins[~bins], by_value[by_value[:, ROWS] > 0]])
        self._search(finer[np.argsort(finer[:, LOW], kind="stable")])

    def _search(self, bins: Floats) -> Floats:
        """Gives the bound of each bin."""
        self._searched = np.vstack([bins, self._missing])
        counts, bounds = self._sums[1:], np.full(len(bins), NO_SPLIT)
        self._goes_left = np.zeros(len(self._searched), bool)
        if self._categorical:
            by_value = self._searched[: self._least_values(), FIRST_CLASS:].copy()
            self.gain = best_subset(by_value, counts, self._rules, self._goes_left)[0]
        else:
            self.gain, size, self._goes_left[-1] = _best_boundary(
                self._searched, counts, self._rules, bounds
            )
            self._goes_left[:size] = True
        self._left = self._goes_left @ self._searched[:, ROWS:]
        self.left_share = self._left[1:].sum() / counts.sum()
        return bounds

    def _least_values(self) -> int:
        bins = self._searched
        return int((bins[:, ROWS] > 0).sum() + (bins[:-1, LOW] < bins[:-1, HIGH]).sum())

    def stump(self) -> Tree:
        sums = np.array([self._sums, self._left, self._sums - self._left])
        stump = Tree.leaves(sums[:, 1:], sums[:, 0])
        root, bins, goes_left = stump.nodes[0], self._searched[:-1], self._goes_left[:-1]
        root["left"], root["attribute"], root["missing_left"] = (
            1,
            self.attribute,
            self._goes_left[-1],
        )
        root["saw_missing"] = self._missing[ROWS] > 0
        root["least_values"] = least = self._least_values()
        root["most_values"] = least + (bins[bins[:, LOW] < bins[:, HIGH], ROWS] - 2).sum()
        if self._categorical:
            root["threshold"], root["end_member"] = np.nan, goes_left.sum()
            return stump._replace(members=bins[goes_left, LOW].astype(np.int64))
        size = goes_left.sum()
        root["threshold"] = midpoint(bins[size - 1, HIGH], np.append(bins[:, LOW], np.nan)[size])
        if not root["saw_missing"]:
            root["missing_left"] = stump.counts[1].sum() > stump.counts[2].sum()
        return stump


@exact_kernel
def _best_boundary(
    bins: Floats, counts: Floats, rules: Rules, bounds: Floats
) -> tuple[float, int, bool]:
    """The gain, how many bins go left, and whether the last bin, of missing values, does too."""
    best, best_size, best_missing_left = NO_SPLIT, 0, False
    left = np.empty(len(counts))
    for missing_left in range(1 + (bins[-1, ROWS] > 0)):
        for label in range(len(counts)):
            left[label] = missing_left * bins[-1, FIRST_CLASS + label]
        for at in range(len(bins) - 1):
            inside = bins[at, FIRST_CLASS:]
            if bins[at, LOW] < bins[at, HIGH]:
                bounds[at] = max(bounds[at], gain_bound(left, inside, counts, rules))
            for label in range(len(counts)):
                left[label] += inside[label]
            gained = gain(left, counts, rules.entropy, rules.least_weight)
            if gained > best or (gained == best and at + 1 < best_size):
                best, best_size, best_missing_left = gained, at + 1, missing_left == 1
    return best, best_size, best_missing_left
