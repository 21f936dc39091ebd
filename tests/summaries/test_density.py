import numpy as np
import pytest
from sklearn.cluster import DBSCAN, OPTICS
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from clusterspark import DataBubbles, DataBubblesModel, InputError, Optics
from tests.support import XY, blobs, labels_of, same_partition


def test_exact_optics_is_scikit_learns(table):
    rows = blobs(500, 3, gap=6)[0]
    df = table(rows, files=1)
    model, theirs = Optics(featuresCols=XY, minPts=8).fit(df), OPTICS(min_samples=8).fit(rows)
    plot = model.reachability()
    assert model.isExact
    assert plot.index.tolist() == theirs.ordering_.tolist()
    np.testing.assert_allclose(plot.reachability, theirs.reachability_[theirs.ordering_])
    np.testing.assert_allclose(model.expandedReachability(), plot.reachability)

    recut, dbscan = model.cut(eps=0.6), DBSCAN(0.6, min_samples=8).fit(rows)
    labels, core = np.array(labels_of(recut, df)), dbscan.core_sample_indices_
    assert same_partition(labels[core], dbscan.labels_[core])
    assert (labels[dbscan.labels_ < 0] == -1).all()
    assert (recut.getEps(), model.getEps(), recut.summary.numNoise) == (
        0.6,
        None,
        (labels < 0).sum(),
    )


@pytest.mark.parametrize("kind", [DataBubbles, Optics])
def test_rings_are_found_and_distant_rows_are_noise(table, kind):
    rows, truth = make_circles(60_000, noise=0.03, factor=0.5, random_state=0)
    rows[:3], truth[:3] = [[40, 40], [-90, 0], [0, 500]], -1
    df = table(rows)
    model = kind(featuresCols=XY).fit(df)
    labels = labels_of(model, df)
    assert not model.isExact
    assert adjusted_rand_score(labels, truth) > 0.999
    assert labels[:3] == [-1] * 3
    assert model.predict([3.0, 3.0]) == -1
    assert model.bubbles()["size"].sum() == len(model.expandedReachability()) == 60_000
    assert len(model.bubbles()) <= 4000
    assert (model.cut(k=1).summary.k, model.summary.k) == (1, 2)


def test_a_cluster_goes_and_another_comes(table, tmp_path, any_budget):
    rows, truth = blobs(12_000, 4)
    df = table(rows, blob=truth)
    DataBubbles(featuresCols=XY, scaling="zscore").fit(df.where("blob < 3")).save(str(tmp_path))
    before = DataBubblesModel.load(str(tmp_path))
    after = before.update(df.where("blob = 3"), deleted=df.where("blob = 0"))
    for model, absent in ((before, 3), (after, 0)):
        labels = np.array(labels_of(model, df))
        assert adjusted_rand_score(labels, truth) > 0.99
        assert (labels[truth == absent] == -1).all()
        assert model.summary.numRows == sum(model.summary.clusterSizes) == (truth != absent).sum()


def test_mistakes_are_named(table):
    df = table(blobs(100, 2)[0])
    with pytest.raises(InputError, match="Set k or eps, not both"):
        Optics(featuresCols=XY, k=2, eps=1).fit(df)
    with pytest.raises(InputError, match="minPts is 101, but there are only 100 rows"):
        Optics(featuresCols=XY, minPts=101).fit(df)
    model = DataBubbles(featuresCols=XY).fit(df)
    assert "every row is noise at eps 1e-09; try" in model.cut(eps=1e-9).summary.warnings[0]
    strangers = model.update(deleted=df.withColumn("x0", df.x0 + 1000))
    assert "100 rows to delete are near no bubble" in strangers.summary.warnings[0]
    assert strangers.summary.numRows == 100
    with pytest.raises(InputError, match="holds 100 rows, fewer than"):
        model.update(deleted=df.union(df))
