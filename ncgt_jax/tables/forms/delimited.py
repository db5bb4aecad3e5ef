"""Cuts a text file into cells. Every cell stays text, and the header is an ordinary row."""

import codecs
import collections
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import COMPRESSED, ending
from ncgt_jax.tables.limits import MAX_ROW_BYTES, require_columns, require_room
from ncgt_jax.tables.table import TEXT, Table, numbered
from ncgt_jax.wording import WARNING, counted, examples

SEPARATORS = "\t;|,"  # The comma is last, since it also parts decimals and vectors.
SPACES = " "
SAMPLE_LINES = 50
BLOCK_BYTES = MAX_ROW_BYTES + 2  # Arrow's, which must hold a row and its line break.
# '#tag' may be an id, so a comment's mark must be followed by a space or another mark.
COMMENTS = re.compile(rb"(?:[ \t]*(?:[#%](?:[ \t#%][^\r\n]*)?)?[\r\n])*+")
SEPARATOR_HINT = re.compile(rb'"?sep=."?[\r\n]')  # For Excel.
QUOTED = re.compile(rb'(?<![^,\t;| \r\n])"(?:[^"]++|"")*+(?:"(?![^,\t;| \r\n])|\Z)')
# As networkx.write_edgelist ends a row.
ATTRIBUTES = re.compile(rb"(?m)\{(?:'[^\r\n]*)?\}(?=\r?$)")


class _Layout(NamedTuple):
    separator: str
    width: int
    start: int  # Of the first row that has this width.
    is_padded: bool  # Whether a space follows each separator.


def read(path: Path, role: str, encoding: str) -> Table:
    data = read_text(path, encoding)
    if hint := SEPARATOR_HINT.match(data):
        del data[: hint.end()]
    start = len(found[0]) if (found := COMMENTS.match(data)) else 0
    if not (lines := _sample(data, start)):
        raise NcgtError(f"{path} is empty.")
    notes = []
    if role == "edge" and all(ATTRIBUTES.search(line) for _, line in lines):
        data = bytearray(ATTRIBUTES.sub(_weight_among, data))
        lines = _sample(data, start)
        notes.append("Of NetworkX's attributes, only 'weight' is read, as the third column.")
    layout = _layout(
        lines, may_be_spaced=role == "edge" or (role != "id" and _is_spaced(path, lines))
    )
    require_columns(path, layout.width)
    rows = max(data.count(b"\n"), data.count(b"\r")) + 1
    cells = rows * layout.width
    if b'"' in data:  # Some of the line breaks may be inside cells.
        cells = min(cells, rows + data.count(layout.separator.encode()))
    require_room(path, cells - layout.width, "cells")
    above = filled_lines(data[: layout.start])
    columns = _columns(path, data, layout, notes)
    if role == "edge" and data[-1:] not in b"\r\n":
        last = examples([layout.separator.join(cells[-1].as_py() for cells in columns)])
        notes.append(
            f"{WARNING}{path} ends in {last} with no line break. If the file was cut short, so "
            "may that edge be."
        )
    table = numbered(str(path), columns)
    return table.changed(separator=layout.separator, above=tuple(above), notes=tuple(notes))


def read_text(path: Path, encoding: str) -> bytearray:
    """As UTF-8. It is decoded a block at a time, as Python's text can take four times the bytes."""
    data = read_bytes(path)
    try:
        if not data.isascii() or b"\0" in data:  # Plain edges can go with nodes saved as UTF-16.
            blocks = (bytes(data[at : at + (1 << 22)]) for at in range(0, len(data), 1 << 22))
            decoded = bytearray()
            for text in codecs.iterdecode(blocks, encoding):
                decoded += text.encode()
            data = decoded
        if b"\0" in data[:4]:  # No header starts so, but UTF-16 and binary files do.
            raise UnicodeError
    except UnicodeError as error:
        raise NcgtError(
            f"{path} is not {encoding.upper()} text. Save it so, or set data.encoding to the one "
            "that it has, such as cp1252 or utf-16."
        ) from error
    del data[: len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)]
    return data


