"""Excel workbooks. Cells become text, so that a sheet is read as its CSV export would be."""

import itertools
import warnings
import zipfile
from pathlib import Path
from typing import Any

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import require_extra
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.table import Table, numbered, text_column
from ncgt_jax.wording import examples


def read(path: Path, role: str, encoding: str) -> Table:
    openpyxl = require_extra("openpyxl", "formats", path)
    with zipfile.ZipFile(path) as parts:
        unpacked = sum(part.file_size for part in parts.infolist())
    require_room(path, unpacked, "bytes of JSON or XML")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles, which are not read.
        sheet, is_only = _sheet(path, openpyxl.load_workbook(file, True, data_only=True), role)
        rows = [cells for cells in map(_spelt, sheet.values) if cells]
    require_room(path, len(rows) * max(map(len, rows)), "cells")
    columns = [text_column(cells) for cells in itertools.zip_longest(*rows, fillvalue="")]
    return numbered(str(path) if is_only else f"{path}, sheet {sheet.title!r},", columns)


def _sheet(path: Path, book: Any, role: str) -> tuple[Any, bool]:
    """The only one that holds anything, or else the one called after the role."""
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the rows.
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in shown if any(map(_spelt, sheet.values))]
    called = [sheet for sheet in filled if sheet.title.strip().casefold() in (role, f"{role}s")]
    if not filled:
        raise NcgtError(f"{path} is empty.")
    if len(filled) > 1 and not called:
        raise NcgtError(
            f"{path} has the sheets {examples((sheet.title for sheet in filled), 10)}. Call the "
            f"one to read '{role}s', or save it alone."
        )
    return (called or filled)[0], len(filled) == 1


def _spelt(row: tuple[Any, ...]) -> list[str]:
    """Up to the last cell that is filled."""
    cells = ["" if value is None else str(value) for value in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
