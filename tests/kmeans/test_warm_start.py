import numpy as np
import pytest
from numpy.testing import assert_allclose

from clusterspark import InputError, KMeans
from tests.support import XY, blobs, labels_of


@pytest.fixture
def yesterday(table, tmp_path):
    model = KMeans(k=5, featuresCols=XY, scaling="zscore").fit(table(blobs(3000, 5)[0]))
    model.save(str(tmp_path))
    return model


@pytest.fixture
def today(table, yesterday):
    """The same clusters, moved a little, with the order of their sizes reversed."""
    truth = np.repeat(np.arange(5), [100, 300, 600, 1000, 2000])
    noise = np.random.default_rng(1).normal(2, 1, (len(truth), 2))
    return table(np.array(yesterday.clusterCenters())[truth] + noise), truth.tolist()


def test_initial_centres_keep_their_numbers(yesterday, today, any_budget):
    df, truth = today
    centres = yesterday.clusterCenters()
    model = KMeans(featuresCols=XY, scaling="zscore", initialCenters=centres).fit(df)
    assert labels_of(model, df) == truth
    assert_allclose(model.clusterCenters(), np.array(centres) + 2, atol=0.3)
    assert model.getK() == 5


def test_an_initial_model_keeps_its_numbers_and_scaling(yesterday, today, tmp_path, any_budget):
    df, truth = today
    model = KMeans(featuresCols=XY, initialModel=str(tmp_path)).fit(df)
    assert labels_of(model, df) == truth
    assert model.getScaling() == "zscore"
    summary, spread = model.summary, blobs(3000, 5)[0].var(0)
    assert_allclose(
        summary.trainingCost, summary.clusterSizes @ (summary.clusterVariances / spread).sum(1)
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"k": 4}, "k is 4, but initialModel has 5 centres"),
        ({"scaling": "range"}, "scaling is 'range', but initialModel has 'zscore'"),
        ({"featuresCols": ["x1", "x0"]}, "the same ones in the same order"),
        ({"initialCenters": [[0, 0]]}, "not both"),
        (
            {"initialModel": None, "initialCenters": [[0, 0, 0]]},
            "has 3 features, but the input has 2",
        ),
    ],
)
def test_a_start_that_does_not_fit_is_explained(today, tmp_path, params, message):
    with pytest.raises(InputError, match=message):
        KMeans(**{"featuresCols": XY, "initialModel": str(tmp_path)} | params).fit(today[0])
