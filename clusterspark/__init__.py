"""Clustering and decision trees for PySpark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clusterspark.errors import ClustersparkError, DeploymentError, InputError

if TYPE_CHECKING:
    from clusterspark.clustering.birch import Birch as Birch
    from clusterspark.clustering.birch import BirchModel as BirchModel
    from clusterspark.clustering.density import DataBubbles as DataBubbles
    from clusterspark.clustering.density import DataBubblesModel as DataBubblesModel
    from clusterspark.clustering.density import Optics as Optics
    from clusterspark.clustering.density import OpticsModel as OpticsModel
    from clusterspark.clustering.hierarchy import Agglomerative as Agglomerative
    from clusterspark.clustering.hierarchy import AgglomerativeModel as AgglomerativeModel
    from clusterspark.clustering.hierarchy import BisectingKMeans as BisectingKMeans
    from clusterspark.clustering.hierarchy import BisectingKMeansModel as BisectingKMeansModel
    from clusterspark.clustering.kmeans import KMeans as KMeans
    from clusterspark.clustering.kmeans import KMeansModel as KMeansModel
    from clusterspark.metrics import ClassificationEvaluator as ClassificationEvaluator
    from clusterspark.trees.decision_tree import DecisionTree as DecisionTree
    from clusterspark.trees.model import DecisionTreeModel as DecisionTreeModel

__version__ = "0.1.0"

# Loaded on first use: pyspark.ml takes over a second to import, and executors never need it.
_MODULES = {
    "ClassificationEvaluator": "clusterspark.metrics",
    **dict.fromkeys(("Birch", "BirchModel"), "clusterspark.clustering.birch"),
    **dict.fromkeys(
        ("DataBubbles", "DataBubblesModel", "Optics", "OpticsModel"),
        "clusterspark.clustering.density",
    ),
    **dict.fromkeys(
        ("Agglomerative", "AgglomerativeModel", "BisectingKMeans", "BisectingKMeansModel"),
        "clusterspark.clustering.hierarchy",
    ),
    "DecisionTree": "clusterspark.trees.decision_tree",
    "DecisionTreeModel": "clusterspark.trees.model",
    "KMeans": "clusterspark.clustering.kmeans",
    "KMeansModel": "clusterspark.clustering.kmeans",
}
__all__ = ["ClustersparkError", "DeploymentError", "InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clusterspark' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
