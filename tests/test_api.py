import dataclasses
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import synthetic
from scipy.special import softmax
from setups import outputs_of

import ncgt_jax
from ncgt_jax import NcgtError, fit, from_frames, load
from ncgt_jax.analysis.report.gather import run_report
from ncgt_jax.analysis.report.page import write_page
from ncgt_jax.graph.related import as_later
from ncgt_jax.learners.stored import open_run
from ncgt_jax.selector.selection import ContextBuilder


@pytest.fixture(scope="module")
def model(tiny_run):
    return load(tiny_run)


def test_probabilities_are_the_mean_over_seeds(model, tiny_run):
    run, table = open_run(tiny_run), model.predict()
    outputs = outputs_of(run, np.arange(97))
    mean = softmax(outputs.logits, axis=2).mean(0)
    expected = softmax(np.log(mean) / run.calibration["temperature"], axis=1)
    np.testing.assert_allclose(table.filter(like="p_"), expected, atol=1e-6)
    np.testing.assert_allclose(table.confidence, expected.max(1), atol=1e-6)
    assert list(table.label) == [model.graph.class_names[best] for best in expected.argmax(1)]


def test_some_ids_come_back_in_the_order_asked(model):
    ids = ["n50", "007", "n50", "NA"]
    rows = [model.graph.ids.index(name) for name in ids]
    assert list(model.predict(ids).id) == ids
    np.testing.assert_allclose(model.embed(ids), model.embed()[rows], atol=1e-5)
    with pytest.raises(NcgtError, match=r"not nodes of the graph: 1, such as '7'"):
        model.predict(7)


def test_the_order_of_rows_and_columns_changes_nothing(model):
    nodes, edges = (table.sample(frac=1, random_state=0) for table in synthetic.tiny_tables())
    shuffled = from_frames(nodes[nodes.columns[::-1]], edges, like=model.graph)
    assert model.predict(graph=shuffled).equals(model.predict())


def test_a_changed_graph_costs_only_the_nodes_asked_about(model, monkeypatch):
    nodes, edges = synthetic.tiny_tables()
    changed, asked, build = (
        from_frames(nodes, edges[20:], like=model.graph),
        [],
        ContextBuilder.build,
    )

    def counting(self, rows, cache):
        asked.append(len(rows))
        return build(self, rows, cache)

    monkeypatch.setattr(ContextBuilder, "build", counting)
    some, whole = model.predict(["n3", "n4"], graph=changed), model.predict(graph=changed)
    assert asked == [2, 97] and not whole.equals(model.predict())
    np.testing.assert_allclose(
        some.confidence, whole.set_index("id").confidence[some.id], atol=1e-6
    )


@pytest.mark.parametrize("recipe", [synthetic.RECIPE_SETTINGS, synthetic.PROPAGATED_SETTINGS])
def test_a_changed_graph_keeps_the_scaling_and_labels_of_training(
    tiny_graph, tiny_config, recipe, tmp_path
):
    fit(tiny_graph, tiny_config.updated(recipe), workdir=tmp_path)
    model, (nodes, edges) = load(tmp_path), synthetic.tiny_tables()
    outlier = nodes[:1].assign(id="0", x0=1e4)
    grown = from_frames(pd.concat([nodes, outlier]).drop(columns="label"), edges, like=model.graph)
    found = model.predict(model.graph.ids, graph=grown)
    np.testing.assert_allclose(found.confidence, model.predict().confidence, atol=1e-5)
    assert np.isfinite(model.predict(["0"], graph=grown).confidence[0])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("changes", ["features", "edges", "both"])
def test_labels_follow_ids_unless_the_graph_is_another(tiny_graph, form, changes, caplog):
    renamed, *kept = tiny_graph.train
    ids = tuple("new" if row == renamed else name for row, name in enumerate(tiny_graph.ids))
    links = tiny_graph.adjacency.toarray()[::-1, ::-1]
    changed = dataclasses.replace(
        tiny_graph,
        features=form(tiny_graph.features[::-1] + (changes != "edges")),
        adjacency=sp.csr_array(np.roll(links, changes != "features")),
        ids=ids[::-1],
    )
    expected = np.arange(0) if changes == "both" else kept
    later = as_later(changed.changed(labels=np.full(97, -1, np.int32)), tiny_graph, False)
    here, there = later.train, later.origins[later.train]
    np.testing.assert_equal([np.sort(there), 96 - here], [expected, there])
    assert ("taken for other nodes" in caplog.text) == (changes == "both")


def test_new_edges_cost_no_label_where_features_are_degrees():
    nodes, edges = synthetic.tiny_tables()
    graph = from_frames(nodes := nodes[["id", "label", "split"]], edges)
    more = pd.DataFrame({"source": "new", "target": nodes.id[:40]})
    grown = from_frames(
        pd.concat([nodes, more[:1].source.to_frame("id")]), pd.concat([edges, more]), like=graph
    )
    later = as_later(grown, graph, True)
    np.testing.assert_equal(later.origins[later.train], graph.train)


def test_features_encoded_afresh_are_refused(model):
    nodes, edges = synthetic.tiny_tables()
    with pytest.raises(NcgtError, match=r"like=model.graph"):
        model.predict(graph=from_frames(nodes.assign(x0=nodes.x0 * 2), edges))


