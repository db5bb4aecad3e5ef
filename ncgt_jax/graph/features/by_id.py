"""data.features as a table, whose rows are matched to the nodes by id if it has any."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from jaxtyping import Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.keys import are_row_numbers
from ncgt_jax.schema.lists import are_vectors, read_vectors
from ncgt_jax.schema.numbers import plain_numbers, read_numbers
from ncgt_jax.tables.ids import ABSENT, positions, read_ids, share_found
from ncgt_jax.tables.names import is_id_name
from ncgt_jax.tables.table import TEXT, Table, as_text, matches
from ncgt_jax.wording import counted, examples

_FEW = 10  # Fewer ids could be a feature's values by chance.


def read_feature_table(
    table: Table, nodes: Table, reserved: Sequence[str], expected: Sequence[str], notes: list[str]
) -> tuple[Float[np.ndarray, "rows features"], list[str], Int[np.ndarray, " nodes"] | None]:
    """The values, their names if each has its own, and each node's row unless they go by position.

    `nodes` has only the ids. `reserved` are columns that are no features, `expected` training's.
    """
    (id_column,) = nodes.columns
    notes.extend(table.notes)
    ids, saved = nodes.text(id_column), [n for n in table.columns if are_row_numbers(table, n)]
    key, rows = _key_column(table, ids, id_column, saved) if nodes.has_ids else table.key, None
    if nodes.has_ids and key:
        rows = _rows_by_id(table, read_ids(table, key, ids), ids, notes)
    elif nodes.has_ids and (index := table.columns[saved[0]] if saved else table.index):
        rows = _rows_by_index(table, as_text(index), nodes, ids, notes)
    barred = {*saved, *(map(table.find, reserved) if table.has_header else ())} - {key, ""}
    if barred:
        notes.append(
            f"Left out {examples(sorted(barred), 10)} of {table.name}: row numbers, "
            "labels or a split."
        )
    names = [name for name in table.columns if name != key and name not in barred]
    if expected and table.has_header and not all(map(str.isdigit, names)):
        names = [
            table.require(name, "a feature that the model was trained with") for name in expected
        ]
    if rows is not None and (texts := [name for name in names if _is_text(table, name)]):
        notes.append(
            f"Left out {examples(texts, 10)} of {table.name}: text goes in the node table."
        )
        names = [name for name in names if name not in texts]
    if not names:
        raise NcgtError(f"{table.name} has no column of features beside its ids.")
    values = np.hstack([_numbers(table, name) for name in names])
    is_named = len(names) == values.shape[1] and not all(map(str.isdigit, names))
    return values, names if is_named else [], rows


def _key_column(table: Table, ids: pa.ChunkedArray, id_column: str, saved: list[str]) -> str:
    if name := table.has_header and not id_column.isdigit() and table.find(id_column):
        return name
    plain = [name for name in table.columns if table.is_plain(name) and name not in saved]
    for name in dict.fromkeys([*filter(is_id_name, plain), *plain[:1]]):
        is_telling = (
            is_id_name(name) or len(ids) >= _FEW or plain_numbers(table, name).is_word.any()
        )
        cells = read_ids(table, name, ids, is_sure=False)
        if is_telling and share_found(ids[:1000], cells) > 0.5:
            return name
    key = table.find("id") or ("" if table.key in saved else table.key)
    return key or next((name for name in plain[1:] if _holds_ids(table, name, ids)), "")


def _holds_ids(table: Table, name: str, ids: pa.ChunkedArray) -> bool:
    """Of a later column with an ordinary name. Numbers there could also be a feature, as a rank."""
    start = as_text(table.columns[name][:_FEW])
    if len(start.unique()) < _FEW or share_found(start, ids) < 1:
        return False
    if (positions(ids, table.text(name)) == ABSENT).any():
        return False
    if plain_numbers(table, name).is_word.any():
        return True
    if table.text(name) != ids:  # Or else the rows are matched rightly either way.
        raise NcgtError(
            f"{table.name}: column {name!r} holds the nodes' ids in another order. Call it id, or "
            "if it is a feature, add a column called id."
        )
    return False


def _rows_by_id(
    table: Table, keys: pa.ChunkedArray, ids: pa.ChunkedArray, notes: list[str]
) -> Int[np.ndarray, " nodes"]:
    if len(repeats := keys.filter(positions(keys, keys) != np.arange(len(keys)))):
        raise NcgtError(
            f"{table.name} repeats {counted(len(repeats), 'id')}: {examples(repeats)}. Keep "
            "one row for each."
        )
    rows = positions(ids, keys)
    if len(missing := ids.filter(rows == ABSENT)):
        raise NcgtError(
            f"{table.name} has no row for {counted(len(missing), 'node')}: {examples(missing)}. "
            f"Its ids ({examples(keys)}) must be the nodes'. Add the rows, or give an array to go "
            "by position."
        )
    if extra := len(keys) - len(np.unique(rows)):
        notes.append(f"Ignored the features of {counted(extra, 'id')} not among the nodes.")
    return rows


def _rows_by_index(
    table: Table, keys: pa.ChunkedArray, nodes: Table, ids: pa.ChunkedArray, notes: list[str]
) -> Int[np.ndarray, " nodes"] | None:
    """Integers without a name may be ids, or the node table's own index, or only a count."""
    own = None if nodes.index is None else as_text(nodes.index)
    are_ids = bool((positions(ids, keys) != ABSENT).all())
    is_shared = own is not None and bool((positions(own, keys) != ABSENT).all())
    is_count = keys == as_text(pa.chunked_array([np.arange(len(keys))]))
    is_as_ids = keys == ids or not are_ids or not nodes.has_order
    if keys == own or (is_count and is_as_ids and not is_shared):
        return None
    if is_count or not (are_ids or is_shared) or (are_ids and is_shared and own != ids):
        raise NcgtError(
            f"{table.name} has no column of ids, and is numbered otherwise than the nodes are. "
            "Give it a column called id, or to go by position, give an array."
        )
    return _rows_by_id(table, keys, ids if are_ids else own, notes)


def _is_text(table: Table, name: str) -> bool:
    is_text = table.columns[name].type == TEXT and not matches(table.text(name), r"\d").any()
    return is_text and bool(plain_numbers(table, name).is_word.any())


def _numbers(table: Table, name: str) -> Float[np.ndarray, "rows width"]:
    if are_vectors(table, name):
        matrix, missing = read_vectors(table, name)
        matrix[missing] = np.nan
        return matrix
    values, is_word = read_numbers(table, name)
    if is_word.any():
        raise NcgtError(
            f"{table.name}: column {name!r} has {examples(table.text(name).filter(is_word))}, "
            "where features must be numbers. Correct them, move the column to the node table, or "
            "call it id if it holds the nodes' ids."
        )
    with np.errstate(over="ignore"):  # Infinities are reported with their ids.
        return values.astype(np.float32)[:, None]
