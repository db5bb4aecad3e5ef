"""data.source=PATH, for each published form."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.reading import load_graph

SHARED = Path(__file__).parents[2].parent / "shared" / "data"
needs_shared = pytest.mark.usefixtures("shared")


def load(path, **settings):
    return load_graph(DataConfig(source=path, **settings))


@pytest.mark.parametrize("names", [("node", "link"), ("toy.content", "toy.cites")])
def test_linqs_files_keep_their_order_and_point_from_citing_to_cited(tmp_path, names):
    (tmp_path / names[0]).write_text("z 0.5 1 B\r\n007 2 -3 A\r\n7 1 1 B\r\n")
    (tmp_path / names[1]).write_text("z\t007\nz\t007\n7\tgone\n")
    graph = load(tmp_path)
    assert graph.ids == ("z", "007", "7")
    assert graph.features.tolist() == [[0.5, 1], [2, -3], [1, 1]]
    assert graph.adjacency.toarray().tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 0]]
    assert graph.labels.tolist() == [1, 0, 1]
    assert "1 link to absent nodes: 'gone'" in graph.notes[0]


@pytest.mark.parametrize(
    ("node", "link", "message"),
    [
        ("a 1 A\na 2 B\n", "", "repeats 1 id: 'a'"),
        ("a 1 A\nb\n", "", "the node 'b' is not"),
        ("a 1 A\nb 1 2 B\n", "", "number of columns changed"),
        ("a 1 A\nb inf B\n", "", "1 infinite or NaN value, at ids 'b'"),
        ("a 1 A\nb 2 B\n", "a b c", "the link 'a b c' is not two ids"),
    ],
)
def test_faulty_linqs_files(tmp_path, node, link, message):
    (tmp_path / "node").write_text(node)
    (tmp_path / "link").write_text(link)
    with pytest.raises(NcgtError, match=message):
        load(tmp_path)


def test_a_planetoid_pickle_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "ind.toy.test.index").write_text("1\n")
    (tmp_path / "ind.toy.ally").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(NcgtError, match="not allowed"):
        load(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_ogb_folder(tmp_path):
    files = {
        "raw/num-node-list": "4",
        "raw/edge": "0,1\n3,1",
        "raw/node-feat": "1,0.5\n2,-1e-2\n3,1\n4,1",
        "raw/node-label": "1\n0\nnan\n1",
        "split/year/train": "1\n2",
        "split/year/valid": "3",
        "split/year/test": "0",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(f"{text}\n".encode()))
    graph = load(tmp_path)
    np.testing.assert_allclose(graph.features, [[1, 0.5], [2, -0.01], [3, 1], [4, 1]])
    assert np.argwhere(graph.adjacency.toarray()).tolist() == [[0, 1], [3, 1]]
    assert graph.labels.tolist() == [1, 0, -1, 1]
    assert [rows.tolist() for rows in (graph.train, graph.val, graph.test)] == [[1], [3], [0]]


def test_geom_gcn_rows_are_sorted_and_may_list_feature_numbers(tmp_path):
    (tmp_path / "out1_node_feature_label.txt").write_text(
        "node_id\tfeature(feature_amount:3)\tlabel\n1\t0,2\t0\n0\t1\t1\n"
    )
    (tmp_path / "out1_graph_edges.txt").write_text("node_id\tnode_id\n1\t0\n")
    graph = load(tmp_path)
    assert graph.features.tolist() == [[0, 1, 0], [1, 0, 1]]
    assert graph.labels.tolist() == [1, 0]


@needs_shared
def test_texas_split_can_be_chosen():
    graph = load(SHARED / "texas", split_index=7)
    with np.load(SHARED / "texas/texas_split_0.6_0.2_7.npz") as masks:
        assert np.array_equal(graph.val, np.flatnonzero(masks["val_mask"]))
    assert graph.features.shape == (183, 1703)
    with pytest.raises(NcgtError, match="has 10 splits"):
        load(SHARED / "texas", split_index=10)


@needs_shared
def test_heterophilous_npz():
    graph = load(SHARED / "npz/chameleon_filtered.npz", split_index=3)
    with np.load(SHARED / "npz/chameleon_filtered.npz") as arrays:
        assert np.array_equal(graph.features.toarray(), arrays["node_features"])
        assert np.array_equal(graph.test, np.flatnonzero(arrays["test_masks"][3]))
        assert graph.adjacency[tuple(arrays["edges"].T)].sum() == graph.adjacency.nnz


@needs_shared
def test_gnn_benchmark_npz_is_read_without_its_pickles_and_given_a_split():
    graph = load(SHARED / "npz/cora_ml.npz")
    assert (graph.features.shape, graph.adjacency.nnz) == ((2995, 2879), 8416)
    assert graph.ids[:2] == ("129558", "95225")
    assert (len(graph.train), len(graph.val), len(graph.test)) == (1797, 599, 599)


def test_unrecognised_and_ambiguous_paths(tmp_path):
    with pytest.raises(NcgtError, match="none of the published forms"):
        load(tmp_path)
    np.savez(tmp_path / "a.npz", other=[1])
    (tmp_path / "b.npz").write_text("not a zip file")
    with pytest.raises(NcgtError, match=r"several data sets.*'a\.npz', 'b\.npz'"):
        load(tmp_path)
    with pytest.raises(NcgtError, match="only 'other'"):
        load(tmp_path / "a.npz")
    with pytest.raises(NcgtError, match=r"b\.npz cannot be read"):
        load(tmp_path / "b.npz")
