"""What the names of columns mean, by the habits of pandas, R, DGL, SNAP, Neo4j and others."""

import re
from collections.abc import Sequence

UNNAMED = "unnamed"  # pandas and R write their row numbers under an empty heading.
WEIGHTS = "weight", "weights", "edge_weight"

_ROW_NUMBER = re.compile(
    r"unnamed(:?_[\d.]+)?|index|level_0|_index_level_\d+_|row(_?(id|no|nr|num|number|names?|index))?"
    r"|\.\.\.1|#|(s\.?_?)?no\.?|_c0|column0+"
)
_NEO4J = re.compile(
    r"(?P<name>.*):(?P<type>id|start_id|end_id|label|type|ignore|int|long|float|double|boolean|byte"
    r"|short|char|string|point|date|(local)?(date)?time|duration)(\[\])?(\((?P<space>.*)\))?(\{.*\})?",
    re.IGNORECASE,
)
_NODE_WORDS = {"id", "node", "nodeid", "vertex", "nid", "idx", "index", "uid", "uuid", "key"}
_CODE_WORDS = {"id", "ids", "uid", "key", "code", "sku", "phone", "mobile", "fips", "naics", "isbn"}
_CODE_WORDS |= {"zip", "zipcode", "postcode", "postalcode", "postal", "plz"}
_FILLERS = _NODE_WORDS | {"name", "user", "account", "address"}
_END_WORDS = (  # In order of precedence.
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("from", "to"),
    ("source", "dest"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("sender", "receiver"),
    ("senders", "receivers"),
    ("fromnodeid", "tonodeid"),
    ("u", "v"),
    ("head", "tail"),
    ("subject", "object"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("row", "col"),
    ("citing", "cited"),
    ("follower", "followee"),
    ("payer", "payee"),
    ("caller", "callee"),
)
# Alone, these could be times, or a header that is missing.
_END_WORDS_OF_IDS = ("start", "end"), ("1", "2"), ("a", "b")
_EDGE_KEY = re.compile(r"((edge|link|rel|relationship|graph) ?)?(id|idx|index|no|number)|edge|eid")
_HEADINGS = {"id", "node", "node id", "label", "class", "split", *WEIGHTS[:2]}


def name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def bare(name: str) -> str:
    """Without a comment's mark before it, or Neo4j's type after it."""
    typed = _NEO4J.fullmatch(name)
    return typed["name"] if typed and typed["name"] else name.lstrip("#% ") or name


def neo4j_type(name: str) -> str:
    return typed["type"].lower() if (typed := _NEO4J.fullmatch(name)) else ""


def neo4j_space(name: str) -> str:
    return typed["space"] or "" if (typed := _NEO4J.fullmatch(name)) else ""


def words(name: str) -> list[str]:
    """`FromNodeId`, `from_node_id` and `From node ID` have the same."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", bare(name)).casefold())


def is_row_number_name(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(name_key(name)))


def is_id_name(name: str) -> bool:
    is_so_called = _NODE_WORDS.intersection(words(name)[-1:]) and not is_row_number_name(name)
    return bool(is_so_called) or neo4j_type(name) == "id"


def is_code_name(name: str) -> bool:
    """Whether numbers under this heading would name things, and not measure them."""
    is_measure = {"of", "by", "per", "in"}.intersection(words(name)[-2:-1])  # As income_by_zip.
    is_code = bool(_CODE_WORDS.intersection(words(name)[-1:])) and not is_measure
    return is_code or words(name)[:1] == ["id"]


def is_edge_key_name(name: str) -> bool:
    """Whether it numbers an edge table's rows, or their graph."""
    return is_row_number_name(name) or bool(_EDGE_KEY.fullmatch(" ".join(words(name))))


def named_ends(names: Sequence[str]) -> tuple[str, str] | None:
    """The columns whose names say that they are the sources and the targets."""
    by_type = {neo4j_type(name): name for name in names}
    if {"start_id", "end_id"} <= by_type.keys():
        return by_type["start_id"], by_type["end_id"]
    if {"_start", "_end"} <= set(names):
        return "_start", "_end"
    by_words = {tuple(words(name)): name for name in reversed(names)}
    pairs = _END_WORDS + _END_WORDS_OF_IDS
    found = []
    for parts, name in by_words.items():
        rest = parts[1:] if parts[2:] == ("id",) else [part for part in parts if part in _FILLERS]
        for rank, (source, target) in enumerate(pairs if len(parts) == len(rest) + 1 else ()):
            other = tuple(target if part == source else part for part in parts)
            if other != parts and other in by_words and (rest or rank < len(_END_WORDS)):
                order = rank >= len(_END_WORDS), "name" in rest, len(rest), rank
                found.append((order, name, by_words[other]))
    return min(found)[1:] if found else None


def known_headings(cells: Sequence[str]) -> int:
    """How many of a row's cells are well-known names of columns."""
    known = (" ".join(words(cell)) in _HEADINGS or neo4j_type(cell) == "id" for cell in cells)
    return sum(known) + 2 * bool(named_ends(cells))
