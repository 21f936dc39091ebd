"""Scores of DataFrames that hold predictions."""

from clusterspark.metrics.classification import ClassificationEvaluator, Confusion, confusion

__all__ = ["ClassificationEvaluator", "Confusion", "confusion"]
