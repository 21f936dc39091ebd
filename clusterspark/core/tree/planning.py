"""What to ask of a pass, so that it proves as many splits as it can.

As in BOAT (Gehrke, Ganti, Ramakrishnan and Loh 1999), a sample guesses several levels, and the rows
near each guessed threshold are held. Nothing here can change the tree, only the number of passes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clusterspark.core.rows import Floats, Ints
from clusterspark.core.tree.bins import Grid
from clusterspark.core.tree.evidence import Stretch, Verdict
from clusterspark.core.tree.nodes import Tree
from clusterspark.core.tree.probing import Probe
from clusterspark.core.tree.rules import Rules
from clusterspark.core.tree.sprint import grow

LEAST_BINS, USEFUL_BINS = 16, 128
_BINS_PER_ROOT_OF_ROWS = 2
_SPARE_LEVELS = 4
_WIDEST_BAND, _WIDEST_TAILS = 0.02, 0.1  # shares of a node
_LEAST_SAMPLE_IN_A_STRETCH = 4


@dataclass
class Unsplit:
    """A node that is too large for one task."""

    rows: int
    depth: int
    sample: Floats
    verdict: Verdict | None = None
    probed: bool = False
    """Whether the verdict comes from a probe of this very node."""


class Allowance(NamedTuple):
    """A node's part of the driver's memory."""

    bins: int
    held_rows: int
    sample_rows: int


@dataclass(frozen=True)
class Planner:
    categories: Ints
    rules: Rules
    task_rows: int

    def bins_for(self, per_number: int) -> int:
        """The size of a grid."""
        return int((np.where(self.categories, self.categories, per_number) + 2).sum())

    def probe(self, number: int, node: Unsplit, allowance: Allowance) -> Probe:
        most_cells = max(1, allowance.bins // self.bins_for(USEFUL_BINS))
        guess = self._guess(node, most_cells)
        cells = np.flatnonzero(guess.nodes["left"] == 0)
        # An attribute with few values leaves its bins to the others.
        some = node.sample[: len(self.categories), : 2 * USEFUL_BINS]
        some = np.sort(some[self.categories == 0])
        values = 1 + np.count_nonzero(some[:, 1:] > some[:, :-1], axis=1)
        few = 4 * values < some.shape[1]
        spare = allowance.bins // len(cells) - self.bins_for(0) - 2 * values[few].sum()
        affordable = spare // max(1, np.count_nonzero(~few))
        wanted = _BINS_PER_ROOT_OF_ROWS * math.sqrt(node.rows)
        edges = self._edges(node, max(LEAST_BINS, int(min(affordable, wanted))))

        holds, room = [], allowance.held_rows
        if node.verdict and node.verdict.suspect_rows <= room:
            holds = [(stretch, np.arange(len(cells))) for stretch in node.verdict.suspects]
            room -= node.verdict.suspect_rows
        elif node.verdict:
            pieces = max(4, max(affordable, LEAST_BINS) // len(node.verdict.suspects))
            for attribute, low, high in node.verdict.suspects:
                edges[attribute].append(_subdivide(low, high, pieces))
        holds += self._likely_cuts(node, guess, room)
        for (attribute, low, high), _ in holds:
            edges[attribute].append(np.array([np.nextafter(low, -np.inf), high]))

        grid = Grid.of([np.concatenate(own) for own in edges])
        held_bins = np.zeros((len(cells), len(grid.edges)), bool)
        for stretch, in_cells in holds:
            held_bins[in_cells, grid.covering(*stretch)] = True
        thin = 4 * node.sample.shape[1] < allowance.sample_rows
        return Probe(number, guess, grid, held_bins, thin * allowance.sample_rows / node.rows)

    def _guess(self, node: Unsplit, most_cells: int) -> Tree:
        """The sample's tree, under the best split seen so far, down to nodes that fit a task."""
        share = node.sample.shape[1] / node.rows
        levels = math.ceil(math.log2(min(node.rows / self.task_rows, most_cells))) + _SPARE_LEVELS

        def from_sample(sample: Floats, depth: int) -> Tree:
            rules = self.rules._replace(
                max_depth=min(levels, self.rules.max_depth - depth - 1),
                least_weight=max(1.0, self.rules.least_weight * share),
                pruned=True,
            )
            return grow(sample, self.categories, rules).tree

        if node.verdict and (lead := node.verdict.best) and share:
            sides = lead.route(node.sample)
            parts = {side: node.sample.compress(sides == side, axis=1) for side in (1, 2)}
            guess = lead.graft({side: from_sample(parts[side], node.depth + 1) for side in parts})
            guess.nodes[0]["rows"] = len(sides)
        else:
            guess = from_sample(node.sample, node.depth)
        rows = np.where(guess.nodes["left"] > 0, guess.nodes["rows"], 0)
        too_small = rows <= 0.9 * self.task_rows * share  # a margin for the sample's error
        too_small[np.argsort(-rows, kind="stable")[most_cells - 1 :]] = True
        return guess.cut(too_small).compact()

    def _edges(self, node: Unsplit, count: int) -> list[list[Floats]]:
        edges = []
        for attribute, codes in enumerate(self.categories):
            if codes:
                edges.append([np.arange(float(codes))])
                continue
            # A verdict holds only on its own bins. Those of an ancestor may have grown too many.
            own = [node.verdict.edges[attribute]] if node.verdict else []
            if own and len(own[0]) > 4 * count and not node.probed:
                own = []
            if not own or 2 * len(own[0]) < count:
                own.append(_quantiles(node.sample[attribute], count))
            edges.append(own)
        return edges

    def _likely_cuts(self, node: Unsplit, guess: Tree, room: int) -> Iterator[tuple[Stretch, Ints]]:
        """A band round each guessed threshold, and the tails of cells that stay too large.

        A node of mere noise is best cut near an end, level after level, and its tails prove those.
        """
        sample, nodes = node.sample, guess.nodes
        if not sample.shape[1]:
            return
        share = sample.shape[1] / node.rows
        is_cell = nodes["left"] == 0
        inside = np.eye(len(nodes), dtype=bool)
        for at in np.flatnonzero(~is_cell)[::-1]:
            inside[at] |= inside[nodes["left"][at]] | inside[nodes["left"][at] + 1]
        leaves = guess.route(sample)
        banded = np.flatnonzero(~is_cell & ~np.isnan(nodes["threshold"]))
        tailed = np.flatnonzero(is_cell & (nodes["rows"] > self.task_rows * share))
        wanted = (
            2 * _WIDEST_BAND * nodes["rows"][banded].sum()
            + _WIDEST_TAILS * nodes["rows"][tailed].sum()
        )
        scale = min(1.0, room * share / max(wanted, 1))

        for at in banded:
            attribute = nodes["attribute"][at]
            values = _sorted(sample[attribute][inside[at][leaves]])
            middle = np.searchsorted(values, nodes["threshold"][at], side="right")
            reach = int(scale * _WIDEST_BAND * nodes["rows"][at])
            for ends in _between(values, middle - reach - 1, middle + reach):
                yield Stretch(attribute, *ends), np.flatnonzero(inside[at][is_cell])
        numbers = np.flatnonzero(self.categories == 0).tolist()
        for at in tailed:
            own, cell = sample.compress(leaves == at, axis=1), np.flatnonzero(inside[at][is_cell])
            for attribute in numbers:
                values = _sorted(own[attribute])
                reach = int(scale * _WIDEST_TAILS * len(values) / (2 * len(numbers)))
                last = len(values) - 1
                for ends in _between(values, -1, reach) + _between(values, last - reach, last + 1):
                    yield Stretch(attribute, *ends), cell


