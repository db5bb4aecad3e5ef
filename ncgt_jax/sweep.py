"""Trains a grid of settings, times seeds, and tabulates it beside the published values.

python -m ncgt_jax.sweep --config=configs/sweeps/ncgt_table2.py
python -m ncgt_jax.sweep --config=configs/cora_hybrid.py --grid=context.k=5,10 --grid=context.m=2,5
"""

import collections
import re
from pathlib import Path

from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.config.sweeps import Cell, Sweep, load_sweep, parse_axis
from ncgt_jax.errors import NcgtError
from ncgt_jax.runs.claims import METHOD
from ncgt_jax.runs.sweep_folder import SweepFolder, sweep_identity
from ncgt_jax.storage import fingerprint


def main(command: Command) -> None:
    flags, planned = command.flags, load_sweep(command.flags.config, command.config())
    for name in set(command.overrides()) & {name for block in planned.grid for name in block}:
        raise NcgtError(
            f"The grid sets {name}. Use --only={name}=... or --grid={name}=... instead."
        )
    planned = planned.with_axes(dict(map(parse_axis, flags.grid or [])))
    sweep = planned.only(dict(map(parse_axis, flags.only or [])))
    cells, share = sweep.cells(), _share(flags.shard or "0/1")
    start_jax(sweep.base.runtime)
    from ncgt_jax.commands.cells import CellRunner, by_shape

    identity = sweep_identity(sweep.base, sweep.steps)
    folder = SweepFolder(
        flags.workdir or f"sweeps/{command.config_name}-{fingerprint(identity, METHOD)[:10]}",
        identity,
    )
    for other in flags.merge or []:
        folder.merge(Path(other))
    ours = [] if flags.tables_only or flags.merge else sorted(cells, key=by_shape)[share]
    failures = CellRunner(folder, ours, planned.cells(), sweep.steps).run() if ours else 0
    command.say(*_tabulate(sweep, cells, folder))
    if failures:
        raise NcgtError(
            f"{failures} of the cells failed; see above. The same command retries them."
        )


def _share(text: str) -> slice:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise NcgtError(f"--shard must be I/N with I from 0 to N-1, not {text!r}.")
    return slice(int(found[1]), None, int(found[2]))


def _tabulate(sweep: Sweep, cells: list[Cell], folder: SweepFolder) -> list[str]:
    from ncgt_jax.analysis.heat_map import write_heat_map
    from ncgt_jax.analysis.sweep_tables import Outcome, best_by_validation, write_tables

    with folder.tabulating():
        outcomes = [
            Outcome(cell, folder.record(cell.config), sweep.published_for(cell)) for cell in cells
        ]
        write_tables(folder.path, outcomes)
        write_heat_map(folder.path / "heat_map.png", outcomes)
    counts = collections.Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    return [
        f"Cells: {tally}.",
        *best_by_validation(outcomes),
        f"Tables: {folder.path / 'results.md'}",
    ]


if __name__ == "__main__":
    sweep = Command(__doc__)
    sweep.config_flags()
    sweep.flag("grid", list, "A setting and its values, such as context.k=5,10.")
    sweep.flag("only", list, "Keeps the cells with one of these values, such as data.source=cora.")
    sweep.flag("workdir", str, "The sweep's folder; by default one under sweeps/.")
    sweep.flag("shard", str, "I/N runs every Nth cell, from the Ith: one job of an array.")
    sweep.flag(
        "merge", tuple, "Other folders of this sweep, whose cells to copy in. Trains nothing."
    )
    sweep.flag("tables_only", bool, "Write the tables of what has finished. Trains nothing.")
    sweep.run(main)
