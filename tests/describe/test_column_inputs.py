"""Columns as the context transformer is given them."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ncgt_jax import from_arrays, from_frames
from ncgt_jax.describe.columns import MOST_NARROW, encode_columns
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.quantiles import fit_knots, normal_scores

NODES = 500
seeds = st.integers(0, 2**32 - 1)


def scored(values):
    return normal_scores(values[:, None], fit_knots(values[:, None]))[:, 0]


def table(like=None, **columns):
    nodes = pd.DataFrame({"id": [f"n{row:03}" for row in range(NODES)]} | columns)
    return from_frames(nodes, [], like=like)


def draws(seed=0):
    return np.random.default_rng(seed).normal(size=NODES)


@given(seeds, st.sampled_from([np.exp, np.sinh, np.cbrt, lambda x: 1e9 * x - 5]))
def test_normal_scores_go_by_rank_alone(seed, monotone):
    values = draws(seed)
    found = scored(monotone(values))
    # They are exact at the knots, which are an eighth of a deviation apart.
    np.testing.assert_allclose(found, scored(values), atol=0.125)
    by_rank = stats.norm.ppf((stats.rankdata(values) - 0.5) / NODES)
    np.testing.assert_allclose(found[abs(by_rank) < 2], by_rank[abs(by_rank) < 2], atol=0.15)
    assert (np.diff(found[values.argsort()]) >= 0).all()


def test_equal_values_share_their_middle_rank():
    values = np.repeat([0.0, 1.0, 7.0], [300, 100, 100])
    expected = stats.norm.ppf(np.repeat([0.3, 0.7, 0.9], [300, 100, 100]))
    np.testing.assert_allclose(scored(values), expected, atol=0.125)
    assert not scored(np.full(9, 3.0)).any() and not scored(np.full(9, np.nan)).any()


def test_an_outlier_in_a_table_barely_moves_the_other_nodes():
    clean = draws()
    spoilt = np.where(clean == clean.max(), 1e12, clean)
    expected, found = (encode_columns(table(x=each), Fitted()) for each in (clean, spoilt))
    assert found.binned.std() > 0.9
    np.testing.assert_allclose(found.binned, expected.binned, atol=0.05)


def test_a_gap_gets_a_flag_and_no_rank():
    is_gap = np.arange(NODES) % 10 == 0
    found = encode_columns(table(x=np.where(is_gap, np.nan, draws()), y=draws(1)), Fitted())
    np.testing.assert_array_equal(found.plain, is_gap[:, None])
    assert found.binned.shape == (NODES, 2) and not found.binned[is_gap, 0].any()
    np.testing.assert_allclose(found.binned[~is_gap, 0], scored(draws()[~is_gap]), atol=1e-4)


def test_flags_and_categories_get_no_bins():
    graph = table(
        x=draws(), flag=1 * (draws(1) > 0), town=np.array(list("abcd"))[np.arange(NODES) % 4]
    )
    found = encode_columns(graph, Fitted())
    assert found.binned.shape[1] == 1 and found.plain.shape[1] == 5 and found.wide is None


def test_a_changed_graph_is_ranked_among_the_training_graphs_values():
    graph, fitted = table(x=draws()), Fitted()
    expected = encode_columns(graph, fitted)
    changed = np.r_[draws()[:100], np.full(NODES - 101, 1e6), np.nan]
    found = encode_columns(table(graph, x=changed), fitted)
    np.testing.assert_array_equal(found.binned[:100], expected.binned[:100])
    assert (found.binned[100:-1] == expected.binned.max()).all() and found.binned[-1] == 0
    assert found.plain.shape == expected.plain.shape


def test_wide_features_stay_sparse_beside_a_tables_numbers():
    words = sp.random_array((NODES, 3000), density=0.004, format="csr", rng=0)
    nodes = pd.DataFrame({"id": [f"n{row:03}" for row in range(NODES)], "x": draws()})
    found = encode_columns(from_frames(nodes, [], features=words), Fitted())
    assert sp.issparse(found.wide) and ((found.wide != 0) != (words != 0)).nnz == 0
    np.testing.assert_allclose((found.wide**2).sum(1), np.diff(words.indptr) > 0, atol=1e-5)
    np.testing.assert_allclose(found.binned[:, 0], scored(draws()), atol=1e-4)
    assert max(found.plain.shape[1], found.summary.shape[1]) <= 2 * MOST_NARROW


def test_many_dense_columns_get_no_bins_and_a_short_summary():
    vectors = np.random.default_rng(0).normal(size=(NODES, 3 * MOST_NARROW))
    found = encode_columns(from_arrays([(0, 1)], vectors), Fitted())
    assert found.wide is None and not found.binned.size and found.plain.shape == vectors.shape
    assert found.summary.shape[1] <= MOST_NARROW and 0.9 < found.summary.std() < 1.1
