import numpy as np
import pytest
from pyspark.ml import clustering
from pyspark.ml.feature import VectorAssembler
from scipy.cluster import hierarchy
from sklearn.datasets import make_moons

from clusterspark import Agglomerative, BisectingKMeans, InputError
from tests.support import XY, blobs, brute_force, labels_of, same_partition


@pytest.mark.parametrize("linkage", ["single", "average"])
def test_on_few_rows_it_is_scipys(table, linkage):
    rows = np.random.default_rng(0).normal(size=(400, 2))
    df, theirs = table(rows, files=1), hierarchy.linkage(rows, linkage)
    model = Agglomerative(k=5, featuresCols=XY, linkage=linkage).fit(df)
    assert model.isExact
    np.testing.assert_allclose(model.linkageMatrix(), theirs)
    assert same_partition(labels_of(model, df), hierarchy.fcluster(theirs, 5, "maxclust"))
    recut = model.cut(height=0.4)
    assert same_partition(labels_of(recut, df), hierarchy.fcluster(theirs, 0.4, "distance"))
    assert (model.getK(), recut.getK(), recut.getLinkage()) == (5, recut.summary.k, linkage)
    with pytest.raises(InputError, match="either k or height"):
        model.cut()


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "centroid", "ward"])
def test_on_summaries(table, linkage):
    rows, truth = (
        make_moons(30_000, noise=0.03, random_state=0) if linkage == "single" else blobs(30_000, 6)
    )
    df = table(rows)
    model = Agglomerative(
        k=int(truth.max()) + 1, featuresCols=XY, linkage=linkage, numBubbles=500
    ).fit(df)
    assert not model.isExact
    assert hierarchy.is_valid_linkage(model.linkageMatrix())
    assert len(model.linkageMatrix()) + 1 == len(model.leaves()) <= 500
    assert same_partition(labels_of(model, df), truth)


def test_bisecting_is_no_costlier_than_mllibs_and_its_cuts_nest(table, any_budget):
    rows = np.random.default_rng(0).lognormal(0, 0.5, (4000, 2))
    df = VectorAssembler(inputCols=XY, outputCol="features").transform(table(rows))
    model = BisectingKMeans(k=6).fit(df)
    labels, costs = brute_force(rows, model.clusterCenters())
    assert labels_of(model, df) == labels.tolist()
    assert model.summary.trainingCost == pytest.approx(costs.sum())
    assert (
        costs.sum()
        < clustering.BisectingKMeans(k=6, seed=0, maxIter=5).fit(df).summary.trainingCost
    )
    coarse = labels_of(model.cut(3), df)
    assert same_partition(coarse, hierarchy.fcluster(model.linkageMatrix(), 3, "maxclust")[labels])
    assert "6 of the 9 clusters" in model.cut(9).summary.warnings[0]
