"""Excel workbooks. Cells become text, so that a sheet is read as its CSV export would be."""

import itertools
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import require_extra
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.table import Table, numbered, text_column
from ncgt_jax.wording import counted, examples

LEAST_ROUNDED = 1e15  # Excel keeps 15 digits of a number.


def read(path: Path, role: str, encoding: str) -> Table:
    openpyxl = require_extra("openpyxl", path)
    with path.open("rb") as file, zipfile.ZipFile(path) as parts, warnings.catch_warnings():
        require_room(path, sum(part.file_size for part in parts.infolist()), "bytes of JSON or XML")
        warnings.simplefilter("ignore")  # They are about styles, which are not read.
        sheet, is_only = _sheet(path, openpyxl.load_workbook(file, True, data_only=True), role)
        filled = {at: cells for at, cells in enumerate(map(_spelt, sheet.values), 1) if cells}
        # openpyxl's fast mode tells of neither formulas nor merged cells.
        xml = ElementTree.fromstring(parts.read(sheet._worksheet_path))
        _require_calculated(path, xml, b'fullCalcOnLoad="1"' in parts.read("xl/workbook.xml"))
    merged = (each.get("ref") for each in xml.iterfind("{*}mergeCells/{*}mergeCell"))
    rows = _unmerged(filled, list(map(openpyxl.utils.range_boundaries, merged)))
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


def _require_calculated(path: Path, xml: ElementTree.Element, is_from_script: bool) -> None:
    """Scripts store a formula with no value, or with 0, for Excel to work out on opening."""
    formulas = [c for c in xml.iterfind("{*}sheetData/*/{*}c[{*}f]") if c.get("t") != "str"]
    are_zeros = is_from_script and all(cell.findtext("{*}v") == "0" for cell in formulas)
    if cells := [cell.get("r") for cell in formulas if are_zeros or not cell.findtext("{*}v")]:
        raise NcgtError(
            f"{path} has {counted(len(cells), 'formula')} never calculated, at {examples(cells)}. "
            "Open and save it in a spreadsheet program, or write values in their place."
        )


def _unmerged(rows: dict[int, list[str]], ranges: list[tuple[int, ...]]) -> list[list[str]]:
    """Each cell of a merged range shows its value. Titles above the header are not spread."""
    spanned = {top for left, top, right, _ in ranges if left < right}
    width = max(map(len, rows.values()))
    header = next((at for at, cells in rows.items() if cells[1:] and at not in spanned), 0)
    for left, top, right, bottom in ranges:
        value, end = rows.get(top, [])[left - 1 : left], min(right, width) if top > header else left
        for cells in filter(None, map(rows.get, range(top, bottom + 1) if value else ())):
            cells += [""] * (end - len(cells))
            cells[left - 1 : end] = value * (end - left + 1)
    return list(rows.values())


def _spelt(row: tuple[Any, ...]) -> list[str]:
    """Up to the last cell that is filled."""
    cells = list(map(_text, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _text(value: Any) -> str:
    """A number that has lost digits must not pass for an exact id."""
    if isinstance(value, int | float) and abs(value) >= LEAST_ROUNDED:
        return np.format_float_scientific(float(value), trim="-")
    return "" if value is None else str(value)
