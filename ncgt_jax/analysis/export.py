"""Writes tables for users: CSV that is safe in a spreadsheet, or verbatim Parquet."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncgt_jax.storage import atomic_path

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_table(path: Path, table: "pd.DataFrame") -> None:
    with atomic_path(path) as partial:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(partial, index=False)
            return
        texts = table.select_dtypes(exclude=["number", "bool"])
        safe = table.assign(**{name: texts[name].map(as_text) for name in texts})
        # With CRLF line ends, a bare carriage return inside a cell is quoted too.
        safe.rename(columns=as_text).to_csv(partial, index=False, lineterminator="\r\n")


def as_text(cell: Any) -> Any:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
