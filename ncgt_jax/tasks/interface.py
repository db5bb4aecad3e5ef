"""What learners know of a task, and what a task knows of a fitted model."""

import copy
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import METRICS, Metric
from ncgt_jax.config.registry import ARCHITECTURES, SUBJECTS, resolve
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import SPLITS, Anchors, Contexts, Graph, Rows
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.tasks.scoring import evaluate_nodes
from ncgt_jax.training.examples import Examples

if TYPE_CHECKING:
    from ncgt_jax.architectures.interface import Architecture, Feed
    from ncgt_jax.training.problem import Problem

Calibration: TypeAlias = dict[str, Any]  # JSON: what was fitted on validation after training.
# The outputs for some rows of an excerpt, given their contexts and the labels to show.
ExcerptOutputs: TypeAlias = Callable[[Excerpt, Contexts, Known | None, Rows], Outputs]
_LEAST_VALIDATED, _VALIDATED_A_ROOT = 4096, 32  # Under a budget, in every epoch.


class Predictor:
    """A fitted model, whichever learner made it. Its seeds are averaged."""

    @property
    def task(self) -> "Task":
        raise NotImplementedError

    @property
    def config(self) -> Config:
        raise NotImplementedError

    @property
    def reads_labels(self) -> bool:
        """Whether the targets of a graph's training nodes are among its inputs."""
        raise NotImplementedError

    @property
    def fitted(self) -> Fitted:
        """What its first part learnt about the inputs, such as their quantiles."""
        raise NotImplementedError

    @property
    def networks(self) -> tuple[Any, ...]:
        """Its neural parts. The first gives the embeddings and the attention."""
        return ()

    @property
    def trees(self) -> Any:
        """Its boosted trees, or None."""
        return None

    def facts(self) -> dict[str, list[int]]:
        """For the results: each seed, and how long it trained."""
        raise NotImplementedError

    def only(self, place: int) -> "Predictor":
        """With one of its seeds."""
        raise NotImplementedError

    def outputs(self, graph: Graph, anchors: Anchors, is_moved: bool = True) -> Iterator[Outputs]:
        """Chunks shaped (seeds, some examples, ...). Without `is_moved`, on the old contexts."""
        raise NotImplementedError

    def logits_by_part(
        self, graph: Graph, anchors: Anchors
    ) -> dict[str, Float[np.ndarray, "seeds examples outputs"]]:
        """Its own under an empty title, and those of any parts that are scored beside it."""
        return {"": np.hstack([each.logits for each in self.outputs(graph, anchors)])}

    def on_excerpts(self, whole: Graph) -> ExcerptOutputs:
        """Takes time by the size of the graph, so that the function that it returns does not."""
        raise NotImplementedError

    def save(self, folder: RunFolder) -> None:
        """Writes its data and its weights."""
        raise NotImplementedError


class Task:
    """What a model's outputs mean on one graph. As it stands, nothing: it only embeds."""

    noun: ClassVar[str]  # What the target is taken for, as in "a number".
    metrics: ClassVar[tuple[str, ...]] = ()  # Those tallied in every epoch, the usual one first.
    ignores: ClassVar[tuple[str, ...]] = ()  # Settings that other tasks read.
    head: Head
    loss: Literal["softmax", "sigmoid", "squared", "tweedie"]
    negatives: float = 1.0  # Drawn for each positive, where the training examples are drawn.
    leaf_penalty = 1.0  # On the values of the trees' leaves.
    choice: Metric | None = None  # What picks the epoch, the variant and the leading seed.

    def __init__(self, graph: Graph, config: Config) -> None:
        self.graph = graph
        self.rows: dict[str, np.ndarray] = {}  # By split, the examples whose target is known.
        self.warnings: list[str] = []  # What a user should hear before training.

    def architecture(self, config: Config) -> type["Architecture"]:
        own = SUBJECTS[self.graph.task].architecture
        return resolve(own) if own else ARCHITECTURES[config.model.architecture].load()

    def summariser(self, graph: Graph, config: Config, fitted: Fitted) -> Summariser:
        """What trees read, of this graph or a changed one."""
        kind, known = resolve(SUBJECTS[self.graph.task].summariser), None
        if config.model.use_labels:
            known = self.known(graph, graph.train, graph.train, graph.num_nodes)
        return kind(self.visible(graph), config, fitted, known)

    def examples(self, split: str) -> Examples:
        """Of train or val."""
        raise NotImplementedError

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        """Of one seed's outputs. A blend's weights are fitted to them."""
        raise NotImplementedError

    @property
    def scored(self) -> int:
        """About how many examples the final scores take."""
        return sum(len(self.rows.get(split, ())) for split in ("val", "test"))

    def validation_score(self, predictor: Predictor) -> float:
        """The deciding metric of its first seed."""
        raise NotImplementedError

    def has_data_of(self, stored: Graph) -> bool:
        """Whether a run's graph differs from this one only in what the task drew at random."""
        return False

    def evaluate(
        self, predictor: Predictor, most_tested: int | None = None, calibrate: bool = True
    ) -> dict[str, Any]:
        """The results. `most_tested` may limit the test to a sample."""
        return {name: predictor.facts()[name] for name in ("seeds", "epochs")}

    def visible(self, graph: Graph) -> Graph:
        """The one guard against leaks: inputs are made from this, never from the graph itself."""
        return graph.visible

    def problems(self, network: Any, feed: "Feed", config: Config) -> list["Problem"]:
        """To be trained on in turn."""
        raise NotImplementedError

    def why_unsupported(self, config: Config) -> str:
        """Why a network cannot be trained with these settings, if it cannot."""
        if SUBJECTS[self.graph.task].architecture:
            if config.model.architecture != "context_transformer":
                needed = "model.architecture=context_transformer, as the shipped configs for them"
                return f"{SUBJECTS[self.graph.task].title} need {needed} set"
            if config.train.pretrained:
                return f"{SUBJECTS[self.graph.task].title} cannot start from train.pretrained"
        elif self.loss == "softmax":
            return ""
        return "consistency.weight needs classes of nodes" if config.consistency.weight else ""

    def known(self, graph: Graph, rows: Rows, places: Rows, num_nodes: int) -> Known | None:
        """The targets of the graph's `rows`, as inputs at these `places` of it or of an excerpt."""
        return None

    def estimates(
        self, logits: Float[np.ndarray, "seeds rows outputs"]
    ) -> Float[np.ndarray, "rows estimates"]:
        """Probabilities or values, averaged over the seeds."""
        return np.zeros((logits.shape[1], 0))

    def calibrate(self, estimates: Float[np.ndarray, "val estimates"]) -> Calibration:
        return {}

    def columns(
        self, estimates: Float[np.ndarray, "rows estimates"], calibration: Calibration
    ) -> dict[str, Any]:
        """What `predict` writes."""
        return {}


