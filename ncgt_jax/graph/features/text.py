"""Text columns as TF-IDF weights or Sentence-BERT vectors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.features.sbert import embed_texts, model_name
from ncgt_jax.graph.record import Features
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, examples

MAX_WORDS = 5_000
RARE_WORDS_DROPPED_FROM = 100  # texts; among fewer, a word that occurs once is worth keeping


def fit_text(nodes: Table, names: Sequence[str], model: str, notes: list[str]) -> dict[str, Any]:
    """JSON: the columns, and either the model or the words and their inverse frequencies."""
    if model:
        notes.append(f"Text columns {examples(names, 10)}: embedded by {model}.")
        return sbert_encoding(names, model)
    from sklearn.feature_extraction.text import TfidfVectorizer

    least = 2 if len(nodes) >= RARE_WORDS_DROPPED_FROM else 1
    try:
        tfidf = TfidfVectorizer(max_features=MAX_WORDS, min_df=least).fit(_texts(nodes, names))
    except ValueError as error:
        raise NcgtError(
            f"{nodes.name}: the text in {examples(names)} has no words that nodes share."
        ) from error
    words = tfidf.get_feature_names_out().tolist()
    notes.append(f"Text columns {examples(names, 10)}: TF-IDF of {counted(len(words), 'word')}.")
    return {"columns": list(names), "words": words, "idf": tfidf.idf_.tolist()}


def sbert_encoding(names: Sequence[str], model: str) -> dict[str, Any]:
    return {"columns": list(names), "model": model_name(model)}


def encode_text(nodes: Table, encoding: Mapping[str, Any]) -> Features:
    texts = _texts(nodes, encoding["columns"])
    if "model" in encoding:
        return embed_texts(texts, encoding["model"])
    from sklearn.feature_extraction.text import TfidfVectorizer

    tfidf = TfidfVectorizer(vocabulary=encoding["words"], sublinear_tf=True)
    tfidf.idf_ = np.array(encoding["idf"])
    return sp.csr_array(tfidf.transform(texts), dtype=np.float32)


def _texts(nodes: Table, names: Sequence[str]) -> list[str]:
    """Each node's cells as one line, whatever line breaks its file used."""
    columns = (nodes.text(name).to_pylist() for name in names)
    return [" ".join(" ".join(cells).split()) for cells in zip(*columns, strict=True)]
