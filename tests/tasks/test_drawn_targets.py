import numpy as np
import pandas as pd
from setups import used_columns

from ncgt_jax import Config, from_frames
from ncgt_jax.tasks.choosing import task_for


def graph_of(columns, **settings):
    nodes = pd.DataFrame(columns).rename_axis("id").reset_index()
    return from_frames(nodes, [(0, 1)], **settings)


def test_the_tail_of_rounded_prices_reaches_every_split():
    prices = np.random.default_rng(0).lognormal(5, 1, 3000).round()
    graph = graph_of({"label": prices})
    task, _ = task_for(graph, Config().updated({"task.kind": "regression"}))
    shares = [(prices[rows] > np.quantile(prices, 0.9)).mean() for rows in task.rows.values()]
    np.testing.assert_allclose(shares, 0.1, atol=0.035)


def test_codes_on_few_nodes_are_still_classes():
    assert len(graph_of({"label": np.arange(50) % 30}).class_names) == 30


def test_a_column_of_joined_labels_is_no_feature_of_their_own_columns():
    columns = {"a": [0, 1] * 6, "b": [1, 1, 0] * 4, "label": ["b", "a;b", ""] * 4, "x": range(12)}
    graph = graph_of(columns, label_columns=("a", "b"))
    assert used_columns(graph) == ["x"]
