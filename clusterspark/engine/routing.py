"""Sending a batch of rows down a tree. This runs in the tasks."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clusterspark.core.rows import Ints
from clusterspark.core.tree.nodes import Tree
from clusterspark.engine.attributes import Tabulation


@dataclass(frozen=True)
class Router:
    tabulation: Tabulation
    vocabularies: dict[int, pa.Array]
    tree: Tree
    results: Ints
    """For each node."""

    def __call__(self, arrays: list[pa.Array]) -> pa.Array:
        blocks = self.tabulation.blocks(arrays)
        leaves = [self.tree.route(block.recoded(self.vocabularies)) for block in blocks]
        return pa.array(self.results[np.concatenate([np.empty(0, np.int64), *leaves])])
