"""configs/auto.py, and settings that belong to one architecture."""

import pytest
from synthetic import tiny_task

from ncgt_jax import Config, NcgtError, fit, from_frames, load, load_config
from ncgt_jax.config.registry import CONTEXT_TRANSFORMER_ONLY
from ncgt_jax.config.schema import SETTINGS
from ncgt_jax.config.variants import Variant
from ncgt_jax.learners.train import Train


def models(settings):
    return [variant.model for variant in load_config("auto").updated(settings).variants()]


def test_it_has_at_most_four_candidates_each_with_a_name_and_a_sentence(tiny_graph, caplog):
    config = load_config("auto")
    variants = [Variant.parse(text) for text in config.variants().values()]
    assert 1 < len({each.name for each in variants}) == len(variants) <= 4
    assert all(each.name and each.about.endswith(".") for each in variants)
    assert {each.architecture for each in models({})} == {"graph_bert", "context_transformer"}
    assert len(Train(tiny_graph, config).configs) == len(variants) and "ignores" not in caplog.text


@pytest.mark.parametrize("architecture", ["context_transformer", "graph_bert", "gcn"])
def test_a_given_architecture_is_the_only_one_tried(architecture):
    found = models({"model.architecture": architecture})
    assert {each.architecture for each in found} == {architecture}


def test_the_controls_hold_in_every_candidate_that_has_them():
    assert [each.layers for each in models({"model.layers": 0})] == [0] * 3
    found = models({"model.use_edges": False})
    assert {each.use_edges for each in found if each.reads("model.use_edges")} == {False}
    (alone,) = models({"model": {"architecture": "context_transformer", "use_edges": False}})
    assert not alone.use_edges


def test_it_blends_trees_and_both_architectures_on_a_number(tmp_path):
    nodes, edges, _ = tiny_task("regression")
    small = {"context.k": 4, "model": {"layers": 1, "hidden_size": 8}, "train.epochs": 6}
    config = load_config("auto").updated(small)
    model = fit(from_frames(nodes, edges), config, workdir=tmp_path)
    results = model._run.results
    # Consistency needs classes.
    assert [each["name"] for each in results["variants"]] == [
        "trees",
        "transformer",
        "key features",
    ]
    assert sum(each["weight"] for each in results["variants"]) == pytest.approx(1, abs=0.01)
    assert results["val_rmse"]["mean"] < 1.05 * min(each["score"] for each in results["variants"])
    assert results["guessing"]["is_beaten"] and model.config.task.kind == "regression"
    assert load(tmp_path).predict().equals(model.predict())


@pytest.mark.parametrize(
    ("architecture", "setting", "is_ignored"),
    [
        ("mlp", {"context.k": 3}, True),
        ("gcn", {"model.use_labels": True}, True),
        ("context_transformer", {"model.residual": "none"}, True),
        ("context_transformer", {"context.k": 3}, False),
        ("graph_bert", {"model.residual": "none"}, False),
        ("mlp", {"model.dropout": 0.1}, False),
    ],
)
def test_an_ignored_setting_is_named(tiny_graph, architecture, setting, is_ignored, caplog):
    Train(tiny_graph, Config().updated(setting | {"model.architecture": architecture}))
    assert (
        caplog.messages
        == [f"Warning: {architecture} ignores {name}." for name in setting] * is_ignored
    )


@pytest.mark.parametrize("name", CONTEXT_TRANSFORMER_ONLY)
@pytest.mark.parametrize("architecture", ["graph_bert", "mlp"])
def test_a_setting_of_the_context_transformer_is_refused_elsewhere(name, architecture):
    default = SETTINGS[name].default
    value = not default if isinstance(default, bool) else default + 0.5
    with pytest.raises(NcgtError, match=f"{name} needs model.architecture=context_transformer"):
        Config().updated({"model.architecture": architecture, name: value})
