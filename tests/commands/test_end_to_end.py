import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import synthetic
from sklearn.metrics import adjusted_rand_score

from ncgt_jax import fit, load, select_contexts


@pytest.fixture
def succeed(run_command, tmp_path):
    def run(*arguments, **environment):
        result = run_command(*arguments, cwd=tmp_path, **environment)
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_train_then_evaluate_from_the_moved_folder_alone(succeed, tmp_path):
    (tmp_path / "data").mkdir()
    config = f"--config={synthetic.write_tiny(tmp_path / 'data') / 'tiny.py'}"
    trained = succeed("train", config)
    (workdir,) = tmp_path.glob("runs/tiny-*")
    results = json.loads((workdir / "results.json").read_text())
    accuracy = results["test_accuracy"]
    assert trained.stdout.startswith(f"Test accuracy {accuracy['mean']:.2f} (95% interval")
    assert f"accuracy {accuracy['mean']:.2f} ± {accuracy['std']:.2f}" in trained.stdout
    assert str(workdir) in trained.stdout and "97 nodes" in trained.stderr

    again = succeed("train", config)
    assert "already finished" in again.stderr and again.stdout == trained.stdout

    shutil.rmtree(tmp_path / "data")
    workdir.rename(tmp_path / "moved")
    three_devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    succeed("evaluate", "--workdir=moved", "--output=scores.json", **three_devices)
    restored = json.loads((tmp_path / "scores.json").read_text())
    assert all(restored[name] == results[name] for name in ("val_accuracy", "test_accuracy"))


def test_a_shipped_config_is_found_from_any_folder(succeed, tmp_path):
    result = succeed("train", "--config=configs/pubmed_hybrid.py", "--config.train.epochs=2")
    assert "19,717 nodes" in result.stderr
    assert "Test accuracy" in result.stdout


def test_contexts(succeed, tiny_files, tiny_graph, tiny_config, tmp_path):
    succeed("contexts", f"--config={tiny_files / 'tiny.py'}", "--output=contexts.npz")
    stored, expected = (
        np.load(tmp_path / "contexts.npz"),
        select_contexts(tiny_graph, tiny_config.context),
    )
    assert stored["nodes"].shape == (97, 5) and tuple(stored["ids"]) == tiny_graph.ids
    for name in "nodes", "hops", "mask":
        np.testing.assert_array_equal(stored[name], getattr(expected, name))


def test_predictions_are_safe_in_csv_and_verbatim_in_parquet(succeed, tiny_run, tmp_path):
    succeed("predict", f"--workdir={tiny_run}", "--output=some.csv", "--ids==1+1,007,NA")
    with (tmp_path / "some.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    probabilities = [f"p_{name}" for name in synthetic.CLASSES]
    assert header == ["id", "label", "confidence", *probabilities, "split", "known"]
    assert [row[-2:] for row in rows] == [
        list(pair) for pair in zip(("train", "train", "val"), synthetic.CLASSES, strict=True)
    ]
    assert [row[0] for row in rows] == ["'=1+1", "007", "NA"]

    succeed("predict", f"--workdir={tiny_run}", "--output=all.parquet", "--embeddings")
    expected = load(tiny_run).predict(embeddings=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "all.parquet"), expected)
    assert "=1+1" in set(expected.id)


def test_a_new_node_is_labelled_without_retraining(succeed, tiny_run, tmp_path):
    nodes, edges = synthetic.tiny_tables()
    cats = nodes[nodes.label == "cats"]
    nodes = nodes.drop(columns=["label", "split"])
    nodes.loc[len(nodes)] = ["new", *cats.mean(numeric_only=True)]
    edges = pd.concat([edges, pd.DataFrame({"source": "new", "target": cats.id[:4]})])
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / "ids.txt").write_text("new\n")
    changed = "--nodes=nodes.csv", "--edges=edges.csv", "--ids_file=ids.txt"
    succeed("predict", f"--workdir={tiny_run}", "--output=new.csv", *changed)
    assert pd.read_csv(tmp_path / "new.csv")[["id", "label"]].values.tolist() == [["new", "cats"]]


def test_pretrain_cluster_and_report(succeed, tiny_files, tiny_graph, tmp_path):
    config = f"--config={tiny_files / 'tiny.py'}"
    result = succeed("pretrain", config, "--config.pretrain.epochs=3", "--workdir=encoder")
    assert "Loss on attributes" in result.stdout and "Loss on structure" in result.stdout
    for source in "--workdir=encoder", config:
        result = succeed("cluster", source, "--output=clusters.parquet")
        assert "completeness" in result.stdout
    table = pd.read_parquet(tmp_path / "clusters.parquet")
    assert tuple(table.id) == tiny_graph.ids
    assert adjusted_rand_score(tiny_graph.labels, table.cluster) > 0.2

    succeed("report", "--workdir=encoder")
    succeed("report", config, "--output=contexts.html")
    for page in "encoder/report.html", "contexts.html":
        assert "topological" in (tmp_path / page).read_text(encoding="utf-8")


def test_the_report_names_the_variants_and_shows_shares(succeed, tiny_graph, tiny_config, tmp_path):
    linear = "model.encoder_weight=0 train.learning_rate=0.03"
    changes = {"train.learning_rate": 0.0, "train.alternatives": linear, "model.own_share": 0.25}
    config = tiny_config.updated(synthetic.RECIPE_SETTINGS).updated(changes)
    context = fit(tiny_graph, config, workdir=tmp_path / "run").explain("n50").context
    others = context.similarity[1:].clip(lower=0)
    np.testing.assert_allclose(context.share, [0.25, *(0.75 * others / others.sum())], atol=1e-5)

    succeed("report", "--workdir=run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert f"{linear}</bdi></td><td><small>kept" in page and "without changes" in page
    assert "Share of the residual" in page and "Attention received" not in page
