"""What one node's prediction rests on."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.analysis.locality import Locality
from ncgt_jax.analysis.predict import old_rows, views
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Contexts, Graph, Rows
from ncgt_jax.graph.sources import inputs_of, mixed
from ncgt_jax.learners.interface import Run
from ncgt_jax.selector.similarity import similarity
from ncgt_jax.tasks.interface import NodeTask

DONORS = 8  # A column's value is set against those of so many nodes.
_NODES_AT_ONCE = 2**16
_MOST_NODE_PASSES = 1_000_000  # For a model that reads the whole graph in every trial.


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Why a node got its prediction. Logits and attention are means over the seeds.

    An effect is the confidence, or the value, less what it would be without that input.

    Attributes:
        id: The node's id.
        label: Its predicted class, or its likeliest label. It is empty for a number.
        confidence: The probability of that label. It is NaN for a number.
        encoder_logit: The model's output for this prediction, less the residual's part.
        residual_logit: The residual's part of that output, or 0 if there is no residual.
        context: A row for each node of the context, with the node itself first: `id`, `label`,
            `pagerank`, `similarity`, `hop` and `effect`. A transformer adds `attention`, and the
            context residual adds the `share` that each node votes with.
        value: The predicted number. It is NaN for classes and labels.
        columns: The node's own columns, the largest effect first: `column`, `value` and `effect`.
    """

    id: str
    label: str
    confidence: float
    encoder_logit: float
    residual_logit: float
    context: pd.DataFrame
    value: float
    columns: pd.DataFrame


def explain(
    run: Run, graph: Graph, rows: Rows, locality: Callable[[Graph], Locality] | None = None
) -> list[Explanation]:
    if not isinstance(run.task, NodeTask):
        raise NcgtError("A pre-trained encoder predicts nothing to explain. Train from it first.")
    found: dict[int, Explanation] = {}
    for view, is_in in views(run, graph, old_rows(graph, rows)):
        local = locality(view) if locality else Locality(run, view)
        explainer = _Explainer(local, run.task, rows[is_in])
        found |= {row: explainer.of(place, int(row)) for place, row in enumerate(rows[is_in])}
    return [found[row] for row in rows]


