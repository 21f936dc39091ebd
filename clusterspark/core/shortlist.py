"""The rows with the smallest keys: bounded in size, and mergeable across partitions."""

from dataclasses import dataclass, field

import numpy as np

from clusterspark.core.rows import Floats, Points


@dataclass
class Shortlist:
    """Holds every offered row whose key is below `cutoff`, which falls whenever room runs out."""

    cutoff: float
    lowest_rejected: float = np.inf
    _parts: list[tuple[Points, Floats]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(len(keys) for _, keys in self._parts)

    def offer(self, points: Points, keys: Floats, room: int) -> None:
        self._admit(points, keys)
        if self.size > room:
            self.trim(room * 7 // 8)  # leave a gap, or every later block would trim again

    def trim(self, room: int) -> None:
        if self.size > room:
            keys = np.concatenate([keys for _, keys in self._parts])
            self._lower_cutoff(float(np.partition(keys, room)[room]))

    def __add__(self, other: "Shortlist") -> "Shortlist":
        return Shortlist(
            min(self.cutoff, other.cutoff),
            min(self.lowest_rejected, other.lowest_rejected),
            self._parts + other._parts,
        )

    def points(self, width: int) -> Points:
        """The rows, in the order offered. This empties the list, so that they are held once."""
        self._lower_cutoff(self.cutoff)  # a merged part may have had a higher one
        parts, self._parts = [points for points, _ in self._parts], []
        return Points.join(parts, width)

    def _lower_cutoff(self, cutoff: float) -> None:
        self.cutoff = cutoff
        waiting, self._parts = self._parts[::-1], []
        while waiting:
            self._admit(*waiting.pop())

    def _admit(self, points: Points, keys: Floats) -> None:
        admitted = keys < self.cutoff
        lowest = keys.min(initial=np.inf, where=~admitted)
        self.lowest_rejected = min(self.lowest_rejected, float(lowest))
        index = np.flatnonzero(admitted)
        if len(index):
            self._parts.append((points.take(index), keys[index]))
