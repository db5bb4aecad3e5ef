"""What the names of a database's tables and columns suggest."""

import re
from typing import NamedTuple

from ncgt_jax.tables.names import words

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "pk", "fk", "sk"}
_CODE_WORDS, _SERIAL_WORDS = {"code", "ref"}, {"no", "nr", "num", "number"}
_JOINED_ID = re.compile(r"(?!.*(?:grid|paid|valid|void|brid|roid|quid|fluid)$)(.{3,})(id|key)")
_TABLE_FILLERS = {"dim", "fact", "fct", "tbl", "table", "data", "dataset", "raw", "stg", "export"}
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}

_OUTSIDERS = re.compile("customer|client|account|player|author|student|patient")
_PEOPLE = re.compile(f"user|person|member|emplo|staff|agent|{_OUTSIDERS.pattern}")
# The parts that a row can play for another, where the column is not named after its table.
SAME_TABLE = re.compile(
    "(^|_)(parent|previous|prev|next|(in_?)?reply(_?to)?|duplicate(_?of)?|original|root)_?(id)?$"
)
SUPERIOR = re.compile("manage|boss|supervis|report|mentor|refer|invit")
PERSON_ROLE = re.compile(
    "by|to|owner|author|creator|editor|assignee|reporter|reviewer|approver|manager|boss|supervisor|"
    "mentor|sender|receiver|recipient|follower|followee|followed|following|friend|referrer|rater|"
    "ratee|inviter|invitee|caller|callee|payer|payee|buyer|seller|lender|borrower|winner|loser|"
    "host|guest|rep|user"
)

_TIME_WORDS = {"time", "date", "timestamp", "datetime", "ts", "dt", "at", "on", "utc", "when"}
_TIME_WORDS |= {"unix", "unixtime", "epoch", "stamp", "day", "t", "ms", "us", "ns", "s", "local"}
_NO_EVENT = re.compile(r"\b(dob|bday|born|due|until|next)\b|birth|found|expir|deadline|estimat")
_CHANGED = re.compile(r"\b(last|latest)|updat|modif|edit|chang|delet")
_MOVED = re.compile(r"\b(last|latest|recent|next)|updat|modif|\bedit(ed)?\b|\bchang|renew")
_DUE = re.compile(r"\b(due|until)\b|expir|deadline")
_PLAN_WORDS = {"planned", "sched", "scheduled", "expected", "promised"}
_ENDED = re.compile(
    r"\b(end|ended|to|left|paid)\b|clos|resol|ship|deliver|cancel|complet|finish|return|refund|"
    "churn|terminat|approv|death|died|requir|arriv|dropoff|discharg"
)
_HAPPENED = re.compile("as ?of|event|occurred|happened|transaction|created?|creation|added")
_RECORDED = re.compile("recorded|known|inserted|ingested|loaded|logged|reported|entered")
_BEGAN = re.compile(
    "sign ?up|signed|join|regist|open|start|begin|hire|first|since|sent|post|placed|order|"
    "purchase|issue|submit|publish|enrol|admit|pickup"
)
# How well a column of dates is named for dating its table, from best to worst.
OWN, BEGAN, OTHER, ENDED, CHANGED, NO_EVENT = range(6)


class Heading(NamedTuple):
    stems: tuple[str, ...]  # Without such words as id.
    last: str  # The last of those words, whole.
    is_id: bool


def stem(word: str) -> str:
    """The same for a singular and its plural."""
    return re.sub("y$", "i", _IRREGULAR.get(word, word).rstrip("es")) or word


def table_stems(name: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in words(name) if word not in _TABLE_FILLERS)


def is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


def are_people(table: str) -> bool:
    return bool(_PEOPLE.match("".join(table_stems(table)[-1:])))


def are_outsiders(table: str) -> bool:
    return bool(_OUTSIDERS.match("".join(table_stems(table)[-1:])))


def heading(name: str) -> Heading:
    """`homeTeamId`, `home_team_id_2` and `id_home_team` have the same."""
    parts = [word for word in words(name) if len(word) > 1 and not word.isdigit()]
    if parts and parts[-1] not in _ID_WORDS and (joined := _JOINED_ID.fullmatch(parts[-1])):
        parts[-1:] = joined.groups()
    marks = [at for at, word in enumerate(parts) if word in _ID_WORDS]
    is_id = bool(marks) or bool(_CODE_WORDS.intersection(parts[-1:]))
    parts = parts[: marks[-1]] if marks and marks[-1] else parts
    parts = [word for word in parts if word not in _ID_WORDS | _CODE_WORDS | _SERIAL_WORDS]
    return Heading(tuple(map(stem, parts)), "".join(parts[-1:]), is_id)


def likeness(column: tuple[str, ...], table: tuple[str, ...]) -> int:
    """How surely a column's stems name a table: 4 exactly, down to 1 abbreviated, or 0."""
    if not column or not table:
        return 0
    if "".join(column) == "".join(table):
        return 4
    if column[-len(table) :] == table:  # As billing_address for addresses.
        return 3
    if table[-len(column) :] == column:  # As category for product_categories.
        return 2
    short, whole = column[-1], table[-1]
    return int(len(short) > 2 and bool(re.match(".*".join(map(re.escape, short)), whole)))


def is_time_name(name: str) -> bool:
    """Whether large numbers under it would be Unix times."""
    parts = set(words(name))
    is_span = {"ms", "us", "ns", "s", "day", "on", "local"} >= parts & _TIME_WORDS
    return not is_span or bool(parts & {"created", "updated", "asof"}) or {"as", "of"} <= parts


def is_recording_name(name: str) -> bool:
    return bool(_RECORDED.search(" ".join(words(name))))


def is_written_over(name: str, table: str, is_event: bool) -> bool:
    """Whether a date moves on as things happen. An event keeps the due date that it had."""
    spaced = " ".join(words(name))
    is_moved = _MOVED.search(spaced) or (not is_event and _DUE.search(spaced))
    return bool(is_moved) and time_rank(name, table) != OWN


def is_plan(name: str, table: str) -> bool:
    """Whether a date is known before it comes."""
    return time_rank(name, table) == NO_EVENT or bool(_PLAN_WORDS.intersection(words(name)))


def time_rank(name: str, table: str) -> int:
    rest = " ".join(word for word in words(name) if word not in _TIME_WORDS)
    own = "".join(table_stems(table)[-1:])
    # As order_date in orders, or shipped_at in shipments.
    is_own = len(own) > 2 and " " not in rest and rest.startswith(own[:4])
    if not rest or is_own or _HAPPENED.fullmatch(rest) or _RECORDED.fullmatch(rest):
        return OWN
    kinds = (_NO_EVENT, NO_EVENT), (_CHANGED, CHANGED), (_ENDED, ENDED), (_BEGAN, BEGAN)
    usual = BEGAN if "creat" in rest else OTHER
    return next((rank for pattern, rank in kinds if pattern.search(rest)), usual)
