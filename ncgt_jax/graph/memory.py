"""Graphs from objects in memory.

Each function takes DataConfig's fields as keywords. With `like`, the graph is encoded as that
one was, so that a model trained on it can label this one.
"""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.aligned import in_one_order
from ncgt_jax.graph.build import build_graph
from ncgt_jax.graph.changed import later_config
from ncgt_jax.graph.edges import Links
from ncgt_jax.graph.features.matrix import is_table, open_features
from ncgt_jax.graph.record import SPLITS, Graph
from ncgt_jax.graph.splits import choose_split, require_first_split
from ncgt_jax.graph.targets import read_for
from ncgt_jax.schema.record import TARGET
from ncgt_jax.tables.files import reading
from ncgt_jax.tables.forms.networks import NETWORKX_IDS, tables_of
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.read import read_table
from ncgt_jax.wording import WARNING, counted, examples

_OF_FILES = "source", "nodes", "edges", "features", "split_index", "database", "entity", "examples"
_OF_LINKS = "link_kind", "target_nodes", "val_pairs", "test_pairs", "link_table", "link_where"
_OF_LATER_TABLES = (
    *("id_column", "label_column", "split_column", "edge_columns", "unlabelled", "classes"),
    *("encoding", "decimal_mark", "date_order", "drop", "nodes_from_edges", "same_nodes"),
)
_OF_PYG = {"features": "x", "labels": "y", "weights": "edge_weight"}
_SPARE_ROWS = 10

_log = logging.getLogger(__name__)
AnyGraph = TypeVar("AnyGraph", bound=Graph)


def config_for(
    settings: dict[str, Any], like: Graph | None, is_for_links: bool = False
) -> DataConfig:
    for name in settings.keys() & set(_OF_LINKS) if not is_for_links else ():
        raise NcgtError(f"{name} is for predicting links: read the graph with from_links.")
    known = {field.name for field in dataclasses.fields(DataConfig)} - set(_OF_FILES)
    for name in settings:
        if name not in known:
            hint = did_you_mean(f"{name}_column" if f"{name}_column" in known else name, known)
            raise NcgtError(f"{name!r} is not a setting for data in memory.{hint}")
        if like and name not in _OF_LATER_TABLES:
            raise NcgtError(f"{name!r} cannot be set together with like, whose schema is used.")
    return later_config(like, **settings) if like else DataConfig(**settings)


def _from_tables(
    nodes: Any, edges: Any, *, features: Any = None, like: Graph | None = None, **settings: Any
) -> Graph:
    return with_warnings(build_graph(nodes, edges, features, config_for(settings, like), like))


def with_warnings(graph: AnyGraph) -> AnyGraph:
    """Logs them, since no data summary is printed as it is by the commands."""
    for note in graph.notes:
        if note.startswith(WARNING):
            _log.warning("%s", note)
    return graph


def from_arrays(
    adjacency: Any,
    features: Any = None,
    labels: Any = None,
    *,
    train: Any = None,
    val: Any = None,
    test: Any = None,
    ids: Any = None,
    weights: Any = None,
    like: Graph | None = None,
    **settings: Any,
) -> Graph:
    """Build a graph from NumPy or SciPy arrays.

    Args:
        adjacency: A square matrix, or pairs of row numbers of shape (edges, 2) or (2, edges).
        features: A dense or sparse matrix with a row for each node, or a table by id.
        labels: A class or a number for each node. NaN, None or "" means no label, and so does -1 if
            all the others are whole numbers from 0 up. Sets of labels are a matrix or a data frame
            of 0 and 1, with NaN for unknown.
        train: The training nodes, as a boolean mask or row numbers. If no split is given, one is
            drawn.
        val: The validation nodes, in the same forms.
        test: The test nodes, in the same forms.
        ids: An id for each node. By default it is the row number.
        weights: A weight for each edge, if `adjacency` holds pairs.
        like: A model's graph. The arrays are then encoded as that one was.
        **settings: As for `from_frames`, such as `val_fraction`. See docs/settings.md.

    Returns:
        The graph, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If the arrays disagree on the number of nodes, an edge leads to no node, or two
            splits overlap.

    Example:
        >>> pairs, features = [(0, 1), (1, 2), (2, 3)], [[0.1], [0.9], [0.4], [0.7]]
        >>> graph = ncgt_jax.from_arrays(pairs, features, [0, 1, 0, 1], train=[0, 1], val=[2, 3])
        >>> graph.num_nodes, graph.val.tolist()
        (4, [2, 3])
    """
    adjacency, features, labels, train, val, test = in_one_order(
        ids, adjacency, features, labels, train, val, test
    )
    with reading("adjacency", "a square matrix or pairs of row numbers"):
        links, size = _links(adjacency, weights)
    features = features if features is None or is_table(features) else open_features(features)[1]
    targets = {} if labels is None else _target_columns(labels)
    first = next(iter(targets.values()), None)
    num_nodes = _count_nodes(links, adjacency=size, features=features, labels=first, ids=ids)
    columns = {"id": np.arange(num_nodes) if ids is None else _values(ids)}
    splits = {"train": train, "val": val, "test": test}
    if any(rows is not None for rows in splits.values()):
        columns["split"] = _split_words(splits, num_nodes)
    settings |= {f"{name}_column": name for name in columns}
    if len(targets) == 1:
        settings["label_column"] = "label"
    elif targets and like is None:
        settings["label_columns"] = tuple(targets)
    elif targets and like:
        if len(names := like.schema.nodes.named(TARGET)) != len(targets):
            raise NcgtError("labels is a matrix, but the graph given as like has no such sets.")
        if targets.keys() != set(names):
            targets = dict(zip(names, targets.values(), strict=True))
    nodes = read_table(columns | targets, "node").changed(has_ids=ids is not None)
    return _from_tables(nodes, links, features=features, like=like, **settings)


