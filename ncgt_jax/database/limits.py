"""Which of a database's tables are read, and how large it may be."""

from collections.abc import Collection

from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.tables.names import name_key
from ncgt_jax.wording import examples

MAX_ROWS, MAX_TABLES = 100_000_000, 200


def chosen(
    there: Collection[str], named: Collection[str], only_named: bool, notes: list[str]
) -> dict[str, str]:
    """From the name that each table will have, which is the schema's, to the one that it has."""
    by_key = {name_key(name): name for name in there}
    names = {name: name if name in there else by_key.get(name_key(name), "") for name in named}
    if missing := [name for name, own in names.items() if not own]:
        raise NcgtError(
            f"The database has no table {examples(missing, 10)}, which its schema names."
            + did_you_mean(missing[0], set(there) - set(names.values()))
        )
    others = sorted(set(there) - set(names.values()))
    if others and only_named:
        notes.append(f"Ignored the tables {examples(others, 10)}, which the schema does not have.")
    else:
        names |= {name: name for name in others}
    if not names:
        raise NcgtError("The database has no tables. In a folder, each is a CSV or Parquet file.")
    if len(names) > MAX_TABLES:
        raise NcgtError(
            f"The database has {len(names):,} tables, and at most {MAX_TABLES} are read. Pass "
            "those that matter."
        )
    return dict(sorted(names.items()))


def require_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise NcgtError(
            f"The database has more than the {MAX_ROWS:,} rows that are read, in all its tables "
            "together. Leave out some tables, or the oldest rows."
        )
