"""Whether an edge table's two ends hold one kind of node, or two such as users and items."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.edges import Ends

_PLAIN_NAMES = "source", "target"
_FILLER = re.compile(r"ids?|idx|index|key|name|no|nr|.")
_ROLE = re.compile(
    "source|target|src|dst|dest|from$|to$|node|vert|start|end$|head|tail|origin|left|right|first|"
    "second|friend|follow|cit(ed|ing|er)|sender|recei|recip|parent|child|neighbo|other|caller|callee"
)
_ITEM = re.compile(
    "item|product|sku|movie|film|book|song|track|artist|album|article|video|game|business|merchant|"
    "store|venue|course|recipe|asin|isbn"
)


def are_two_kinds(ends: Ends) -> bool:
    """By the header, which is all that can tell if some ids stand in both columns."""
    first, second = map(_words, ends.names)
    if not first or not second or first == second or any(map(_ROLE.match, first | second)):
        return False
    if any(map(_ITEM.match, first ^ second)):
        return True
    shared = ends.text(0).filter(pc.is_in(ends.text(0), ends.text(1).unique()))
    if not pc.all(pc.utf8_is_digit(shared)).as_py():  # Names do not coincide as numbers do.
        return False
    (source, target), example = ends.names, shared[0].as_py()
    raise NcgtError(
        f"{ends.table.name}: is {source} {example} the same node as {target} {example}? If so, set "
        "data.link_kind to undirected or directed, and if not, to two_sided."
    )


def prefixes_for(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name}:" for name in (_PLAIN_NAMES if names[0].isdigit() else names))


def _words(name: str) -> set[str]:
    words = (word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[^\W\d_a-z]+", name))
    return {word.removesuffix("id") for word in words if not _FILLER.fullmatch(word)}
