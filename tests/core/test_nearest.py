import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from clusterspark.core.nearest import assign

SEEDS = st.integers(0, 2**32)


def assert_exact(rows, centres):
    found = assign(rows, centres)
    distances = np.sort(cdist(rows, centres, "sqeuclidean"), axis=1)
    assert_allclose(found.first, distances[:, 0], rtol=1e-12)
    assert_allclose(((rows - centres[found.labels]) ** 2).sum(1), distances[:, 0], rtol=1e-12)
    if len(centres) > 1:
        assert (found.second <= distances[:, 1] * (1 + 1e-12)).all()
        assert (found.second >= found.first).all()


@given(
    SEEDS,
    st.integers(1, 70),
    st.integers(1, 40),
    st.sampled_from([1e-60, 1e-6, 1, 1e6, 1e60]),
    st.sampled_from([0, 1e8]),
)
def test_equals_brute_force_at_any_scale_and_offset(seed, width, k, scale, offset):
    rng = np.random.default_rng(seed)
    rows, centres = ((rng.normal(size=(n, width)) + offset) * scale for n in (300, k))
    assert_exact(rows, centres)


@given(SEEDS, st.sampled_from([1e4, 1e12, 1e25, 1e45, 1e90]), st.booleans())
def test_a_distant_row_or_centre_does_not_blur_the_rest(seed, distance, as_centre):
    rng = np.random.default_rng(seed)
    rows, centres = rng.normal(size=(200, 3)), rng.normal(size=(9, 3))
    rows[:5] *= distance
    if as_centre:
        centres[:6] += distance
    assert_exact(rows, centres)


def test_rows_a_hair_from_the_border_get_the_right_side():
    offsets = np.array([-1e-13, 1e-13, -1e-9, 1e-9])
    rows = np.column_stack([0.5 + offsets, np.zeros(4)])
    assert assign(rows, np.array([[0.0, 0], [1, 0]])).labels.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_ties_fall_the_same_way_under_any_numbering(form):
    rng = np.random.default_rng(0)
    rows = form(rng.integers(0, 5, (500, 2)).astype(float))
    centres = np.array([[0.0, 0], [0, 2], [2, 0], [2, 2], [4, 4]])
    order = rng.permutation(5)
    assert_array_equal(order[assign(rows, centres[order]).labels], assign(rows, centres).labels)


@given(SEEDS)
def test_sparse_rows_get_the_answer_of_dense_ones(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(400, 30)) * (rng.random((400, 30)) < 0.2)
    centres = rng.normal(size=(6, 30))
    found, expected = assign(sparse.csr_array(rows), centres), assign(rows, centres)
    assert_array_equal(found.labels, expected.labels)
    assert_allclose(found.first, expected.first)
