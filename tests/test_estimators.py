import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import synthetic
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate

from ncgt_jax import Config, NcgtError, NodeClassifier, NodeRegressor, from_frames

NODES, EDGES = synthetic.tiny_tables(120)
MLP = {
    "model": {"architecture": "mlp", "hidden_size": 8, "dropout": 0.0},
    "train": {"epochs": 40, "learning_rate": 0.03},
}
READS_LABELS = Config().updated(
    synthetic.TINY_SETTINGS | {"model.use_labels": True, "train.num_seeds": 1}
)


@pytest.fixture(scope="module")
def graph():
    return from_frames(NODES, EDGES)


def test_a_classifier_is_cross_validated_and_answers_in_the_types_of_y(graph):
    y = np.where(NODES.x0 > 0.4, 7, -1)
    scores = cross_validate(
        NodeClassifier(graph, MLP),
        NODES[["id"]],
        y,
        cv=KFold(2),
        scoring=["accuracy", "roc_auc"],
        return_estimator=True,
        error_score="raise",
    )
    assert scores["test_accuracy"].mean() > 0.8 and scores["test_roc_auc"].mean() > 0.9
    fitted, ids = scores["estimator"][0], ["n9", "007", "n9", *NODES.id]
    labels, probabilities = fitted.predict(ids), fitted.predict_proba(ids)
    assert fitted.classes_.tolist() == [-1, 7] and labels.dtype == y.dtype
    assert np.array_equal(labels, fitted.classes_[probabilities.argmax(1)])
    assert np.array_equal(probabilities[:3], probabilities[[12, 4, 12]])


def test_a_regressor_is_cross_validated_and_tuned(graph):
    y, folds = 100 + 10 * (NODES.x1 + NODES.x2), KFold(2)
    assert cross_val_score(NodeRegressor(graph, MLP), NODES.id, y, cv=folds).min() > 0.8
    idle = MLP | {"train.learning_rate": 0.0}
    search = GridSearchCV(NodeRegressor(graph), {"config": [idle, MLP]}, cv=folds)
    assert search.fit(NODES.id, y).best_index_ == 1


def test_only_the_given_targets_are_seen(graph):
    other = from_frames(NODES.assign(label=NODES.x0, split="train"), EDGES)
    ids, y = NODES.id[:60], NODES.label[:60]
    ours, theirs = (NodeClassifier(each, READS_LABELS).fit(ids, y) for each in (graph, other))
    assert np.array_equal(ours.predict_proba(NODES.id), theirs.predict_proba(NODES.id))
    seen = ours.model_.graph
    assert {seen.ids[row] for row in np.flatnonzero(seen.labels >= 0)} == set(ids)
    assert (len(seen.train), len(seen.val), len(seen.test)) == (48, 12, 0)


def test_a_clone_shares_the_graph_and_is_not_fitted(graph):
    twin = clone(NodeClassifier(graph, MLP))
    assert twin.graph is graph and twin.config == MLP and twin.config is not MLP
    with pytest.raises(NotFittedError):
        twin.predict(["n5"])


@pytest.mark.parametrize(
    ("kind", "X", "y", "message"),
    [
        (NodeClassifier, np.ones((2, 3)), [0, 1], "X must hold node ids"),
        (NodeClassifier, ["n5", "nobody"], [0, 1], "such as 'nobody'"),
        (NodeClassifier, ["n5", "n6"], [0], "2 ids, and y has 1"),
        (NodeClassifier, ["n5", "n5"], [0, 1], "repeats ids 'n5'"),
        (NodeClassifier, ["n5", "n6"], pd.Series(["a", None]), "no target for ids 'n6'"),
        (NodeClassifier, ["n5", "n6"], [0.5, 1], "NodeRegressor"),
        (NodeRegressor, ["n5", "n6"], ["a", "b"], "finite numbers"),
        (NodeRegressor, ["n5", "n6"], [1, np.inf], "finite numbers"),
    ],
)
def test_faulty_samples(graph, kind, X, y, message):
    with pytest.raises(NcgtError, match=message):
        kind(graph, MLP).fit(X, y)


def test_the_package_exports_pretrain_and_loads_scikit_learn_only_for_estimators():
    program = """
import sys, ncgt_jax.pretrain, ncgt_jax.api
from ncgt_jax import from_pyg, pretrain
assert pretrain is ncgt_jax.api.pretrain
assert not {"sklearn", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_settings_are_nested_parameters(graph):
    estimator = NodeRegressor(graph, "quick")
    assert estimator.get_params()["config__train__learner"] == "trees"
    search = GridSearchCV(estimator, {"config__trees__rounds": [1, 40]}, cv=2)
    search.fit(NODES.id, NODES.x0 + NODES.x1)
    assert search.best_params_ == {"config__trees__rounds": 40} and estimator.config == "quick"
    assert search.best_estimator_.model_.config.trees.rounds == 40 and search.n_features_in_ == 1
    assert NodeRegressor(graph).set_params(**NodeRegressor(graph).get_params()).config == "auto"
    with pytest.raises(NcgtError, match=r"Did you mean 'trees\.rounds'"):
        estimator.set_params(config__trees__round=3)


@pytest.mark.parametrize("config", ["quick", MLP], ids=["trees", "network"])
def test_heavy_samples_pull_the_prediction(graph, config):
    y = np.random.default_rng(0).integers(2, size=len(NODES)).astype(float)
    means = [
        NodeRegressor(graph, config).fit(NODES.id, y, weights).predict(NODES.id).mean()
        for weights in (np.where(y, 1, 20), np.where(y, 20, 1))
    ]
    assert means[0] < 0.25 and means[1] > 0.75


def test_a_sample_without_weight_is_left_out(graph):
    y, estimator = np.where(NODES.x0 > 0.4, "a", "b"), NodeClassifier(graph, "quick")
    weighed = clone(estimator).fit(NODES.id, y, sample_weight=np.arange(len(y)) < 90)
    alone = clone(estimator).fit(NODES.id[:90], y[:90])
    np.testing.assert_equal(weighed.predict_proba(NODES.id), alone.predict_proba(NODES.id))
    with pytest.raises(NcgtError, match="sample_weight must be 120 numbers"):
        estimator.fit(NODES.id, y, [1, 2])
