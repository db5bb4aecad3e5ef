"""A pair's context in time: the latest links of the pair and its ends."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ncgt_jax.architectures.row_transformer import RowArchitecture, RowFeed
from ncgt_jax.config import Config
from ncgt_jax.database.record import ALWAYS, NO_ROW, at
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Description
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.quantiles import Scaler
from ncgt_jax.describe.rows.describer import age_features
from ncgt_jax.graph.record import Anchors, Contexts
from ncgt_jax.links.timed.log import Asked
from ncgt_jax.links.timed.questions import questions_of
from ncgt_jax.links.timed.summary import LinkSummariser, summariser_of
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

_MOST_COLUMNS, _FITTED_ON = 16, 8192


class Latest(NamedTuple):
    """The tokens of one kind."""

    title: str
    links: Int[np.ndarray, "pairs slots"]  # NO_ROW in an empty slot.
    end: int  # Whose links they are.


class LinkDescriber:
    def __init__(self, summariser: LinkSummariser, config: Config, fitted: Fitted) -> None:
        self.summariser, self._config, self._links = summariser, config, summariser.log.links
        sample = np.zeros((0, 0), np.float32)
        if "summary knots" not in fitted:
            anchors = questions_of(summariser, config).training.anchors
            sample = summariser.summary(anchors[:: len(anchors) // _FITTED_ON + 1]).rows
        self._scaler = Scaler.learn(sample, fitted, "summary")

    def describe(self, anchors: Anchors) -> Description:
        """`nodes` are each token's link."""
        asked, summary = (
            Asked.of(anchors),
            self._scaler.apply(self.summariser.summary(anchors).rows),
        )
        chosen = self.chosen(asked) if self._config.model.layers else []
        others = [self._others(each, asked) for each in chosen]
        tokens = {
            f"kind{number}": self._tokens(each, other, asked)
            for number, (each, other) in enumerate(zip(chosen, others, strict=True))
        }
        links = np.hstack([np.zeros((len(anchors), 1), int), *(each.links for each in chosen)])
        edges = np.zeros((*links.shape, links.shape[1]), np.float32)
        if chosen and self._config.model.use_edges:  # Links with the same partner are joined.
            apart = 0 if self.summariser.log.is_one_sided else 2**32
            names = np.hstack(
                [
                    o + np.int64(apart) * c.end * (o >= 0)
                    for c, o in zip(chosen, others, strict=True)
                ]
            )
            edges[:, 1:, 1:] = (names[:, :, None] == names[:, None]) & (names >= 0)[:, None]
            edges[:, 0], edges[:, :, 0] = 1, 1
            edges *= 1 - np.eye(links.shape[1], dtype=np.float32)
        return Description(links, links != NO_ROW, edges, tokens, {"row": summary})

    def chosen(self, asked: Asked) -> list[Latest]:
        own, until, k = self.summariser, asked.times - 1, self._config.context.k
        is_new = asked.sources == own.log.size(0) - 1
        sources = np.where(is_new, asked.sources, own.known(0, asked.sources, until))
        targets, around = own.known(1, asked.targets, until), own.reach.around
        takers = np.where(
            targets >= 0, targets + own.log.size(0) * (not own.log.is_one_sided), NO_ROW
        )
        kinds = (
            ("the pair", own.pairs, own.pair(sources, targets), k // 4, 0),
            ("the source", around, sources, k - k // 4 - k // 3, 0),
            ("the target", around, takers, k // 3, 1),
        )
        found = []
        for title, history, owners, slots, end in kinds:
            rows = at(history.rows, history.latest(owners, until, slots), NO_ROW)
            found += [
                Latest(title, np.where(rows < 0, rows, rows % len(self._links.times)), end)
            ] * bool(slots)
        return found

    def _others(self, latest: Latest, asked: Asked) -> Int[np.ndarray, "pairs slots"]:
        """The node at each link's far end."""
        ends = [at(each, latest.links, NO_ROW) for each in self._links[:2]]
        return np.where(
            ends[latest.end] == asked[latest.end][:, None], ends[1 - latest.end], ends[latest.end]
        )

    def _tokens(
        self, latest: Latest, others: np.ndarray, asked: Asked
    ) -> Float[np.ndarray, "pairs slots width"]:
        """A link's columns, age and direction, and whether both ends have its partner."""
        own, (_, links, end) = self.summariser, latest
        opposite = np.broadcast_to(asked[1 - end][:, None], links.shape)
        until = np.broadcast_to(asked.times[:, None] - 1, links.shape).ravel()
        flags = [others == opposite, at(self._links.sources, links, NO_ROW) == asked[end][:, None]]
        if own.log.is_one_sided:
            for pair in (opposite.ravel(), others.ravel()), (others.ravel(), opposite.ravel()):
                flags.append(np.log1p(own.count(*pair, until)).reshape(links.shape))
        times = at(self._links.times, links, ALWAYS)
        parts = [
            own.columns.scaled(at(self._links.rows, links, NO_ROW))[..., :_MOST_COLUMNS],
            age_features((asked.times[:, None] - times) / MICROSECONDS_A_DAY),
            2 * np.stack(flags, -1),
        ]
        return np.concatenate(parts, -1, dtype=np.float32) * (links != NO_ROW)[..., None]


class LinkArchitecture(RowArchitecture):
    takes_labels = False

    def feed(self, graph: Any, contexts: Contexts, known: Known | None) -> RowFeed:
        if not self._last or self._last[0] is not graph:
            summariser = summariser_of(graph, self.config, self.fitted)
            self._last = (
                graph,
                RowFeed(LinkDescriber(summariser, self.config, self.fitted), self.config),
            )
        return self._last[1]
