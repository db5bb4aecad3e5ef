"""Finds the header among cells of text: below a title, in a comment, or nowhere."""

import functools
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.names import UNNAMED, is_id_name, known_headings, named_ends
from ncgt_jax.tables.table import Table, are_blank, joined, numbered, text_column
from ncgt_jax.wording import GAPS, NUMBER, counted, examples

MOST_TITLE_ROWS = 20
SAMPLE_CELLS, SAMPLE_ROWS = 50_000, 50
COMMENT = re.compile(r"\s*[#%]([ \t#%]|$)")

Rows = list[tuple[str, ...]]


def without_surroundings(table: Table) -> Table:
    """Without empty rows, margins, titles and comments. A comment may give the header."""
    table = _without_empty_rows(table)
    if not len(table):
        raise NcgtError(f"{table.name} is empty.")
    comments = [line for line in table.above if COMMENT.match(line)]
    lines = [line for line in table.above if line not in comments]
    if len(lines) == 1 and _are_counts(lines[0].replace(table.separator, " ").split(), table):
        table, lines = table.noting(f"Skipped the counts {lines[0]!r} in {table.name}."), []
    if len(lines) == 1 and (names := _names_of_r(lines[0], table)):
        return table.headed([UNNAMED, *names])
    rows = first_rows(table)
    skipped = _header_place(rows)
    if lines and not (_is_header(rows[skipped:]) or all(_is_title(each, table) for each in lines)):
        width = len(lines[-1].split(table.separator.strip() or None))
        raise NcgtError(
            f"{table.name} starts with {examples(lines[-1:])}, which has {counted(width, 'cell')} "
            f"where the rows below have {len(table.columns)}. Remove any title or comment above "
            "the header, and name every column."
        )
    if titles := lines + [" ".join(filter(None, row)) for row in rows[:skipped]]:
        table = table.after(skipped).noting(
            f"Skipped {examples(titles)} at the top of {table.name}."
        )
    used = [place for place, name in enumerate(table.columns) if not table.is_blank(name)]
    kept = list(table.columns.values())[used[0] : used[-1] + 1]
    table = table.changed(columns=numbered(table.name, kept).columns)
    names = _named_in(comments[-1], table) if comments and not titles else []
    return table.headed(names) if names and not _is_header(rows) else table