def from_networkx(
    graph: Any,
    *,
    features: Any = None,
    weight: str | None = "weight",
    like: Graph | None = None,
    **settings: Any,
) -> Graph:
    """Build a graph from NetworkX. Node attributes are the columns, and `str(node)` is the id.

    Args:
        graph: A NetworkX graph.
        features: The name of an attribute that holds vectors, or a matrix in the order of
            `graph.nodes`.
        weight: The edge attribute that holds weights, or None for no weights. An edge without it
            weighs 1.
        like: A model's graph. This one is then encoded as that one was.
        **settings: As for `from_frames`, such as `label_column`. See docs/settings.md.

    Returns:
        The graph, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If a named attribute is missing, or its values are faulty.

    Example:
        >>> import networkx as nx
        >>> ncgt_jax.from_networkx(nx.karate_club_graph(), label_column="club").class_names
        ('Mr. Hi', 'Officer')
    """
    with reading("The NetworkX graph", "a graph"):
        nodes, edges = tables_of("The NetworkX graph", graph, weight)
    columns = dict(nodes.columns)
    if isinstance(features, str):
        if features not in columns:
            raise NcgtError(
                f"No node has the attribute {features!r}, only {examples(list(columns)[1:], 10)}."
            )
        features = columns.pop(features).to_pylist()
    # By row, as id_column can name an attribute.
    ends = (positions(edges.text(end), nodes.text(NETWORKX_IDS)) for end in ("source", "target"))
    weights = edges.columns["weight"].to_numpy() if "weight" in edges.columns else None
    links = Links(edges.name, next(ends), next(ends), weights)
    nodes = nodes.changed(columns=columns, notes=edges.notes)
    settings.setdefault("id_column", NETWORKX_IDS)
    return _from_tables(nodes, links, features=features, like=like, **settings)


def from_jraph(graph: Any, labels: Any = None, *, features: Any = None, **arguments: Any) -> Graph:
    """Build a graph from a Jraph `GraphsTuple`.

    Args:
        graph: A `GraphsTuple` of one graph. Its `edges` are used only if passed as `weights`.
        labels: As for `from_arrays`.
        features: By default `graph.nodes`.
        **arguments: The others of `from_arrays`, such as `train`, `val`, `test`, `ids` and `like`.

    Returns:
        The graph, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If it holds several graphs, or its nodes are a dict and no `features` are given.

    Example:
        >>> import jraph
        >>> ncgt_jax.from_jraph(jraph.get_fully_connected_graph(4, 1)).num_nodes
        4
    """
    if len(graph.n_node) != 1:
        raise NcgtError(
            f"The GraphsTuple holds {len(graph.n_node)} graphs. Pass one, by jraph.unbatch or "
            "jraph.unpad_with_graphs."
        )
    if features is None and isinstance(graph.nodes, Mapping):
        raise NcgtError(f"The nodes hold {examples(graph.nodes)}: pass one of them as features.")
    ends = [np.asarray([] if e is None else e, np.int64) for e in (graph.senders, graph.receivers)]
    arguments.setdefault("ids", np.arange(int(graph.n_node[0])))
    features = graph.nodes if features is None else features
    return from_arrays(_pairs(np.stack(ends)), features, labels, **arguments)


