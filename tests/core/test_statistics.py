from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from clusterspark.core.moments import Moments, deviations
from clusterspark.core.rows import Points
from clusterspark.core.space import Space
from clusterspark.core.sums import ClusterSums

FORMS = st.sampled_from([np.asarray, sparse.csr_array])


def weighted_rows(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(2, 3, (60, 4)) * (rng.random((60, 4)) < 0.6)
    return rng, rows, rng.integers(0, 4, 60)


@given(st.integers(0, 2**32), FORMS, st.integers(1, 9))
def test_moments_of_any_split_equal_those_of_repeated_rows(seed, form, pieces):
    rng, rows, copies = weighted_rows(seed)
    points = Points(form(rows), copies.astype(float))
    parts = np.array_split(rng.permutation(60), pieces)
    total = reduce(add, (Moments.of(points.take(part)) for part in parts))
    repeated = np.repeat(rows, copies, axis=0)
    assert_allclose(total.mean, repeated.mean(0))
    assert_allclose(total.squares / total.weight, repeated.var(0))
    assert_allclose([total.low, total.high], [repeated.min(0), repeated.max(0)])
    assert_allclose(deviations(points, total.mean, 1), np.abs(repeated - repeated.mean(0)).sum(0))


@given(st.integers(0, 2**32), FORMS)
def test_cluster_sums_follow_rows_that_move(seed, form):
    rng, rows, copies = weighted_rows(seed)
    points, anchors = Points(form(rows), copies + 1.0), rng.normal(size=(3, 4))
    before, after = rng.integers(3, size=60), np.arange(60) % 3
    sums = ClusterSums.of(points, before, anchors)
    sums.move(points, before, after, anchors)
    for cluster in range(3):
        members = np.repeat(rows[after == cluster], copies[after == cluster] + 1, axis=0)
        assert sums.sizes[cluster] == 20
        assert_allclose(sums.means(anchors)[cluster], members.mean(0), atol=1e-12)
        assert_allclose(sums.variances()[cluster], members.var(0), atol=1e-12)
        assert_allclose(
            sums.costs(anchors + 1, anchors)[cluster], ((members - anchors[cluster] - 1) ** 2).sum()
        )


def test_variances_survive_a_large_offset():
    rows = np.random.default_rng(0).normal(size=(1000, 2)) + 1e9
    points = Points(rows, np.ones(1000))
    assert_allclose(Moments.of(points).squares / 1000, rows.var(0), rtol=1e-6)
    sums = ClusterSums.of(points, np.zeros(1000, int), rows[:1])
    assert_allclose(sums.variances()[0], rows.var(0), rtol=1e-6)


def test_a_constant_column_is_not_scaled_up():
    moments = Moments.of(Points(np.full((7, 1), 0.1), np.ones(7)))
    assert Space.scaled(moments, moments.mean, np.array([1e-17]), False).scale == [1]


@pytest.mark.parametrize(
    ("labels", "centroids", "wss"),
    [([0, 0, 0, 0], [3], 10), ([0, 0, 1, 1], [1.5, 4.5], 1), ([0, 1, 2, 3], [1, 2, 4, 5], 0)],
)
def test_worked_example_of_within_cluster_sums(labels, centroids, wss):
    anchors = np.zeros((len(centroids), 1))
    sums = ClusterSums.of(
        Points(np.array([[1.0], [2], [4], [5]]), np.ones(4)), np.array(labels), anchors
    )
    assert sums.means(anchors).ravel().tolist() == centroids
    assert sums.costs(sums.means(anchors), anchors).sum() == wss
