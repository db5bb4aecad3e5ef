"""LINQS's NAME.content and NAME.cites, which Graph-Bert's authors call node and link."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ncgt_jax.data.matrices import build_adjacency, compact_features
from ncgt_jax.data.wording import counted, examples
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph import Graph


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
    links = [line.split() for line in cites.decode("utf-8-sig").splitlines() if line.strip()]
    kept = [(number[a], number[b]) for a, b in links if a in number and b in number]
    cited, citing = np.array(kept, np.int32).reshape(-1, 2).T
    absent = sorted({end for link in links for end in link} - number.keys())
    note = f"Dropped {counted(len(links) - len(kept), 'link')} to absent nodes: {examples(absent)}."
    nobody = np.empty(0, np.int32)
    return Graph(
        adjacency=build_adjacency(citing, cited, len(ids)),
        features=compact_features(np.loadtxt(rows, np.float32, ndmin=2, comments=None)),
        labels=labels.astype(np.int32),
        train=nobody,
        val=nobody,
        test=nobody,
        ids=ids,
        class_names=tuple(class_names.tolist()),
        notes=(note,) if absent else (),
    )


def _papers(content: bytes) -> Iterator[tuple[str, str, str]]:
    for line in filter(str.strip, content.decode("utf-8-sig").splitlines()):
        name, rest = line.split(maxsplit=1)
        features, label = rest.rsplit(maxsplit=1)
        yield name, features, label
