"""Sentence-BERT vectors, cached text by text so that a changed graph embeds only what is new."""

import hashlib
import logging
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.storage import cache_dir, fingerprint, write_arrays
from ncgt_jax.tables.files import reading
from ncgt_jax.wording import counted

logger = logging.getLogger(__name__)

SHARD_TEXTS = 512  # The most work that an interruption loses.


def embed_texts(texts: Sequence[str], model: str) -> Float[np.ndarray, "texts width"]:
    folder = cache_dir() / "text" / _model_key(model)
    keys = [hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts]
    vectors = dict(_cached(folder, set(keys)))
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}:
        vectors.update(_embed(new, model, folder))
    return np.stack([vectors[key] for key in keys])


def _model_key(model: str) -> str:
    """A folder's model can be trained further in place, so its files count too."""
    files = sorted(Path(model).rglob("*")) if Path(model).is_dir() else []
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return fingerprint(model, stamps)[:32]


def _cached(folder: Path, wanted: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    for path in sorted(folder.glob("[!.]*.npz")):
        try:
            with path.open("rb") as file, np.load(file) as shard:
                keys = shard["keys"].tolist()
                vectors = shard["vectors"] if wanted.intersection(keys) else ()
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            logger.warning("Rebuilding the damaged cache entry %s", path)
            path.unlink(missing_ok=True)
        else:
            yield from zip(keys, vectors, strict=False)


def _embed(texts: dict[str, str], model: str, folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    from tqdm import tqdm

    encoder = _load_model(model)
    logger.info("Embedding %s with %s", counted(len(texts), "text"), model)
    order = sorted(texts, key=lambda key: (len(texts[key]), key))  # Like lengths pad least.
    with tqdm(total=len(order), desc="Embedding", unit="text", disable=None) as progress:
        for start in range(0, len(order), SHARD_TEXTS):
            keys = order[start : start + SHARD_TEXTS]
            vectors = encoder.encode([texts[key] for key in keys], show_progress_bar=False)
            shard = {"keys": np.array(keys), "vectors": np.asarray(vectors, np.float32)}
            write_arrays(folder / f"{fingerprint(keys)[:32]}.npz", shard)
            progress.update(len(keys))
            yield from zip(keys, shard["vectors"], strict=True)


def _load_model(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise NcgtError(
            "data.text_model needs sentence-transformers: pip install '.[text]' in a clone."
        ) from error
    with reading(f"data.text_model {model!r}", "a Sentence-BERT model's name or folder"):
        return SentenceTransformer(model)
