"""Checks on ids that become nodes because an edge names them, with no table to vouch for them."""

import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.edges import Ends
from ncgt_jax.tables.ids import ABSENT, as_integers, positions
from ncgt_jax.tables.table import are_blank, joined
from ncgt_jax.wording import WARNING, counted, examples

_ROUNDED = r"^\d(\.\d+)?E\+\d+$"  # As Excel rewrites a long number.
_STRAY_SHARE = 0.1


def check_new_ids(ends: Ends, end: int, listed: pa.ChunkedArray, notes: list[str]) -> None:
    """Of one end. Ids among `listed` are nodes already, however they are spelt."""
    cells, where = ends.text(end), f"{ends.table.name}: column {ends.names[end]!r}"
    if as_integers(cells) is not None:
        return
    distinct = pa.chunked_array([cells.unique()])
    new = distinct.filter(positions(distinct, listed) == ABSENT)
    if len(empty := new.filter(pc.or_(are_blank(new), pc.equal(new, "#")))):
        raise NcgtError(
            f"{ends.table.name}: edge number {pc.index(cells, empty[0]).as_py() + 1:,} has no id "
            f"in column {ends.names[end]!r}. Fill it in, or remove the row."
        )
    if len(rounded := new.filter(pc.match_substring_regex(new, _ROUNDED))):
        raise NcgtError(
            f"{where} has {counted(len(rounded), 'id')} that a spreadsheet may have rounded: "
            f"{examples(rounded)}. Export them again as text."
        )
    if len(padded := new.filter(pc.not_equal(pc.utf8_trim_whitespace(new), new))):
        others = joined(listed, ends.text(0), ends.text(1))
        if len(twins := padded.filter(positions(pc.utf8_trim_whitespace(padded), others) >= 0)):
            raise NcgtError(
                f"{where} has {counted(len(twins), 'id')} that only spaces tell from another: "
                f"{examples(twins)}. Remove the spaces, or list both nodes in data.nodes."
            )
    strays = new.filter(pc.invert(pc.match_substring_regex(new, r"^-?\d+$")))
    if 0 < len(strays) <= _STRAY_SHARE * len(new):
        notes.append(
            f"{WARNING}{where} holds integers but for {examples(strays)}. Each is read as a node: "
            "correct or remove its rows if it is none."
        )
