"""Sentence-BERT with a real model, against its library called directly."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shop import DAY, ROW_SETTINGS, START

from ncgt_jax import NcgtError, fit, from_database, from_examples, from_frames, load, load_config
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.rows.describer import RowDescriber
from ncgt_jax.describe.rows.encoding import TableEncoder
from ncgt_jax.graph.changed import load_changed_graph
from ncgt_jax.tasks.classes import Classes

TEXTS = ["the cat sat on the mat", "Crème  brûlée\nand 寿司", "a dog ate " * 200, " "]
KINDS = {
    "animal": ["dog", "cat", "horse", "rabbit", "cow", "sheep", "goat", "wolf", "tiger", "lion"],
    "vehicle": ["car", "bus", "truck", "train", "van", "taxi", "tram", "jeep", "lorry", "sedan"],
}
TRAINED_UNTIL = START + 10 * DAY


@pytest.fixture(scope="module")
def oracle(text_model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(text_model, device="cpu")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NCGT_CACHE_DIR", str(tmp_path / "cache"))


def graph_of(texts, model):
    nodes = {"id": list(range(len(texts))), "body": texts}
    return from_frames(nodes, [], text_columns="body", text_model=model)


def texts_cached(folder):
    return sum(len(dict(np.load(shard))["keys"]) for shard in folder.glob("cache/text/*/*.npz"))


def notes_of(words, first_id=0, time=START):
    """A person for each word, with one note about it. The target is the word's kind."""
    ids = first_id + np.arange(len(words))
    notes = pd.DataFrame({"person_id": ids, "time": time, "body": [f"I saw a {w}" for w in words]})
    return {"people": pd.DataFrame({"person_id": ids}), "notes": notes}


def examples_of(model, future="zebra"):
    """Six words of each kind are trained on. One note comes after the training period."""
    words = [word for each in KINDS.values() for word in each[:6]] * 12
    tables = notes_of(words)
    late = notes_of([future], time=TRAINED_UNTIL + DAY)["notes"]
    tables["notes"] = pd.concat([tables["notes"], late])
    times = [TRAINED_UNTIL] * 96 + [TRAINED_UNTIL + 5 * DAY] * 24 + [TRAINED_UNTIL + 9 * DAY] * 24
    frame = tables["people"].assign(
        time=times,
        target=["animal" if word in KINDS["animal"] else "vehicle" for word in words],
        split=["train"] * 96 + ["val"] * 24 + ["test"] * 24,
    )
    database = from_database(tables, text_columns=["body"])
    return from_examples(database, "people", frame, text_model=model)


def test_vectors_are_the_librarys_and_each_text_is_embedded_once(
    text_model, oracle, tmp_path, monkeypatch, capfd
):
    graph = graph_of([*TEXTS, TEXTS[0]], text_model)
    assert "Loading" not in capfd.readouterr().err
    expected = oracle.encode([*TEXTS[:3], "new"])
    np.testing.assert_allclose(graph.features[[0, 1, 2, 4]], expected[[0, 1, 2, 0]], atol=1e-5)
    assert not graph.features[3].any() and texts_cached(tmp_path) == 4
    changed = load_changed_graph(graph, nodes={"id": [1, 9], "body": [TEXTS[1], "new"]}, edges=[])
    np.testing.assert_allclose(changed.features, expected[[1, 3]], atol=1e-5)
    assert texts_cached(tmp_path) == 5
    for shard in tmp_path.rglob("*.npz"):
        shard.write_bytes(shard.read_bytes()[:40])
    assert graph_of([*TEXTS, TEXTS[0]], text_model).fingerprint == graph.fingerprint
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    np.testing.assert_array_equal(graph_of(TEXTS, text_model).features, graph.features[:4])


def test_a_missing_library_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(NcgtError, match=r"\.\[text\]"):
        graph_of(TEXTS, "some/model")


def test_what_is_no_model_is_one_line(text_model, tmp_path):
    with pytest.raises(NcgtError, match=r"^data.text_model .* cannot be read as .*$"):
        graph_of(TEXTS, str(tmp_path))


def test_a_databases_texts_are_projected_as_the_training_period_says(text_model, oracle, tmp_path):
    config, found = load_config("auto").updated({"context.k": 2}), []
    for future in "zebra", "large bill for the repair of the roof":
        examples, fitted = examples_of(text_model, future), Fitted()
        summariser = Classes(examples, config).summariser(examples, config, fitted)
        told = RowDescriber(summariser, config).describe(examples.train[:, None])
        found.append((fitted["table notes 'body' axes"], told.tokens["kind0"], told.summary["row"]))
    np.testing.assert_equal(*found)
    assert texts_cached(tmp_path) == 12 + 2
    axes, tokens, _ = found[0]
    assert len(np.unique(tokens[:, 0], axis=0)) == 12
    vectors = oracle.encode(examples.database.tables["notes"].columns["body"].cells.to_pylist())
    np.testing.assert_allclose(summariser.pasts.table("notes").values, vectors @ axes, atol=1e-5)
    # Twelve texts span twelve directions, so the axes lose nothing of any but the later one.
    kept = np.sort(np.linalg.norm(vectors @ axes, axis=1))
    assert kept[0] < 0.9 and kept[1:] == pytest.approx(1, abs=1e-4)


def test_a_stored_run_understands_new_words_from_another_folder(text_model, tmp_path, monkeypatch):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache(text_model, "modules.json")).parent
    (tmp_path / "model").symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    quick = load_config("quick").updated({"trees": ROW_SETTINGS["trees"]})
    fit(examples_of("model"), quick, workdir="run")
    monkeypatch.chdir(tmp_path / "run")
    model, later = load("."), notes_of([w for each in KINDS.values() for w in each[6:]], 1000)
    said = model.predict(at=TRAINED_UNTIL, database=later)
    assert said.label.tolist() == ["animal"] * 4 + ["vehicle"] * 4
    later["notes"]["body"] = ""
    assert model.predict(at=TRAINED_UNTIL, database=later).p_animal.nunique() == 1


def test_too_many_texts_are_refused_before_any_is_embedded(monkeypatch):
    monkeypatch.setattr("ncgt_jax.describe.rows.text.MOST_EMBEDDED", 12)
    encoder = TableEncoder(examples_of("").database, "notes", 0, Fitted(), "some/model")
    with pytest.raises(NcgtError, match=r"'notes\.body' has 13 different texts"):
        encoder.encode(use_features=True)