def first_rows(table: Table) -> Rows:
    count = min(SAMPLE_ROWS, max(3, SAMPLE_CELLS // len(table.columns)))
    columns = ([cell.strip() for cell in c[:count].to_pylist()] for c in table.columns.values())
    return list(zip(*columns, strict=True))


def with_header(table: Table) -> Table:
    """Takes the names of the columns from the first row."""
    used = {name: cells for name, cells in table.columns.items() if not table.is_blank(name)}
    header = (table := table.changed(columns=used)).row(0)
    for number, name in enumerate(header[1:], 2):
        if not name.strip():
            raise NcgtError(
                f"{table.name}: column {number} has no name in the first row, which starts "
                f"{examples(header)}. Remove any title above the header, and name every column."
            )
    repeats = (pc.equal(cells[1:], cells[0]) for cells in table.columns.values())
    is_numbering = all(name.strip().isdigit() for name in header)  # So could a row of data be.
    if len(header) > 1 and not is_numbering and pc.any(functools.reduce(pc.and_, repeats)).as_py():
        raise NcgtError(f"{table.name} repeats its header further down. Keep only the first.")
    return table.after(1).headed([name.strip() or UNNAMED for name in header])


def without_header(table: Table) -> Table:
    """Undoes `with_header`, for names that turn out to be a row of data."""
    columns = [joined(text_column([name]), cells) for name, cells in table.columns.items()]
    return table.changed(columns=numbered(table.name, columns).columns, has_header=False)


def starts_with_data(table: Table) -> bool:
    """For a table of nodes or features: whether its first row is like the others."""
    first, *below = rows = first_rows(table)
    if not below or not first[0] or _is_header(rows):
        return False
    if (
        len(first) > 1
        and is_numbering(first)
        and (len(first) > 2 or _recurs(table) or not _is_numeric(below, 1))
    ):
        return False  # The names that pandas gives to columns.
    if is_number(first[0]):
        return _is_numeric(below, 0) or len(first) > 1
    return is_like(first[0], [row[0] for row in below])


def is_numbering(row: Sequence[str]) -> bool:
    return list(row) == [str(number) for number in range(len(row))]


def is_number(cell: str) -> bool:
    return bool(re.match(NUMBER, cell.strip().casefold()))


def is_like(cell: str, others: Sequence[str]) -> bool:
    """Whether it differs from most of the others only in its digits, as n07 does from n113."""
    shape, *shapes = (re.sub(r"\d+", "0", each) for each in (cell, *others))
    return "0" in shape and 2 * shapes.count(shape) > len(shapes)


def _without_empty_rows(table: Table) -> Table:
    is_empty = pa.scalar(True)
    for cells in table.columns.values():
        is_empty = pc.and_(is_empty, are_blank(cells))
        if not pc.any(is_empty).as_py():
            return table
    return table.where(~is_empty.to_numpy())


def _header_place(rows: Rows) -> int:
    """How many rows of titles come first."""
    first_known = known_headings(rows[0])
    for place, row in enumerate(rows[:MOST_TITLE_ROWS]):
        used = [cell for at, cell in enumerate(row) if any(each[at] for each in rows[place:])]
        if not all(used[1:]):
            continue
        if not place or _is_header(rows[place:]):
            # Details of an export, or names of groups, can fill every column too.
            later = (at for at, each in enumerate(rows[:5]) if known_headings(each) > 1)
            is_named = first_known if not place else known_headings(row)
            return place if is_named or is_number(used[0]) else max(place, next(later, 0))
        texts = [[cell for cell in title if cell] for title in rows[:place]]
        if all(len(cells) == 1 and " " in cells[0] for cells in texts) and len(used) > 2:
            return place
        if not first_known and not any(known_headings(each) for each in rows[:MOST_TITLE_ROWS]):
            break
    return 0


def _is_header(rows: Rows) -> bool:
    """Whether the first row is surely one: by well-known names, or by words above numbers."""
    first, *below = rows
    is_word = [not is_number(cell) and cell.casefold() not in GAPS for cell in first]
    on_numbers = (is_word[at] and _is_numeric(below, at) for at in range(len(first)))
    if is_number(first[0]) or is_like(first[0], [row[0] for row in below]):
        return bool(named_ends(first))
    return bool(known_headings(first)) or any(on_numbers)


def _is_numeric(rows: Rows, place: int) -> bool:
    cells = [row[place] for row in rows if row[place].casefold() not in GAPS]
    return bool(cells) and all(is_number(cell.replace(",", ".")) for cell in cells)


def _is_title(line: str, table: Table) -> bool:
    return table.separator not in line and " " in line.strip()


def _recurs(table: Table) -> bool:
    cells = next(iter(table.columns.values()))
    return pc.any(pc.equal(cells[1:], cells[0])).as_py()


def _are_counts(cells: list[str], table: Table) -> bool:
    return len(cells) <= 3 and all(map(str.isdigit, cells)) and str(len(table)) in cells


def _names_of_r(line: str, table: Table) -> list[str]:
    """R's write.table quotes its header, and gives the column of row names no place in it."""
    names = re.findall(r'"([^"]*)"', line)
    is_quoted = table.separator.join(f'"{name}"' for name in names) == line
    return names if is_quoted and len(names) == len(table.columns) - 1 > 1 else []


def _named_in(comment: str, table: Table) -> list[str]:
    """A comment is prose unless the separator parts it, or its words are names of columns."""
    text = comment.strip().lstrip("#% \t")
    for separator in dict.fromkeys([table.separator.strip(" ") or "\t", ",", None]):
        names = [name.strip() for name in text.split(separator)]
        is_sure = (separator == table.separator and ": " not in text and ", " not in text) or (
            known_headings(names) or is_id_name(names[0])
        )
        if len(set(names)) == len(names) == len(table.columns) > 1 and all(names) and is_sure:
            return names
    return []
