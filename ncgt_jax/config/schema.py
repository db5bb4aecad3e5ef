"""Every setting of a run.

A run's identity lists only the settings that differ from these defaults. So when a default changes,
the old one goes into the module of the last released format, in runs/.
"""

import collections
import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from ncgt_jax.config.data import DataConfig
from ncgt_jax.config.metrics import METRICS
from ncgt_jax.config.registry import ARCHITECTURES, CONTEXT_TRANSFORMER_ONLY, TASKS
from ncgt_jax.config.settings import Section, parse_value, setting
from ncgt_jax.config.variants import Variant
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.urls import without_password

MAX_CANDIDATES = 10_000
_VARIED_SECTIONS = "model", "train", "consistency"
_NEVER_VARIED = (
    "train.learner",
    "train.seconds",
    "train.seed",
    "train.num_seeds",
    "train.select_by",
    "train.class_weights",
    "train.pretrained",
    "train.alternatives",
    "train.drop_losers",
)


@dataclasses.dataclass(frozen=True)
class TaskConfig(Section):
    kind: str = setting(
        "auto",
        "What the target is; auto tells from its values.",
        choices=(*TASKS, "auto"),
    )
    min_precision: float = setting(
        0.0, "Set the threshold for this precision; 0 is the best F1.", least=0.0, most=1.0
    )
    min_recall: float = setting(
        0.0, "Set the threshold for this recall; 0 is the best F1.", least=0.0, most=1.0
    )

    horizon: str = setting("", "How long after an example's time its target is known, such as 30d.")
    repeats: str = setting(
        "auto",
        "Whether a known partner can be a dated link's target.",
        choices=("auto", "yes", "no"),
    )
    all_labels: bool = setting(
        True, "Predictions for unlabelled and new nodes also read validation and test labels."
    )

    def check_together(self) -> None:
        if self.min_precision and self.min_recall:
            raise NcgtError(
                "One threshold can meet task.min_precision or task.min_recall. Set one."
            )


@dataclasses.dataclass(frozen=True)
class ForecastConfig(Section):
    """A question about what each row of `data.entity` does within `task.horizon`."""

    events: str = setting("", "The table whose coming rows are the target.")
    measure: str = setting("any", "Of those rows: any, none, count, sum:COLUMN or mean:COLUMN.")
    where: str = setting("", "A SQL condition on the events, such as rating < 0.")
    active: str = setting("", "Ask only about rows with an event in this past time, such as 180d.")
    active_where: str = setting("", "The condition for being active, if not that of where.")
    by: str = setting("", "The events' reference to the entity, if they have several.")
    times: tuple[str, ...] = setting((), "When examples are made; by default a horizon apart.")

    def check_together(self) -> None:
        if not re.fullmatch("any|none|count|(sum|mean):.+", self.measure):
            raise NcgtError(
                f"forecast.measure cannot be {self.measure!r}: choose from any, none, count, "
                "sum:COLUMN and mean:COLUMN."
            )


@dataclasses.dataclass(frozen=True)
class ContextConfig(Section):
    method: str = setting(
        "hybrid", "How a context is chosen.", choices=("topological", "semantic", "hybrid")
    )
    metric: str = setting("cosine", "Similarity of features.", choices=("cosine", "jaccard"))
    k: int = setting(10, "Nodes in a context, beside the target.", least=1, most=512)
    m: int = setting(5, "Hybrid keeps the k most similar of the m*k nearest.", least=1)
    alpha: float = setting(0.15, "PageRank's restart probability.", least=0.01, most=0.99)
    normalization: str = setting(
        "symmetric",
        "Of the adjacency in PageRank: D^-1/2 A D^-1/2, or A D^-1.",
        choices=("symmetric", "column"),
    )
    directed: bool = setting(False, "Keep edge directions in PageRank (column normalization).")
    solver: str = setting(
        "auto", "For PageRank; auto is exact on small graphs.", choices=("auto", "exact", "push")
    )
    epsilon: float = setting(
        0.0, "Tolerance of push; 0 derives it from k and m.", least=0.0, most=0.1
    )
    role_rounds: int = setting(1, "Weisfeiler-Lehman rounds behind a role.", least=1, most=20)

    @property
    def candidates(self) -> int:
        """How many nodes PageRank has to rank."""
        return self.k * self.m if self.method == "hybrid" else self.k

    def check_together(self) -> None:
        if self.directed and self.normalization != "column":
            raise NcgtError("context.directed needs context.normalization=column.")
        if self.candidates > MAX_CANDIDATES:
            raise NcgtError(
                f"context.k times context.m is {self.candidates}; the limit is {MAX_CANDIDATES}."
            )
        if 0 < self.epsilon < 1e-12:
            raise NcgtError(f"context.epsilon must be 0 or at least 1e-12, not {self.epsilon}.")


