"""The public data sets, and where each lies under $NCGT_DATA_DIR."""

import dataclasses
import fnmatch
import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ncgt_jax import Config, Graph, from_database, from_links, load_graph
from ncgt_jax.graph.record import SPLITS, UNLABELLED
from ncgt_jax.storage import data_dir


@dataclasses.dataclass(frozen=True)
class DataSet:
    data: dict[str, Any]
    recipe: str = "custom"  # Graph-Bert's.
    paper: str = "cora_hybrid"  # The papers give no settings for other graphs.
    splits: int = 1
    seeds: int = 5  # For each split.
    trials: int = 80  # Settings tried for GCN and for MLP: as many as the recipe had.
    gcn_trials: int = 0  # Fewer, where GCN is slow.
    widest_gcn: int = 512  # Of the residual GCNs tried; less where wide ones take hours.
    trial_seeds: int = 2
    tuned_on: str = ""  # Another data set whose chosen settings this one takes.
    metric: str = "accuracy"  # Searches and the residual GCN's best step go by it.
    positives: float = 0.0  # The share of each split to which the rarer class is thinned.


def _citation(name: str, **rest: Any) -> dict[str, DataSet]:
    public = DataSet({"source": f"planetoid/{name}"}, f"{name}_best", f"{name}_hybrid", seeds=20)
    public = dataclasses.replace(public, **rest)
    papers = dataclasses.replace(public, data={"source": name}, seeds=5, trials=32, trial_seeds=1)
    if name == "pubmed":  # Both splits train on the same nodes.
        papers = dataclasses.replace(papers, tuned_on="planetoid/pubmed")
    return {f"planetoid/{name}": public, name: papers}


def _musae(folder: str, stem: str, **columns: str) -> dict[str, str]:
    files = {"nodes": "_target.csv", "edges": "_edges.csv", "features": ".json"}
    return {name: f"{data_dir() / folder / stem}{end}" for name, end in files.items()} | columns


def _npz(name: str) -> dict[str, str]:
    return {"source": f"{data_dir()}/npz/{name}.npz"}


def _tables(folder: str, edges: str, **labels: Any) -> dict[str, Any]:
    files = {"nodes": "nodes.csv", "edges": f"edges.{edges}"}
    paths = {name: str(data_dir() / folder / file) for name, file in files.items()}
    return paths | {"id_column": "id", "split_column": "part"} | labels


_TOLOKERS_TABLE = _tables("tolokers_table", "parquet", label_column="banned")
# Targets other than common classes.
TASK_SETS = {
    "county": DataSet(_tables("county", "csv", label_column="margin_2016"), seeds=3, metric="rmse"),
    "pcg": DataSet(
        _tables("pcg", "csv", label_columns=("label_*",)), seeds=3, metric="macro_average_precision"
    ),
    "blogcatalog": DataSet(
        _tables("blogcatalog", "parquet", label_column="groups", label_separator=";"),
        seeds=3,
        metric="macro_average_precision",
    ),
    "tolokers_rare": DataSet(_TOLOKERS_TABLE, seeds=3, metric="average_precision", positives=0.03),
}
DATA_SETS = {
    **_citation("cora", trials=240),
    **_citation("citeseer", trials=140),
    **_citation("pubmed", trials=100, trial_seeds=1),
    "facebook": DataSet(
        _musae("facebook", "facebook", label_column="page_type"),
        seeds=3,
        trials=70,
        gcn_trials=11,
        widest_gcn=128,
        trial_seeds=1,
    ),
    "twitch": DataSet(
        _musae("twitch_engb", "ENGB", id_column="new_id", label_column="mature"),
        trial_seeds=1,
        widest_gcn=128,
    ),
    "cora_ml": DataSet(_npz("cora_ml")),
    "chameleon_filtered": DataSet(_npz("chameleon_filtered"), splits=10, seeds=2, trial_seeds=1),
    "texas": DataSet({"source": f"{data_dir()}/texas"}, splits=10, seeds=2, trial_seeds=1),
    "minesweeper": DataSet(
        _npz("minesweeper"), splits=3, seeds=1, metric="roc_auc", widest_gcn=128
    ),
    "tolokers": DataSet(_npz("tolokers"), splits=3, seeds=1, metric="roc_auc", widest_gcn=128),
    "tolokers_table": DataSet(_TOLOKERS_TABLE, seeds=3, metric="roc_auc", widest_gcn=128),
    **TASK_SETS,
}
RETAIL_PERIOD = "2011-10-10", "2011-11-09"  # The purchases that suggestions are judged by.