def _sorted(values: Floats) -> Floats:
    return np.sort(values[~np.isnan(values)])


def _between(values: Floats, before: int, after: int) -> list[tuple[float, float]]:
    """What lies strictly between two places of a sorted sample, if the sample can say its size."""
    if min(after, len(values)) - max(before, -1) <= _LEAST_SAMPLE_IN_A_STRETCH:
        return []
    low = np.nextafter(values[before], np.inf) if before >= 0 else -np.inf
    high = np.nextafter(values[after], -np.inf) if after < len(values) else np.inf
    repeated = np.isinf(values[[max(before, 0), min(after, len(values) - 1)]]).any()
    return [(low, high)] if low <= high and not repeated else []


def _quantiles(sample: Floats, count: int) -> Floats:
    """Closer together near the ends, where a few rows sway a gain most."""
    values = _sorted(sample)
    if not len(values):
        return values
    places = np.sin(np.linspace(0, np.pi / 2, count)) ** 2 * (len(values) - 1)
    picked = values[np.unique(places.astype(np.intp))]
    common = picked[1:][picked[1:] == picked[:-1]]  # each gets a bin to itself
    return np.concatenate([picked, np.nextafter(common, -np.inf)])


def _subdivide(low: float, high: float, pieces: int) -> Floats:
    """Evenly in value, and also in bit pattern, which narrows a bin of any range in a few steps."""
    ends, steps = np.array([low, high]), np.linspace(0, 1, pieces // 2 + 2)
    patterns = np.interp(steps, [0, 1], np.copysign(np.abs(ends).view(np.int64), ends))
    by_pattern = np.copysign(np.abs(patterns).astype(np.int64).view(np.float64), patterns)
    inner = np.concatenate([np.interp(steps, [0, 1], ends.clip(-1e300, 1e300)), by_pattern, [low]])
    return inner[(low <= inner) & (inner < high)]
