import json
import logging

import numpy as np
import pytest
from synthetic import RECIPE_SETTINGS

from ncgt_jax import Config, Model, NcgtError, fit, load, load_config
from ncgt_jax.analysis.scores import summary_lines
from ncgt_jax.errors import Interrupted
from ncgt_jax.learners.pretrain import Pretrain
from ncgt_jax.learners.train import Train
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.training.loop import Loop

GOOD = "train.learning_rate=0.03 train.weight_decay=0.001"


@pytest.fixture
def config(tiny_config):
    """Of its four variants, one diverges and two learn nothing."""
    alternatives = ["train.learning_rate=1e30", GOOD, "train.learning_rate=1e-9"]
    return tiny_config.updated({"train": {"learning_rate": 0.0, "alternatives": alternatives}})


@pytest.fixture
def plain(tiny_config):
    return tiny_config.updated({"train.weight_decay": 0.001})


@pytest.mark.parametrize("metric", ["accuracy", "loss"])
def test_the_result_is_that_of_the_best_variant_alone(tiny_graph, config, plain, metric, tmp_path):
    by = {"train.select_by": metric}
    expected = fit(tiny_graph, plain.updated(by))
    stored = fit(tiny_graph, config.updated(by), workdir=tmp_path)
    for found in fit(tiny_graph, config.updated(by)), stored, load(tmp_path):
        assert found.config == expected.config and found.history == expected.history
        assert found.predict().equals(expected.predict())
    variants = json.loads((tmp_path / "results.json").read_text())["variants"]
    assert [each["changes"] for each in variants if each["kept"]] == [GOOD]
    scores = [each["score"] for each in variants if each["metric"] == metric]
    assert len(scores) == 4 and scores[1] is None
    assert scores[2] == pytest.approx(expected.evaluate()[f"val_{metric}"]["per_seed"][0], abs=1e-5)


@pytest.mark.parametrize("finished", [1, 3])
def test_a_stopped_comparison_goes_on(tiny_graph, config, finished, tmp_path, monkeypatch):
    expected, trained = fit(tiny_graph, config, workdir=tmp_path / "whole"), []

    def count_and_stop_once(*given, run=Loop.run, **named):
        trained.append(given)
        if len(trained) == finished + 1:
            raise Interrupted("Stopped.")
        return run(*given, **named)

    monkeypatch.setattr(Loop, "run", count_and_stop_once)
    with pytest.raises(Interrupted):
        fit(tiny_graph, config, workdir=tmp_path / "stopped")
    with pytest.raises(NcgtError, match="still being compared"):
        load(tmp_path / "stopped")
    with pytest.raises(NcgtError, match="holds a different job"):
        fit(tiny_graph, config.updated({"train.epochs": 3}), workdir=tmp_path / "stopped")
    resumed = fit(tiny_graph, config, workdir=tmp_path / "stopped")
    assert len(trained) == 6  # Four variants, the one that was stopped, and the winner's seeds.
    assert resumed.history == expected.history and resumed._run.results == expected._run.results


def test_a_variant_in_progress_is_checkpointed(tiny_graph, config, tmp_path, monkeypatch, caplog):
    def save_and_stop(folder, snapshot, save=RunFolder.save):
        if snapshot.epochs_done == 2 and folder.path.name == "network-3":
            save(folder, snapshot)
            raise Interrupted("Stopped.")

    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr(RunFolder, "save", save_and_stop)
        fit(tiny_graph, config.updated({"runtime.checkpoint_seconds": 0}), workdir=tmp_path)
    with caplog.at_level(logging.INFO, "ncgt_jax"):
        resumed = fit(tiny_graph, config, workdir=tmp_path)
    assert "Resuming with 2 of 30" in caplog.text and not (tmp_path / "candidates").exists()
    assert resumed.history == fit(tiny_graph, config).history


def test_a_resumed_run_keeps_its_choice(tiny_graph, config, plain, tmp_path, monkeypatch, caplog):
    def save_and_stop(folder, snapshot, save=RunFolder.save):
        save(folder, snapshot)
        if folder.path == tmp_path:
            raise Interrupted("Stopped.")

    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr(RunFolder, "save", save_and_stop)
        fit(tiny_graph, config, workdir=tmp_path)
    caplog.clear()
    with caplog.at_level(logging.INFO):
        resumed = fit(tiny_graph, config, workdir=tmp_path)
    assert "Resuming with 30 of 60" in caplog.text and "Variant" not in caplog.text
    assert resumed.history == fit(tiny_graph, plain).history


def test_an_alternative_may_add_consistency(tiny_graph, tiny_config):
    config = tiny_config.updated(RECIPE_SETTINGS)
    unaided = {"consistency.weight": 0.0, "train.learning_rate": 0.0}
    unaided["train.alternatives"] = "consistency.weight=2 train.learning_rate=0.03"
    found = fit(tiny_graph, config.updated(unaided))
    np.testing.assert_equal(found._run.predictor.best, fit(tiny_graph, config)._run.predictor.best)


