"""Every estimator passes this suite. To add one, add it to CLUSTERINGS and save a fixture.

A test runs for each clustering. With `every_estimator` it runs for the tree too, on `blob`.
"""

import pytest

import clusterspark
from tests.support import CLUSTERINGS, XY, blobs


@pytest.fixture(params=list(CLUSTERINGS))
def name(request):
    return request.param


@pytest.fixture
def estimator(name):
    """Makes the estimator under test, on x0 and x1 unless told otherwise."""

    def make(k=3, **params):
        features = {} if "featuresCol" in params else {"featuresCols": XY}
        if name == "DecisionTree":
            params.pop("scaling", None)
            return clusterspark.DecisionTree(**{"labelCol": "blob"} | features | params)
        return getattr(clusterspark, name)(**CLUSTERINGS[name](k) | features | params)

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
