"""What any release stored must open in this one."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import BLEND_SETTINGS, VARIED_SETTINGS

from ncgt_jax import Config, fit, load, load_config, load_graph
from ncgt_jax.config.schema import flatten
from ncgt_jax.runs import version_2

STORED = Path(__file__).parents[1] / "stored"
BEFORE_BLENDS = pytest.mark.parametrize(
    "stored", [STORED / "v1", STORED / "v2"], indirect=True, ids=["v1", "v2"]
)


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda p: p.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return Path()


def test_every_default_that_has_changed_is_on_record(stored):
    """An identity leaves out the defaults, so a stored run cannot be matched without them."""
    then = flatten(json.loads((stored / "defaults.json").read_text()))
    now = json.loads(json.dumps(flatten(dataclasses.asdict(Config()))))
    changed = {name: then[name] for name in then.keys() & now.keys() if then[name] != now[name]}
    assert changed.items() <= version_2.DEFAULTS.items()
    assert then.keys() - now.keys() <= {"task.calibrate"}


@pytest.mark.parametrize(
    ("stored", "kind"),
    [(path.parents[1], path.parent.name) for path in sorted(STORED.glob("*/*/results.json"))],
    indirect=["stored"],
    ids=lambda each: getattr(each, "name", each),
)
@pytest.mark.gpu
def test_runs_predict_what_they_did(stored, kind):
    expected = pd.read_csv(stored / f"{kind}.csv").select_dtypes("number").dropna(axis=1, how="all")
    model = load(stored / kind)
    found = model.suggest(top=2) if "links" in kind else model.predict(embeddings=kind != "trees")
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_old_interrupted_run_stays_uncalibrated(version):
    confidences = load(STORED / version / "interrupted").predict().confidence[:3]
    np.testing.assert_allclose(confidences, [0.37229, 0.39116, 0.39923], atol=1e-4)  # As it was.


@BEFORE_BLENDS
@pytest.mark.gpu
def test_an_interrupted_run_resumes(stored):
    config, begun = load_config("tiny.py"), load("interrupted").history
    resumed = fit(load_graph(config.data), config, workdir="interrupted").history
    assert begun and resumed[: len(begun)] == begun and len(resumed) == 60
    ours, theirs = (
        [epoch["train_loss"] for epoch in history if epoch["seed"] == 0][:6]
        for history in (resumed, load("classifier").history)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

    assert json.loads(Path("interrupted/run.json").read_text())["format_version"] == 3
    reopened = load("interrupted")
    assert reopened.history == resumed
    assert reopened.evaluate() == json.loads(Path("interrupted/results.json").read_text())


@pytest.mark.parametrize("stored", [STORED / "v3"], indirect=True, ids=["v3"])
def test_an_interrupted_blend_resumes(stored):
    config = load_config("auto").updated(BLEND_SETTINGS | {"trees": {"rounds": 3, "leaves": 4}})
    finished, trees = load("blend"), load("interrupted")._run.predictor.grown
    resumed = fit(finished.graph, config, workdir="interrupted")
    assert resumed._run.predictor.trees.grown == trees
    ours, theirs = ([each["train_loss"] for each in model.history] for model in (resumed, finished))
    np.testing.assert_allclose(ours[:3], theirs[:3], atol=1e-4)


@BEFORE_BLENDS
def test_a_comparison_keeps_its_scores(stored, run_command):
    expected = json.loads(Path("propagated/results.json").read_text())["variants"]
    run_command("report", "--workdir=propagated")
    assert expected[1]["changes"] in Path("propagated/report.html").read_text(encoding="utf-8")
    Path("propagated/results.json").unlink()
    config = load_config("tiny.py").updated(VARIED_SETTINGS)
    assert (
        fit(load_graph(config.data), config, workdir="propagated")._run.results["variants"]
        == expected
    )


def test_a_sweep_keeps_its_cells(stored, run_command):
    result = run_command("sweep", "--config=tiny.py", "--grid=context.m=2,3", "--workdir=sweep")
    assert "Cells: 2 done" in result.stdout and "Cell 1" not in result.stderr
