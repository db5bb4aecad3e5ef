"""The benchmarks still fit the package. Only the smallest are run."""

import ast
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def python(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("package", ["accuracy", "speed"])
def test_the_help_loads_and_lists_every_part(package):
    parts = {path.stem for path in (ROOT / "benchmarks" / package).glob("[a-z]*")} - {"measure"}
    listing = python("-m", f"benchmarks.{package}", "--help").split("parts:\n")[1].split("\n\n")[0]
    assert {line.split()[0] for line in listing.splitlines()} == parts


def test_what_the_benchmarks_import_late_is_still_there():
    nodes = (
        node
        for path in ROOT.glob("benchmarks/**/*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    )
    ours = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("ncgt_jax")]
    assert ours
    for node in ours:
        module = importlib.import_module(node.module)
        assert all(hasattr(module, each.name) for each in node.names), ast.unparse(node)


def test_a_tiny_speed_part_prints_its_table():
    *_, header, _, row = python("-m", "benchmarks.speed", "reading", "--tiny").splitlines()
    cells = dict(zip(header.strip("| ").split(" | "), row.strip("| ").split(" | "), strict=True))
    assert cells["nodes"] == "2,000" and 0 < float(cells["peak GB"]) < 2


def test_a_tiny_accuracy_part_records_its_scores(shared, tmp_path):
    arguments = "nodes", "--tiny", "--sets=texas", "--models=gcn", f"--results={tmp_path}"
    python("-m", "benchmarks.accuracy", *arguments, NCGT_DATA_DIR=str(shared / "data"))
    record = json.loads((tmp_path / "accuracy_scores.jsonl").read_text())
    (accuracy,) = record["splits"]["0"]["test_accuracy"]
    assert (record["data"], record["model"]) == ("texas", "gcn") and 0 < accuracy <= 1
