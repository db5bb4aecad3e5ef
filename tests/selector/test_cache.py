import dataclasses
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from ncgt_jax import NcgtError, Selector, select_contexts
from ncgt_jax.errors import Interrupted


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NCGT_CACHE_DIR", str(tmp_path))
    return tmp_path / "contexts"


def next_nodes(graph, rows, k):
    nodes = (rows[:, None] + np.arange(1, k + 1)) % graph.num_nodes
    return nodes, np.ones(nodes.shape), np.ones(nodes.shape, bool)


def test_entries_follow_content_and_settings(tiny_graph, cache):
    copy = dataclasses.replace(tiny_graph, features=tiny_graph.features.copy())
    changed = dataclasses.replace(tiny_graph, features=tiny_graph.features + 1)
    for graph, k, entries in (tiny_graph, 3, 1), (copy, 3, 1), (copy, 4, 2), (changed, 3, 3):
        select_contexts(graph, {"k": k})
        assert len(list(cache.iterdir())) == entries


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:900] + b"\xff" + b[901:]])
def test_a_damaged_entry_is_rebuilt(tiny_graph, cache, damage):
    expected = tuple(select_contexts(tiny_graph))
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_equal(tuple(select_contexts(tiny_graph)), expected)
    np.testing.assert_equal(np.load(entry)["nodes"], expected[0])


def test_a_stop_signal_is_not_taken_for_damage(tiny_graph, cache, monkeypatch):
    select_contexts(tiny_graph)
    monkeypatch.setattr("ncgt_jax.selector.cache.read_arrays", mock.Mock(side_effect=Interrupted))
    with pytest.raises(Interrupted):
        select_contexts(tiny_graph)


def test_concurrent_writers_leave_one_whole_entry(tiny_graph, cache):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: select_contexts(tiny_graph).nodes, range(16)))
    (entry,) = cache.iterdir()
    assert all((nodes == np.load(entry)["nodes"]).all() for nodes in results)


def test_a_users_selector_is_cached_only_by_its_version(tiny_graph, cache):
    calls = []

    def counted(*arguments):
        calls.append(1)
        return next_nodes(*arguments)

    for version, expected_calls in (None, 1), (None, 2), (1, 3), (1, 3), (2, 4):
        contexts = select_contexts(tiny_graph, {"k": 2}, selector=Selector(counted, "n", version))
        assert len(calls) == expected_calls
        assert contexts.nodes[5].tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda nodes, *rest: nodes, r"must return \(nodes, scores, mask\)"),
        (lambda nodes, *rest: (nodes + 97, *rest), "node numbers from 0 to 96"),
    ],
)
def test_a_faulty_selector_is_named(tiny_graph, spoil, message):
    selector = Selector(lambda *arguments: spoil(*next_nodes(*arguments)), "mine")
    with pytest.raises(NcgtError, match=f"'mine'.*{message}"):
        select_contexts(tiny_graph, selector=selector)


def test_selection_imports_no_jax():
    program = (
        "import sys, ncgt_jax\n"
        "ncgt_jax.select_contexts(ncgt_jax.from_arrays([(0, 1), (1, 2), (2, 3)]))\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
