"""Tables in memory: pandas frames, dictionaries of columns, and lists of pairs."""

from typing import Any

import numpy as np
import pyarrow as pa

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import reading
from ncgt_jax.tables.forms.arrow import of_arrow, with_index
from ncgt_jax.tables.table import Table


def of_frame(name: str, frame: Any) -> Table:
    if hasattr(frame, "to_frame"):  # A single column.
        frame = frame.to_frame()
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):  # Polars' lazy frame.
        frame = frame.collect()
    if hasattr(frame, "collect_schema"):  # Arrow has no type for Polars' widest integers.
        wide = [each for each in frame if str(each.dtype).endswith("Int128")]
        frame = frame.with_columns(map(_narrowed, wide))
    if not hasattr(frame, "items"):
        return of_arrow(name, pa.table(frame))
    index = getattr(frame, "index", None)
    levels = [] if index is None else list(map(index.get_level_values, range(index.nlevels)))
    return with_index(
        name,
        [(str(each), column(each, values)) for each, values in frame.items()],
        [(level.name, column(level.name, level)) for level in levels],
    )


def _narrowed(series: Any) -> Any:
    narrow = series.cast(int, strict=False)
    return narrow if narrow.null_count() == series.null_count() else series.cast(str)


def columns_of_pairs(pairs: Any) -> dict[str, Any]:
    """An array's columns keep its type. A list's are typed one by one, so weights round no ids."""
    names = "source", "target", "weight"
    if isinstance(pairs, np.ndarray) and pairs.shape[1:] in ((2,), (3,)):
        return dict(zip(names, np.asarray(pairs).T, strict=False))
    widths = {len(p) if isinstance(p, np.ndarray | list | tuple) else 1 for p in pairs} or {2}
    if widths not in ({2}, {3}):
        raise NcgtError(
            "Each edge in a list or array must be two node ids, or two and a weight. from_arrays "
            "takes a matrix, or an array of shape (2, edges)."
        )
    return {names[place]: [pair[place] for pair in pairs] for place in range(widths.pop())}


def column(name: Any, values: Any) -> pa.ChunkedArray:
    if isinstance(values, pa.ChunkedArray):
        return values
    kind = getattr(values, "dtype", None)
    if hasattr(kind, "subtype") and hasattr(kind, "fill_value"):  # Sparse, as get_dummies makes.
        values = np.asarray(values)
    elif str(kind).startswith("period"):
        values = values.array.to_timestamp()
    elif str(getattr(getattr(kind, "categories", kind), "dtype", kind)).startswith("interval"):
        values = [None if each != each else str(each) for each in values]
    elif isinstance(values, np.ndarray) and values.ndim == 2:
        values = list(values)
    with reading(f"Column {name!r}", "values of one type"):
        try:
            cells = pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            cells = pa.array([_spelt(value) for value in values])
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _spelt(value: Any) -> Any:
    """A spreadsheet's column can mix numbers and words. As text, it is read as a CSV file's is."""
    import pandas as pd

    if np.ndim(value):
        return np.asarray(value).tolist()
    return None if pd.isna(value) else str(value)
