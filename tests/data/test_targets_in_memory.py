from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from ncgt_jax import NcgtError, from_arrays, from_pyg
from ncgt_jax.graph.targets import read_for

ENDS = np.array([[0, 1, 3], [1, 2, 1]])
X = np.arange(1, 11, dtype=np.float32).reshape(5, 2)
SETS = np.array([[1, 0], [1, 1], [np.nan, 1], [0, 0], [np.nan, np.nan]])
MASKS = {
    "train_mask": np.array([[1, 1, 0, 0, 0], [0, 1, 1, 0, 0]], bool).T,
    "val_mask": np.array([[0, 0, 1, 0, 0], [1, 0, 0, 0, 0]], bool).T,
    "test_mask": np.array([0, 0, 0, 1, 0], bool),
}


def data(**fields):
    return SimpleNamespace(**{"edge_index": ENDS, "x": X, "num_nodes": 5} | fields)


@pytest.mark.parametrize(
    ("labels", "is_kept"),
    [
        ([-1, 0, 1, 2, 0], False),
        ([-1.0, 0, 1, np.nan, 0], False),
        ([-1.0, 0.5, 1, np.nan, 2], True),
        ([-1, -7, 1, 12, 2], True),
    ],
)
def test_minus_one_is_no_label_only_among_class_codes(labels, is_kept):
    first = read_for(from_arrays(ENDS, X, labels), "regression").targets.values[0, 0]
    assert first == -1 if is_kept else np.isnan(first)


def test_a_matrix_is_sets_of_labels():
    graph = from_arrays(ENDS, X, SETS[::-1], ids=[4, 3, 2, 1, 0], train=[0, 1, 2])
    assert graph.targets[:2] == ("label_sets", ("0", "1")) and graph.num_features == 2
    np.testing.assert_array_equal(graph.targets.values, SETS)
    assert graph.train.tolist() == [2, 3]
    named = from_arrays(ENDS, X, pd.DataFrame(SETS, columns=["b", "a"]).astype("boolean"))
    assert named.targets.names == ("b", "a")
    np.testing.assert_array_equal(named.targets.values, SETS)
    sparse = from_arrays(ENDS, X, sp.csr_array(SETS == 1))
    np.testing.assert_array_equal(sparse.targets.values, SETS == 1)
    assert from_arrays(ENDS, X, SETS, like=named).fingerprint == named.fingerprint


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (SETS * 3, "0, 1, and NaN for unknown, not"),
        (np.ones((5, 2, 2)), r"shape \(5, 2, 2\)"),
        (SETS[:4], "labels has 4"),
        (pd.DataFrame(SETS, columns=["a", "Split"]), "other than id and split"),
    ],
)
def test_faulty_matrices(labels, message):
    with pytest.raises(NcgtError, match=message):
        from_arrays(ENDS, X, labels)


def test_pyg_data_is_read_as_its_arrays_are():
    y, weights = np.array([0, 1, 0, 1, -1]), np.array([1.0, 2, 3])
    graph = from_pyg(data(y=y[:, None], edge_weight=weights, **MASKS), split_index=1)
    same = from_arrays(ENDS, X, y, weights=weights, train=[1, 2], val=[0], test=[3])
    assert graph.fingerprint == same.fingerprint
    replaced = from_pyg(data(y=y, **MASKS), list("abbab"), train=[0, 4])
    assert replaced.class_names == ("a", "b") and replaced.train.tolist() == [0, 4]
    assert not len(replaced.test)
    two = from_pyg(data(edge_index=np.array([[0, 1], [2, 3]]), x=None))
    assert np.argwhere(two.adjacency.toarray()).tolist() == [[0, 2], [1, 3]] and two.num_nodes == 5


def test_the_type_of_y_decides_the_task():
    numbers = np.array([-1, 2, 2, np.nan, 5])
    graph = from_pyg(data(y=numbers))
    np.testing.assert_array_equal(graph.targets.values[:, 0], numbers)
    assert not graph.class_names and "as a class" not in " ".join(graph.notes)
    assert from_pyg(data(y=np.array([0.0, 1, 1, 0, 1]))).class_names == ("0", "1")
    assert from_pyg(data(y=SETS)).targets.kind == "label_sets"


@pytest.mark.parametrize(
    ("given", "split_index", "message"),
    [
        ([data()], 0, r"dataset\[0\]"),
        (data(num_graphs=3), 0, "holds 3 graphs"),
        (data(**MASKS), 2, "train_mask has 2 splits"),
        (data(**MASKS), -1, "at least 0"),
        (data(), 1, "no splits to choose among"),
    ],
)
def test_faulty_pyg_data(given, split_index, message):
    with pytest.raises(NcgtError, match=message):
        from_pyg(given, split_index=split_index)


@pytest.mark.filterwarnings("ignore")
def test_real_tensors():
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    y, x = np.array([0, 1, 0, 1, 1]), torch.tensor(X)
    fields = {name: torch.tensor(each) for name, each in (MASKS | {"y": y}).items()}
    same = from_arrays(ENDS, X, y, train=[0, 1], val=[2], test=[3])
    for features in x.clone().requires_grad_(), x.bfloat16(), x.to_sparse_csr():
        graph = from_pyg(pyg.Data(features, torch.tensor(ENDS), **fields))
        assert graph.fingerprint == same.fingerprint
    with pytest.raises(NcgtError, match="to_homogeneous"):
        from_pyg(pyg.HeteroData())
