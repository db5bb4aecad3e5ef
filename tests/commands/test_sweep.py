import json
import re
import signal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ncgt_jax import Config, load_config
from ncgt_jax.analysis.sweep_tables import latex, markdown, paired_interval
from ncgt_jax.config.files import SHIPPED
from ncgt_jax.config.sweeps import load_sweep
from ncgt_jax.runs.sweep_folder import SweepFolder, sweep_identity

GRID = "--grid=context.method=topological,hybrid", "--grid=context.m=2,3"


def cells(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("cells/[!.]*.json")}


def test_killed_sharded_and_merged_sweeps_agree(start, tiny_files, tiny_run, tmp_path):
    def sweep(*flags):
        return start("sweep", f"--config={tiny_files / 'tiny.py'}", *GRID, *flags, cwd=tmp_path)

    whole, killed = tmp_path / "whole", sweep("--workdir=whole")
    killed.wait_until(lambda: cells(whole))
    killed.send(signal.SIGKILL)
    killed.finish(-signal.SIGKILL)
    before = cells(whole)
    assert 0 < len(before) < 4
    result = sweep("--workdir=whole").finish()
    assert len(re.findall(r"^Cell \d", result.stderr, re.MULTILINE)) == 4 - len(before)
    assert before.items() < cells(whole).items()

    table = pd.read_csv(whole / "results.csv").set_index(["score", "context.method", "context.m"])
    trained = json.loads((tiny_run / "results.json").read_text())["test_loss"]["mean"]
    assert table["mean"]["test_loss", "hybrid", 2] == pytest.approx(trained, abs=1e-5)
    method, m = table["mean"]["val_accuracy"].idxmax()
    assert f"Best by validation: context.method={method} context.m={m}" in result.stdout
    assert "hybrid minus topological" in (whole / "results.md").read_text()

    for shard in "01":
        sweep(f"--shard={shard}/2", f"--workdir={shard}").finish()
        assert len(cells(tmp_path / shard)) == 2
    sweep("--merge=1", "--workdir=0").finish()
    for name in "results.csv", "results.md", "results.tex":
        assert (tmp_path / "0" / name).read_text() == (whole / name).read_text()

    larger = sweep("--grid=context.m=2,3,9", "--workdir=whole").finish()
    assert len(re.findall(r"^Cell \d", larger.stderr, re.MULTILINE)) == 2

    cell = next((tmp_path / "1").glob("cells/*.json"))
    cell.write_text(json.dumps(json.loads(cell.read_text()) | {"data_fingerprint": "other"}))
    refused = sweep("--merge=1", "--workdir=0").finish(1)
    assert "were run on different data" in refused.stderr


def test_a_failed_cell_is_reported_and_the_rest_run(start, tiny_files, tmp_path):
    flags = f"--config={tiny_files / 'tiny.py'}", "--grid=train.learning_rate=1e30,0.03"
    result = start("sweep", *flags, f"--workdir={tmp_path}").finish(1)
    assert "1 failed, 1 done" in result.stdout
    assert "stopped being finite" in result.stderr and "Traceback" not in result.stderr


A_CHANGE = {
    "consistency": {"nodes": 7},
    "context": {"k": 7},
    "data": {"split_index": 1},
    "forecast": {"measure": "count"},
    "trees": {"leaves": 7},
    "model": {"layers": 3},
    "pretrain": {"epochs": 7},
    "task": {"min_recall": 0.5},
    "train": {"epochs": 7},
}


@pytest.mark.parametrize("section", sorted(set(vars(Config())) - {"runtime"}))
def test_cells_that_differ_in_any_section_are_kept_apart(section, tmp_path):
    folder = SweepFolder(tmp_path, sweep_identity(Config(), ["train"]))
    folder.write(Config(), {"results": {}})
    assert folder.record(Config())
    assert not folder.record(Config().updated({section: A_CHANGE[section]}))


def test_the_interval_is_a_paired_t_interval():
    hybrid, plain = np.random.default_rng(0).random((2, 5))
    low, high = stats.ttest_rel(hybrid, plain).confidence_interval()
    assert paired_interval(hybrid - plain) == f"{low:+.4f} to {high:+.4f}"


def test_users_text_stays_text_in_tables():
    rows = [{"data.nodes": r"<b>|\input{x}%"}]
    assert r"\<b\>\|\\input{x}%" in markdown(rows)
    assert r"$<$b$>$$|$\textbackslash{}input\{x\}\%" in latex(rows)


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.py")), ids=lambda path: path.stem)
def test_shipped_configs_load_and_tables_have_their_published_values(path):
    sweep = load_sweep(path, load_config(path))
    assert sweep.cells()
    if "table" in path.stem:
        assert all(sweep.published_for(cell) for cell in sweep.cells())