def read_bytes(path: Path, limited_as: str = "bytes of text") -> bytearray:
    if path.suffix not in COMPRESSED:
        require_room(path, path.stat().st_size, limited_as)
    data = bytearray()
    with pa.input_stream(path) as stream:
        while part := stream.read(1 << 22):
            data += part
            require_room(path, len(data), limited_as)
    return data


def filled_lines(data: bytearray) -> list[str]:
    return [line for line in re.split("[\r\n]+", data.decode()) if line.strip()]


def _is_spaced(path: Path, lines: list[tuple[int, bytes]]) -> bool:
    """Of a node table with no separator, whose rows could also be names such as Ann Lee."""
    first, last = lines[0][1].split(), lines[-1][1].split()
    if len(first) == 1 and not first[0].isdigit():
        return False
    return ending(path) not in (".csv", ".tsv") or all(each[-1:].isdigit() for each in last)


def _weight_among(attributes: re.Match[bytes]) -> bytes:
    found = re.search(rb"(?i)'weight': (?:np\.\w+\()?([^,)}]+)", attributes[0])
    return bytes(found[1]) if found else b"1"


def _sample(data: bytearray, start: int) -> list[tuple[int, bytes]]:
    """The first rows and where they start, with quoted cells blotted out."""
    for size in 1 << 16, 1 << 21, 3 * MAX_ROW_BYTES:
        head = QUOTED.sub(lambda cell: b'"' * len(cell[0]), bytes(data[start : start + size]))
        found = (row for row in re.finditer(rb"[^\r\n]+", head) if row[0].strip())
        lines = [(start + row.start(), row[0]) for row in itertools.islice(found, SAMPLE_LINES)]
        if len(lines) > 5 or start + size >= len(data):
            break
    return lines if start + size >= len(data) else lines[:-1] or lines


def _layout(lines: list[tuple[int, bytes]], may_be_spaced: bool) -> _Layout:
    """The separator that gives most of the first rows the same width."""

    def usual(widths: list[int]) -> tuple[int, int]:
        return max((rows, width) for width, rows in collections.Counter(widths).items())

    def fitness(separator: str) -> tuple[int, bool, int]:
        rows, width = usual(widths[separator])
        return rows if width > 1 else 0, separator == "\t", width

    widths = {each: [line.count(each.encode()) + 1 for _, line in lines] for each in SEPARATORS}
    separator = max(SEPARATORS, key=fitness)
    if not fitness(separator)[0]:
        if not may_be_spaced:
            return _Layout(",", 1, lines[0][0], False)
        separator, widths[SPACES] = SPACES, [len(line.split()) for _, line in lines]
    width = usual(widths[separator])[1]
    first, mark = widths[separator].index(width), separator.encode()
    is_padded = width > 1 and all(
        line.rstrip(mark + b" ").count(mark) == line.rstrip(mark + b" ").count(mark + b" ")
        for _, line in lines[first + 1 :] or lines
    )
    return _Layout(separator, width, lines[first][0], is_padded)


def _columns(
    path: Path, data: bytearray, layout: _Layout, notes: list[str]
) -> list[pa.ChunkedArray]:
    has_quotes = data.find(b'"', layout.start) >= 0
    if layout.separator == "\t" and has_quotes and (columns := _unquoted(path, data, layout)):
        notes.append(f"{path} has unpaired quotation marks, so all of them are read as text.")
        return columns
    if layout.separator == SPACES and not has_quotes:
        data, layout = _single_spaced(data[layout.start :]), layout._replace(start=0)
    elif layout.is_padded and has_quotes:
        mark = layout.separator.encode()
        data = data[layout.start :].replace(mark + b' "', mark + b'"')
        layout = layout._replace(start=0)
    columns = _parse(path, data, layout, '"')
    if has_quotes:
        _refuse_swallowed_rows(path, data, columns, layout)
    if layout.is_padded:
        columns[1:] = [pc.utf8_ltrim(cells, " ") for cells in columns[1:]]
    return columns


