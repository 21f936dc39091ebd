"""The whole method, with partitions of an array in place of Spark's."""

from functools import reduce
from itertools import product
from operator import add

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans

from clusterspark.core.kmeans import KMeansRun
from clusterspark.core.lloyd import Lloyd
from clusterspark.core.packing import pack
from clusterspark.core.partition import Partition
from clusterspark.core.rows import Points, unit_length
from clusterspark.core.sampling import Sample
from clusterspark.core.search import Search
from tests.support import blobs, brute_force, planted_cost


def fit(rows, k, room=None, weights=None, seed=0, spherical=False, packed=False, **options):
    """`room` limits the sample and the rows that a pass returns; by default all rows fit."""
    count, rng = rows.shape[0], np.random.default_rng(seed)
    points = Points(rows, np.ones(count) if weights is None else weights)
    sample = Sample(points, np.inf)
    if room:
        rate = room / points.weights.sum()
        drawn = points.take(np.flatnonzero(rng.random(count) < points.weights * rate))
        sample = Sample(drawn, rate, tuple(pack(points)) if packed else ())

    def scan(plan):
        parts = enumerate(np.array_split(np.arange(count), 3))
        survey = reduce(add, (plan([points.take(p)], Partition(n, 3, count)) for n, p in parts))
        assert survey.border.size + survey.costly.size <= room
        return survey

    options = {"max_passes": 20, "tol": 1e-3} | options
    return KMeansRun(sample, scan, Search(k, spherical, count, rng), room or count, **options).fit()


def test_lloyd_takes_the_steps_of_scikit_learn():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(2000, 3)), rng.random(2000)
    expected = KMeans(9, init=rows[:9], n_init=1, tol=0).fit(rows, sample_weight=weights)
    descent = Lloyd(Points(rows, weights), rows[:9], False).run(0, 300)
    assert_allclose(descent.centres, expected.cluster_centers_, atol=1e-10)
    assert_allclose(descent.cost, expected.inertia_)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    k=st.integers(1, 8),
    room=st.sampled_from([None, 60, 400]),
    max_passes=st.sampled_from([0, 1, 20]),
    spherical=st.booleans(),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_the_figures_are_those_of_the_returned_centres(seed, k, room, max_passes, spherical, form):
    rng = np.random.default_rng(seed)
    rows, weights = rng.standard_t(3, size=(900, 3)), rng.integers(0, 4, 900).astype(float)
    rows = unit_length(rows) if spherical else rows
    found = fit(form(rows), k, room, weights, seed, spherical, max_passes=max_passes)
    labels, distances = brute_force(rows, found.centres)
    assert len(found.centres) == k
    assert_array_equal(found.sizes, np.bincount(labels))
    assert_allclose(found.weights, np.bincount(labels, weights))
    assert_allclose(found.costs, np.bincount(labels, weights * distances), atol=1e-8)
    largest = np.repeat(rows[labels == 0], weights[labels == 0].astype(int), axis=0)
    assert_allclose(found.variances[0], largest.var(0), atol=1e-10)
    assert (np.diff(found.weights) <= 0).all()
    if spherical:
        assert_allclose(np.linalg.norm(found.centres, axis=1), 1)


def test_nearly_always_finds_the_optimum_of_exhaustive_search():
    ratios = []
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(7, 2))
        partitions = (np.array((0, *rest)) for rest in product(range(3), repeat=6))
        ratios.append(fit(rows, 3).cost / min(planted_cost(rows, each) for each in partitions))
    assert np.isclose(ratios, 1).sum() >= 18
    assert 1 - 1e-12 < min(ratios) <= max(ratios) < 1.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("k", "width", "gap"), [(64, 16, 8), (200, 2, 8), (30, 100, 12)])
def test_finds_every_blob(k, width, gap, seed):
    rows, truth = blobs(30_000, k, width, seed, gap)
    assert fit(rows, k, room=6000, seed=seed).cost <= 1.001 * planted_cost(rows, truth)


def test_is_no_worse_than_ten_restarts_of_scikit_learn():
    rows = np.random.default_rng(0).lognormal(size=(5000, 3))
    assert fit(rows, 25).cost <= KMeans(25, n_init=10, random_state=0).fit(rows).inertia_


def test_without_tolerance_the_passes_reach_a_fixed_point():
    rows = np.random.default_rng(0).random((5000, 2))
    found = fit(rows, 6, room=500, tol=0, max_passes=200)
    assert_allclose(found.centres, found.means, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_distant_groups_of_any_size_survive_a_sample_that_misses_them(seed):
    rows, truth = blobs(60_000, 5, seed=seed)
    for label, (size, distance) in enumerate([(1, 1e9), (10, 1e6), (30, 5e3)], 5):
        start = 1000 * label
        rows[start : start + size] += distance - rows[start : start + size].round()
        truth[start : start + size] = label
    assert_allclose(fit(rows, 8, room=600, seed=seed).cost, planted_cost(rows, truth), rtol=1e-3)


def test_an_outlier_drawn_by_chance_does_not_keep_a_centre():
    rows, truth = blobs(50_000, 4, gap=6)
    rng = np.random.default_rng(1)
    rows[:100] += 40 * unit_length(rng.normal(size=(100, 2)))
    costs = [fit(rows, 4, room=300, seed=seed).cost for seed in range(8)]
    assert max(costs) <= 1.002 * planted_cost(rows, truth)


def test_rare_distinct_points_become_clusters():
    rows = np.zeros((20_000, 2))
    rows[[5, 15_000]] = [[1, 0], [0, 1]]
    assert fit(rows, 5, room=100).sizes.tolist() == [19_998, 1, 1]


def test_a_packed_sample_saves_passes_over_wide_rows():
    rows = np.random.default_rng(0).normal(size=(20_000, 96)) / np.arange(1, 97) ** 0.5
    plain, sharpened = (fit(rows, 20, 600, packed=packed, max_passes=1) for packed in (False, True))
    assert sharpened.cost < 0.995 * plain.cost
    assert sharpened.cost < 1.002 * KMeans(20, n_init=1, random_state=0).fit(rows).inertia_


def test_clusters_too_tight_for_packing_are_not_blurred():
    rows, truth = blobs(10_000, 6, width=64, gap=1e5)
    assert_allclose(fit(rows, 6, 300, packed=True).cost, planted_cost(rows, truth))


@pytest.mark.parametrize("room", [None, 300])
def test_a_warm_start_refills_only_the_empty_cluster(room):
    rows, truth = blobs(20_000, 4)
    rows[:3], truth[:3] = [[900, 900], [901, 900], [900, 901]], 4
    means = np.array([rows[truth == t].mean(0) for t in range(5)])
    initial = means + 0.5
    initial[1] = -1e4
    assert_allclose(fit(rows, 5, room, initial=initial).centres[4], means[4])
    assert fit(rows, 5, room, initial=initial).cost <= 1.001 * planted_cost(rows, truth)
