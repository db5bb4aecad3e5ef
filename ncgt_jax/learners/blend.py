"""A weighted mean of the trees' and the networks' outputs, and how its weights are fitted."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import optimize

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import Config
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Anchors, Contexts, Graph
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.tasks.interface import ExcerptOutputs, Predictor, Task
from ncgt_jax.training.examples import Examples

FILE = "blend.json"
_EXAMPLES_AT_ONCE = 2**16
_MOST_MIXES, _MOST_OUTPUTS = 300, 500_000
_LEAST_WEIGHT = 0.08


class Member(NamedTuple):
    name: str  # Of its folder.
    predictor: Any  # Trees or Networks.
    weight: float = 1.0
    scale: float = 1.0  # Of its logits, so that no member is heard more for being too sure.


@dataclasses.dataclass(frozen=True)
class Blend(Predictor):
    """Each seed blends its members' same seed. Trees come first, and then the best transformer."""

    whole: Config
    members: tuple[Member, ...]

    @property
    def task(self) -> Task:
        return self.members[0].predictor.task

    @property
    def config(self) -> Config:
        return self.whole

    @property
    def reads_labels(self) -> bool:
        return any(member.predictor.reads_labels for member in self.members)

    @property
    def fitted(self) -> Fitted:
        return self.members[0].predictor.fitted

    @property
    def networks(self) -> tuple[Any, ...]:
        return tuple(each for member in self.members for each in member.predictor.networks)

    @property
    def trees(self) -> Any:
        return self.members[0].predictor.trees

    def facts(self) -> dict[str, list[int]]:
        facts = (self.networks or [self.members[0].predictor])[0].facts()
        return {name: each[: self._seeds] for name, each in facts.items()}

    def only(self, place: int) -> "Blend":
        members = (each._replace(predictor=each.predictor.only(place)) for each in self.members)
        return Blend(self.whole, tuple(members))

    def outputs(self, graph: Graph, anchors: Anchors, is_moved: bool = True) -> Iterator[Outputs]:
        for first in range(0, len(anchors), _EXAMPLES_AT_ONCE):
            yield self._mixed(self._each(graph, anchors[first:][:_EXAMPLES_AT_ONCE], is_moved))

    def logits_by_part(
        self, graph: Graph, anchors: Anchors
    ) -> dict[str, Float[np.ndarray, "seeds examples outputs"]]:
        each = self._each(graph, anchors, True)
        found = {"": self._mixed(each).logits}
        for member, outputs in zip(self.members, each, strict=True):
            model = member.predictor.config.model
            title = "transformer" if model.has_encoder else "no layers"
            found.setdefault(
                title if member.predictor.networks else "trees", outputs.logits[: self._seeds]
            )
        return found

    def on_excerpts(self, whole: Graph) -> ExcerptOutputs:
        functions = [member.predictor.on_excerpts(whole) for member in self.members]
        return lambda *given: self._mixed([function(*given) for function in functions])

    def save(self, folder: RunFolder) -> None:
        contexts = self.networks[0].setup.contexts if self.networks else Contexts.none()
        folder.write_inputs(Inputs(self.task.graph, contexts, {}))
        for member in self.members:
            member.predictor.save_part(folder.part(member.name))
        self.save_weights(folder)

    def save_weights(self, folder: RunFolder) -> None:
        folder.write(FILE, {each.name: [each.weight, each.scale] for each in self.members})

    @property
    def _seeds(self) -> int:
        """A run that was cut short has more of some members'."""
        return min(len(member.predictor.facts()["seeds"]) for member in self.members)

    def _each(self, graph: Graph, anchors: Anchors, is_moved: bool) -> list[Outputs]:
        chunks = (member.predictor.outputs(graph, anchors, is_moved) for member in self.members)
        return list(map(Outputs.joined, chunks))

    def _mixed(self, each: list[Outputs]) -> Outputs:
        each = [_mapped(lambda field: field[: self._seeds], outputs) for outputs in each]
        leading = next((outputs for outputs in each if outputs.embedding.shape[-1]), each[0])
        logits, _, residual, _ = mixed(each, [one.weight * one.scale for one in self.members])
        return leading._replace(logits=logits, residual_logits=residual)


def mixed(each: Sequence[Outputs], weights: Sequence[float]) -> Outputs:
    logits, residual = np.zeros((2, *each[0].logits.shape), np.float32)
    for outputs, weight in zip(each, weights, strict=True):
        logits += weight * outputs.logits
        residual += 0 if outputs.residual_logits is None else weight * outputs.residual_logits
    return Outputs(logits, logits[..., :0], residual)


def first_seed(outputs: Outputs) -> Outputs:
    return _mapped(lambda field: field[0], outputs)


def _mapped(change: Callable[[np.ndarray], np.ndarray], outputs: Outputs) -> Outputs:
    return Outputs(*(None if field is None else change(field) for field in outputs))


def validation_for(task: Task) -> Examples:
    return task.examples("val").sample(_MOST_OUTPUTS // task.head.outputs + 1)


def fit_scale(task: Task, outputs: Outputs, examples: Examples) -> float:
    """For classes, the inverse of a temperature, weakly pulled towards 1."""

    def cost(logarithm: float) -> float:
        losses = task.losses(mixed([outputs], [np.exp(logarithm)]), examples)
        return logarithm**2 + losses @ examples.weights

    if task.loss != "softmax":
        return 1.0
    return round(float(np.exp(optimize.minimize_scalar(cost, bounds=(-2, 2)).x)), 3)


def fit_weights(task: Task, each: Sequence[Outputs], examples: Examples) -> list[float]:
    """The mean of a grid of mixes, each counted by the chance that it is as good as the best.

    With few examples many mixes could be the best, so the blend stays near an even one. With
    many, only the best mix counts. A member with hardly any weight gets none.
    """
    mixes = _grid(len(each))
    losses = np.stack([task.losses(mixed(each, mix), examples) for mix in mixes])
    losses *= examples.weights / examples.weights.mean()
    excess = losses - losses[np.argmin(losses.mean(1))]
    errors = excess.std(1) / examples.size**0.5
    chances = np.exp(-0.5 * (excess.mean(1) / errors.clip(min=1e-12)) ** 2)
    weights = chances @ mixes / chances.sum()
    weights *= weights >= min(_LEAST_WEIGHT, weights.max())
    return (weights / weights.sum()).round(3).tolist()


def _grid(members: int) -> Float[np.ndarray, "mixes members"]:
    """Weights that add up to 1, in the finest steps that are affordable."""
    for steps in 20, 10, 6, 4, 2, 1:
        shares = itertools.combinations_with_replacement(range(members), steps)
        if len(drawn := list(itertools.islice(shares, _MOST_MIXES + 1))) <= _MOST_MIXES:
            break
    return np.array([np.bincount(each, minlength=members) for each in drawn]) / steps
