"""Splits by time: the latest period is the test, and no target's window runs into a later part."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Int, Int64

from ncgt_jax.config import DataConfig
from ncgt_jax.database.record import NEVER
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED
from ncgt_jax.graph.splits import NO_SPLIT, TEST, TRAIN, VAL, draw_split
from ncgt_jax.wording import WARNING, counted

NO_HORIZON = -1


def split_in_time(
    times: Int64[np.ndarray, " examples"],
    is_labelled: Bool[np.ndarray, " examples"],
    given: Int[np.ndarray, " examples"] | None,
    horizon: int,
    config: DataConfig,
    notes: list[str],
) -> Int[np.ndarray, " examples"] | None:
    """Each example's part. None if all have one time, where any split is as good as another."""
    if undated := int((is_labelled & (times == NEVER)).sum()):
        notes.append(f"Left {counted(undated, 'example')} without a time out of the split.")
    is_usable, reach = is_labelled & (times != NEVER), times + max(horizon, 0)
    if given is None and len(np.unique(times[is_usable])) < 2 and not undated:
        notes.append("The examples all have one time, so the split cannot go by time.")
        return None
    if horizon == NO_HORIZON:
        notes.append(
            f"{WARNING}each target is taken as known at its example's time. If it tells of the "
            "next 30 days, say, set task.horizon=30d, or training sees some of the test's period."
        )
    parts = np.where(is_usable, TRAIN if given is None else given, NO_SPLIT).astype(np.int8)
    wanted, total = {VAL: config.val_fraction, TEST: config.test_fraction}, is_usable.sum()
    if given is None:
        parts[_latest(times, parts == TRAIN, wanted[TEST] * total)] = TEST
        notes.append("The split goes by time: the latest examples are the test.")
    elif not _is_in_order(times, parts):
        notes.append(
            f"{WARNING}the given split does not go by time, so its scores can flatter a model "
            "that will be used on the future. Without it, the latest period is the test."
        )
        return parts
    before = (parts != NO_SPLIT).sum()
    _close_before(TEST, times, reach, parts)
    if not (parts == VAL).any():
        parts = _with_validation(times, reach, parts, wanted[VAL] * total, config, notes)
    else:
        _close_before(VAL, times, reach, parts)
    if left_out := int(before - (parts != NO_SPLIT).sum()):
        notes.append(
            f"Left out {counted(left_out, 'example')} whose window runs into a later part."
        )
    if left_out and not (parts == TRAIN).any():
        raise NcgtError(
            "Every training example's window runs into a later part. Give examples from earlier "
            "times, or a shorter task.horizon."
        )
    return parts


def _latest(
    times: Int64[np.ndarray, " examples"], is_open: Bool[np.ndarray, " examples"], count: float
) -> Bool[np.ndarray, " examples"]:
    """As near to `count` of them as ties allow, but neither none nor all."""
    distinct, sizes = np.unique(times[is_open], return_counts=True)
    if len(distinct) < 2 or not count:
        return np.zeros_like(is_open)
    from_each = sizes[::-1].cumsum()[::-1]
    return is_open & (times >= distinct[1 + np.argmin(abs(from_each[1:] - count))])


def _close_before(
    part: int,
    times: Int64[np.ndarray, " examples"],
    reach: Int64[np.ndarray, " examples"],
    parts: Int[np.ndarray, " examples"],
) -> None:
    parts[(parts < part) & (reach > times.min(where=parts == part, initial=NEVER))] = NO_SPLIT


def _with_validation(
    times: Int64[np.ndarray, " examples"],
    reach: Int64[np.ndarray, " examples"],
    parts: Int[np.ndarray, " examples"],
    count: float,
    config: DataConfig,
    notes: list[str],
) -> Int[np.ndarray, " examples"]:
    """The latest of the training examples or, if none would be left, some at random."""
    later = np.where(_latest(times, parts == TRAIN, count), VAL, parts).astype(np.int8)
    _close_before(VAL, times, reach, later)
    if (later == VAL).any() and (later == TRAIN).sum() >= (later == VAL).sum() / 2:
        return later
    notes.append("Validation is drawn at random from training, which covers too few times.")
    alone = dataclasses.replace(config, test_fraction=0)
    return np.where(
        parts == TRAIN, draw_split(np.where(parts == TRAIN, 0, UNLABELLED), alone, []), parts
    )


def _is_in_order(
    times: Int64[np.ndarray, " examples"], parts: Int[np.ndarray, " examples"]
) -> bool:
    """A few stragglers are then left out. Parts that share one time are in no order."""
    for part in VAL, TEST:
        earlier = times[(parts >= TRAIN) & (parts < part)]
        if len(earlier) and (earlier >= times.min(where=parts == part, initial=NEVER)).mean() > 0.2:
            return False
    return True