class Question(NamedTuple):
    """About the rows of one table of a database."""

    database: str
    entity: str
    task: str
    horizon: str
    metric: str

    @property
    def folder(self) -> Path:
        return data_dir() / "databases" / self.database

    @property
    def examples(self) -> Path:
        return self.folder / f"tasks/{self.task}.parquet"


QUESTIONS = {
    "top3": Question("f1", "drivers", "driver-top3", "30d", "roc_auc"),
    "dnf": Question("f1", "drivers", "driver-dnf", "30d", "roc_auc"),
    "position": Question("f1", "drivers", "driver-position", "60d", "mae"),
    "distrust": Question("bitcoin_otc", "nodes", "distrust", "90d", "roc_auc"),
    "churn": Question("online_retail", "customers", "churn", "30d", "roc_auc"),
    "spend": Question("online_retail", "customers", "spend", "30d", "rmse"),
    "late": Question("flights", "flights", "late", "", "roc_auc"),
    "field": Question("dblp", "authors", "hgb", "", "accuracy"),
}


@functools.lru_cache(maxsize=3)
def graph_of(name: str, split: int) -> Graph:
    settings = DATA_SETS[name].data | {"split_index": split}
    graph = load_graph(Config().updated({"data": settings}).data)
    if share := DATA_SETS[name].positives:
        return _thinned(graph, share)
    if name != "facebook":
        return graph
    fifth = np.array(graph.ids, int) % 5
    parts = {"train": fifth < 3, "val": fifth == 3, "test": fifth == 4}
    return dataclasses.replace(
        graph, **{part: np.flatnonzero(rows).astype(np.int32) for part, rows in parts.items()}
    )


def _thinned(graph: Graph, share: float) -> Graph:
    """The positives that go stay in the graph, without a label or a split."""
    random, labels, parts = np.random.default_rng(0), graph.labels.copy(), {}
    rarer = np.bincount(labels[graph.train]).argmin()
    for part in SPLITS:
        rows = getattr(graph, part)
        positives = rows[labels[rows] == rarer]
        kept = round((len(rows) - len(positives)) * share / (1 - share))
        labels[random.permutation(positives)[kept:]] = UNLABELLED
        parts[part] = rows[labels[rows] != UNLABELLED]
    return dataclasses.replace(graph, labels=labels, **parts)


@functools.cache
def fingerprint_of(name: str, split: int) -> str:
    return graph_of(name, split).fingerprint[:16]


def columns_of(name: str, graph: Graph) -> Any:
    """The features as a user of boosted trees has them: a table's columns are left unscaled."""
    data = DATA_SETS[name].data
    if "nodes" not in data or "features" in data:
        return graph.features
    table = pd.read_csv(data["nodes"], dtype={data["id_column"]: str}).set_index(data["id_column"])
    labels = data.get("label_columns") or [data["label_column"]]
    targets = [column for pattern in labels for column in fnmatch.filter(table.columns, pattern)]
    table = table.loc[list(graph.ids)].drop(columns=[*targets, data["split_column"]])
    if table.columns.empty:
        return np.zeros((graph.num_nodes, 1), np.float32)
    return pd.get_dummies(table).to_numpy(np.float32)


def arxiv_table(name: str) -> np.ndarray:
    return pd.read_csv(data_dir() / f"ogbn_arxiv/{name}.csv.gz", header=None).to_numpy()


def facebook_links() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Nine tenths of the links, and the hidden tenth."""
    edges = pd.read_csv(data_dir() / "facebook/facebook_edges.csv", dtype=str)
    edges = edges.set_axis(["source", "target"], axis=1).query("source != target")
    hidden = edges.sample(frac=0.1, random_state=0)
    return edges.drop(hidden.index), hidden


def retail_tables() -> dict[str, pd.DataFrame]:
    return {path.stem: pd.read_parquet(path) for path in _retail().glob("*.parquet")}


def retail_links(until: str) -> Graph:
    """Who bought what, from the tables as they stood on a day."""
    past = {name: table[table["time"] <= until] for name, table in retail_tables().items()}
    database = from_database(past, schema=_retail() / "schema.toml")
    return from_links(
        database, entity="customers", target_entity="products", link_where="quantity > 0"
    )


def _retail() -> Path:
    return data_dir() / "databases/online_retail"
