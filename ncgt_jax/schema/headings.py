"""What the heading of an edge table's column suggests, where its values leave a doubt."""

import re

from ncgt_jax.tables.names import words

# Stems. The first two name the ends of edges among one kind of node.
MUTUAL = re.compile(
    "(source|target|src|dst|dest|tgt|trg|from|to|start|end|head|tail|left|right|first|second|row|"
    "col|with|and|co)$|node|vert|origin|destination|friend|neighbo|other|partner|similar|related|"
    "peer|contact|know|connect|coauthor|collaborat|also|together"
)
ONE_WAY = re.compile(
    "follow|cit(e|ing)|refer|send|recei|recip|parent|child|call(er|ee)|pay(er|ee)|buyer|seller|"
    "manager|boss|supervis|report|lender|borrower|mentor|trust|rat(er|ee)|subject|object|repl|"
    "retweet|mention|depend|predecessor|successor|winner|loser|invit|supplier"
)
ITEM = re.compile(
    "item|product|sku|movie|film|book|song|track|artist|album|article|video|game|business|merchant|"
    "store|shop$|venue|course|recipe|asin|isbn"
)
PERSON = re.compile(
    "user|customer|client|account|person|member|author|employee|household|student|buyer|seller|"
    "shopper|supplier|visitor|viewer|reviewer|listener|reader|player|rater|follower"
)
NODE = re.compile("|".join(kind.pattern for kind in (MUTUAL, ONE_WAY, ITEM, PERSON)))
TIME = re.compile("(time|timestamp|ts|date|datetime|when|year|month|day|at)$")
AMOUNT = re.compile("(rating|score|count|amount|price|quantity|qty|value)$")
LINK = re.compile("(linked|link|edge|exists|connected)$")
OUTCOME = re.compile("(label|y|target|outcome|response|match|click|purchase|bought|.+ed)$")
_FILLER = re.compile(r"ids?|idx|index|key|name|no|nr|is|has|was|\d+|[^y]")


def stems(name: str) -> set[str]:
    return {word.removesuffix("id") or word for word in words(name) if not _FILLER.fullmatch(word)}


def suggests(name: str, *kinds: re.Pattern[str]) -> bool:
    return any(kind.match(stem) for stem in stems(name) for kind in kinds)