def from_pyg(
    data: Any, labels: Any = None, *, features: Any = None, split_index: int = 0, **arguments: Any
) -> Graph:
    """Build a graph from a PyTorch Geometric `Data`.

    Args:
        data: A `Data` of one graph. Its `edge_index` is read, and so are `x`, `y`, `edge_weight`
            and the three masks unless an argument replaces them.
        labels: By default `data.y`. Floats are numbers to predict, unless all are 0 or 1.
        features: By default `data.x`.
        split_index: Which column to use of masks that hold several splits.
        **arguments: The others of `from_arrays`, such as `train`, `val`, `test`, `ids` and `like`.

    Returns:
        The graph, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If it is a data set, a `HeteroData` or a batch of several graphs.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> ncgt_jax.from_pyg(KarateClub()[0]).num_nodes
        34
    """
    if hasattr(data, "node_types") or getattr(data, "edge_index", None) is None:
        raise NcgtError(
            f"from_pyg takes a Data with an edge_index, which this {type(data).__name__} is not. "
            "Of a data set pass dataset[0], and of a HeteroData pass data.to_homogeneous()."
        )
    if getattr(data, "num_graphs", 1) != 1:
        raise NcgtError(f"The Batch holds {data.num_graphs} graphs. Pass one, such as batch[0].")
    arguments |= {"features": features, "labels": labels}
    given = {name: value for name, value in arguments.items() if value is not None}
    own = {name: getattr(data, attribute, None) for name, attribute in _OF_PYG.items()}
    own |= {} if given.keys() & set(SPLITS) else _pyg_masks(data, split_index)
    arguments = {name: _untensored(value) for name, value in (own | given).items()}
    arguments.setdefault("ids", np.arange(data.num_nodes))
    if is_numbers := _is_numbers(y := arguments["labels"]):
        # As text, because -1 would mean no label among whole numbers.
        arguments["labels"] = np.where(np.isnan(y), "", y.astype(str))
        arguments.setdefault("classes", "-1")
    graph = from_arrays(_pairs(_untensored(data.edge_index)), **arguments)
    kind = "regression" if is_numbers else "classification"
    return graph if "like" in given else read_for(graph, kind)


def _pairs(ends: Int[np.ndarray, "2 edges"]) -> Any:
    return ends.T.tolist() if ends.shape == (2, 2) else ends.T  # A 2 x 2 array would be ambiguous.


def _untensored(value: Any) -> Any:
    """A torch tensor as NumPy or SciPy has it, and anything else as it is."""
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16.
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), entries.indices().numpy()), tuple(tensor.shape))


def _pyg_masks(data: Any, split_index: int) -> dict[str, np.ndarray]:
    """One may serve all the splits of the others, as WikiCS's test mask does."""
    index = DataConfig(split_index=split_index).split_index
    found = {split: _untensored(getattr(data, f"{split}_mask", None)) for split in SPLITS}
    masks = {split: np.asarray(mask, bool) for split, mask in found.items() if mask is not None}
    if all(mask.ndim == 1 for mask in masks.values()):
        require_first_split(index, "the Data")
    return {
        split: mask if mask.ndim == 1 else choose_split(list(mask.T), index, f"{split}_mask")
        for split, mask in masks.items()
    }


def _is_numbers(y: Any) -> bool:
    is_floats = isinstance(y, np.ndarray) and y.dtype.kind == "f" and y.shape[1:] in ((), (1,))
    return is_floats and not np.isin(y[~np.isnan(y)], (0, 1)).all()


def _links(adjacency: Any, weights: Any) -> tuple[Links, int | None]:
    """The edges, and the number of nodes if the form tells it."""
    array = adjacency if sp.issparse(adjacency) else np.asarray(adjacency)
    if array.shape == (2, 2) and not (sp.issparse(array) or isinstance(adjacency, list)):
        raise NcgtError("A 2 x 2 array is ambiguous: pass a list of pairs or a sparse matrix.")
    if sp.issparse(array) or (array.ndim == 2 and 2 not in array.shape):
        if array.shape[0] != array.shape[1] or weights is not None:
            raise ValueError(f"its shape is {array.shape}, and only pairs take weights")
        matrix = sp.coo_array(array)
        return Links("adjacency", matrix.row, matrix.col, matrix.data.astype(float)), array.shape[0]
    if array.size and (array.ndim != 2 or array.dtype.kind not in "iu"):
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}; from_frames takes ids")
    pairs = (array if array.shape[-1] == 2 else array.T).reshape(-1, 2).astype(np.int64)
    if weights is not None and (weights := np.asarray(weights, float).ravel()).size != len(pairs):
        raise ValueError(f"it has {len(pairs):,} pairs and {weights.size:,} weights")
    return Links("adjacency", pairs[:, 0], pairs[:, 1], weights), None


