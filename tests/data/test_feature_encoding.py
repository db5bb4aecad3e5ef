"""Which columns become features, how, and the drawn split."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from setups import used_columns
from sklearn.feature_extraction.text import TfidfVectorizer

from ncgt_jax import from_arrays, from_frames, from_networkx
from ncgt_jax.errors import NcgtError

TEXTS = ["the cat sat on the mat", "the dog ate", "", "Cat and\nDOG"]


@pytest.fixture
def people():
    rng, count = np.random.default_rng(0), 300
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "label": rng.integers(3, size=count),
            "age": rng.integers(20, 60, count),
            "account": rng.permutation(count) * 17,
            "income": rng.permutation(count) * 1.0,
            "name": [f"person {n}" for n in range(count)],
            "street": [f"street {n % 150}" for n in range(count)],
            "member": rng.random(count) < 0.5,
            "planet": "Earth",
            "born": pd.Timestamp("2000-01-01"),
        }
    )


def used(graph):
    return used_columns(graph)


def test_id_like_and_unusable_columns_are_left_out_with_a_note(people):
    graph = from_frames(people, [])
    assert used(graph) == ["age", "income", "member"]
    for name in "account", "name", "street", "planet", "born":
        assert any("left out" in note and repr(name) in note for note in graph.notes)
    scaled = (people.age - people.age.mean()) / people.age.std(ddof=0)
    np.testing.assert_allclose(graph.features[:, 0], scaled, atol=1e-6)
    assert np.array_equal(graph.features[:, 2], people.member)


SCATTERED = np.random.default_rng(0).choice(10**6, 200, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("amount_cents", SCATTERED, True),
        ("paid", SCATTERED, True),
        ("number_of_views", SCATTERED, True),
        ("user_id", SCATTERED, False),
        ("userId", SCATTERED, False),
        ("Order No.", SCATTERED, False),
        ("row", 5000 + np.argsort(SCATTERED) * 5 // 4, False),
    ],
)
def test_distinct_integers_are_ids_only_by_name_or_in_a_run(name, values, is_used):
    graph = from_frames({"id": np.arange(200), name: values}, [])
    assert used(graph) == [name] * is_used


def test_lists_override_the_choice(people):
    graph = from_frames(
        people,
        [],
        include_columns=("account", "street"),
        exclude_columns=("Income",),
        categorical_columns=("age",),
    )
    assert used(graph) == ["account", "age", "member", "street"]
    assert graph.num_features == 1 + people.age.nunique() + 1 + 150


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_column": "age", "include_columns": ("age",)}, "'age' cannot be in"),
        ({"label_column": "age", "text_columns": ("age",)}, "has the role target"),
        ({"exclude_columns": ("agee",)}, "Did you mean 'age'"),
        ({"label_colum": "age"}, "Did you mean 'label_column'"),
        ({"val_fraction": 0.5, "test_fraction": 0.5}, "no nodes to train on"),
    ],
)
def test_contradictory_settings(people, settings, message):
    with pytest.raises(NcgtError, match=message):
        from_frames(people, [], **settings)


def test_amounts_as_the_label_column_are_a_target_and_no_feature(people):
    graph = from_frames(people, [], label_column="income")
    assert graph.targets.names == ("income",) and "income" not in used(graph)


def test_shuffling_rows_and_columns_changes_nothing(people):
    rng = np.random.default_rng(1)
    edges = pd.DataFrame(rng.integers(9, size=(900, 2)), columns=["from", "to"])
    edges["weight"] = rng.random(900)
    shuffled = [frame.sample(frac=1, random_state=2).iloc[:, ::-1] for frame in (people, edges)]
    first, second = (from_frames(*f, text_columns=("street",)) for f in ((people, edges), shuffled))
    assert (first.fingerprint, first.encoding) == (second.fingerprint, second.encoding)


def test_tfidf_equals_scikit_learns():
    graph = from_frames({"id": [0, 1, 2, 3], "body": TEXTS}, [], text_columns="body")
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(TEXTS).toarray()
    np.testing.assert_allclose(graph.features, expected, rtol=1e-6)


def test_structural_features_are_degrees():
    network = nx.gnm_random_graph(30, 50, seed=0, directed=True)
    network.add_node(30)
    plain = network.to_undirected()
    around = [[plain.degree[other] for other in plain[node]] or [0] for node in network]
    expected = [
        [plain.degree[n], network.out_degree[n], network.in_degree[n], np.mean(d), max(d)]
        for n, d in enumerate(around)
    ]
    logarithms = from_networkx(network).features.toarray()[:, -5:]
    np.testing.assert_allclose(2 ** (12 * logarithms) - 1, expected, rtol=1e-4)


def test_drawn_splits_are_stratified_and_seeded():
    labels = np.repeat([0, 1, -1, 2], [100, 50, 500, 1])
    graph = from_arrays([], labels=labels, val_fraction=0.1, test_fraction=0.3)
    counts = [np.bincount(labels[rows]).tolist() for rows in (graph.train, graph.val, graph.test)]
    assert counts == [[60, 30, 1], [10, 5], [30, 15]]
    first, again, other = (from_arrays([], labels=labels, split_seed=s).val for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_tiny_classes_are_all_trained_on_and_still_fill_the_other_splits():
    graph = from_arrays([], labels=np.repeat(np.arange(10), 2))
    assert set(graph.labels[graph.train]) == set(range(10))
    assert (len(graph.val), len(graph.test)) == (4, 4)


def test_a_graph_needs_no_labels():
    graph = from_frames({"id": ["a", "b"]}, [("a", "b")])
    assert (graph.class_names, graph.labels.tolist(), len(graph.train)) == ((), [-1, -1], 0)
