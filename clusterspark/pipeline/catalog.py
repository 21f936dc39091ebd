"""The jobs that there are. Nothing here imports PySpark, so `clusterspark --help` is instant."""

from typing import NamedTuple


class Job(NamedTuple):
    summary: str
    estimator: str | None
    """Its public name; None for the job that only applies a model."""
    supervised: bool = False


JOBS = {
    "kmeans": Job("cluster rows by k-means", "KMeans"),
    "tree": Job("learn an exact decision tree", "DecisionTree", supervised=True),
    "predict": Job("label rows with a saved model", None),
}
