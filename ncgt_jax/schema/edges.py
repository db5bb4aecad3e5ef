"""An edge table's schema: which columns are its ends, its weights, and the flags of real links."""

import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.dates import time_type
from ncgt_jax.schema.edge_header import FEW_ROWS
from ncgt_jax.schema.headings import AMOUNT, LINK, NODE, OUTCOME, TIME, stems, suggests
from ncgt_jax.schema.numbers import are_whole, infer_marks, plain_numbers
from ncgt_jax.schema.record import (
    DESTINATION,
    LEFT_OUT,
    LINKED,
    SOURCE,
    WEIGHT,
    Column,
    TableSchema,
)
from ncgt_jax.tables.ids import share_found
from ncgt_jax.tables.names import WEIGHTS, is_code_name, is_edge_key_name, named_ends
from ncgt_jax.tables.table import Table, are_gaps, distinct, matches
from ncgt_jax.wording import GAPS, examples

YES = "1", "true", "yes", "y", "pos", "positive"
NO = "0", "-1", "false", "no", "n", "neg", "negative"
# Unix times from 1985 to 2096 in four units, dates such as 20240124, and years.
_TIMES = *((5e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)), (19e6, 21e6), (1900, 2100)
_FEW_VALUES = 10  # A column with so few is likelier a kind of edge than an end.


def infer_edges(
    table: Table, ids: pa.ChunkedArray, names: Sequence[str], stated: TableSchema, is_links: bool
) -> TableSchema:
    """`ids` are the nodes known so far, and `names` is data.edge_columns."""
    source, destination = infer_ends(table, ids, names, stated)
    for end, role in () if names else ((source, SOURCE), (destination, DESTINATION)):
        is_whole = stated.first(SOURCE) and stated.first(DESTINATION)
        if not is_whole and stated.columns.get(end, Column(role)) != Column(role):
            raise NcgtError(
                f"{table.name}: column {end!r} seems to be the edges' {role}. To change that or "
                "its reading, give the schema both a source and a destination."
            )
    columns = {
        source: Column(SOURCE, prefix=stated.columns.get(stated.first(SOURCE), Column()).prefix),
        destination: stated.columns.get(stated.first(DESTINATION), Column(DESTINATION)),
    }
    kept = {table.find(name): column for name, column in stated.columns.items()}
    others = [name for name in table.columns if name not in columns]
    weight, flag = (table.find(stated.first(role)) for role in (WEIGHT, LINKED))
    is_settled = {source, destination} <= kept.keys() and not stated.first(WEIGHT)
    is_settled |= bool(stated.first(SOURCE) and not stated.first(WEIGHT))
    if names:
        weight = _given(table, names[2]) if names[2:] else ""
        if weight and flags_among(table, [weight]) and plain_numbers(table, weight).is_word.any():
            weight, flag = "", weight
    elif not (weight or is_settled):
        weight = _likely_weight(table, [name for name in others if name not in kept])
    if weight:
        marks = kept.get(weight, Column()).marks or infer_marks(table, weight)
        columns[weight] = Column(WEIGHT, marks=marks)
    if flag or (not names and (flag := _link_flag(table, {*others} - {*kept, weight}, is_links))):
        columns[flag] = Column(LINKED)
    columns |= {name: Column(LEFT_OUT) for name in others if name not in columns}
    return TableSchema(columns, table.has_header)


def infer_ends(
    table: Table, ids: pa.ChunkedArray, names: Sequence[str], stated: TableSchema
) -> tuple[str, str]:
    if names:
        return _given(table, names[0]), _given(table, names[1])
    source, destination = (_called(table, stated.first(role)) for role in (SOURCE, DESTINATION))
    if source and destination and source != destination:
        return source, destination
    if (graph := table.find("graph_id")) and (count := len(table.text(graph).unique())) > 1:
        raise NcgtError(
            f"{table.name} holds {count:,} graphs, by column {graph!r}. Keep one, or give the "
            "nodes ids that differ between graphs and set data.edge_columns."
        )
    found = [name for name in table.columns if name not in map(table.find, WEIGHTS)]
    if len(found) < 2:
        raise NcgtError(
            f"{table.name} needs a column of sources and one of targets, separated by commas, "
            "tabs, semicolons or spaces."
        )
    if (named := named_ends(found)) and len(found) > 2 and _is_provenance(table, *named, ids):
        raise NcgtError(
            f"{table.name}: is column {named[0]!r} an end of the edges, or where they came from? "
            "Set data.edge_columns to the source and the target."
        )
    return named or _ends_by_values(table, found, ids)


def flags_among(table: Table, names: Sequence[str]) -> list[str]:
    """The columns that hold only yes and no, however spelt, and at least one no."""

    def is_flag(name: str) -> bool:
        found = set(as_flags(table.text(name).unique()[:20]).tolist())
        return bool(found & {*NO}) and found <= {*YES, *NO, *GAPS}

    return [name for name in names if table.is_plain(name) and is_flag(name)]


