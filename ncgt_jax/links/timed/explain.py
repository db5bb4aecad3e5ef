"""What the score of one pair rests on, among links in time."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.database.times import as_times
from ncgt_jax.graph.record import Rows
from ncgt_jax.learners.interface import Predictor
from ncgt_jax.links.timed.log import PERIOD, Asked, LinkLog
from ncgt_jax.links.timed.task import summariser_for

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN, _MOST_PARTNERS = 10, 256


@dataclasses.dataclass(frozen=True)
class TimedPairExplanation:
    """Why a pair got its score for the coming period.

    Attributes:
        source: The source's id.
        target: The target's id.
        score: The chance of this link in the period, if the source links at all.
        is_known: Whether the source has linked to the target before.
        past: The pair's latest links, either way round: `source`, `target` and `time`.
        shared: With one kind of node, the `id` of each that both have lately been linked with.
        context: The links that the transformer read, with `of` whom, and their `attention`. It is
            empty for trees.
    """

    source: str
    target: str
    score: float
    is_known: bool
    past: "pd.DataFrame"
    shared: "pd.DataFrame"
    context: "pd.DataFrame"


def explain_pair(
    predictor: Predictor,
    log: LinkLog,
    ends: tuple[Rows, Rows],
    time: int,
    scores: Callable[[Float[np.ndarray, "seeds pairs"]], Float[np.ndarray, " pairs"]],
) -> TimedPairExplanation:
    """`ends` hold one row each, and `scores` turns logits into calibrated scores."""
    import pandas as pd

    pair, own = Asked(*ends, np.array([time]), np.array([PERIOD])), summariser_for(predictor, log)
    outputs, until = Outputs.joined(predictor.outputs(log, pair.as_anchors())), pair.times - 1
    numbers = [own.pair(*each) for each in (ends, ends[::-1])[: 1 + log.is_one_sided]]
    places = np.concatenate([own.pairs.latest(each, until, _MOST_SHOWN)[0] for each in numbers])
    past = np.sort(own.pairs.rows[places[places >= 0]])[::-1][:_MOST_SHOWN]
    shared, context = np.zeros(0, int), _shown(log, past[:0])
    if log.is_one_sided:
        near = (own.reach.around.latest(each, until, _MOST_PARTNERS)[0] for each in ends)
        shared = np.intersect1d(*(own.reach.others[each[each >= 0]] for each in near))
    if outputs.attention is not None:
        chosen = predictor.networks[0].setup.moved_to(log).feed().describer.chosen(pair)
        context = _context(log, chosen, outputs.attention[:, 0, 1:].mean(0))
    return TimedPairExplanation(
        source=log.names(0, ends[0])[0],
        target=log.names(1, ends[1])[0],
        score=float(scores(outputs.logits[..., 0])[0]),
        is_known=bool(own.count(*ends, until)[0]),
        past=_shown(log, past),
        shared=pd.DataFrame({"id": log.names(0, shared)}),
        context=context,
    )


def _context(log: LinkLog, chosen: Any, attention: Float[np.ndarray, " slots"]) -> "pd.DataFrame":
    links = np.concatenate([each.links[0] for each in chosen])
    titles = np.repeat([each.title for each in chosen], [each.links.shape[1] for each in chosen])
    is_filled = links >= 0
    return _shown(log, links[is_filled]).assign(
        of=titles[is_filled], attention=attention[is_filled]
    )


def _shown(log: LinkLog, links: Int[np.ndarray, " links"]) -> "pd.DataFrame":
    import pandas as pd

    sources, targets, times, *_ = log.links.take(links)
    found = {"source": log.names(0, sources), "target": log.names(1, targets)}
    return pd.DataFrame(found | {"time": as_times(times, log.database)})
