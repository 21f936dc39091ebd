"""Clustering and decision trees for PySpark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clusterspark.errors import ClustersparkError, DeploymentError, InputError

if TYPE_CHECKING:
    from clusterspark.clustering.kmeans import KMeans, KMeansModel

__version__ = "0.1.0"
__all__ = ["ClustersparkError", "DeploymentError", "InputError", "KMeans", "KMeansModel"]

# Loaded on first use: pyspark.ml takes over a second to import, and executors never need it.
_MODULES = {
    "KMeans": "clusterspark.clustering.kmeans",
    "KMeansModel": "clusterspark.clustering.kmeans",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clusterspark' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