@dataclasses.dataclass(frozen=True)
class ModelConfig(Section):
    architecture: str = setting(
        "graph_bert",
        "The network. A run warns of the settings that it ignores.",
        choices=tuple(ARCHITECTURES),
    )
    hidden_size: int = setting(32, "Width of a token.", least=1, most=4096)
    mlp_size: int = setting(32, "Width inside a layer's MLP.", least=1, most=16384)
    heads: int = setting(2, "Attention heads.", least=1)
    layers: int = setting(2, "Layers; 0 leaves a transformer's out.", least=0, most=200)
    dropout: float = setting(0.5, "Dropout of hidden values.", least=0.0, most=0.99)
    input_dropout: float = setting(0.0, "Dropout of features.", least=0.0, most=0.99)
    attention_dropout: float = setting(0.3, "Dropout of attention weights.", least=0.0, most=0.99)
    residual: str = setting(
        "graph_raw",
        "What bypasses the encoder.",
        choices=("none", "raw", "graph_raw", "context", "propagated"),
    )
    residual_steps: int = setting(8, "How far the propagated residual reaches.", least=1, most=100)
    residual_size: int = setting(
        0, "Width of a hidden layer before the residual's logits; 0 is none.", least=0, most=4096
    )
    own_share: float = setting(
        0.5, "The target's share of its context; scores divide the rest.", least=0.01, most=1.0
    )
    context_dropout: float = setting(0.0, "Dropout of a context's nodes.", least=0.0, most=0.99)
    readout: str = setting(
        "mean", "The embedding is the mean token, or the target's.", choices=("mean", "target")
    )
    encoder_weight: float = setting(
        1.0, "Multiplies the encoder's logits; 0 leaves the encoder out.", least=0.0
    )
    feature_gates: bool = setting(
        False, "Learn a factor for each feature, so that weight decay selects features."
    )
    feature_norm: float = setting(
        0.0, "Scale features to this root mean square row norm; 0 leaves them.", least=0.0
    )
    normalize: tuple[str, ...] = setting(
        (),
        "Even out the norms of the features' columns, rows or both.",
        choices=("columns", "rows"),
    )
    tables: str = setting(
        "learned", "The role, position and hop tables.", choices=("learned", "sinusoidal")
    )
    use_features: bool = setting(True, "Add a node's features to its token.")
    use_role: bool = setting(True, "Add a node's Weisfeiler-Lehman role to its token.")
    use_position: bool = setting(True, "Add a node's slot in the context to its token.")
    use_hop: bool = setting(True, "Add a node's distance from the target to its token.")
    use_labels: bool = setting(
        False, "Add a training node's label to its token in others' contexts."
    )
    use_edges: bool = setting(True, "Show the context transformer the edges within a context.")
    token_noise: float = setting(
        0.0, "Deviation of the noise on the context transformer's tokens.", least=0.0, most=10.0
    )
    label_dropout: float = setting(
        0.0, "Share of its training contexts that show no labels.", least=0.0, most=0.99
    )
    precision: str = setting(
        "float32", "Of the encoder's matrix products.", choices=("float32", "bfloat16")
    )

    @property
    def has_encoder(self) -> bool:
        is_left_out = self.architecture == "graph_bert" and not self.encoder_weight
        return bool(self.layers) and not is_left_out

    def reads(self, name: str) -> bool:
        """Whether the architecture leaves this setting any effect."""
        is_its_own = name.startswith(("context.", "model."))
        return not is_its_own or name.startswith(ARCHITECTURES[self.architecture].reads)

    def check_together(self) -> None:
        for name in CONTEXT_TRANSFORMER_ONLY:
            field = name.removeprefix("model.")
            if getattr(self, field) != getattr(ModelConfig, field) and not self.reads(name):
                raise NcgtError(f"{name} needs model.architecture=context_transformer.")
        if self.normalize and not self.feature_norm:
            raise NcgtError("model.normalize needs a model.feature_norm above 0.")
        if not self.reads("model.heads"):
            if not self.layers:
                raise NcgtError(f"model.layers must be at least 1 for {self.architecture}, not 0.")
            return
        if self.hidden_size % self.heads:
            raise NcgtError(
                f"model.hidden_size ({self.hidden_size}) must be a multiple of "
                f"model.heads ({self.heads})."
            )
        if self.architecture != "graph_bert":
            return
        if not self.has_encoder and self.residual == "none":
            cause = "encoder_weight" if self.layers else "layers"
            raise NcgtError(f"model.{cause}=0 and model.residual=none leave no model.")
        if not (self.use_features or self.use_role or self.use_position or self.use_hop):
            raise NcgtError("Tokens need one of model.use_features, _role, _position and _hop.")


