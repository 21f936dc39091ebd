"""Every estimator passes this suite. To add one, add it to CLUSTERINGS and save a fixture.

A test runs for each clustering, unless a mark in pyproject.toml says otherwise. The tree learns
`blob`.
"""

import pytest

import clusterspark
from tests.support import XY, blobs

# Given k, each looks for k compact clusters.
CLUSTERINGS = ["KMeans", "Birch", "DataBubbles", "Optics", "Agglomerative", "BisectingKMeans"]


def pytest_generate_tests(metafunc):
    marks = {mark.name: mark.args for mark in metafunc.definition.iter_markers()}
    names = CLUSTERINGS + ["DecisionTree"] * ("with_trees" in marks)
    if "shared_code" in marks:
        names = [name for name in names if name in ("KMeans", "DecisionTree")]
    if metafunc.config.getoption("--brief") and "on_every_runtime" not in marks:
        names = ["KMeans"]
    metafunc.parametrize("name", [name for name in names if name not in marks.get("not_for", ())])


@pytest.fixture
def estimator(name):
    """Makes the estimator under test, on x0 and x1 unless told otherwise."""

    def make(k=3, **params):
        features = {} if "featuresCol" in params else {"featuresCols": XY}
        if name == "DecisionTree":
            params.pop("scaling", None)
            return clusterspark.DecisionTree(**{"labelCol": "blob"} | features | params)
        return getattr(clusterspark, name)(**{"k": k} | features | params)

    return make


@pytest.fixture
def rows():
    return blobs(1200, 3)[0]


@pytest.fixture
def truth():
    return blobs(1200, 3)[1]


@pytest.fixture
def df(table, rows, truth):
    return table(rows, blob=truth)


@pytest.fixture
def model(estimator, df):
    return estimator().fit(df)
