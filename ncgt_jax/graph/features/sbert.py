"""Sentence-BERT vectors, cached text by text so that a changed graph embeds only what is new."""

import contextlib
import hashlib
import logging
import sys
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


def model_name(given: str) -> str:
    """What a run stores, to find its model again from any working folder."""
    folder = Path(given).expanduser()
    return str(folder.resolve()) if folder.is_dir() else given


def embed_texts(texts: Sequence[str], model: str) -> Float[np.ndarray, "texts width"]:
    """A blank text gives zeros, as with TF-IDF. The model's vector would make all such alike."""
    if not texts:
        return embed_texts([""], model)[:0]
    texts = [" ".join(text.split()) for text in texts]
    folder = cache_dir() / "text" / _model_key(model)
    keys = [hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts]
    vectors = dict(_cached(folder, set(keys)))
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}:
        vectors.update(_embed(new, model, folder))
    matrix = np.stack([vectors[key] for key in keys])
    matrix[[not text for text in texts]] = 0
    return matrix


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
        from huggingface_hub import try_to_load_from_cache
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise NcgtError(
            "data.text_model needs sentence-transformers: pip install '.[text]' in a clone."
        ) from error
    form, advice = "a Sentence-BERT model's name or folder", "A name needs the internet once."
    with reading(f"data.text_model {model!r}", form, advice), _without_progress_bars():
        # A downloaded copy needs no network, and no update can part it from its cached vectors.
        # Without modules.json the library would guess how to pool.
        with contextlib.suppress(Exception):
            if isinstance(try_to_load_from_cache(model, "modules.json"), str):
                return SentenceTransformer(model, local_files_only=True)
        return SentenceTransformer(model)


@contextlib.contextmanager
def _without_progress_bars() -> Iterator[None]:
    """The library draws them in log files too. On a terminal they show a download."""
    from transformers.utils import logging as bars

    with contextlib.ExitStack() as stack:
        if bars.is_progress_bar_enabled() and not sys.stderr.isatty():
            bars.disable_progress_bar()
            stack.callback(bars.enable_progress_bar)
        yield