def test_spacing_does_not_make_another_job():
    custom = load_config("custom")
    assert custom == custom.updated({}) and len(custom.variants()) == 5


def test_one_encoder_fits_variants_with_and_without_gates(tiny_graph, tiny_config):
    gated = {"feature_gates": True, "residual": "none"}
    source = fit(tiny_graph, tiny_config.updated({"model": gated, "train.num_seeds": 1}))
    frozen = {"learning_rate": 0.0, "epochs": 1, "alternatives": "model.feature_gates=true"}
    config = tiny_config.updated({"model.residual": "none", "train": frozen})
    for variant in config.variants():
        run = Train(tiny_graph, variant, pretrained=source._run).run_in(None)
        np.testing.assert_allclose(Model(run).embed(), source.embed(), atol=1e-4)


def test_fine_tuning_leaves_out_the_variants_without_an_encoder(tiny_graph, tiny_config, tiny_run):
    config = tiny_config.updated({"train.pretrained": tiny_run})
    found = fit(tiny_graph, config.updated({"train.alternatives": "model.encoder_weight=0"}))
    assert found.history == fit(tiny_graph, config).history
    with pytest.raises(NcgtError, match="leaves the encoder out"):
        fit(tiny_graph, config.updated({"model.encoder_weight": 0}))


def test_the_custom_recipe_fine_tunes_its_own_encoder(tiny_graph):
    config = load_config("custom").updated({"pretrain.epochs": 1, "context.k": 4})
    config = config.updated({"train": {"epochs": 1, "min_epoch_steps": 1, "num_seeds": 1}})
    encoder = Pretrain(tiny_graph, config).run_in(None)
    run = Train(tiny_graph, config, pretrained=encoder).run_in(None)
    assert [each["changes"] for each in run.results["variants"]] == [
        "",
        *config.train.alternatives[:2],
    ]


def test_a_setting_given_later_holds_in_every_variant(config):
    variants = config.updated({"train.learning_rate": 0.5}).variants()
    found = [(each.train.learning_rate, each.train.weight_decay) for each in variants]
    assert found == [(0.5, 5e-4), (0.5, 0.001)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model.dropuot=0.1", "no setting 'model.dropuot'. Did you mean 'model.dropout'"),
        ("model.dropout=lots", "model.dropout takes values of type float, not 'lots'"),
        ("model.dropout=2", "model.dropout must be at most 0.99"),
        ("context.k=3", "context.k must be the same for all"),
        ("train.select_by=loss", "train.select_by must be the same for all"),
    ],
)
def test_a_bad_alternative_is_named(tiny_graph, text, message):
    with pytest.raises(NcgtError, match=f"train.alternatives, '{text}': .*{message}"):
        fit(tiny_graph, Config().updated({"train.alternatives": text}))


def test_a_variant_far_behind_is_dropped_and_a_close_one_is_not(
    tiny_graph, tiny_config, monkeypatch
):
    epochs = []

    def counting(self, store, *given, run=Loop.run, **named):
        try:
            return run(self, store, *given, **named)
        finally:
            epochs.append(len(store.history()))

    monkeypatch.setattr(Loop, "run", counting)
    config = tiny_config.updated({"train.alternatives": ["train.learning_rate=0", GOOD]})
    dropping, patient = (
        fit(tiny_graph, config.updated({"train.drop_losers": x})) for x in (True, False)
    )
    assert epochs == [30, 10, 30, 60, 30, 30, 30, 60] and dropping.history == patient.history
    found, expected = (each._run.results["variants"] for each in (dropping, patient))
    assert found == [expected[0], expected[1] | {"dropped": True}, expected[2]]


@pytest.mark.parametrize("metric", ["accuracy", "loss"])
def test_a_late_winner_is_not_dropped(tiny_graph, config, plain, metric):
    settings = {"train": {"select_by": metric, "drop_losers": True}}
    found = fit(tiny_graph, config.updated(settings))
    assert found.history == fit(tiny_graph, plain.updated(settings)).history
    dropped = ["dropped" in each for each in found._run.results["variants"]]
    assert dropped == [False, False, False, True]


def test_a_variant_goes_by_its_name(tiny_graph, tiny_config, tmp_path):
    alternatives = ["idle: It learns nothing. |", f"keen:  It takes\nlarge steps. | {GOOD}"]
    config = tiny_config.updated({"train": {"learning_rate": 0.0, "alternatives": alternatives}})
    fit(tiny_graph, config, workdir=tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    found = [(each["name"], each["changes"], each["kept"]) for each in results["variants"]]
    assert found == [("idle", "", False), ("keen", GOOD, True)]
    assert "Chosen on validation: keen. It takes large steps." in summary_lines(results)
