"""Every estimator passes this suite. To add one, add it to ESTIMATORS and save a fixture."""

import pytest

import clusterspark
from tests.support import XY, blobs

# For each public name: the Params that make it look for k compact clusters.
ESTIMATORS = {"KMeans": lambda k: {"k": k}}


@pytest.fixture(params=list(ESTIMATORS))
def name(request):
    return request.param


@pytest.fixture
def estimator(name):
    """Makes the estimator under test, on x0 and x1 unless told otherwise."""

    def make(k=3, **params):
        features = {} if "featuresCol" in params else {"featuresCols": XY}
        return getattr(clusterspark, name)(**ESTIMATORS[name](k) | features | params)

    return make


@pytest.fixture
def rows():
    return blobs(1200, 3)[0]


@pytest.fixture
def truth():
    return blobs(1200, 3)[1]


@pytest.fixture
def df(table, rows):
    return table(rows)


@pytest.fixture
def model(estimator, df):
    return estimator().fit(df)