@dataclasses.dataclass(frozen=True)
class TrainConfig(Section):
    learner: str = setting(
        "network",
        "One network, boosted trees, or a blend of trees and the alternatives' networks.",
        choices=("network", "trees", "blend"),
    )
    seconds: float = setting(
        0.0, "End in this time, with the best model so far; 0 is no limit.", least=0.0
    )
    budget: float = setting(
        0.0,
        "Steps for each square root of the training examples, shared among the epochs; 0 is off.",
        least=0.0,
    )
    epochs: int = setting(200, "Passes over the training nodes.", least=1, most=1_000_000)
    batch_size: int = setting(0, "Nodes in an optimiser step; 0 is all of them.", least=0)
    max_steps: int = setting(
        0, "End with the epoch that reaches this many steps; 0 is no limit.", least=0
    )
    min_epoch_steps: int = setting(
        1, "An epoch repeats its pass until it has so many steps.", least=1, most=1000
    )
    patience: int = setting(0, "End this many epochs after the best one; 0 is never.", least=0)
    optimizer: str = setting(
        "adam",
        "adamw also clips the gradient, warms up, and decays weights apart from it.",
        choices=("adam", "adamw"),
    )
    averaging: float = setting(
        0.0, "Keep a running mean of the weights, with this decay a step.", least=0.0, most=0.9999
    )
    learning_rate: float = setting(0.01, "Adam's step size.", least=0.0)
    schedule: str = setting(
        "constant", "Linear lowers the step size to 0 by the end.", choices=("constant", "linear")
    )
    weight_decay: float = setting(
        5e-4, "Times the weight: added to the gradient, or under adamw to the step.", least=0.0
    )
    seed: int = setting(0, "The first seed.", least=0, most=2**31)
    num_seeds: int = setting(1, "Models to train, from consecutive seeds.", least=1, most=1000)
    class_weights: str = setting(
        "none", "Balanced gives each class the same total weight.", choices=("none", "balanced")
    )
    select_by: str = setting(
        "auto",
        "The validation metric that picks the best epoch; auto suits it to the target.",
        choices=(*(name for name, metric in METRICS.items() if metric.can_choose), "auto"),
    )
    pretrained: str = setting("", "A run folder of pretrain or train: its encoder is the start.")
    alternatives: tuple[str, ...] = setting(
        (),
        "Changes to try as well, each `name=value name=value`; validation picks. `NAME: "
        "SENTENCE |` may come first.",
    )
    drop_losers: bool = setting(
        False, "Skip an alternative that cannot suit the data, and stop one that is far behind."
    )

    def check_together(self) -> None:
        # Spacing must not change a run's identity.
        tidy = tuple(filter(None, (str(Variant.parse(text)) for text in self.alternatives)))
        object.__setattr__(self, "alternatives", tidy)

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.num_seeds)


