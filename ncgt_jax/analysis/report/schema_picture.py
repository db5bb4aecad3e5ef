"""A picture of a schema: parents above their children, and an arrow for each reference."""

import collections

import numpy as np
from matplotlib.figure import Figure

from ncgt_jax.analysis.report.drawing import data_url
from ncgt_jax.database.record import Database
from ncgt_jax.wording import counted

_MOST_IN_A_ROW, _MOST_LETTERS = 6, 26
_ENTITY, _DATED, _UNDATED, _LINE = "#f6d58a", "#d7e6f3", "#eef0f2", "#55606e"


def schema_picture(database: Database, entity: str) -> str:
    rows = _rows(database)
    figure = Figure(figsize=(9, 0.2 + 1.15 * len(rows)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    boxes = {}
    for height, names in enumerate(rows):
        for place, name in enumerate(names):
            table, spec = database.tables[name], database.schema.tables[name]
            lines = [name, counted(table.size, "row"), *([f"by {spec.time}"] if spec.time else [])]
            colour = _ENTITY if name == entity else _DATED if table.is_dated else _UNDATED
            boxes[name] = axes.text(
                (place + 0.5) / len(names),
                height,
                "\n".join(line[:_MOST_LETTERS] for line in lines),
                bbox={"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": _LINE},
                ha="center",
                va="center",
                fontsize=8.5,
                parse_math=False,
                zorder=3,
            )
    for name, table in database.tables.items():
        seen = collections.Counter[str]()
        for link in (each for each in table.references.values() if each.table != name):
            child, parent = boxes[name], boxes[link.table]
            arrow = {"arrowstyle": "-|>", "color": _LINE, "linewidth": 0.9}
            arrow |= {"patchA": child.get_bbox_patch(), "patchB": parent.get_bbox_patch()}
            is_far = abs(child.get_position()[1] - parent.get_position()[1]) > 1
            arrow["connectionstyle"] = f"arc3,rad={0.25 * (seen[link.table] + is_far)}"
            axes.annotate(
                "", parent.get_position(), child.get_position(), arrowprops=arrow, zorder=4
            )
            seen[link.table] += 1
    return data_url(figure)


def _rows(database: Database) -> list[list[str]]:
    """Each table lies below all that it refers to, as far as cycles allow."""

    def depth(name: str, above: frozenset[str]) -> int:
        parents = (
            {link.table for link in database.tables[name].references.values()} - above - {name}
        )
        if name not in depths:
            depths[name] = 1 + max((depth(each, above | {name}) for each in parents), default=-1)
        return depths[name]

    depths, levels = dict[str, int](), collections.defaultdict(list)
    for name in database.tables:
        levels[depth(name, frozenset())].append(name)
    ordered = (levels[level] for level in sorted(levels))
    return [
        part.tolist()
        for names in ordered
        for part in np.array_split(names, -(-len(names) // _MOST_IN_A_ROW))
    ]
