"""Writes tables for users: CSV that is safe in a spreadsheet, or verbatim Parquet."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncgt_jax.storage import atomic_path
from ncgt_jax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# With one sign and no more, nothing can be called or joined to it.
_HARMLESS = re.compile(r"[=+\-@]\w+|-\d+\.\d+")


def write_table(path: Path, table: "pd.DataFrame") -> list[str]:
    """Returns what the user should be told of it."""
    with atomic_path(path) as partial:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(partial, index=False)
            return []
        texts = table.select_dtypes(exclude=["number", "bool"])
        safe = table.assign(**{name: texts[name].map(as_text) for name in texts})
        # With CRLF line ends, a bare carriage return inside a cell is quoted too.
        safe.rename(columns=as_text).to_csv(partial, index=False, lineterminator="\r\n")
    if not (changed := int(((safe[texts.columns] != texts) & texts.notna()).to_numpy().sum())):
        return []
    return [
        f"{counted(changed, 'cell')} that a spreadsheet could run as a formula got a leading "
        "apostrophe. --ids_file and --pairs read such ids back, and a .parquet output is exact."
    ]


def as_text(cell: Any) -> Any:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not _HARMLESS.fullmatch(cell) else cell
