"""What a task knows of its place in a pass."""

from typing import NamedTuple


class Partition(NamedTuple):
    number: int
    total_partitions: int
    total_rows: int

    def share(self, room: int, rows: int) -> int:
        """How much of the driver's `room` a partition of `rows` may fill; shares add up to it.

        Most goes by size, and some equally, so that a small partition of unusual rows is heard.
        """
        by_size = min(1.0, rows / max(self.total_rows, 1))
        return max(1, int(room * (0.8 * by_size + 0.2 / max(self.total_partitions, 1))))
