"""The count of rows, valid and not, that every pass keeps."""

from collections import Counter
from dataclasses import dataclass, field

from clusterspark.errors import InputError, listing


def reject(strict: bool, faults: Counter[str], name: str, count: int, problem: str) -> None:
    """Count a column's invalid values, or fail on them."""
    if count and strict:
        raise InputError(f"Column {name!r} has {problem}, and handleInvalid is 'error'.")
    if count:
        faults[name] += int(count)


@dataclass
class Tally:
    rows: int = 0
    invalid: int = 0
    invalid_by_column: Counter[str] = field(default_factory=Counter)
    checksum: int = 0
    has_sparse_vectors: bool = False
    last_partition: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.invalid + other.invalid,
            self.invalid_by_column + other.invalid_by_column,
            (self.checksum + other.checksum) % 2**64,
            self.has_sparse_vectors or other.has_sparse_vectors,
            max(self.last_partition, other.last_partition),
        )

    def describe_invalid(self) -> str:
        columns = [f"{name}: {count:,}" for name, count in self.invalid_by_column.most_common()]
        return (
            f"{self.invalid:,} of {self.rows:,} rows ({self.invalid / self.rows:.1%}) have a "
            f"missing or invalid value ({listing(columns)})"
        )

    def require_mostly_valid(self, max_invalid: float) -> None:
        if self.invalid > max_invalid * self.rows:
            raise InputError(
                f"{self.describe_invalid()}, which is more than maxInvalid ({max_invalid}). "
                "Fill or filter these rows, leave the columns out, or raise maxInvalid."
            )
