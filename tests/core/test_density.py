"""Seeds, bubbles, OPTICS and the choice of clusters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import OPTICS, cluster_optics_dbscan
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from clusterspark.core.bubbles import Bubbles
from clusterspark.core.cf import CFs
from clusterspark.core.optics import default_min_points, order_bubbles
from clusterspark.core.rows import Points
from clusterspark.core.seeds import SeedIndex, spread
from clusterspark.core.stability import stable_clusters
from tests.support import blobs, same_partition


def unweighted(rows):
    return Points(rows, np.ones(len(rows)))


def scan_of(rows):
    return lambda task: task([unweighted(rows[::2])], None) + task([unweighted(rows[1::2])], None)


def added(bubbles, rows, count=200):
    step = -(-len(rows) // (8 * count))
    sample = Points(rows[::step], np.full(len(rows[::step]), float(step)))
    return bubbles.with_rows(sample, scan_of(rows), count, np.random.default_rng(0))


def clusters(bubbles, rows, k=None):
    counts = bubbles.cfs.weights
    ordering = order_bubbles(bubbles.cfs, counts, default_min_points(bubbles.cfs, counts))
    labels = stable_clusters(ordering, counts, counts.sum() / 100, k)
    return labels[SeedIndex(bubbles.seeds).labels(rows)]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 400))
def test_the_nearest_seed_is_exact_in_few_dimensions(seed, width, count):
    rng = np.random.default_rng(seed)
    seeds, rows = 1e6 + rng.normal(size=(count, width)), 1e6 + rng.normal(size=(200, width))
    owners, distances = SeedIndex(seeds).nearest(rows)
    assert owners.tolist() == cdist(rows, seeds).argmin(axis=1).tolist()
    np.testing.assert_allclose(distances, cdist(rows, seeds).min(axis=1))


def test_a_seed_finds_itself_in_many_dimensions():
    seeds = np.random.default_rng(0).normal(size=(3000, 51))
    assert SeedIndex(seeds).labels(seeds).tolist() == list(range(3000))


def test_seeds_are_spread_farthest_first():
    rows, expected = np.random.default_rng(0).normal(size=(500, 3)), [0]
    while len(expected) < 60:
        expected.append(cdist(rows, rows[expected]).min(axis=1).argmax())
    chosen, cover = spread(rows, np.ones(500), 60)
    assert chosen.tolist() == expected
    assert cover == pytest.approx(cdist(rows, rows[chosen]).min(axis=1).max())
    assert len(spread(rows[[0, 1, 2] * 9], np.ones(27), 60)[0]) == 3


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(1, 5))
def test_on_points_it_is_scikit_learns_optics(seed, min_points, width):
    rows = blobs(120, 3, width, seed, gap=4)[0]
    cfs, theirs = CFs.of_points(unweighted(rows)), OPTICS(min_samples=min_points).fit(rows)
    ours = order_bubbles(cfs, cfs.weights, min_points)
    assert ours.order.tolist() == theirs.ordering_.tolist()
    np.testing.assert_allclose(ours.reachability, theirs.reachability_, atol=1e-12)
    np.testing.assert_allclose(ours.core, theirs.core_distances_, atol=1e-12)
    eps = 1.01 * np.median(ours.core)
    expected = cluster_optics_dbscan(
        reachability=theirs.reachability_,
        core_distances=theirs.core_distances_,
        ordering=theirs.ordering_,
        eps=eps,
    )
    assert ours.cut(eps).tolist() == expected.tolist()


def test_the_distances_between_bubbles():
    # Four rows each, with diameters 2, 2 and 4; the last two overlap.
    extents = np.array([2.0, 2, 4])
    squares = np.column_stack([extents**2 * 3 / 2, np.zeros(3)])
    cfs = CFs.of(np.full(3, 4), np.full(3, 4.0), np.array([[0.0, 0], [10, 0], [13, 0]]), squares)
    within = order_bubbles(cfs, cfs.weights, 2)
    np.testing.assert_allclose(within.core, extents * np.sqrt(2 / 4))
    np.testing.assert_allclose(within.reachability, [np.inf, 6 + 1 + 1, 2])
    beyond = order_bubbles(cfs, cfs.weights, 5)
    np.testing.assert_allclose(beyond.core, [8 + 1, 2 + 2, 2 + 1])
    plot = within.expanded(cfs.sizes, 100)
    np.testing.assert_allclose(plot, [np.inf, *[2**0.5] * 3, 8, *[2**0.5] * 3, 2, *[8**0.5] * 3])
    np.testing.assert_allclose(within.expanded(cfs.sizes, 3), [np.inf, 8, 8**0.5])


def test_shapes_are_found_with_no_k():
    rows, truth = make_moons(40_000, noise=0.05, random_state=0)
    bubbles = added(Bubbles.none(2), rows, 1000)
    assert len(bubbles.cfs) <= 1000
    np.testing.assert_allclose(
        bubbles.cfs.total().data, CFs.of_points(unweighted(rows)).total().data
    )
    assert adjusted_rand_score(clusters(bubbles, rows), truth) > 0.99


def test_close_clusters_in_many_dimensions_stay_apart():
    rows, truth = blobs(30_000, 4, width=16, gap=8)
    assert adjusted_rand_score(clusters(added(Bubbles.none(16), rows, 1000), rows), truth) > 0.95


def test_k_chooses_among_nested_clusters():
    truth = np.arange(8000) % 4
    rows = (
        np.random.default_rng(0).normal(size=(8000, 2)) + np.array([0, 15, 200, 230])[truth, None]
    )
    bubbles = added(Bubbles.none(2), rows)
    for k, expected in ((1, 0 * truth), (2, truth // 2), (4, truth), (None, truth)):
        assert same_partition(clusters(bubbles, rows, k), expected)


def test_over_filled_bubbles_are_split_though_outliers_take_the_seeds():
    rng = np.random.default_rng(0)
    rows, truth = blobs(20_000, 4)
    noisy = np.vstack([rows, rng.uniform(-1e5, 1e5, (4000, 2))])
    assert same_partition(clusters(added(Bubbles.none(2), noisy, 4000), rows), truth)


def test_a_group_that_the_sample_missed_gets_bubbles():
    rows = blobs(20_000, 3)[0]
    rows[1:6] += 1e4
    far = added(Bubbles.none(2), rows).cfs
    assert far.sizes[far.means[:, 0] > 100].sum() == 5


@pytest.mark.parametrize("width", [2, 8])
def test_clusters_come_and_go(width):
    rows, truth = blobs(45_000, 15, width, gap=12)
    bubbles = added(Bubbles.none(width), rows[truth < 5], 400)
    for gone in range(10):
        bubbles, unknown = bubbles.without_rows(scan_of(rows[truth == gone]))
        bubbles = added(bubbles, rows[truth == gone + 5], 400)
        present = (gone < truth) & (truth <= gone + 5)
        assert (unknown, bubbles.cfs.weights.sum()) == (0, pytest.approx(present.sum()))
        assert len(bubbles.cfs) <= 400
        assert adjusted_rand_score(clusters(bubbles, rows[present]), truth[present]) > 0.99