def as_flags(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spelt as in YES and NO, if they are flags."""
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    return pc.replace_substring_regex(cells, r"^(-?[01])([.,]0+)?(e\+0+)?$", r"\1")


def _is_provenance(table: Table, source: str, target: str, ids: pa.ChunkedArray) -> bool:
    """Whether the source holds a few words that name no node, and stands behind another column."""
    order, values = list(table.columns), distinct(table.sample(source, 20_000))
    if len(table) < FEW_ROWS or len(values) > _FEW_VALUES or order.index(source) < 2:
        return False
    return not share_found(values, distinct(ids, table.text(target)))


def _called(table: Table, name: str) -> str:
    """The column so named, or else the only one with a like name, as user is to user_id."""
    alike = [each for each in table.columns if stems(each) and stems(each) == stems(name)]
    return table.find(name) or "".join(alike) * (len(alike) == 1)


def _given(table: Table, name: str) -> str:
    by_number = {str(number): each for number, each in enumerate(table.columns, 1)}
    return table.find(name) or by_number.get(name) or table.require(name, "data.edge_columns")


def _ends_by_values(table: Table, names: list[str], ids: pa.ChunkedArray) -> tuple[str, str]:
    """Sets aside what cannot be an end, then what is unlikely to be, for as long as two remain."""
    for is_other in _cannot_be_end, _is_time:
        if len(names) > 2 and len(kept := [n for n in names if not is_other(table, n)]) >= 2:
            names = kept
    if len(names) == 2:
        return names[0], names[1]
    samples = {name: distinct(table.sample(name, 20_000)) for name in names}
    in_words = [
        name for name in names if not matches(samples[name], r"^-?[\d.]*(e[+-]\d+)?$").all()
    ]
    varied = [name for name in names if len(samples[name]) > _FEW_VALUES or name in in_words]
    # Without its opposite, a source is where the row came from.
    nodes = [name for name in names if suggests(name, NODE) and name != table.find("source")]
    doubtful = [
        name
        for name in names[:2]
        if ((len(table) >= FEW_ROWS or len(nodes) == 2) and _is_key(table, name, names[:2]))
        or len(samples[name]) <= _FEW_VALUES < len(samples[names[2]])
        if name not in nodes
    ]
    codes = [name for name in names if is_code_name(name) and name not in doubtful]
    pairs = itertools.combinations(in_words, 2)
    for found in (
        [name for name in varied if share_found(samples[name], ids) > 0.5],
        [name for a, b in pairs if share_found(samples[a], samples[b]) > 0.2 for name in (a, b)],
        codes,
        [name for name in names if name in codes or name in nodes],
    ):
        if len(found) == 2:
            return found[0], found[1]
    are_later = len(nodes) > 1 and names[0] not in nodes
    if len(codes) < 3 and not are_later and (not doubtful or len(set(varied) - set(doubtful)) < 2):
        return names[0], names[1]
    raise NcgtError(
        f"{table.name}: the ends of an edge could be any two of {examples(names, 6)}. Set "
        "data.edge_columns to the source and the target."
    )


def _cannot_be_end(table: Table, name: str) -> bool:
    if not table.is_plain(name) or table.is_blank(name) or is_edge_key_name(name):
        return True
    return suggests(name, AMOUNT) or not are_whole(plain_numbers(table.head(1000), name).values)


def _is_key(table: Table, name: str, pair: list[str]) -> bool:
    """Whether it numbers the rows, or comes first and groups them, as an order has one buyer."""
    cells = [table.text(each)[:20_000] for each in pair]
    groups = pa.table(cells, pair).group_by(pair).aggregate([]) if name == pair[0] else cells[0]
    return len(cells[pair.index(name)].unique()) == len(groups)


def _is_time(table: Table, name: str) -> bool:
    head = table.head(1000)
    if time_type(head, name) or (suggests(name, TIME) and not is_code_name(name)):
        return True
    if is_code_name(name) or suggests(name, NODE) or not table.is_plain(name):
        return False
    values = plain_numbers(head, name).values
    values = values[~np.isnan(values)]
    return any(len(values) and low <= values.min() <= values.max() < high for low, high in _TIMES)


def _likely_weight(table: Table, others: list[str]) -> str:
    """The column so called, or without a header a third and last one of amounts."""
    if table.has_header or others != ["3"]:
        return next((name for name in map(table.find, WEIGHTS) if name in others), "")
    cells = table.sample("3")
    is_amounts = matches(cells.filter(~are_gaps(cells)), r"^\W*\d[\d,.e+-]*$").any()
    return "3" if is_amounts and not _is_time(table, "3") else ""


def _link_flag(table: Table, others: set[str], is_links: bool) -> str:
    """The column whose zeros are no edges. Asks about one whose zeros may be none."""
    flags = flags_among(table, sorted(others))
    for name in flags:
        if len(stems(name)) == 1 and (
            suggests(name, LINK) or (is_links and stems(name) == {"label"})
        ):
            return name
    is_only = sum(not _is_time(table, name) for name in others) == 1
    for name in flags if is_links else ():
        if (is_only or suggests(name, OUTCOME)) and stems(name) != {"sign"}:
            raise NcgtError(
                f"{table.name}: are the rows whose {name!r} is 0 or false links too? If so, name "
                "only the two ends in data.edge_columns, and if not, name that column third."
            )
    return ""
