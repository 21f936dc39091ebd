"""The jobs that there are. Nothing here imports PySpark, so `clusterspark --help` is instant."""

from typing import NamedTuple


class Job(NamedTuple):
    summary: str
    estimator: str | None
    """Its public name; None for the job that only applies a model."""
    supervised: bool = False


JOBS = {
    "kmeans": Job("cluster rows by k-means", "KMeans"),
    "birch": Job("cluster rows from a CF tree that later runs can add to", "Birch"),
    "bubbles": Job("find clusters of any shape from data bubbles", "DataBubbles"),
    "optics": Job("find clusters of any shape by OPTICS", "Optics"),
    "agglomerative": Job("build a hierarchy by merging", "Agglomerative"),
    "bisecting": Job("build a hierarchy by bisecting k-means", "BisectingKMeans"),
    "tree": Job("learn an exact decision tree", "DecisionTree", supervised=True),
    "predict": Job("label rows with a saved model", None),
}
