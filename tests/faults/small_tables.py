"""Small tables, and short ways to look at the graphs that they give."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from ncgt_jax import NcgtError, from_frames
from ncgt_jax.links.pairs import pairs_of

CASES = Path(__file__).parents[1] / "data" / "cases"
MLP = {"model.architecture": "mlp", "model.hidden_size": 8, "train.epochs": 2, "train.num_seeds": 1}
SIZE = 60
IDS = [f"n{number:02}" for number in range(SIZE)]
RING = pd.DataFrame({"source": IDS, "target": np.roll(IDS, 1)})


def case(number, name):
    return next(CASES.glob(f"{number}-*")) / name


def of_case(number, nodes="nodes.csv", **settings):
    nodes = case(number, nodes) if isinstance(nodes, str) else nodes
    return from_frames(nodes, case(number, "edges.csv"), **settings)


def repeated(values, size=SIZE):
    return [values[row % len(values)] for row in range(size)]


def nodes_with(**columns):
    """Short lists are repeated. The labels are random."""
    random = np.random.default_rng(0)
    usual = {"id": IDS, "z": random.normal(size=SIZE).round(2)}
    usual["label"] = random.choice(["a", "b"], SIZE)
    return pd.DataFrame(usual | {name: repeated(list(each)) for name, each in columns.items()})


def saved(table, name="table.csv", **options):
    table.to_csv(name, **{"index": False} | options)
    return name


def written(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def bipartite(users=40, items=25, count=200):
    """Distinct pairs, in which users and items both count from 1 and all occur."""
    random = np.random.default_rng(0)
    pairs = {(user, user % items) for user in range(users)}
    while len(pairs) < count:
        pairs.add((random.integers(users), random.integers(items)))
    return random.permutation(sorted(pairs)).T + 1


def one_way(nodes=40, count=150):
    """Distinct pairs of one kind of node, none of which is also given the other way round."""
    random = np.random.default_rng(0)
    pairs = random.permutation(np.column_stack(np.triu_indices(nodes, 1)))[:count]
    return random.permuted(pairs, axis=1).T


def spelt(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def sizes(graph):
    return graph.num_nodes, graph.adjacency.nnz


def kind_of(graph):
    return pairs_of(graph).kind


def dense(graph):
    return sp.csr_array(graph.features).toarray()


def source_of(graph, name):
    return next(source for source, _ in graph.sources if source.name == name)


def features_of(graph, name):
    return dense(graph)[:, next(places for each, places in graph.sources if each.name == name)]


def refusal(function, *arguments, **named):
    with pytest.raises(NcgtError) as caught:
        function(*arguments, **named)
    assert "\n" not in str(caught.value)
    return str(caught.value)
