"""Cuts a log of links into training, validation and test periods."""

from typing import Any

import numpy as np

from ncgt_jax.config import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.wording import examples


def with_split(log: LinkLog, config: DataConfig) -> LinkLog:
    """By the split column if there is one, and otherwise the latest links are the test."""
    times = log.links.times
    if "cuts" in log.of_task:
        return log
    if not len(times):
        raise NcgtError(
            f"No row of {log.table!r} is a link: each lacks a time or an end, joins a node to "
            "itself, or fails data.link_where."
        )
    if split := log.database.schema.tables[log.table].split:
        cuts = _given_cuts(log, split)
    else:
        cuts = [None, int(times[max(0, round(len(times) * (1 - config.test_fraction)) - 1)])]
    if cuts[0] is None or cuts[0] == cuts[1]:
        earlier = times[times < cuts[1]]
        place = round((times <= cuts[1]).sum() - len(times) * config.val_fraction) - 1
        cuts[0] = int(earlier[np.clip(place, 0, len(earlier) - 1)]) if len(earlier) else cuts[1]
    train, val, test = np.diff(times.searchsorted(cuts, "right"), prepend=0, append=len(times))
    if not val or len(np.unique(times[:train])) < 3 or train < 20:
        raise NcgtError(
            f"The links have {len(np.unique(times)):,} different times, which leave {train:,} to "
            f"learn from and {val:,} for validation. That needs 20 at three times, and then later "
            "ones. If time does not matter, set data.time_column=none."
        )
    sizes = f"{train:,} to learn from, {val:,} for validation, the latest {test:,} for the test"
    note = f"Links by time: {sizes}."
    return log.changed(of_task={**log.of_task, "cuts": cuts}, notes=(*log.notes, note))  # type: ignore[return-value]


def _given_cuts(log: LinkLog, split: str) -> list[Any]:
    cells: Any = log.database.tables[log.table].columns[split].cells
    starts = {"tr": 0, "va": 1, "de": 1, "te": 2}
    codes = np.array(
        [*(starts.get(each.strip().lower()[:2], -1) for each in cells.dictionary.to_pylist()), -1]
    )
    if (codes < 0).all():
        raise NcgtError(
            f"The split column {split!r} holds {examples(cells.dictionary.to_pylist())}, where it "
            "should say train, val or test."
        )
    parts, times = codes[cells.indices.fill_null(-1).to_numpy()][log.links.rows], log.links.times
    cuts = [
        int(times.max(where=(parts >= 0) & (parts <= part), initial=times[0])) for part in (0, 1)
    ]
    if any((times[parts > part] < cut).any() for part, cut in enumerate(cuts)):
        raise NcgtError(
            f"The split in {split!r} does not go by time, so later links would give earlier ones "
            "away. Remove the column to have the latest links tested, or set data.time_column=none."
        )
    return list(cuts)
