"""What a trained model is given later: today's database, and a time to be asked at."""

from typing import Any

from ncgt_jax.config import DataConfig
from ncgt_jax.database.example_files import THE_TARGET, require_same_clock
from ncgt_jax.database.reading import read_database
from ncgt_jax.database.record import Database
from ncgt_jax.database.times import parse_time
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.record import Graph

_SETTINGS = "encoding", "decimal_mark", "date_order", "id_column", "time_column", "same_nodes"


def later_settings(trained: Graph, **given: Any) -> DataConfig:
    for name in sorted(given.keys() - set(_SETTINGS)):
        raise NcgtError(f"There is no argument {name!r} here.{did_you_mean(name, _SETTINGS)}")
    kept = {name: getattr(trained.encoding.config, name) for name in ("encoding", "drop")}
    return DataConfig(**kept | given)


def later_database(trained: Database, source: Any, config: DataConfig) -> Database:
    """`source` is a Database that was read like training's, or whatever `from_database` takes."""
    if source is None:
        return trained
    if not isinstance(source, Database):
        source = read_database(source, config, trained)
    for name in source.tables.keys() & trained.tables.keys():
        own = trained.schema.tables[name].columns
        hidden = [n for n in source.tables[name].columns if n in own and own[n].why == THE_TARGET]
        source = source.without(name, dict.fromkeys(hidden, THE_TARGET)) if hidden else source
    if _layout(source) != _layout(trained):
        raise NcgtError(
            "This database's tables and columns were not read as training's were. Give its path "
            "or its frames, or read it with from_database(..., like=model.database)."
        )
    return source


def time_asked(at: Any, database: Database) -> int:
    """A date alone goes with any clock."""
    time, has_zone = parse_time(at, "at")
    if has_zone or len(str(at).strip().removesuffix(" 00:00:00")) > len("2024-01-31"):
        require_same_clock(has_zone, f"The time {at}", database)
    return time


def _layout(database: Database) -> dict[str, Any]:
    return {
        name: (
            {each: link.table for each, link in rows.references.items()},
            {n: c.type for n, c in rows.columns.items() if n != database.schema.tables[name].split},
            database.schema.tables[name].time_columns,
        )
        for name, rows in database.tables.items()
    }
