"""How text spells a number: with a decimal point or comma, and marks between its thousands."""

import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.wording import NUMBER

_SPACES = r" '’\x{a0}\x{202f}"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACES}]\d{{3}})+"
    return rf"^[+-]?(\d+|{grouped})([{mark}]\d+)?(e[+-]?\d+)?$"


PATTERNS = {".": f"{NUMBER}|{_pattern('.')}", ",": _pattern(",")}


def tidied(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "−", "-")


def possible_marks(text: pa.Array) -> str:
    """The decimal marks under which all of the numbers make sense: both for 1,234 or 12."""
    fits = {mark: pc.match_substring_regex(text, pattern) for mark, pattern in PATTERNS.items()}
    return "".join(
        mark for mark in fits if not pc.any(pc.and_not(fits[_OTHER[mark]], fits[mark])).as_py()
    )


def plainly(text: pa.Array, mark: str) -> pa.Array:
    """The numbers as Python writes them. Words stay as they are."""
    ungrouped = pc.replace_substring_regex(text, f"[{_OTHER[mark]}{_SPACES}]", "")
    is_number = pc.match_substring_regex(text, PATTERNS[mark])
    return pc.if_else(is_number, pc.replace_substring(ungrouped, mark, "."), text)
