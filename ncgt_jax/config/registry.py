"""Every task and architecture, as text, so that settings can name them without importing JAX."""

import pkgutil
from typing import Any, NamedTuple


class Entry(NamedTuple):
    home: str  # MODULE:CLASS, under ncgt_jax.
    title: str
    reads: tuple[str, ...] = ()  # An architecture's settings, as prefixes, or a task's data ones.

    def load(self) -> Any:
        return resolve(self.home)


class Subject(NamedTuple):
    """What the examples are. Each field but the title is MODULE:CLASS."""

    title: str
    summariser: str  # What trees read.
    model: str
    architecture: str = ""  # The one network that can read them, if model.architecture cannot.
    kind: str = "auto"  # The task.kind that they were read for.
    record: str = "graph.record:Graph"  # What holds them.
    task: str = ""  # If not the one in TASKS.
    check: str = ""  # A function of the task and the config, which may refuse them.


def resolve(home: str) -> Any:
    return pkgutil.resolve_name(f"ncgt_jax.{home}")


def _model(names: str) -> tuple[str, ...]:
    return tuple(f"model.{name}" for name in names.split())


_ALL_READ = _model("architecture hidden_size layers dropout input_dropout")
_BASELINE = *_ALL_READ, *_model("feature_norm normalize")
_TRANSFORMER = (
    "context.",
    *_ALL_READ,
    *_model("mlp_size heads context_dropout use_features use_hop use_labels precision"),
)
_GRAPH_BERT = _model(
    "attention_dropout residual own_share readout encoder_weight feature_gates feature_norm "
    "normalize tables use_role use_position"
)
# No stored run has these with another architecture, so there they are refused, not ignored.
CONTEXT_TRANSFORMER_ONLY = _model("use_edges token_noise label_dropout")

ARCHITECTURES = {
    "graph_bert": Entry(
        "architectures.graph_bert.adapter:GraphBertArchitecture",
        "Graph-Bert",
        (*_TRANSFORMER, *_GRAPH_BERT),
    ),
    "context_transformer": Entry(
        "architectures.context_transformer.adapter:ContextTransformerArchitecture",
        "context transformer",
        (*_TRANSFORMER, *CONTEXT_TRANSFORMER_ONLY),
    ),
    "mlp": Entry("architectures.baselines:BaselineArchitecture", "MLP", _BASELINE),
    "gcn": Entry("architectures.baselines:BaselineArchitecture", "GCN", _BASELINE),
    "graphsage": Entry("architectures.baselines:BaselineArchitecture", "GraphSAGE", _BASELINE),
}
TASKS = {
    "classification": Entry("tasks.classes:Classes", "classifier"),
    "regression": Entry("tasks.numbers:Numbers", "regression"),
    "multilabel": Entry("tasks.label_sets:LabelSets", "multi-label classifier"),
    "links": Entry(
        "links.task:Links",
        "link predictor",
        ("link_kind", "val_fraction", "test_fraction", "split_seed"),
    ),
}
SUBJECTS = {  # By a graph's `task`.
    "auto": Subject("nodes", "describe.summary:NodeSummariser", "model:Model"),
    "rows": Subject(
        "a database's rows",
        "describe.rows.summary:RowSummariser",
        "forecasts.model:DatabaseModel",
        "architectures.row_transformer:RowArchitecture",
        record="database.examples:ExampleTable",
        check="forecasts.leaks:refuse_leaks",
    ),
    "links": Subject(
        "links",
        "links.summary:PairSummariser",
        "links.model:LinkModel",
        "links.network:PairArchitecture",
        kind="links",
    ),
    "timed links": Subject(
        "links",
        "links.timed.summary:summariser_of",
        "links.timed.model:TimedLinkModel",
        "links.timed.network:LinkArchitecture",
        kind="links",
        record="links.timed.log:LinkLog",
        task="links.timed.task:NextLinks",
    ),
}


def task_class(subject: str, kind: str) -> Any:
    return resolve(SUBJECTS[subject].task or TASKS[kind].home)
