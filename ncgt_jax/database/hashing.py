"""Hashes of cells, which add up to a row's. A missing cell adds nothing."""

import numpy as np
import pyarrow as pa
from jaxtyping import UInt64

from ncgt_jax.database.keys import Ids, encoded
from ncgt_jax.tables.table import TEXT

_BLOCK_BYTES = 1 << 18
_MILLISECONDS_A_DAY = 86_400_000


def mixed(values: UInt64[np.ndarray, "*shape"]) -> UInt64[np.ndarray, "*shape"]:
    """SplitMix64's step: each bit of the result depends on every bit of the value."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def of_ids(name: str, ids: Ids) -> UInt64[np.ndarray, " rows"]:
    return ids.spread(mixed(_of_text(ids.text) + _salt(name)), 0)


def of_values(name: str, kind: str, cells: np.ndarray | pa.Array) -> UInt64[np.ndarray, " rows"]:
    """Numbers count as float32, whose last digits every form of file keeps."""
    if not isinstance(cells, np.ndarray):
        return of_ids(name, Ids(*encoded(cells)))
    with np.errstate(over="ignore"):
        if kind in ("date", "duration"):
            bits = (np.rint(cells * _MILLISECONDS_A_DAY) + 0.0).view(np.uint64)
        else:  # Adding zero makes -0.0 positive.
            bits = (cells.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
    if cells.ndim == 1:
        return mixed(bits + _salt(name)) * ~np.isnan(cells)
    salts = mixed(_salt(name) + np.arange(cells.shape[1], dtype=np.uint64))
    return (mixed(bits + salts) * ~np.isnan(cells)).sum(axis=1, dtype=np.uint64)


def _salt(name: str) -> UInt64[np.ndarray, " 1"]:
    return _of_text(pa.array([f"{name}:"], TEXT))


def _of_text(text: pa.Array) -> UInt64[np.ndarray, " cells"]:
    """The sum of the bytes, each times a weight for its place in the cell."""
    hashes = np.zeros(len(text), np.uint64)
    if not len(text):
        return hashes
    _, offsets, data = text.cast(TEXT).buffers()
    offsets = np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1]
    weights = mixed(np.arange(np.diff(offsets).max(), dtype=np.uint64))
    step = max(1, _BLOCK_BYTES * len(text) // max(1, int(offsets[-1] - offsets[0])))
    for start in range(0, len(text), step):
        bounds = offsets[start : start + step + 1]
        places = np.arange(bounds[0], bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
        terms = weights[places] * np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]
        sums = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
        hashes[start : start + step] = np.diff(sums[bounds - bounds[0]])
    return mixed(hashes)
