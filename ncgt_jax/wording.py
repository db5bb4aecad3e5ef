"""Counts and examples, as messages give them."""

import itertools
from collections.abc import Iterable

MAX_QUOTED_CHARACTERS = 60
MOST_LISTED = 200
WARNING = "Warning: "  # Starts a note that is also logged where no summary is printed.

# How tables spell a missing value and a number, in lower case.
GAPS = (
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n", "unknown", "0000-00-00"),
    *("?", ".", "-", "–", "—", "#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
)
NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def counted(count: int, noun: str) -> str:
    """For instance '1 edge', '1,200 edges' or '2 classes'."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def examples(values: Iterable[object], most: int = 3) -> str:
    """The first few values, quoted so that stray spaces show."""
    first = [str(value) for value in itertools.islice(values, most + 1)]
    quoted = [repr(text[:MAX_QUOTED_CHARACTERS]) for text in first[:most]]
    return ", ".join(quoted) + (" and more" if len(first) > most else "")


def drop_hint(fault: str) -> str:
    return f"To drop them, add {fault!r} to data.drop."


def listed(names: Iterable[object]) -> str:
    """Columns for the data summary, which names them all unless they would fill the screen."""
    return examples(names, MOST_LISTED)
