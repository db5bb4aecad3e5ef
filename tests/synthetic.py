"""Small synthetic graphs. They show that things work, and support no claim of accuracy."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ncgt_jax.graph.record import Graph

CLASSES = ["<script>alert(1)</script>", "cats", "猫"]
TINY_SETTINGS = {
    "context": {"k": 4, "m": 2},
    "model": {"hidden_size": 6, "mlp_size": 7, "layers": 1, "dropout": 0.1},
    "train": {"epochs": 30, "num_seeds": 2, "learning_rate": 0.03},
}
# Every option of the accurate recipes at once.
RECIPE_SETTINGS = {
    "model": {
        "residual": "context",
        "readout": "target",
        "context_dropout": 0.3,
        "input_dropout": 0.2,
        "encoder_weight": 0.3,
        "use_labels": True,
        "feature_gates": True,
        "feature_norm": 2.0,
        "normalize": ("columns", "rows"),
    },
    "train": {"epochs": 6, "batch_size": 27, "min_epoch_steps": 3},
    "consistency": {"weight": 2.0, "nodes": 11, "confidence": 0.4, "ramp_steps": 5},
}
PROPAGATED_SETTINGS = RECIPE_SETTINGS | {
    "model": RECIPE_SETTINGS["model"] | {"residual": "propagated", "residual_size": 9}
}
VARIED_SETTINGS = PROPAGATED_SETTINGS | {"train.alternatives": "train.learning_rate=0"}


def tiny_tables(nodes=97):
    """Three communities, which five noisy columns and the edges both give away."""
    random = np.random.default_rng(0)
    labels = np.arange(nodes) % 3
    ids = np.array(["=1+1", "007", "NA", *(f"n{number}" for number in range(3, nodes))])
    columns = {f"x{j}": random.normal((labels == j % 3) * 1.2, 1).round(3) for j in range(5)}
    split = np.array(["train", "train", "val", "test", "test"])[np.arange(nodes) % 5]
    chance = np.where(labels[:, None] == labels, 0.05, 0.01)
    source, target = np.nonzero(random.random((nodes, nodes)) < chance)
    return (
        pd.DataFrame({"id": ids, "label": np.array(CLASSES)[labels], "split": split} | columns),
        pd.DataFrame({"source": ids[source], "target": ids[target]}),
    )


def tiny_task(kind):
    """The tiny tables with a target of this `task.kind`, and the data settings that read it."""
    nodes, edges = tiny_tables()
    community = np.arange(len(nodes)) % 3
    if kind == "classification":
        return nodes, edges, {}
    if kind == "regression":
        return nodes.assign(label=100 + 4 * community + 5 * nodes.x2), edges, {}
    assert kind == "multilabel", f"A new task needs a target here: {kind}"
    sets = {"has_a": community == 0, "has_b": nodes.x1 > 0.4, "has_c": community != 2}
    nodes = nodes.drop(columns="label").assign(**{at: 1.0 * each for at, each in sets.items()})
    nodes.loc[::7, "has_b"] = np.nan
    return nodes, edges, {"label_columns": tuple(sets)}


def tangled_links(random, nodes, density=0.1):
    """Dense [source, target] weights, with one-way edges, self-loops, two hubs and a lone node."""
    is_linked = random.random((nodes, nodes)) < density
    first, second, lone = random.permutation(nodes)[:3]
    is_linked[first] = random.random(nodes) < 0.9
    is_linked[:, second] = random.random(nodes) < 0.6
    is_linked[first, first] = is_linked[first, second] = True
    is_linked[lone] = is_linked[:, lone] = False
    return (is_linked * random.lognormal(size=(nodes, nodes))).astype(np.float32)


def write_tiny(folder):
    paths = {name: str(folder / f"{name}.csv") for name in ("nodes", "edges")}
    for table, path in zip(tiny_tables(), paths.values(), strict=True):
        table.to_csv(path, index=False)
    settings = {"data": paths} | TINY_SETTINGS
    (folder / "tiny.py").write_text(f"def get_config():\n    return {settings!r}\n")
    return folder


def plain_graph(adjacency, features, labels=None, train=(), val=(), test=()):
    """A Graph with its rows exactly as given."""
    nodes = adjacency.shape[0]
    labels = np.full(nodes, -1) if labels is None else labels
    return Graph(
        sp.csr_array(adjacency, dtype=np.float32),
        features.astype(np.float32),
        labels.astype(np.int32),
        *(np.array(rows, np.int32) for rows in (train, val, test)),
        ids=tuple(map(str, range(nodes))),
        class_names=tuple(map(str, range(labels.max() + 1))),
    )


TRANSFORMER_SETTINGS = {
    "task": {"kind": "auto"},
    "model": {"architecture": "context_transformer", "layers": 3, "use_labels": True},
    "train": {"epochs": 5, "num_seeds": 1, "optimizer": "adamw", "averaging": 0.9},
}


BLEND_SETTINGS = {
    "context.k": 4,
    "model": {"hidden_size": 8, "mlp_size": 7, "heads": 2, "layers": 1, "token_noise": 0.0},
    "train": {"epochs": 8, "min_epoch_steps": 4, "budget": 0, "learning_rate": 0.04},
    "train.alternatives": (),
    "trees": {"rounds": 30, "learning_rate": 0.2},
}


LINK_SETTINGS = {
    "context.k": 3,
    "model": {"hidden_size": 6, "mlp_size": 7, "heads": 2, "layers": 1},
    "train": {
        "epochs": 5,
        "min_epoch_steps": 10,
        "learning_rate": 0.02,
        "averaging": 0.5,
        "budget": 0,
    },
    "train.alternatives": (),
    "trees": {"rounds": 20, "learning_rate": 0.3},
}


def tiny_links(nodes=90):
    """Points on a ring, each linked to some of those near it."""
    random = np.random.default_rng(0)
    source, step = np.nonzero(random.random((nodes, 5)) < 0.7)
    ids = np.array(["=1+1", "<b>", *(f"n{number}" for number in range(2, nodes))])
    return pd.DataFrame({"source": ids[source], "target": ids[(source + step + 1) % nodes]})


TIMED_LINK_SETTINGS = LINK_SETTINGS | {
    "context.k": 4,
    "train": LINK_SETTINGS["train"] | {"budget": 1, "max_steps": 50, "batch_size": 128},
}


def timed_links(nodes=60, links=1500):
    """People on a ring, who mostly write to the next two, and at times to any near them."""
    random = np.random.default_rng(0)
    source = random.integers(nodes, size=links)
    step = np.where(
        random.random(links) < 0.8, random.integers(1, 3, links), random.integers(3, 7, links)
    )
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.sort(random.choice(10**7, links, False)), "s"
    )
    ids = np.array([f"u{number}" for number in range(nodes)])
    return pd.DataFrame(
        {"source": ids[source], "target": ids[(source + step) % nodes], "time": times}
    )