class _Explainer:
    def __init__(self, local: Locality, task: NodeTask, rows: Rows) -> None:
        self._local, self._task, self._graph = local, task, local.graph
        self._sources, self._contexts = inputs_of(local.graph), local.contexts(rows)
        self._outputs = Outputs.joined(local.run.predictor.outputs(local.graph, rows[:, None]))
        random, nodes = np.random.default_rng(0), local.graph.num_nodes
        self._donors = random.choice(nodes, DONORS, replace=nodes < DONORS)

    def of(self, place: int, row: int) -> Explanation:
        logits, _, residual_logits, attention = self._outputs
        estimates = self._task.estimates(np.asarray(logits[:, place : place + 1]))
        output = self._task.main_output(estimates, self._local.run.calibration)[0]
        label, contexts = self._task.names[output], self._contexts
        context = contexts.take(np.flatnonzero(contexts.targets == row)[:1])
        answer = float(self._answers(estimates, label)[0])
        by_column, by_slot = self._effects(row, context, label)
        columns = pd.DataFrame(
            {
                "column": [source.name for source in self._sources],
                "value": pd.Series(
                    [source.shown(self._graph, row) for source in self._sources], dtype=object
                ),
                "effect": by_column,
            }
        )
        residual = (
            0.0 if residual_logits is None else float(residual_logits[:, place, output].mean())
        )
        paid = None if attention is None else attention[:, place].mean(0)
        table = self._context(context, paid) if len(context.mask) else {}
        return Explanation(
            id=self._graph.ids[row],
            label=label,
            confidence=answer if label else math.nan,
            encoder_logit=float(logits[:, place, output].mean()) - residual,
            residual_logit=residual,
            context=pd.DataFrame(table | {"effect": by_slot}),
            value=math.nan if label else answer,
            columns=columns.sort_values(
                "effect", key=lambda effects: -abs(effects), ignore_index=True
            ),
        )

    def _answers(self, estimates: Float[np.ndarray, "rows outputs"], label: str) -> np.ndarray:
        columns = self._task.columns(estimates, self._local.run.calibration)
        return columns[f"p_{label}" if label else "value"].astype(float)

    def _context(
        self, context: Contexts, attention: Float[np.ndarray, " attended"] | None
    ) -> dict[str, Any]:
        graph, mask = self._graph, context.mask[0]
        nodes = context.nodes[0, mask]
        known = zip(old := old_rows(graph, nodes), self._task.shown(old), strict=True)
        labels = [target if row >= 0 else None for row, target in known]
        for place in np.flatnonzero(graph.labels[nodes] != UNLABELLED):
            labels[place] = graph.class_names[graph.labels[nodes[place]]]
        similar = similarity(graph.features[nodes], self._local.settings.metric)
        places = np.arange(len(nodes), dtype=np.int32)
        table = {
            "id": [graph.ids[node] for node in nodes],
            "label": labels,
            "pagerank": self._local.pagerank.row(int(nodes[0]))[nodes],
            "similarity": similar.between(places[:1], places[None])[0],
            "hop": context.hops[0, mask],
        }
        if attention is None:
            return table
        table["attention"] = np.pad(attention, (0, len(mask) - len(attention)))[mask]
        shares = self._local.run.predictor.networks[0].setup.architecture.shares(context)
        return table if shares is None else table | {"share": shares[0, mask]}

    def _effects(self, row: int, context: Contexts, label: str) -> tuple[np.ndarray, np.ndarray]:
        """Of each source, and of each slot. Slot 0's trial changes nothing, to compare with."""
        slots = np.flatnonzero(context.mask[0]) if len(context.mask) else np.zeros(1, int)
        trials: list[Any] = [(slot, None, row) for slot in slots]
        trials += [(0, source, donor) for source in self._sources for donor in self._donors]
        kept, at_once = np.arange(self._graph.num_nodes), 1
        if self._local.is_local:
            kept = np.union1d(self._local.cutter.with_neighbours(np.array([row])), context.nodes)
            at_once = max(1, _NODES_AT_ONCE // len(kept))
        elif len(trials) * len(kept) > _MOST_NODE_PASSES:
            return np.full(len(self._sources), np.nan), np.full(context.mask.sum(), np.nan)
        parts = (trials[first : first + at_once] for first in range(0, len(trials), at_once))
        answers = self._answers(
            np.concatenate([self._tried(row, context, kept, part) for part in parts]), label
        )
        effects = answers[0] - answers
        by_slot = effects[: len(slots)] if len(context.mask) else effects[:0]
        return effects[len(slots) :].reshape(-1, DONORS).mean(1), by_slot

    def _tried(self, row: int, context: Contexts, kept: Rows, trials: list[Any]) -> np.ndarray:
        """Each has a copy of the surroundings, with a slot emptied or a source from a donor."""
        excerpt, starts = (
            self._local.cutter.cut(kept, len(trials)),
            len(kept) * np.arange(len(trials)),
        )
        targets = (starts + kept.searchsorted(row)).astype(np.int32)
        if swaps := [(at, source, donor) for at, (_, source, donor) in enumerate(trials) if source]:
            rows = [
                mixed(self._graph, np.array([row]), np.array([donor]), source)
                for _, source, donor in swaps
            ]
            stack = sp.vstack if sp.issparse(self._graph.features) else np.vstack
            columns = {
                name: np.concatenate([raw[name] for _, raw in rows]) for name in self._graph.columns
            }
            excerpt = excerpt.with_rows(
                targets[[at for at, *_ in swaps]], stack([each for each, _ in rows]), columns
            )
        if not len(context.mask):
            return self._local.predict(excerpt, context, targets, targets[:0]).estimates
        slots = np.array([slot for slot, *_ in trials])
        nodes, hops, mask, scores = context.take(np.zeros(len(trials), int))
        nodes = (starts[:, None] + kept.searchsorted(nodes)).astype(np.int32)
        is_emptied = (np.arange(mask.shape[1]) == slots[:, None]) & (slots > 0)[:, None]
        emptied = Contexts(
            np.where(is_emptied, targets[:, None], nodes),
            hops,
            mask & ~is_emptied,
            scores * ~is_emptied,
        )
        return self._local.predict(excerpt, emptied, targets, nodes[is_emptied]).estimates
