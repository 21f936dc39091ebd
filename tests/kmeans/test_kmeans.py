import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyspark.ml import clustering
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from clusterspark import InputError, KMeans
from tests.support import XY, blobs, brute_force, labels_of, planted_cost, same_partition


def kmeans(**params):
    return KMeans(**{"featuresCols": XY} | params)


def test_the_summary_is_exact_on_overlapping_weighted_rows(table, any_budget):
    rng = np.random.default_rng(0)
    rows, weights = rng.gamma(2, size=(6000, 2)), rng.integers(0, 4, 6000)
    df = table(rows, w=weights)
    model = kmeans(k=6, weightCol="w").fit(df)
    labels, distances = brute_force(rows, model.clusterCenters())
    summary = model.summary
    assert labels_of(model, df) == labels.tolist()
    assert summary.clusterSizes == np.bincount(labels).tolist()
    assert summary.clusterWeights == np.bincount(labels, weights).tolist()
    assert_allclose(summary.trainingCost, weights @ distances, rtol=1e-12)
    variances = [np.repeat(rows[labels == c], weights[labels == c], 0).var(0) for c in range(6)]
    assert_allclose(summary.clusterVariances, variances)


def test_worked_example_of_relational_kmeans(table):
    df = table([[1.0, 2, 3]] * 2 + [[9.0, 8, 7]] * 3)
    model = KMeans(featuresCols=df.columns[1:], initialCenters=[[1, 2, 3], [9, 8, 7]]).fit(df)
    assert labels_of(model, df) == [0, 0, 1, 1, 1]
    assert_allclose(model.clusterCenters(), [[1, 2, 3], [9, 8, 7]])
    assert (model.summary.clusterSizes, model.summary.trainingCost) == ([2, 3], 0)
    assert not model.summary.clusterVariances.any()


def mean_absolute(rows):
    return (rows - rows.mean(0)) / np.abs(rows - rows.mean(0)).mean(0)


@pytest.mark.parametrize(
    ("scaling", "scale"),
    [
        ("zscore", StandardScaler().fit_transform),
        ("range", MinMaxScaler().fit_transform),
        ("mad", mean_absolute),
    ],
)
def test_cost_is_scaled_and_centres_are_not(table, scaling, scale, any_budget):
    rows, truth = blobs(3000, 4)
    rows = rows * [1000, 0.01] + [5, 7]
    model = kmeans(k=4, scaling=scaling).fit(table(rows))
    largest = rows[truth == np.bincount(truth).argmax()]
    assert_allclose(model.summary.trainingCost, planted_cost(scale(rows), truth))
    assert_allclose(model.clusterCenters()[0], largest.mean(0))
    assert_allclose(model.summary.clusterVariances[0], largest.var(0))


def test_worked_example_of_mean_absolute_deviation(table):
    column = [0.13, 0.34, 0.43, 1.22, -0.89, 1.1, 0.83, 0.87, -0.33, 0.1]
    model = KMeans(k=1, featuresCols=["x0"], scaling="mad").fit(table(np.c_[column]))
    assert_allclose(model.clusterCenters(), [[0.38]])
    assert_allclose(model.summary.trainingCost, (((np.array(column) - 0.38) / 0.51) ** 2).sum())


def test_cost_falls_with_every_k(table):
    rows = blobs(3000, 6, gap=4)[0]
    df = table(rows)
    assert (np.diff([kmeans(k=k).fit(df).summary.trainingCost for k in range(2, 21)]) < 0).all()


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_agrees_with_mllib_where_it_finds_the_clusters(table, measure):
    rng = np.random.default_rng(0)
    rows = 50 * np.eye(3)[rng.integers(3, size=900)] + rng.normal(size=(900, 3))
    plain = table(rows)
    df = VectorAssembler(inputCols=plain.columns[1:], outputCol="features").transform(plain)
    theirs = clustering.KMeans(k=3, distanceMeasure=measure, seed=1).fit(df)
    ours = KMeans(k=3, distanceMeasure=measure).fit(df)
    # MLlib's own trainingCost is that of the centres before its last step.
    metric = {"euclidean": "sqeuclidean"}.get(measure, measure)
    assert_allclose(
        ours.summary.trainingCost, cdist(rows, theirs.clusterCenters(), metric).min(1).sum()
    )
    assert_allclose(*(np.sort(model.clusterCenters(), axis=0) for model in (ours, theirs)))
    assert ClusteringEvaluator().evaluate(ours.transform(df)) > 0.99


