"""Progress, cores, summaries, reports and pickles, from Python."""

import copy
import html
import logging
import os
import pickle
import subprocess
import sys
import types

import pytest
import synthetic
from shop import shop_tables

from ncgt_jax import NcgtError, fit, from_database, from_frames, load_config
from ncgt_jax.machine import usable_cores

NODES, EDGES = synthetic.tiny_tables(120)
QUICK = load_config("quick").updated({"trees.rounds": 5})


@pytest.fixture(scope="module")
def graph():
    return from_frames(NODES.assign(label=NODES.label.astype(str) + "<b>"), EDGES)


@pytest.mark.parametrize(
    ("place", "verbose", "is_shown"),
    [
        ("pipe", None, False),
        ("pipe", True, True),
        ("terminal", None, True),
        ("terminal", False, False),
        ("notebook", None, True),
        ("notebook", False, False),
    ],
)
def test_fit_shows_progress_where_someone_watches(
    graph, place, verbose, is_shown, capsys, monkeypatch
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    log = logging.getLogger("ncgt_jax")
    monkeypatch.setattr(log, "level", logging.NOTSET)
    before = log.level, log.propagate, [*log.handlers]
    fit(graph, QUICK, verbose=verbose)
    said = capsys.readouterr()[place != "notebook"]
    assert ("120 nodes" in said and "95% interval" in said) if is_shown else not said
    assert ("Growing trees" in said) == (is_shown and place != "pipe")
    assert (log.level, log.propagate, log.handlers) == before


def test_fit_trains_on_every_core():
    program = (
        "import jax, ncgt_jax, synthetic; graph = ncgt_jax.from_frames(*synthetic.tiny_tables(40));"
        "ncgt_jax.fit(graph, {'model.architecture': 'mlp', 'train.epochs': 1});"
        "print(jax.device_count('cpu'))"
    )
    environment = {name: each for name, each in os.environ.items() if name != "JAX_NUM_CPU_DEVICES"}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    assert int(done.stdout) == min(usable_cores(), 16), done.stderr


def test_summaries_are_useful_and_keep_users_text_as_text(graph):
    model, database = fit(graph, QUICK), from_database(shop_tables())
    for shown, fact in (graph, "120 nodes"), (model, "95% interval"), (database, "-> customers"):
        assert fact in repr(shown) and html.escape(fact) in shown._repr_html_()
    assert "<b>" in repr(graph) and "<b>" not in graph._repr_html_()


def test_a_report_is_returned_shown_and_written(graph, tmp_path):
    model = fit(graph, QUICK)
    page = model.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == page and "95% interval" in page
    assert page._repr_html_().startswith("<iframe sandbox") and len(repr(page)) < 100
    with pytest.raises(NcgtError, match=r"must end in \.html"):
        model.report(tmp_path / "nodes.csv")


def test_a_model_pickles_after_it_has_been_used(graph):
    model = fit(graph, QUICK)
    said = model.predict_new(NODES[:1].assign(id="new"), [("new", NODES.id[0])])
    for again in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert again.predict().equals(model.predict()) and repr(again) == repr(model)
        assert again.predict_new(NODES[:1].assign(id="new"), [("new", NODES.id[0])]).equals(said)
