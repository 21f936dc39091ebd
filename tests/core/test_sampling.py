import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from clusterspark.core.packing import pack
from clusterspark.core.partition import Partition
from clusterspark.core.rows import Points
from clusterspark.core.sampling import draw
from clusterspark.core.shortlist import Shortlist


@given(
    st.lists(st.lists(st.integers(0, 30), max_size=25), min_size=2, max_size=6), st.integers(1, 20)
)
def test_merged_shortlists_hold_exactly_the_rows_below_their_cutoff(blocks, room):
    lists = [Shortlist(25.0), Shortlist(25.0)]
    for place, block in enumerate(blocks):
        keys = np.array(block, float)
        lists[place % 2].offer(Points(keys[:, None], np.ones(len(keys))), keys, room)
        assert lists[place % 2].size <= room
    merged, offered = lists[0] + lists[1], np.sort(np.concatenate(blocks).astype(float))
    assert_array_equal(np.sort(merged.points(1).rows.ravel()), offered[offered < merged.cutoff])
    assert merged.lowest_rejected == offered[offered >= merged.cutoff].min(initial=np.inf)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=50))
def test_the_shares_of_all_partitions_fit_the_room(sizes):
    shares = [Partition(0, len(sizes), sum(sizes)).share(1000, size) for size in sizes]
    assert sum(shares) <= 1000


def test_a_draw_is_unbiased_and_keeps_what_matters_most():
    rng = np.random.default_rng(0)
    values = np.append(rng.exponential(size=999), 5000)
    points = Points(values[:, None], np.ones(1000))
    draws = [draw(points, values + 1, 50, rng) for _ in range(400)]
    assert all(drawn.size == 50 and drawn.rows.max() == 5000 for drawn in draws)
    assert_allclose(np.mean([drawn.weights.sum() for drawn in draws]), 1000, rtol=0.03)


def test_packing_is_close_and_an_outlier_spoils_only_itself():
    rows = np.random.default_rng(0).normal(size=(3000, 200)) + 1e6
    rows[7] = 1e15
    blocks = pack(Points(rows, np.ones(3000)))
    errors = np.concatenate([block.unpack().rows for block in blocks]) - rows
    assert np.abs(np.delete(errors, 7, axis=0)).max() < 0.03
    assert_allclose(blocks[-1].noise, (errors[-len(blocks[-1].weights) :] ** 2).sum(), rtol=0.05)