@dataclasses.dataclass(frozen=True)
class TreesConfig(Section):
    """Of LightGBM's boosted trees."""

    rounds: int = setting(2000, "The most rounds of boosting.", least=1, most=100_000)
    patience: int = setting(50, "End this many rounds after the best one.", least=1)
    learning_rate: float = setting(
        0.0, "The share of each tree that is added; 0 derives it from the size.", least=0, most=1
    )
    leaves: int = setting(31, "The most leaves of a tree.", least=2, most=4096)


@dataclasses.dataclass(frozen=True)
class ConsistencyConfig(Section):
    """A loss that makes two noisy views of a node agree. It reads no labels."""

    weight: float = setting(0.0, "Of this loss against the labels'; 0 turns it off.", least=0.0)
    nodes: int = setting(128, "Nodes outside the training set in each step.", least=1, most=32_768)
    temperature: float = setting(
        0.5, "Below 1, sharpens the mean that both views aim at.", least=0.01, most=1.0
    )
    confidence: float = setting(
        0.0, "A node counts once its likeliest class is above this.", least=0.0, most=0.99
    )
    balance: float = setting(
        0.0, "How far the aims are tilted towards equally frequent classes.", least=0.0, most=1.0
    )
    ramp_steps: int = setting(100, "Steps over which the weight rises from 0.", least=1)


@dataclasses.dataclass(frozen=True)
class PretrainConfig(Section):
    tasks: tuple[str, ...] = setting(
        ("attributes", "structure"), "Run one after the other.", choices=("attributes", "structure")
    )
    epochs: int = setting(200, "Passes over all nodes, for each task.", least=1, most=100_000)
    batch_size: int = setting(4096, "Nodes in an optimiser step; 0 is all of them.", least=0)
    learning_rate: float = setting(0.001, "Adam's step size.", least=0.0)
    weight_decay: float = setting(5e-4, "Added to the gradient, times the weight.", least=0.0)
    entries: int = setting(64, "Largest entries kept of each row of S.", least=1, most=512)


@dataclasses.dataclass(frozen=True)
class RuntimeConfig(Section):
    """How the work is done. These change results by rounding at most."""

    platform: str = setting("auto", "The hardware to use.", choices=("auto", "cpu", "gpu"))
    cpu_devices: int = setting(0, "CPU devices of a process; 0 is one a core.", least=0, most=256)
    micro_batch: int = setting(0, "Nodes a device works on at once; 0 derives it.", least=0)
    seeds_per_device: int = setting(0, "Seeds vmapped together; 0 derives it.", least=0)
    checkpoint_seconds: float = setting(60.0, "Time between checkpoints.", least=0.0)
    repeatable: bool = setting(False, "On a GPU: full float32 products, and sums in a fixed order.")