class NodeTask(Task):
    """A target for each node of the splits. Test targets are read by `scores` and `shown` alone."""

    names: tuple[str, ...] = ("",)  # Of the outputs.
    choice: Metric
    least_validated = 0  # A sample of fewer would not tell epochs apart.

    def __init__(self, graph: Graph, config: Config) -> None:
        super().__init__(graph, config)
        self.settings = config.task
        self.rows = {split: getattr(graph, split) for split in SPLITS}
        self.prepare(config)
        self.choice = chosen_metric(config, self.metrics, self.suited_metric(), self.noun)

    def prepare(self, config: Config) -> None:
        """Reads the targets, sets `head`, and refuses what cannot be learnt."""
        raise NotImplementedError

    def require_splits(self) -> None:
        train, val = len(self.rows["train"]), len(self.rows["val"])
        if not train or not val:
            raise NcgtError(
                f"Training needs training nodes, and validation nodes to pick the best epoch; the "
                f"graph has {train} and {val}."
            )

    def suited_metric(self) -> str:
        return self.metrics[0]

    def on(self, graph: Graph) -> Self:
        """To score on a later graph's targets, as they were scaled and named in training."""
        moved = copy.copy(self)
        moved.graph, moved.rows = graph, {split: getattr(graph, split) for split in SPLITS}
        return moved

    def objective(self) -> Any:
        """An Objective that is also a Validation."""
        raise NotImplementedError

    def truth(self, rows: Rows) -> np.ndarray:
        """What the objective compares outputs with."""
        raise NotImplementedError

    def examples(self, split: str) -> Examples:
        return Examples.of_nodes(rows := self.rows[split], self.truth(rows), self.weights_of(rows))

    def weights_of(self, rows: Rows) -> Float[np.ndarray, " rows"]:
        """How much each counts in the loss, as an estimator's `sample_weight` says."""
        weights = self.graph.of_task.get("sample_weight")
        return np.ones(len(rows)) if weights is None else weights[rows]

    def problems(self, network: Any, feed: "Feed", config: Config) -> list["Problem"]:
        from ncgt_jax.training.problem import Problem

        train, val, objective = self.examples("train"), self.examples("val"), self.objective()
        most = max(_LEAST_VALIDATED, self.least_validated, _VALIDATED_A_ROOT * train.size**0.5)
        if config.train.budget:  # An epoch may then be a small part of a pass.
            val = val.sample(int(most))
        return [Problem(network, feed, objective, train, val, objective)]

    def evaluate(
        self, predictor: Predictor, most_tested: int | None = None, calibrate: bool = True
    ) -> dict[str, Any]:
        return evaluate_nodes(self, predictor, most_tested, calibrate)

    def validation_score(self, predictor: Predictor) -> float:
        rows = self.rows["val"]
        logits = predictor.logits_by_part(self.graph, rows[:, None])[""][:1]
        return self.scores(logits[0], rows, self.calibrate(self.estimates(logits)))[
            self.choice.name
        ]

    def guess(self) -> Float[np.ndarray, " outputs"]:
        """The outputs of a model that knows only the training targets' distribution."""
        return np.zeros(self.head.outputs) if self.head.start is None else self.head.start

    def scores(
        self, logits: Float[np.ndarray, "rows outputs"], rows: Rows, calibration: Calibration
    ) -> dict[str, float]:
        """One model's, exactly. A metric that these nodes leave undefined is absent."""
        raise NotImplementedError

    def shown(self, rows: Rows) -> list[Any]:
        """Each node's target as the user would write it; None where it is unknown."""
        raise NotImplementedError

    def main_output(
        self, estimates: Float[np.ndarray, "rows estimates"], calibration: Calibration
    ) -> Rows:
        """The output that each prediction is mostly about."""
        return estimates.argmax(1)


def chosen_metric(config: Config, metrics: tuple[str, ...], suited: str, noun: str) -> Metric:
    name = suited if config.train.select_by == "auto" else config.train.select_by
    if name not in metrics:
        raise NcgtError(
            f"train.select_by={name} does not apply to {noun}: choose from {', '.join(metrics)}."
        )
    return METRICS[name]


def placed(values: Any, here: Rows, num_nodes: int) -> tuple[sp.csr_array, np.ndarray]:
    """The rows of `values` at the rows `here` of a sparse matrix, and a mask of those."""
    spreading = sp.csr_array(
        (np.ones(len(here)), (here, np.arange(len(here)))), (num_nodes, len(here))
    )
    return spreading @ sp.csr_array(values), np.diff(spreading.indptr) > 0