def test_cosine_ignores_length_and_rejects_zeros(table, any_budget):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    angles = truth * 1.5 + rng.normal(0, 0.05, 2000)
    rows = np.c_[np.cos(angles), np.sin(angles)] * rng.lognormal(0, 3, (2000, 1))
    df = table(np.vstack([rows, [0, 0]]))
    model = kmeans(k=4, distanceMeasure="cosine").fit(df)
    *labels, last = labels_of(model, df)
    assert same_partition(labels, truth)
    assert (last, model.predict([0, 0]), model.summary.numInvalid) == (None, None, 1)
    assert_allclose(
        model.summary.trainingCost, cdist(rows, model.clusterCenters(), "cosine").min(1).sum()
    )


def test_cosine_on_wide_sparse_documents(spark, conf):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    terms = [np.sort(rng.choice(30, 10, replace=False)) + 1000 * topic for topic in truth]
    rows = [(at, Vectors.sparse(5000, t, rng.integers(1, 5, 10))) for at, t in enumerate(terms)]
    df = spark.createDataFrame(rows, ["id", "features"])
    with conf("spark.clusterspark.memoryBudget", "64k"):
        model = KMeans(k=3, distanceMeasure="cosine").fit(df)
    dense = [row[1].toArray() for row in rows]
    assert same_partition(labels_of(model, df), truth)
    assert_allclose(
        model.summary.trainingCost, cdist(dense, model.clusterCenters(), "cosine").min(1).sum()
    )


def test_wide_weighted_rows_go_through_a_packed_sample(table, conf):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(8000, 64)) / np.arange(1, 65), rng.integers(1, 5, 8000)
    df = table(rows, w=weights)
    estimator = KMeans(k=8, featuresCols=df.columns[1:-1], weightCol="w")
    in_memory = estimator.fit(df).summary.trainingCost
    with conf("spark.clusterspark.memoryBudget", "1m"):
        model = estimator.fit(df)
    assert_allclose(
        model.summary.trainingCost, weights @ brute_force(rows, model.clusterCenters())[1]
    )
    assert model.summary.trainingCost < 1.01 * in_memory


def test_predict_takes_one_row(table):
    model = kmeans(initialCenters=[[0, 0], [9, 9]], maxIter=0).fit(table(blobs(50, 2)[0]))
    assert_allclose(model.clusterCenters(), [[0, 0], [9, 9]])
    assert [model.predict(v) for v in ([1, 1], Vectors.dense(8, 8), [np.nan, 1])] == [0, 1, None]


def test_running_out_of_passes_is_reported(table, conf):
    df = table(np.random.default_rng(0).random((5000, 2)))
    with conf("spark.clusterspark.memoryBudget", "16k"):
        summary = kmeans(k=10, maxIter=1, tol=0).fit(df).summary
    assert summary.numIter == 1
    assert "still falling" in summary.warnings[0]


def test_a_budget_too_small_for_k_is_refused(table, conf):
    df = table(blobs(5000, 2)[0])
    with conf("spark.clusterspark.memoryBudget", "16k"), pytest.raises(InputError, match="Raise"):
        kmeans(k=500).fit(df)


@pytest.mark.parametrize(
    "params",
    [
        {"k": 0},
        {"k": 2.5},
        {"k": True},
        {"tol": -1},
        {"featuresCols": "x0"},
        {"initialCenters": [[1], [1, 2]]},
    ],
)
def test_bad_params_are_refused_at_once(params):
    with pytest.raises(InputError, match=f"^{next(iter(params))} must be"):
        KMeans(**params)
