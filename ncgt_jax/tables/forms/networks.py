"""NetworkX graphs, and GraphML files through NetworkX."""

import collections
import contextlib
import functools
import numbers
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import reading, require_extra
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.forms.frames import column, of_frame
from ncgt_jax.tables.names import WEIGHTS, bare, name_key
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, examples

NETWORKX_IDS = "networkx node"  # The id column's name; "id" is a common attribute.
_XML = "{http://graphml.graphdrawing.org/xmlns}"


def read_graphml(path: Path, role: str, encoding: str) -> Table:
    """The file holds both tables, and is parsed once for the two."""
    status = path.stat()
    return _graphml_tables(path.resolve(), status.st_mtime_ns, status.st_size)[role == "edge"]


@functools.lru_cache(maxsize=1)
def _graphml_tables(path: Path, *_: int) -> tuple[Table, Table]:
    reader = require_extra("networkx", path).readwrite.graphml.GraphMLReader()
    root = ElementTree.fromstring(read_bytes(path, "bytes of JSON or XML"))
    if len(graphs := root.findall(f"{_XML}graph")) != 1:
        raise NcgtError(
            f"{path} holds {counted(len(graphs), 'graph')} in GraphML's namespace, where one is "
            "needed. Save one, with xmlns=http://graphml.graphdrawing.org/xmlns."
        )
    declared = collections.Counter(node.get("id") for node in root.iter(f"{_XML}node"))
    if repeated := [name for name, count in declared.items() if count > 1]:
        raise NcgtError(
            f"{path} has more than one node with the id {examples(repeated)}. Keep one."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of keys without a type, which it reads as text.
        keys, defaults = reader.find_graphml_keys(root)
        graph = reader.make_graph(_flattened(graphs[0]), keys, defaults)
    shared = {keys[k]["name"]: v for k, v in defaults.items() if keys[k]["for"] in ("all", None)}
    for kind in "node_default", "edge_default":
        graph.graph[kind] = shared | graph.graph[kind]
    nodes, edges = tables_of(str(path), graph, "weight")
    # NetworkX adds nodes for the ends that are not declared, which are the edges' fault.
    nodes = nodes.take(np.arange(len(declared))).changed(is_typed=False)
    return nodes, edges if "weight" in edges.columns else edges.changed(notes=())


def _flattened(graph: ElementTree.Element) -> ElementTree.Element:
    """NetworkX would skip the graphs inside nodes."""
    for inner in graph.iterfind(f".//{_XML}graph[@edgedefault]"):
        for edge in inner.iterfind(f"{_XML}edge"):
            edge.attrib.setdefault("directed", str(inner.get("edgedefault") == "directed").lower())
    graph[:] = [each for tag in ("node", "edge", "hyperedge") for each in graph.iter(_XML + tag)]
    for each in graph:
        each.attrib.pop("yfiles.foldertype", None)  # Or it would read yEd's groups twice.
    return graph


def tables_of(name: str, graph: Any, weight: str | None) -> tuple[Table, Table]:
    """The nodes and the edges. These have a column `weight` only if the graph is weighted."""
    are_integers = all(isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in graph)
    ids = list(graph) if are_integers else [str(node) for node in graph]
    attributes = _attributes(
        [values for _, values in graph.nodes(data=True)], graph, "node_default"
    )
    nodes = of_frame(name, {NETWORKX_IDS: ids, **attributes})
    edges, row = list(graph.edges(data=True)), {node: at for at, node in enumerate(graph)}
    edges += [] if graph.is_directed() else [(b, a, values) for a, b, values in edges if a != b]
    pairs = np.array([(row[a], row[b]) for a, b, _ in edges], np.int64).reshape(-1, 2)
    ends = map(nodes.text(NETWORKX_IDS).take, pairs.T)
    columns = dict(zip(("source", "target"), ends, strict=True))
    attributes = _attributes([values for *_, values in edges], graph, "edge_default")
    weights, notes = _weights(attributes, weight) if edges else (None, ())
    columns |= {} if weights is None else {"weight": column("weight", weights)}
    for key, values in attributes.items():
        is_mistakable = weights is None and name_key(bare(str(key))) in WEIGHTS
        heading = f"{key} attribute" if is_mistakable or key in columns else str(key)
        with contextlib.suppress(NcgtError):  # An edge can carry any object.
            columns[heading] = of_frame(name, {"cells": values}).columns["cells"]
    return nodes, Table(name, columns, notes=notes)


def _attributes(given: list[dict[str, Any]], graph: Any, defaults: str) -> dict[str, list[Any]]:
    """GraphML leaves out a value that equals its default, and NetworkX keeps those aside."""
    usual = graph.graph.get(defaults) or {}
    names = dict.fromkeys(name for values in (*given, usual) for name in values)
    return {name: [values.get(name, usual.get(name)) for values in given] for name in names}


def _weights(attributes: dict[str, list[Any]], weight: str | None) -> tuple[Any, tuple[str, ...]]:
    """The weights or None, and what to tell the user."""
    wanted = WEIGHTS if weight == "weight" else [name_key(str(weight))]
    alike = (name for name in attributes if name_key(str(name)) in wanted)
    if name := weight and (weight if weight in attributes else next(alike, "")):
        with reading(f"The edge attribute {name!r}", "numbers"):
            weights = np.array([1.0 if each is None else float(each) for each in attributes[name]])
        missing = any(each is None for each in attributes[name])
        return weights, (f"Edges are weighted by {name!r}{', or 1 without it' * missing}.",)
    if weight not in (None, "weight"):
        raise NcgtError(
            f"No edge has the attribute {weight!r}. Set weight to None, or to one that they have: "
            f"{examples(attributes, 10) or 'there are none'}."
        )
    hint = f"Edges are unweighted. weight= can name one of {examples(attributes, 10)}."
    return None, (hint,) if attributes and weight else ()
