"""All that the context transformer is told of a pair: the same whether or not it is a link."""

import numpy as np
from jaxtyping import Float

from ncgt_jax.describe.columns import Columns, encode_columns
from ncgt_jax.describe.edges import Edges
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Description
from ncgt_jax.describe.quantiles import fit_knots, normal_scores
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.likeness import Likeness
from ncgt_jax.links.negatives import Negatives
from ncgt_jax.links.pairs import DIRECTED, TARGETS, UNDIRECTED, Ends, links_of, pairs_of
from ncgt_jax.links.selector import PairContexts, PairSelector

_FITTED_ON = 1000  # Links, and as many other pairs.


class PairDescriber:
    """The summary has the pair's measures, its ends' columns, and `Negatives.log_excess`."""

    def __init__(self, graph: Graph, k: int, use_features: bool, fitted: Fitted) -> None:
        self.graph, self._k, self._fitted = graph, k, fitted
        self.edges = edges = Edges.of(graph, fitted)
        self.selector = PairSelector(edges.undirected)
        self.negatives = Negatives(graph, edges.undirected)
        columns = encode_columns(graph, fitted) if use_features else Columns.none(graph.num_nodes)
        self.summary, self.likeness = columns.summary, Likeness(columns, fitted)
        self._pairs = pairs_of(graph)
        self._totals = edges.totals * (edges.degrees > 0)
        self._volume = self._totals.sum()
        self._outgoing = np.diff(edges.directed.indptr).astype(np.int32)
        self._incoming = np.bincount(edges.directed.indices, minlength=graph.num_nodes)

    def describe(self, pairs: Ends) -> Description:
        contexts = self.selector.contexts(self._ordered(pairs), self._k)
        mask = contexts.mask
        nodes = np.where(mask, contexts.nodes, contexts.nodes[:, :1])
        edges = self.edges.among(nodes) * (mask[:, None] & mask[:, :, None])
        forward, back = edges[:, 0, 1].copy(), edges[:, 1, 0].copy()
        joining = np.maximum(forward, back)
        is_directed = self._pairs.kind == DIRECTED
        back *= is_directed  # The link the other way round is another link, and may be seen.
        edges[:, 0, 1], edges[:, 1, 0] = 0, back

        degrees, totals = self.edges.degrees[nodes], self._totals[nodes]
        degrees[:, :2] -= (joining > 0)[:, None]
        totals[:, :2] = (totals[:, :2] - joining[:, None]) * (degrees[:, :2] > 0)
        volumes = np.maximum(self._volume - 2 * joining, 1)
        own = [np.log1p(degrees), np.log1p(totals), self._pairs.sides[nodes] == TARGETS]
        if is_directed:
            outgoing, incoming = self._outgoing[nodes], self._incoming[nodes]
            outgoing[:, 0] -= forward > 0
            incoming[:, 1] -= forward > 0
            own += [np.log1p(outgoing), np.log1p(incoming)]
        of_pair, of_slots = self.likeness.of(contexts)
        standing = np.stack(own, axis=-1) - 1
        tokens = [standing / 2, _towards_ends(contexts, edges, volumes), 3 * of_slots]

        ends = np.sqrt(totals[:, 0] * totals[:, 1])
        walks = np.column_stack([back, contexts.walks[:, 0] * ends[:, None] ** 2])
        measures = [
            standing[:, :2].reshape(len(pairs), -1),
            _walk_measures(contexts, totals[:, :2], volumes),
            np.log1p(contexts.shared),
            contexts.shared[:, :1] / degrees[:, :2].clip(min=1),
            _direction_measures(edges) if is_directed else back[:, None],
            of_pair,
        ]
        return Description(
            nodes,
            mask,
            edges,
            {"nodes": np.concatenate(tokens, axis=-1, dtype=np.float32) * mask[..., None]},
            {
                "measures": np.hstack(measures, dtype=np.float32),
                "columns": self.summary[nodes[:, :2]],
                "excess": self.negatives.log_excess(walks, volumes).astype(np.float32),
            },
        )

    def scaled(
        self, measures: Float[np.ndarray, "pairs measures"]
    ) -> tuple[Float[np.ndarray, "pairs measures"], Float[np.ndarray, "pairs measures"]]:
        """By rank, which gives the detail, and standardised, which keeps the best pairs apart."""
        if "pair_knots" not in self._fitted:
            random = np.random.default_rng(0)
            links = random.choice(links_of(self.graph), _FITTED_ON)
            pairs = np.vstack([links, self.negatives.draw(random, _FITTED_ON)])
            sample = self.describe(pairs).summary["measures"]
            self._fitted["pair_knots"] = fit_knots(sample)
            self._fitted["pair_moments"] = np.stack([sample.mean(0), sample.std(0).clip(min=0.05)])
        centre, deviation = self._fitted["pair_moments"]
        ranked = normal_scores(measures, self._fitted["pair_knots"])
        return ranked, ((measures - centre) / deviation).clip(-6, 6)

    def _ordered(self, pairs: Ends) -> Ends:
        """Where order means nothing, the end with fewer links is first, however it was given."""
        pairs = self._pairs.oriented(pairs)
        if self._pairs.kind != UNDIRECTED:
            return pairs
        is_turned = self.edges.degrees[pairs[:, 0]] > self.edges.degrees[pairs[:, 1]]
        return np.where(is_turned[:, None], pairs[:, ::-1], pairs)


def _towards_ends(
    contexts: PairContexts,
    edges: Float[np.ndarray, "pairs slots slots"],
    volumes: Float[np.ndarray, " pairs"],
) -> Float[np.ndarray, "pairs slots width"]:
    """Being an end, edges to and from each, and how far its walks exceed their long-run share."""
    count, slots = contexts.nodes.shape
    lifts = np.log1p(contexts.reach.reshape(count, slots, -1) * volumes[:, None, None]) / 3
    is_end = np.broadcast_to(2 * np.eye(slots, 2), (count, slots, 2))
    return np.concatenate([is_end, edges[:, :, :2], edges[:, :2].swapaxes(1, 2), lifts], axis=-1)


def _walk_measures(
    contexts: PairContexts,
    totals: Float[np.ndarray, "pairs 2"],
    volumes: Float[np.ndarray, " pairs"],
) -> Float[np.ndarray, "pairs width"]:
    between, returns = contexts.walks[:, 0], contexts.walks[:, 1:]
    chances = between * totals.prod(1, keepdims=True)
    overlap = between / np.sqrt(returns[:, 0] * returns[:, 1]).clip(min=1e-20)
    hops, component = contexts.separation.T
    return np.column_stack(
        [
            np.log(1e-2 + between * volumes[:, None]),
            np.log(1e-3 + chances[:, :4]),
            np.sqrt(overlap[:, ::2]),
            np.log(1e-4 + returns * totals[..., None])[..., :5].reshape(len(totals), -1),
            np.log1p(abs(hops)) * (component == 0),
            hops < 0,
            np.log1p(component),
        ]
    )


def _direction_measures(
    edges: Float[np.ndarray, "pairs slots slots"],
) -> Float[np.ndarray, "pairs width"]:
    """The link the other way, and two-step paths in the context, by the way that each step runs."""
    first, second = (np.stack([edges[:, end], edges[:, :, end]], axis=1) for end in range(2))
    paths = (first @ second.swapaxes(1, 2)).reshape(len(edges), 4)
    return np.column_stack([edges[:, 1, 0], np.log1p(paths)])
