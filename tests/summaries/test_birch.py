import numpy as np
import pytest

from clusterspark import Birch, BirchModel, InputError
from tests.support import XY, blobs, brute_force, labels_of, same_partition


def test_the_summary_is_exact_for_the_centres(table, any_budget):
    rows = np.random.default_rng(0).random((20_000, 2))
    model = Birch(k=7, featuresCols=XY, maxLeaves=100).fit(table(rows, files=3))
    labels, costs = brute_force(rows, model.clusterCenters())
    assert model.summary.clusterSizes == np.bincount(labels).tolist()
    assert model.summary.trainingCost == pytest.approx(costs.sum())
    leaves = model.leaves()
    assert 25 <= len(leaves) <= 100
    assert leaves["size"].sum() == 20_000
    assert 0 < leaves.diameter.max() <= model.finalThreshold * (1 + 1e-9)


def test_with_no_k_the_leaves_are_the_clusters(table):
    rows, truth = blobs(3000, 6)
    df = table(rows, files=3)
    model = Birch(featuresCols=XY, threshold=8).fit(df)
    assert (len(model.leaves()), model.finalThreshold) == (6, 8)
    assert same_partition(labels_of(model, df), truth)


def test_sparse_leaves_can_be_outliers(table):
    rows, truth = blobs(3000, 3)
    rows[:5] = 1000 * np.random.default_rng(0).normal(size=(5, 2))
    df = table(rows)
    model = Birch(k=3, featuresCols=XY, threshold=8, outlierFraction=0.1).fit(df)
    labels = labels_of(model, df)
    assert (labels[:5], model.summary.numNoise) == ([-1] * 5, 5)
    assert same_partition(labels[5:], truth[5:])


@pytest.mark.parametrize("how", ["update", "merge"])
def test_a_second_day_is_folded_in(table, how):
    rows, truth = blobs(9000, 4)
    first = (np.arange(9000) < 3000) | ((truth == 0) & (np.arange(9000) < 6000))
    birch = Birch(k=4, featuresCols=XY, scaling="zscore", maxLeaves=200)
    before, day = birch.fit(table(rows[first])), table(rows[~first])
    after = before.update(day) if how == "update" else before.merge(birch.fit(day))
    df = table(rows)
    assert labels_of(after, df) == labels_of(before, df)
    assert (before.summary.numRows, after.summary.numRows) == (first.sum(), 9000)
    labels = np.array(labels_of(after, df))
    assert after.summary.clusterSizes == np.bincount(labels).tolist()
    np.testing.assert_allclose(
        after.clusterCenters(), [rows[labels == c].mean(0) for c in range(4)], atol=1e-9
    )
    assert len(after.leaves()) <= 200
    assert after.getK() == 4


def test_an_update_makes_room_for_a_new_cluster(table):
    rows, truth = blobs(4000, 4)
    model = Birch(k=4, featuresCols=XY).fit(table(rows[truth < 3])).update(table(rows[truth == 3]))
    assert same_partition(labels_of(model, table(rows)), truth)


def test_in_a_streams_foreach_batch(spark, table, tmp_path):
    rows, truth = blobs(3000, 3)
    df, path = table(rows), str(tmp_path / "model")
    Birch(k=3, featuresCols=XY).fit(df.where("id < 1000")).save(path)
    df.where("id >= 1000").repartition(2).write.parquet(str(tmp_path / "in"))

    def fold_in(batch, _):
        BirchModel.load(path).update(batch).write().overwrite().save(path)

    stream = spark.readStream.schema(df.schema).option("maxFilesPerTrigger", 1)
    writer = stream.parquet(str(tmp_path / "in")).writeStream.foreachBatch(fold_in)
    writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start().awaitTermination()
    model = BirchModel.load(path)
    assert sorted(model.summary.clusterSizes) == sorted(np.bincount(truth))
    assert model.update(df.where("id < 0")) is model


def test_mistakes_are_named(table):
    df = table(blobs(100, 2)[0])
    with pytest.raises(InputError, match="need twice as many leaves"):
        Birch(k=10, maxLeaves=12, featuresCols=XY).fit(df)
    model, swapped = (Birch(k=2, featuresCols=names).fit(df) for names in (XY, XY[::-1]))
    with pytest.raises(InputError, match="fitted on the columns x0, x1"):
        model.merge(swapped)
