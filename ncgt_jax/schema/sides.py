"""Whether an edge table's ends hold one kind of node, or two such as users and items."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.ends import Ends
from ncgt_jax.schema.headings import ITEM, MUTUAL, ONE_WAY, PERSON, stems, suggests
from ncgt_jax.tables.ids import ABSENT, as_integers, positions

_BY_CHANCE = 5  # So many coincidences are expected that their absence shows one kind.


def are_two_kinds(ends: Ends, is_vouched: bool) -> bool | None:
    """None if neither the values nor the headings tell. `is_vouched`: one table lists all ids."""
    (first, second), both = map(stems, ends.names), " ".join(ends.names)
    if not len(shared := _shared(ends)):
        return False
    is_named = bool(first and second) and not (first & second or suggests(both, MUTUAL, ONE_WAY))
    items, people = ([suggests(name, kind) for name in ends.names] for kind in (ITEM, PERSON))
    is_owned = sum(items) == sum(people) == 1 and items != people  # Such as buyer and product.
    has_item = is_owned or (is_named and any(items))
    if not pc.all(pc.utf8_is_digit(shared)).as_py():  # Names seldom coincide, as numbers do.
        fewest = min(len(ends.mentioned(end)) for end in range(2))
        return has_item and not is_vouched and len(shared) < 0.1 * fewest
    if not is_owned and first and first == second:
        return False
    by_values = 1 if is_owned else _numbering(ends)
    if not is_owned and suggests(both, ONE_WAY) and (by_values <= 0 or is_vouched):
        return False
    if has_item:
        return True if by_values > 0 and not is_vouched else None
    return None if by_values > 0 or (is_named and not is_vouched and not by_values) else False


def question(ends: Ends, remedy: str) -> NcgtError:
    (source, target), example = ends.names, _shared(ends)[0].as_py()
    return NcgtError(
        f"{ends.name}: is {example} in column {source!r} the same node as {example} in column "
        f"{target!r}? {remedy}"
    )


def is_one_way(ends: Ends) -> bool | None:
    """Whether the headings say that an edge has a direction; None if they do not tell."""
    first, second = map(stems, ends.names)
    if suggests(" ".join(first ^ second), ONE_WAY) or "origin" in first:
        return True
    if first ^ second == {"from", "to"} and first - {"from", "node"}:  # As from_account.
        return True
    if not first or not second or first == second or suggests(" ".join(ends.names), MUTUAL):
        return False
    # A program that lists each link of an undirected graph once puts the lower id first.
    lower = pc.min_element_wise(*(pc.utf8_lpad(ids, 20) for ids in ends.ids))
    return False if pc.all(pc.equal(pc.utf8_ltrim(lower, " "), ends.ids[0])).as_py() else None


def prefixes_for(ends: Ends) -> tuple[str, ...]:
    names = ends.names if ends.schema.has_header else ("source", "target")
    return tuple(f"{name}:" for name in names)


def _shared(ends: Ends) -> pa.ChunkedArray:
    sources = ends.mentioned(0)
    return sources.filter(positions(sources, ends.ids[1]) != ABSENT)


def _numbering(ends: Ends) -> int:
    """1 if each end seems to count its own nodes, -1 if they share a numbering, and otherwise 0."""
    sources, targets = (as_integers(ids) for ids in ends.ids)
    if sources is None or targets is None or len(sources) < 20:
        return 0
    if (sources <= targets).all() or (sources >= targets).all():
        return -1
    (rows, by_row), (columns, by_column) = (np.unique_counts(ids) for ids in (sources, targets))
    _, here, there = np.intersect1d(rows, columns, return_indices=True)
    loops = (sources == targets).sum()
    if not loops and by_row[here] @ by_column[there] / len(sources) >= _BY_CHANCE:
        return -1
    shorter, longer = sorted((rows, columns), key=np.max)
    is_counted = all(ids[0] in (0, 1) and len(ids) > 0.7 * ids[-1] for ids in (rows, columns))
    is_shorter = shorter[-1] < 0.9 * longer[-1] and (longer > shorter[-1]).sum() >= _BY_CHANCE
    beyond = (np.maximum(sources, targets) > shorter[-1]).sum()
    is_shorter |= min(loops, beyond / 4) >= _BY_CHANCE
    return int(is_counted and is_shorter and len(sources) >= 2 * len(shorter))