def test_losing_the_edge_weights_is_refused(model, tiny_config):
    weighted = dataclasses.replace(model.graph, adjacency=model.graph.adjacency * 2)
    trained = fit(weighted, tiny_config)
    assert len(trained.predict(["n3"], graph=weighted.changed(notes=()))) == 1
    with pytest.raises(NcgtError, match="trained with edge weights"):
        trained.predict(["n3"], graph=model.graph)


def test_an_explanation_adds_up(model, tiny_run):
    explanation, graph, run = model.explain("n50"), model.graph, open_run(tiny_run)
    context, row = explanation.context, graph.ids.index("n50")
    assert explanation.label == model.predict(["n50"]).label[0]
    assert context.id[0] == "n50" and context.hop[0] == 0 and len(context) == 5
    assert context.attention.sum() == pytest.approx(1, abs=1e-5)

    members = [graph.ids.index(name) for name in context.id]
    unit = graph.features / np.linalg.norm(graph.features, axis=1, keepdims=True)
    np.testing.assert_allclose(context.similarity, unit[members] @ unit[row], atol=1e-5)
    links = graph.undirected.toarray()
    scale = links.sum(0).clip(min=1) ** -0.5
    intimacy = 0.15 * np.linalg.inv(np.eye(97) - 0.85 * scale[:, None] * links * scale)
    np.testing.assert_allclose(context.pagerank, intimacy[row, members], atol=1e-5)

    models, winner = (
        [b.weights for b in run.predictor.best.values()],
        graph.class_names.index(explanation.label),
    )
    outputs = outputs_of(run, [row])
    from_encoder = [
        (embedding[0] @ weights["head/kernel"] + weights["head/bias"])[winner]
        for embedding, weights in zip(outputs.embedding, models, strict=True)
    ]
    assert explanation.encoder_logit == pytest.approx(np.mean(from_encoder), abs=1e-4)
    total = explanation.encoder_logit + explanation.residual_logit
    assert total == pytest.approx(outputs.logits[:, 0, winner].mean(), abs=1e-4)


def test_a_researchers_selector_is_supplied_again(tiny_config, tmp_path):
    def third_next(graph, rows, k):
        nodes = (rows[:, None] + 3 * np.arange(1, k + 1)) % graph.num_nodes
        return nodes, np.ones(nodes.shape), np.ones(nodes.shape, bool)

    nodes, edges = synthetic.tiny_tables()
    nodes.loc[nodes.id == "n50", ["label", "split"]] = None
    trained = fit(from_frames(nodes, edges), tiny_config, workdir=tmp_path, selector=third_next)
    assert list(trained.explain("n50").context.id) == ["n50", "n53", "n56", "n59", "n62"]
    assert load(tmp_path, selector=third_next).predict().equals(trained.predict())
    assert load(tmp_path).evaluate() == trained.evaluate()
    edited = ncgt_jax.Selector(lambda graph, rows, k: third_next(graph, rows + 1, k), "third_next")
    with pytest.raises(NcgtError, match=r"does not give .* contexts"):
        fit(trained.graph, tiny_config, workdir=tmp_path, selector=edited)
    with pytest.raises(NcgtError, match="own selector, 'third_next'"):
        load(tmp_path).predict(["n50"])


def test_the_report_stands_alone_and_users_text_stays_text(tiny_run, tmp_path):
    report = run_report((model := load(tiny_run))._run, model._findings())
    ids = list(report.graph.ids)
    ids[report.predictions.sample.rows[report.predictions.mistakes[0]]] = "=1+1<i>"
    report = dataclasses.replace(report, graph=report.graph.changed(ids=tuple(ids)))
    write_page(tmp_path / "report.html", report)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert "=1+1&lt;i&gt;" in page and "猫" in page
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )


GLOBAL_STATE = """
import logging, os, signal, sys, warnings, jax, numpy
from absl import flags
def state():
    return {
        "jax": dict(jax.config.values),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "logging": (logging.root.level, list(logging.root.handlers)),
        "warnings": warnings.showwarning,
        "environment": {k: v for k, v in os.environ.items() if k.startswith(("XLA", "JAX"))},
        "flags": (flags.FLAGS.is_parsed(), "config" in flags.FLAGS),
        "random": numpy.random.get_state()[1].tolist(),
    }
def unchanged(stage):
    after = state()
    assert after == before, (stage, [name for name in before if after[name] != before[name]])
import flax, optax
before, traced = state(), []
callers_own = jax.jit(lambda value: traced.append(value) or value + 1)
callers_own(1)
from ncgt_jax import *
import ncgt_jax.train
unchanged("import")
config = load_config(sys.argv[1]).updated({"train.epochs": 1, "model.architecture": "mlp"})
fit(load_graph(config.data), config, workdir="run")
unchanged("fit")
load("run").predict()
unchanged("load")
callers_own(1)
assert len(traced) == 1
"""


def test_importing_fitting_and_loading_change_nothing_global(tiny_files, tmp_path):
    command = [sys.executable, "-c", GLOBAL_STATE, tiny_files / "tiny.py", "--unknown_flag"]
    subprocess.run(command, check=True, cwd=tmp_path)
    assert all(getattr(ncgt_jax, name) for name in ncgt_jax.__all__)
