"""Scores of predicted classes, for labels of any type."""

from typing import Any, NamedTuple

import numpy as np
from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame, functions

from clusterspark.core.rows import Floats
from clusterspark.engine.columns import as_double, column, find_fields, is_number, number_fields
from clusterspark.engine.decoding import LARGEST_VALUE
from clusterspark.errors import InputError, listing
from clusterspark.ml.params import Setting, one_of
from clusterspark.ml.persistence import Persistent
from clusterspark.ml.shared import HasLabelCol, HasPredictionCol, HasWeightCol

_MOST_CLASSES = 2048


class Confusion(NamedTuple):
    """The scores are named as in MLlib. A class that is never predicted has a precision of 0."""

    classes: list[Any]
    matrix: Floats
    """The weight of each true class, down, by predicted class, across."""
    unpredicted: Floats
    """The weight of each true class with a null prediction, which counts as wrong."""

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace() / self._actual.sum())

    @property
    def weightedPrecision(self) -> float:
        return self._mean(self.matrix.sum(axis=0), self._actual)

    @property
    def weightedRecall(self) -> float:
        return self.accuracy

    @property
    def f1(self) -> float:
        """The mean over classes, by their weight."""
        return self._mean((self._actual + self.matrix.sum(axis=0)) / 2, self._actual)

    @property
    def balancedAccuracy(self) -> float:
        return self._mean(self._actual, np.sign(self._actual))

    @property
    def _actual(self) -> Floats:
        return self.matrix.sum(axis=1) + self.unpredicted

    def _mean(self, divisors: Floats, weights: Floats) -> float:
        scores = self.matrix.diagonal() / np.where(divisors > 0, divisors, 1)
        return float(np.average(scores, weights=weights))


def confusion(
    df: DataFrame,
    labelCol: str = "label",
    predictionCol: str = "prediction",
    weightCol: str | None = None,
) -> Confusion:
    """Rows with no label, or with an invalid weight, are left out, as they are from a fit."""
    fields = find_fields(df.schema, [labelCol, predictionCol])
    pair = [column(field.name) for field in fields]
    if all(is_number(field.dataType) for field in fields):
        pair = [functions.nanvl(as_double(field), functions.lit(None)) for field in fields]
    elif len(kinds := {field.dataType.simpleString() for field in fields}) > 1:
        raise InputError(
            f"Columns {labelCol!r} and {predictionCol!r} differ in type: {listing(sorted(kinds))}."
        )
    weight = (
        as_double(number_fields(df.schema, [weightCol])[0]) if weightCol else functions.lit(1.0)
    )
    rows = df.select(*pair, weight).toDF("actual", "predicted", "weight")
    rows = rows.where(f"actual IS NOT NULL AND weight > 0 AND weight <= {LARGEST_VALUE}D")
    cells = (
        rows.groupBy("actual", "predicted").sum("weight").limit(_MOST_CLASSES**2 // 4 + 1).collect()
    )
    if not cells:
        raise InputError(f"No row has a label in {labelCol!r} and a weight above 0.")

    by_text = {repr(value): value for cell in cells for value in cell[:2] if value is not None}
    if len(by_text) > _MOST_CLASSES or len(cells) > _MOST_CLASSES**2 // 4:
        raise InputError(f"Column {labelCol!r} has too many distinct values to be classes.")
    try:
        classes = sorted(by_text.values())
    except TypeError:  # arrays or structs with nulls in them
        classes = [by_text[text] for text in sorted(by_text)]
    place = {repr(value): at for at, value in enumerate([*classes, None])}
    matrix = np.zeros((len(classes), len(classes) + 1))
    for actual, predicted, cell_weight in cells:
        matrix[place[repr(actual)], place[repr(predicted)]] = cell_weight
    return Confusion(classes, matrix[:, :-1], matrix[:, -1])


class ClassificationEvaluator(HasLabelCol, HasPredictionCol, HasWeightCol, Persistent, Evaluator):
    """Scores labels of any type. A null prediction counts as wrong."""

    metricName = Setting(
        "metricName",
        "accuracy, balancedAccuracy, f1, weightedPrecision or weightedRecall",
        one_of("accuracy", "balancedAccuracy", "f1", "weightedPrecision", "weightedRecall"),
        "accuracy",
    )
    getMetricName, setMetricName = metricName.accessors()

    def _evaluate(self, dataset: DataFrame) -> float:
        found = confusion(dataset, self.getLabelCol(), self.getPredictionCol(), self.getWeightCol())
        return getattr(found, self.getMetricName())
