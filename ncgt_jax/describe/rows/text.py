"""Texts, lists of categories and long vectors, as a few main directions."""

import collections
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.features.sbert import embed_texts, model_name
from ncgt_jax.graph.features.text import MAX_WORDS
from ncgt_jax.graph.record import Features

Learn: TypeAlias = Callable[[str, Callable[[], Any]], np.ndarray]
_WORD = re.compile(r"\w+")
MOST_EMBEDDED = 500_000  # Distinct texts of a column: hours of a CPU, and gigabytes of vectors.


def sentence_vectors(
    texts: Sequence[str], column: str, model: str, learn: Learn
) -> Float[np.ndarray, "texts width"]:
    if len(texts) > MOST_EMBEDDED:
        raise NcgtError(
            f"{column!r} has {len(texts):,} different texts, and data.text_model embeds at most "
            f"{MOST_EMBEDDED:,} a column. Add it to data.exclude_columns, or clear data.text_model."
        )
    return embed_texts(texts, str(learn("model", lambda: model_name(model))))


def word_vectors(
    texts: Sequence[str], sample: Int[np.ndarray, " sampled"], is_list: bool, learn: Learn
) -> Features:
    """TF-IDF by the words of the sampled texts."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    def words_of(text: str) -> list[str]:
        return text.split("\n") if is_list else _WORD.findall(text.lower())

    def shared() -> np.ndarray:
        counts = collections.Counter(word for at in sample for word in set(words_of(texts[at])))
        commonest = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
        return np.array([word for word in commonest if counts[word] > 1], str)

    if not len(words := learn("words", shared)) or not texts:
        return np.zeros((len(texts), len(words)), np.float32)
    found = CountVectorizer(analyzer=words_of, vocabulary=words.tolist(), binary=True).transform(
        texts
    )
    rarity = learn("rarity", lambda: 1 + np.log(len(sample) / found[sample].sum(0).A1))
    return sp.csr_array(normalize(found @ sp.diags(rarity)), dtype=np.float32)


def main_directions(
    vectors: Features, sample: Int[np.ndarray, " sampled"], most: int, learn: Learn
) -> Float[np.ndarray, "rows directions"]:
    """Narrow vectors stay as they are."""
    if vectors.shape[1] <= most:
        return vectors if isinstance(vectors, np.ndarray) else vectors.toarray()

    def axes() -> np.ndarray:
        from sklearn.utils.extmath import randomized_svd

        rows = (
            np.nan_to_num(vectors[sample]) if isinstance(vectors, np.ndarray) else vectors[sample]
        )
        if not len(sample):
            return np.zeros((vectors.shape[1], 0), np.float32)
        return randomized_svd(rows, min(most, len(sample)), n_iter=3, random_state=0)[2].T

    # In double precision, since how a product is rounded can depend on the other rows.
    return (vectors @ learn("axes", axes).astype(np.float64)).astype(np.float32)