def _parse(
    path: Path, data: bytearray, layout: _Layout, quote: str | bool
) -> list[pa.ChunkedArray]:
    ragged = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{layout.separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    if data.find(b"\n", layout.start) < 0:  # Arrow needs the first row to end.
        data = data + b"\n"
    names = [str(number) for number in range(layout.width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(layout.start)),
            pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=quote,
                newlines_in_values=True,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        ).columns
    except pa.ArrowInvalid as error:
        for row in ragged:
            raise NcgtError(
                f"{path}: the row {examples([row.text])} has {counted(row.actual_columns, 'cell')} "
                f"where the first row has {layout.width}. Look for a missing cell, a stray "
                "separator or quotation mark, or a footer."
            ) from error
        if not re.search("straddling|Empty CSV file or block", str(error)):
            raise
        columns = []
    if not columns or (len(data) > MAX_ROW_BYTES and _has_long_row(columns)):
        raise NcgtError(
            f"{path} has a row of more than {MAX_ROW_BYTES >> 20} MiB, or a quotation mark that is "
            "never closed. Shorten or close it, or save the table as Parquet."
        )
    return columns


def _unquoted(path: Path, data: bytearray, layout: _Layout) -> list[pa.ChunkedArray]:
    """Many programs write tabs and quote nothing. Empty if these quotes are a CSV's."""
    try:
        columns = _parse(path, data, layout, False)
    except (NcgtError, pa.ArrowInvalid):
        return []
    for cells in columns:
        opened = cells.filter(pc.starts_with(cells, '"'))
        if not pc.all(pc.match_substring_regex(opened, '^"([^"]|"")*"$'), min_count=0).as_py():
            return columns
    return []


def _refuse_swallowed_rows(
    path: Path, data: bytearray, columns: list[pa.ChunkedArray], layout: _Layout
) -> None:
    """A stray quotation mark makes one cell of the rows up to the next, or to the end."""
    last = columns[-1][-1].as_py()
    if ("\n" in last or "\r" in last) and not data[-100:].rstrip().endswith(b'"'):
        raise NcgtError(
            f"{path} has a quotation mark that is never closed, at {examples([last])}. Remove it, "
            "or quote that cell and double the mark."
        )
    cell, mark = rf"[^{layout.separator}\r\n]*", f"[{layout.separator}]"
    row = rf"\r?\n({cell}{mark}){{{layout.width - 1}}}{cell}"
    for place, cells in enumerate(columns if 1 < layout.width <= 1000 else ()):
        # The cell would hold the rest of its own row, whole rows, and the start of the last.
        rest, start = layout.width - 1 - place, rf"\r?\n({cell}{mark}){{{place}}}{cell}"
        least = max(0, 6 // layout.width - 1)  # Prose could have a comma or two by chance.
        pattern = rf"^({cell}{mark}){{{rest}}}{cell}({row}){{{least},}}{start}$"
        if pc.any(pc.match_substring(cells, "\n")).as_py() and (
            (at := pc.index(pc.match_substring_regex(cells, pattern), True).as_py()) >= 0
        ):
            raise NcgtError(
                f"{path}: a quotation mark in the row of {examples([columns[0][at]])} makes one "
                "cell of several rows. Remove it, or quote that cell and double the mark."
            )


def _single_spaced(data: bytearray) -> bytearray:
    """Arrow would take each space of a run, or at the end of a row, for a separator."""
    data = data.translate(bytes.maketrans(b"\t\v\f\r", b"   \n")).strip(b" ")
    for padded, plain in (b"  ", b" "), (b" \n", b"\n"), (b"\n ", b"\n"):
        while padded in data:
            data = data.replace(padded, plain)
    return data


def _has_long_row(columns: list[pa.ChunkedArray]) -> bool:
    """Arrow reads some that are up to twice the limit, depending on where they lie."""
    if sum(pc.max(pc.binary_length(cells)).as_py() + 1 for cells in columns) <= MAX_ROW_BYTES:
        return False
    lengths = sum(pc.binary_length(cells).to_numpy() + 1 for cells in columns)
    return bool(np.max(lengths) - 1 > MAX_ROW_BYTES)
