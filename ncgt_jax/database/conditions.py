"""Which rows of a table meet a user's condition."""

from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Bool

from ncgt_jax.database.record import NO_ROW, Database
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY
from ncgt_jax.wording import listed

_NO_ACCESS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "lock_configuration": True,
}


def meeting(database: Database, table: str, condition: str, name: str) -> Bool[np.ndarray, " rows"]:
    """DuckDB evaluates the SQL condition on this one table, with no access to anything else."""
    rows = database.tables[table]
    if not condition:
        return np.ones(rows.size, bool)
    import duckdb

    columns = {"row number": pa.array(np.arange(rows.size))}
    for column, (kind, cells) in rows.columns.items():
        if kind == "date":
            ticks = np.rint(np.nan_to_num(cells) * MICROSECONDS_A_DAY / 1000).astype(np.int64)
            columns[column] = pa.array(ticks, pa.timestamp("ms"), mask=np.isnan(cells))
        elif kind != "vector":
            columns[column] = (
                pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
            )
    for column, link in rows.references.items():
        if (ids := database.tables[link.table].ids) is not None:
            columns[column] = ids.take(pa.array(link.rows, mask=link.rows == NO_ROW))
    try:
        with duckdb.connect(config=_NO_ACCESS) as engine:
            met = engine.from_arrow(pa.table(columns)).filter(duckdb.SQLExpression(condition))
            kept = met.select('"row number"').fetchnumpy()["row number"]
    except duckdb.Error as error:
        raise NcgtError(
            f"{name} cannot be {condition!r}: {str(error).splitlines()[0].rstrip('.!')}. It is a "
            f"SQL condition on the columns {listed(list(columns)[1:])}."
        ) from error
    return np.isin(np.arange(rows.size), kept)
