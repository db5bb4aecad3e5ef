"""What was found in a table, for people."""

import collections

from ncgt_jax.database.record import ALWAYS, NEVER, Database, Rows
from ncgt_jax.database.schema import TableSpec
from ncgt_jax.database.times import shown_time
from ncgt_jax.schema.record import FEATURE, TIME
from ncgt_jax.wording import counted, listed


def table_lines(database: Database, name: str) -> list[str]:
    rows, spec = database.tables[name], database.schema.tables[name]
    key = f"key {listed(spec.key)}" if spec.key else "no key"
    lines = [_time_line(rows, spec)] if rows.is_dated else []
    for each, link in rows.references.items():
        target = ".".join(filter(None, [link.table, spec.matches.get(each)]))
        lines.append(f"{each!r} -> {target}: {link.empty:,} empty, {link.dangling:,} dangling")
    groups = collections.defaultdict(list)
    for each, column in spec.columns.items():
        if column.role == FEATURE:
            groups[rows.columns[each].type].append(each)
        elif column.role != TIME:
            groups[column.role + f" ({column.why})" * bool(column.why)].append(each)
    lines += [f"{kind}: {listed(names)}" for kind, names in sorted(groups.items())]
    return [f"{name}: {counted(rows.size, 'row')}, {key}", *(f"  {line}" for line in lines)]


def _time_line(rows: Rows, spec: TableSpec) -> str:
    columns = [
        f"{role} {name!r} ({spec.columns[name].type})".removesuffix(" (date)")
        for role, name in (("time", spec.time), ("known at", spec.known_at))
        if name
    ]
    times = rows.times[(rows.times != NEVER) & (rows.times != ALWAYS)]
    facts = [f"{shown_time(times.min())} to {shown_time(times.max())}"] if len(times) else []
    if missing := int((rows.times == NEVER).sum()):
        facts.append(f"{counted(missing, 'row')} without a time, never taken as past")
    source = ", ".join(columns) or "time from the rows that it refers to"
    return f"{source}: {'; '.join(facts) or 'none'}"