@dataclasses.dataclass(frozen=True)
class Config:
    """All the settings of a run, in immutable sections. docs/settings.md describes each one.

    `Config()` has the plain defaults, which are the papers' Graph-Bert. The default of `fit` is
    `load_config("auto")`.

    Attributes:
        data: Which data to read, and how.
        context: How each node's context is selected.
        model: The network's architecture and sizes.
        train: The learner, the optimiser, the seeds and the variants to compare.
        consistency: The consistency loss on nodes outside the training set.
        pretrain: Training without labels.
        runtime: The hardware, and how often to write checkpoints.
        task: What is predicted, and how predictions are decided.
        trees: The boosted trees.
        forecast: The question that is asked of a database.

    Example:
        >>> ncgt_jax.Config().model.architecture
        'graph_bert'
    """

    data: DataConfig = dataclasses.field(default_factory=DataConfig)
    context: ContextConfig = dataclasses.field(default_factory=ContextConfig)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    train: TrainConfig = dataclasses.field(default_factory=TrainConfig)
    consistency: ConsistencyConfig = dataclasses.field(default_factory=ConsistencyConfig)
    pretrain: PretrainConfig = dataclasses.field(default_factory=PretrainConfig)
    runtime: RuntimeConfig = dataclasses.field(default_factory=RuntimeConfig)
    task: TaskConfig = dataclasses.field(default_factory=TaskConfig)
    trees: TreesConfig = dataclasses.field(default_factory=TreesConfig)
    forecast: ForecastConfig = dataclasses.field(default_factory=ForecastConfig)

    def updated(self, settings: Mapping[str, Any]) -> "Config":
        """Make a copy with other settings.

        The alternatives stop varying a setting that is given here. Naming `model.architecture`
        trains that network alone, unless `train.learner` is given too.

        Args:
            settings: The new values, nested as in `{"context": {"k": 7}}` or under dotted names.

        Returns:
            The new config.

        Raises:
            NcgtError: If a name is unknown, a value is out of range, or two settings conflict.

        Example:
            >>> config = ncgt_jax.load_config("auto").updated({"train.num_seeds": 5})
            >>> config.train.num_seeds
            5
        """
        given, changes = flatten(settings), collections.defaultdict[str, dict[str, Any]](dict)
        changes["train"]["alternatives"] = [
            str(Variant.parse(text).holding(given)) for text in self.train.alternatives
        ]
        if "model.architecture" in given:
            given = {"train.learner": "network"} | given
        if given.get("model.architecture", self.model.architecture) != self.model.architecture:
            given = {name: SETTINGS[name].default for name in CONTEXT_TRANSFORMER_ONLY} | given
        for name, value in given.items():
            require_setting(name)
            section, field = name.split(".")
            changes[section][field] = value
        sections = {
            section: dataclasses.replace(getattr(self, section), **fields)
            for section, fields in changes.items()
        }
        return dataclasses.replace(self, **sections)

    def variants(self) -> dict["Config", str]:
        """The distinct configs that validation picks among, each with the changes that make it."""
        found: dict[Config, str] = {}
        for text in ("", *self.train.alternatives):
            try:
                alone = {"train.alternatives": (), "train.learner": "network"}
                config = self.updated(_changes(text) | alone)
            except NcgtError as error:
                raise NcgtError(f"train.alternatives, {text!r}: {error}") from error
            # An alternative that changes nothing can still give the config itself a name.
            if config not in found or (Variant.parse(text).name and not found[config]):
                found[config] = text
        return found

    def as_json(self) -> dict[str, Any]:
        """To be stored, and so without a database's password."""
        content = dataclasses.asdict(self)
        content["data"]["database"] = without_password(self.data.database)
        return content

    def changed(self, *prefixes: str) -> dict[str, Any]:
        """The settings that start so and differ from their defaults, by dotted name."""
        return {
            name: value
            for name, value in flatten(self.as_json()).items()
            if value != SETTINGS[name].default and name.startswith(prefixes)
        }


SETTINGS = {
    f"{section}.{field.name}": field
    for section, values in vars(Config()).items()
    for field in dataclasses.fields(values)
}


def sections_except(*names: str) -> tuple[str, ...]:
    """As prefixes of settings. A new section so enters every identity that does not refuse it."""
    return tuple(
        f"{field.name}." for field in dataclasses.fields(Config) if field.name not in names
    )


def require_setting(name: str) -> None:
    if name not in SETTINGS:
        elsewhere = [known for known in SETTINGS if known.split(".")[1] == name.split(".")[-1]]
        hint = f" Did you mean {elsewhere[0]!r}?" if elsewhere else did_you_mean(name, SETTINGS)
        raise NcgtError(f"There is no setting {name!r}.{hint}")


def _changes(text: str) -> dict[str, Any]:
    changes = {}
    for name, value in Variant.parse(text).settings.items():
        require_setting(name)
        if name in _NEVER_VARIED or name.split(".")[0] not in _VARIED_SECTIONS:
            raise NcgtError(f"{name} must be the same for all alternatives.")
        changes[name] = parse_value(name, value, SETTINGS[name].default)
    return changes


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
