"""LINQS's NAME.content and NAME.cites, which Graph-Bert's authors call node and link."""

import dataclasses
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ncgt_jax.datasets.formats.parts import published_graph
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.matrices import build_adjacency
from ncgt_jax.graph.record import Graph
from ncgt_jax.wording import counted, examples


def read_linqs(path: Path) -> Graph:
    """From a folder with node and link, a .content file with .cites beside it, or an archive."""
    if path.is_dir():
        return parse_linqs((path / "node").read_bytes(), (path / "link").read_bytes())
    if path.suffix == ".content":
        return parse_linqs(path.read_bytes(), path.with_suffix(".cites").read_bytes())
    return parse_linqs(*archive_members(path))


def archive_members(path: Path) -> tuple[bytes, bytes]:
    """The .content and .cites files of a tar archive."""
    found = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = Path(member.name)
            if name.suffix in (".content", ".cites") and (file := archive.extractfile(member)):
                found[name.suffix] = file.read()
    if len(found) < 2:
        raise NcgtError(f"{path} does not hold a .content file and a .cites file.")
    return found[".content"], found[".cites"]


def parse_linqs(content: bytes, cites: bytes) -> Graph:
    """Rows are `id features... label` and `cited citing`. The form has no split."""
    ids, rows, classes = zip(*_papers(content), strict=True)
    class_names, labels = np.unique(classes, return_inverse=True)
    number = {name: row for row, name in enumerate(ids)}
    links = list(_links(cites))
    kept = [(number[a], number[b]) for a, b in links if a in number and b in number]
    cited, citing = np.array(kept, np.int32).reshape(-1, 2).T
    adjacency = build_adjacency(citing, cited, len(ids))
    graph = published_graph(adjacency, _features(rows), labels, (), ids, class_names.tolist())
    absent = sorted({end for link in links for end in link} - number.keys())
    note = f"Dropped {counted(len(links) - len(kept), 'link')} to absent nodes: {examples(absent)}."
    return dataclasses.replace(graph, notes=(note,) if absent else ())


def _papers(content: bytes) -> Iterator[tuple[str, str, str]]:
    for line in filter(str.strip, content.decode("utf-8-sig").splitlines()):
        if len(line.split(maxsplit=2)) < 3:
            raise ValueError(f"the node {examples([line])} is not an id, features and a label")
        name, rest = line.split(maxsplit=1)
        features, label = rest.rsplit(maxsplit=1)
        yield name, features, label


def _links(cites: bytes) -> Iterator[list[str]]:
    for line in filter(str.strip, cites.decode("utf-8-sig").splitlines()):
        if len(ends := line.split()) != 2:
            raise ValueError(f"the link {examples([line])} is not two ids")
        yield ends


def _features(rows: tuple[str, ...]) -> np.ndarray:
    # Rows of single digits are the usual case, and need no parsing.
    if len(set(map(len, rows))) == 1 and len(rows[0]) % 2 and all(map(str.isascii, rows)):
        text = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1)
        digits = text[:, ::2] - np.uint8(ord("0"))
        if (digits <= 9).all() and (text[:, 1::2] == ord("\t")).all():
            return digits
    return np.loadtxt(rows, np.float32, ndmin=2, comments=None)
