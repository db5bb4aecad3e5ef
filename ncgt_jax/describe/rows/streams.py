"""Which rows concern an entity: the ways from its table to others, through parents and children."""

from collections.abc import Iterator
from typing import NamedTuple

from ncgt_jax.database.record import Database
from ncgt_jax.database.ways import Step, steps_from, steps_to

_MOST_OWNERS, _MOST_STREAMS, _MOST_LOOKUPS = 10, 24, 4  # The nearest ones are kept.


class Owner(NamedTuple):
    """An example's own row, or one that this row or its latest child refers to."""

    table: str
    steps: tuple[Step, ...] = ()
    latest_of: Step | None = None  # As a driver's team is that of the latest result.

    def __str__(self) -> str:
        start = [f"the latest of {self.latest_of.table}"] if self.latest_of else []
        return " → ".join([*start, *(step.column for step in self.steps)])


class Stream(NamedTuple):
    """The rows that refer to an owner, themselves or through a parent."""

    owner: Owner
    steps: tuple[Step, ...]  # From the stream's table to the owner's.

    @property
    def table(self) -> str:
        return self.steps[0].table

    @property
    def is_direct(self) -> bool:
        return not self.owner.steps and len(self.steps) == 1

    def __str__(self) -> str:
        way = " → ".join(step.column for step in self.steps)
        return f"{self.table} by {way}" + (f" of {self.owner}" if self.owner.steps else "")


def upward(database: Database, table: str, but: Step | None = None) -> list[tuple[Step, ...]]:
    """The ways to a table's parents, and then to theirs."""
    first = [step for step in steps_from(database, table) if step != but]
    further = [(one, two) for one in first for two in steps_from(database, one.parent)]
    return [*((step,) for step in first), *further]


def lookups_of(database: Database, stream: Stream) -> list[tuple[Step, ...]]:
    """What a stream's rows refer to beside their owner, such as the product of an order's line."""
    return upward(database, stream.table, but=stream.steps[0])[:_MOST_LOOKUPS]


def owners_of(database: Database, entity: str) -> list[Owner]:
    owners = [Owner(entity), *(Owner(way[-1].parent, way) for way in upward(database, entity))]
    reached = {owner.table for owner in owners}
    dated = [step for step in steps_to(database, entity) if database.tables[step.table].is_dated]
    # The table with most to say of each row is likely to be the main one.
    for child in sorted(dated, key=lambda step: -len(database.tables[step.table].columns)):
        for step in steps_from(database, child.table):
            parent = database.tables[step.parent]
            is_event = parent.is_dated and parent.references
            if step.parent not in reached and not is_event:
                reached.add(step.parent)
                owners.append(Owner(step.parent, (step,), child))
    return owners[:_MOST_OWNERS]


def streams_of(database: Database, owners: list[Owner]) -> list[Stream]:
    def of(owner: Owner) -> Iterator[Stream]:
        children = steps_to(database, owner.table)
        yield from (Stream(owner, (child,)) for child in children)
        for child in children:
            yield from (Stream(owner, (below, child)) for below in steps_to(database, child.table))

    return [stream for owner in owners for stream in of(owner)][:_MOST_STREAMS]
