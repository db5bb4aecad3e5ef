"""The data sets known by name."""

import dataclasses
import functools
import hashlib
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ncgt_jax.datasets import bundle
from ncgt_jax.datasets.checksums import CITESEER_SHA256, PLANETOID_SHA256
from ncgt_jax.datasets.downloads import Download, fetch, has_sha256
from ncgt_jax.datasets.formats.linqs import archive_members, parse_linqs
from ncgt_jax.datasets.formats.planetoid import read_planetoid
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.storage import data_dir

LINQS_URL = "https://linqs-data.soe.ucsc.edu/public/lbc"
PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"


def _cora() -> Graph:
    return _split(_bundled("cora"), train=range(140), val=range(1200, 1500), test=range(200, 1200))


def _citeseer() -> Graph:
    archive = Download(f"{LINQS_URL}/citeseer.tgz", "linqs/citeseer.tgz", _is_citeseer)
    fetch([archive])
    graph = parse_linqs(*archive_members(archive.path))
    return _split(graph, train=range(120), val=range(1200, 1500), test=range(200, 1200))


def _pubmed() -> Graph:
    graph = _bundled("pubmed")
    return _split(graph, train=range(60), val=range(6000, 6300), test=range(6300, 7300))


def _planetoid(name: str) -> Graph:
    fetch(
        [
            Download(f"{PLANETOID_URL}/{file}", f"planetoid/{file}", has_sha256(checksum))
            for part, checksum in PLANETOID_SHA256[name].items()
            for file in [f"ind.{name}.{part}"]
        ]
    )
    return read_planetoid(data_dir() / "planetoid" / f"ind.{name}")


def _bundled(name: str) -> Graph:
    return bundle.read_bundle(bundle.FOLDER / f"{name}.npz")


def _split(graph: Graph, train: range, val: range, test: range) -> Graph:
    """The papers' splits are runs of rows."""
    rows = [np.array(part, np.int32) for part in (train, val, test)]
    return dataclasses.replace(graph, train=rows[0], val=rows[1], test=rows[2])


def _is_citeseer(path: Path) -> bool:
    try:
        members = archive_members(path)
    except (tarfile.TarError, zlib.error, EOFError, OSError, NcgtError):
        return False
    return tuple(hashlib.sha256(member).hexdigest() for member in members) == CITESEER_SHA256


NAMED: dict[str, Callable[[], Graph]] = {
    "cora": _cora,
    "citeseer": _citeseer,
    "pubmed": _pubmed,
    "planetoid/cora": functools.partial(_planetoid, "cora"),
    "planetoid/citeseer": functools.partial(_planetoid, "citeseer"),
    "planetoid/pubmed": functools.partial(_bundled, "pubmed"),
}
