"""NetworkX graphs, and GraphML files through NetworkX."""

import functools
import io
import numbers
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import Links
from ncgt_jax.graph.encoding import NETWORKX_IDS
from ncgt_jax.tables.files import reading, require_extra
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.forms.frames import column, of_frame
from ncgt_jax.tables.names import WEIGHTS, name_key
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, examples


def read_graphml(path: Path, role: str, encoding: str) -> Table:
    """The file holds both tables, and is parsed once for the two."""
    status = path.stat()
    return _graphml_tables(path.resolve(), status.st_mtime_ns, status.st_size)[role == "edge"]


@functools.lru_cache(maxsize=1)
def _graphml_tables(path: Path, *_: int) -> tuple[Table, Table]:
    networkx = require_extra("networkx", "formats", path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of keys without a type, which it reads as text.
        reader = networkx.readwrite.graphml.GraphMLReader()
        graphs = list(reader(path=io.BytesIO(read_bytes(path, "bytes of JSON or XML"))))
    if len(graphs) != 1:
        raise NcgtError(
            f"{path} holds {counted(len(graphs), 'graph')} in GraphML's namespace, where one is "
            "needed. Save one, with xmlns=http://graphml.graphdrawing.org/xmlns."
        )
    nodes = node_table(str(path), graphs[0], node_attributes(graphs[0])).changed(is_typed=False)
    edges, ids, notes = edge_attributes(graphs[0]), nodes.text(NETWORKX_IDS), list[str]()
    links = links_of(graphs[0], "weight", notes)
    columns = {name: column(name, values) for name, values in edges.items()}
    columns |= {"source": ids.take(links.sources), "target": ids.take(links.targets)}
    if links.weights is not None:
        columns[_weight_name(edges, "weight")] = column("weight", links.weights)
    return nodes, Table(str(path), columns)


def node_attributes(graph: Any) -> dict[str, list[Any]]:
    return _attributes([values for _, values in graph.nodes(data=True)], graph, "node_default")


def edge_attributes(graph: Any) -> dict[str, list[Any]]:
    return _attributes([values for *_, values in _edges(graph)], graph, "edge_default")


def _attributes(given: list[dict[str, Any]], graph: Any, defaults: str) -> dict[str, list[Any]]:
    """GraphML leaves out a value that equals its default, and NetworkX keeps those aside."""
    usual = graph.graph.get(defaults) or {}
    names = dict.fromkeys(name for values in (*given, usual) for name in values)
    return {name: [values.get(name, usual.get(name)) for values in given] for name in names}


def node_table(name: str, graph: Any, attributes: dict[str, list[Any]]) -> Table:
    are_integers = all(isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in graph)
    ids = list(graph) if are_integers else [str(node) for node in graph]
    return of_frame(name, {NETWORKX_IDS: ids, **attributes})


def links_of(graph: Any, weight: str | None, notes: list[str]) -> Links:
    row = {node: number for number, node in enumerate(graph)}
    pairs = np.array([(row[a], row[b]) for a, b, _ in _edges(graph)], np.int64).reshape(-1, 2)
    attributes, weights = edge_attributes(graph), None
    if name := weight and _weight_name(attributes, weight):
        with reading(f"The edge attribute {name!r}", "numbers"):
            weights = np.array([1.0 if each is None else float(each) for each in attributes[name]])
        missing = sum(each is None for each in attributes[name])
        notes.append(f"Edges are weighted by {name!r}{', or 1 without it' * bool(missing)}.")
    elif weight not in (None, "weight") and len(pairs):
        raise NcgtError(
            f"No edge has the attribute {weight!r}. Set weight to None, or to one that they have: "
            f"{examples(attributes, 10) or 'there are none'}."
        )
    elif attributes and weight:
        notes.append(f"Edges are unweighted. weight= can name one of {examples(attributes, 10)}.")
    return Links("The NetworkX graph", pairs[:, 0], pairs[:, 1], weights)


def _edges(graph: Any) -> list[tuple[Any, Any, dict[str, Any]]]:
    edges = list(graph.edges(data=True))
    return edges if graph.is_directed() else edges + [(b, a, d) for a, b, d in edges if a != b]


def _weight_name(attributes: dict[str, list[Any]], weight: str) -> str:
    if weight in attributes:
        return weight
    wanted = WEIGHTS if weight == "weight" else [name_key(str(weight))]
    return next((name for name in attributes if name_key(str(name)) in wanted), "")
