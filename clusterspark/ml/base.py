"""The estimator and the model that all methods on numeric features extend."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

import numpy as np
from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame

from clusterspark.core.rows import Floats, Ints, Rows
from clusterspark.core.space import Space
from clusterspark.engine.budget import Budget
from clusterspark.engine.columns import require_absent
from clusterspark.engine.dataset import Dataset, count_rows
from clusterspark.engine.decoding import LARGEST_VALUE, Decoder
from clusterspark.engine.labelling import with_labels
from clusterspark.engine.progress import Progress
from clusterspark.engine.tally import Tally
from clusterspark.errors import InputError
from clusterspark.ml.persistence import Persistent, State
from clusterspark.ml.shared import (
    HasFeatures,
    HasHandleInvalid,
    HasPredictionCol,
    HasScaling,
    HasSeed,
    HasWeightCol,
)

_DOMINANT_SHARE = 0.9

Fitted = TypeVar("Fitted", bound="ClusterModel")


@dataclass(frozen=True)
class Summary:
    """What a fit saw. Subclasses add what it found."""

    numRows: int
    numInvalid: int
    invalidCounts: dict[str, int]
    """By column. A row can count in several."""
    warnings: list[str]

    @property
    def numUsed(self) -> int:
        return self.numRows - self.numInvalid

    @staticmethod
    def fields_from(data: Dataset) -> dict[str, Any]:
        tally = data.tally
        if tally.invalid:
            data.progress.warn(f"{tally.describe_invalid()}; they were left out of the fit.")
        return {
            "numRows": tally.rows,
            "numInvalid": tally.invalid,
            "invalidCounts": dict(tally.invalid_by_column.most_common()),
            "warnings": data.progress.warnings,
        }

    def state(self) -> State:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return State({name: values[name] for name in values if name not in arrays}, arrays)


class ClusterParams(
    HasFeatures, HasScaling, HasWeightCol, HasPredictionCol, HasHandleInvalid, HasSeed, Persistent
):
    def _dataset(self, df: DataFrame, weight_name: str | None, name: str) -> Dataset:
        strict = self.getHandleInvalid() == "error"
        features = self._features(df.schema)
        return Dataset(df, features, weight_name, strict, self.getMaxInvalid(), Progress(name))


class ClusterEstimator(ClusterParams, Estimator[Fitted], Generic[Fitted]):
    @abstractmethod
    def _train(self, data: Dataset, rng: np.random.Generator) -> Fitted:
        """The method's plan of passes. Params that it sets on the model win over the copies."""

    def _fit(self, dataset: DataFrame) -> Fitted:
        data = self._dataset(dataset, self.getWeightCol(), type(self).__name__)
        model = self._train(data, np.random.default_rng(self.getSeed() % 2**64))
        found = dict(model._paramMap)
        data.progress.step("done")
        return self._copyValues(model).setParams(**{p.name: value for p, value in found.items()})


class ClusterModel(ClusterParams, Model):
    """`space` is fixed at the fit; changing the model's `scaling` Param does not move it."""

    def __init__(self, space: Space, summary: Summary) -> None:
        super().__init__()
        self._space, self._summary = space, summary

    @property
    def summary(self) -> Summary:
        return self._summary

    @property
    def hasSummary(self) -> bool:
        return True

    @property
    def numFeatures(self) -> int:
        return self._space.width

    @abstractmethod
    def _labeller(self) -> Callable[[Rows], Ints]:
        """Labels valid rows of the model's space. It is pickled, so it must not hold the model."""

    @abstractmethod
    def _metrics(self) -> dict[str, Any]:
        """The method's part of a job's metrics.json."""

    def predict(self, value: Any) -> int | None:
        """The label of one Vector or list of numbers; None if it is invalid."""
        row = np.array([value.toArray() if hasattr(value, "toArray") else value], np.float64)
        if row.shape != (1, self.numFeatures):
            raise InputError(f"The model needs {self.numFeatures} features; got {row.size}.")
        if (np.abs(row) <= LARGEST_VALUE).all():
            entered = self._space.enter(row)
            if not self._space.spherical or np.any(entered):
                return int(self._labeller()(entered)[0])
        if self.getHandleInvalid() == "error":
            raise InputError(f"{value!r:.80} is not a valid row, and handleInvalid is 'error'.")
        return None

    def _transform(self, dataset: DataFrame) -> DataFrame:
        features = self._features(dataset.schema)
        require_absent(dataset.schema, self.getPredictionCol())
        if features.form == "plain" and len(features.fields) != self.numFeatures:
            raise InputError(
                f"The model needs {self.numFeatures} features, "
                f"but featuresCols names {len(features.fields)}."
            )
        strict, budget = self.getHandleInvalid() == "error", Budget.of(dataset.sparkSession)
        decoder = Decoder(features.names, features.form, self._space, strict, budget)
        return with_labels(dataset, self.getPredictionCol(), features, decoder, self._labeller())

    def _audit(self, df: DataFrame) -> Tally:
        """Count the rows that `transform` cannot label, and fail as a fit would."""
        data = self._dataset(df, None, type(self).__name__)
        data.space = self._space
        data.reduce(count_rows, 0, "a count of invalid rows")
        return data.tally

    def _state(self) -> State:
        facts, arrays = self._summary.state()
        return State(
            {"summary": facts, "spherical": self._space.spherical},
            {"offset": self._space.offset, "scale": self._space.scale}
            | {f"summary.{name}": array for name, array in arrays.items()},
        )

    @staticmethod
    def _shared_from(state: State) -> tuple[Space, dict[str, Any]]:
        """The space, and the summary's fields, that `_state` saved."""
        facts, arrays = state
        summary = {
            name.removeprefix("summary."): array
            for name, array in arrays.items()
            if name.startswith("summary.")
        }
        space = Space(arrays["offset"], arrays["scale"], facts["spherical"])
        return space, facts["summary"] | summary


def warn_of_dominant_column(data: Dataset, variances: Floats) -> None:
    """`variances` are those of all rows, in the dataset's space."""
    place, total = int(variances.argmax()), variances.sum()
    if np.count_nonzero(variances) > 1 and variances[place] > _DOMINANT_SHARE * total:
        names = data.features.names
        name = names[place] if data.features.form == "plain" else f"{names[0]}[{place}]"
        data.progress.warn(
            f"column {name!r} holds {variances[place] / total:.1%} of the variance, so it decides "
            "the clusters almost alone. To give the columns an equal say, set scaling to 'zscore'."
        )