def _count_nodes(links: Links, adjacency: int | None, features: Any, **columns: Any) -> int:
    with reading("labels or ids", "a list or array"):
        sizes = {name: len(column) for name, column in columns.items() if column is not None}
    if adjacency is not None:
        sizes["adjacency"] = adjacency
    if hasattr(features, "shape") and not (is_table(features) and "ids" in sizes):
        sizes["features"] = features.shape[0]
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{name} has {size:,}" for name, size in sizes.items())
        raise NcgtError(f"The arrays disagree on the number of nodes: {counts}.")
    ends = np.concatenate([links.sources, links.targets])
    num_nodes = next(iter(sizes.values()), int(ends.max(initial=-1)) + 1)
    require_room("adjacency", num_nodes, "nodes")
    if len(outside := ends[(ends < 0) | (ends >= num_nodes)]):
        raise NcgtError(
            f"adjacency has {counted(len(outside), 'row number')} outside 0 to {num_nodes - 1:,}: "
            f"{examples(outside)}."
        )
    used = int(np.count_nonzero(np.bincount(ends)))
    if not sizes and num_nodes > 2 * used + _SPARE_ROWS:
        raise NcgtError(
            f"The pairs name {counted(used, 'node')}, but row number {num_nodes - 1:,} would make "
            f"{num_nodes:,}. Correct it, give ids, or use from_frames(None, pairs)."
        )
    return num_nodes


def _values(column: Any) -> Any:
    return list(column) if isinstance(column, list | tuple | range) else np.asarray(column)


def _target_columns(labels: Any) -> dict[str, Any]:
    """One called label or, from a matrix, one for each label of a set."""
    labels = labels.toarray() if sp.issparse(labels) else labels
    with reading("labels", "a list, array or matrix"):
        shape = np.shape(labels)
    if len(shape) not in (1, 2) or 0 in shape[1:]:
        raise NcgtError(
            f"labels must hold one class or number a node, or a row of 0 and 1, not have shape "
            f"{shape}."
        )
    if shape[1:] in ((), (1,)):
        return {"label": _labels(labels if len(shape) == 1 else np.asarray(labels)[:, 0])}
    names = [str(name).strip() for name in getattr(labels, "columns", range(shape[1]))]
    keys = ["id", "split", *map(name_key, names)]
    if len(set(keys)) < len(keys):
        raise NcgtError("The columns of labels need different names, other than id and split.")
    with reading("labels", "a matrix of 0 and 1"):
        if hasattr(labels, "iloc"):  # Its missing values need not be floats.
            labels = labels.astype("Float64").to_numpy(float, na_value=np.nan)
        matrix = np.asarray(labels, np.float32)
    if len(strange := np.setdiff1d(matrix[~np.isnan(matrix)], (0, 1))):
        raise NcgtError(
            f"A matrix of labels holds 0, 1, and NaN for unknown, not {examples(strange)}. For "
            "classes or amounts, give one class a node, or one number."
        )
    return dict(zip(names, matrix.T, strict=True))


def _labels(labels: Any) -> Any:
    cells = read_table({"labels": _values(labels)}, "node").columns["labels"]
    if pa.types.is_signed_integer(cells.type) or pa.types.is_floating(cells.type):
        values = cells.drop_null().to_numpy()
        # Among fractions or other negative numbers, -1 is an amount like the rest.
        if not ((values < -1) | (np.floor(values) < values)).any():
            return pc.if_else(pc.equal(cells, -1), None, cells)
    return cells


def _split_words(splits: dict[str, Any], num_nodes: int) -> np.ndarray:
    words = np.full(num_nodes, "", object)
    for name, given in splits.items():
        array = np.asarray([] if given is None else given)
        with reading(name, f"a boolean mask or row numbers for {counted(num_nodes, 'node')}"):
            rows = np.arange(num_nodes)[array] if array.size else np.empty(0, int)
        if array.ndim != 1 or (array < 0).any() or len(np.unique(rows)) < len(rows):
            raise NcgtError(f"{name} must be a boolean mask, or distinct row numbers from 0 up.")
        if len(shared := rows[words[rows] != ""]):
            raise NcgtError(
                f"{name} shares {counted(len(shared), 'row')} with another: {examples(shared)}."
            )
        words[rows] = name
    return words
