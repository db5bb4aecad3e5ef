"""The raw/, split/ and mapping/ folders of an OGB node-classification download."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ncgt_jax.datasets.formats.parts import published_graph
from ncgt_jax.graph.matrices import build_adjacency
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import choose_split
from ncgt_jax.tables.files import existing_file, reading

FEATURES_FILE = "raw/node-feat.csv.gz"


def read_ogb(folder: Path, split_index: int, with_features: bool) -> Graph:
    """Ids are OGB's node numbers."""
    num_nodes = int(_numbers(folder / "raw/num-node-list.csv.gz", np.int64).item())
    edges = _numbers(folder / "raw/edge.csv.gz", np.int64)
    labels = _numbers(folder / "raw/node-label.csv.gz", np.float64)
    if labels.shape != (num_nodes, 1):
        raise ValueError(f"it has labels of shape {labels.shape}, not one for each node")
    has_features = with_features and (folder / FEATURES_FILE).exists()
    scheme = choose_split(sorted(folder.glob("split/*/")), split_index, folder)
    return published_graph(
        build_adjacency(edges[:, 0], edges[:, 1], num_nodes),
        _numbers(folder / FEATURES_FILE, np.float32) if has_features else None,
        labels[:, 0],
        [_numbers(scheme / f"{name}.csv.gz", np.int64) for name in ("train", "valid", "test")],
        class_names=_class_names(folder),
    )


def read_mapping(path: Path) -> list[str]:
    """The second column of a file in mapping/, in the order of the numbers in its first."""
    with reading(path, "an OGB mapping"):
        table = pyarrow.csv.read_csv(path)
        return table.sort_by(table.column_names[0]).column(1).cast(pa.string()).to_pylist()


def _class_names(folder: Path) -> list[str]:
    files = sorted(folder.glob("mapping/labelidx2*.csv.gz"))
    names = read_mapping(files[0]) if files else []
    return names if len(set(names)) == len(names) else []


def _numbers(path: Path, dtype: type) -> np.ndarray:
    with reading(path, "a table of numbers"):
        options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24)
        table = pyarrow.csv.read_csv(existing_file(path), options)
        return np.stack([column.to_numpy().astype(dtype) for column in table.columns], axis=1)
