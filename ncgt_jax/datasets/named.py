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
from ncgt_jax.datasets.downloads import Download, fetch, has_sha256
from ncgt_jax.datasets.formats.linqs import archive_members, read_linqs
from ncgt_jax.datasets.formats.planetoid import read_planetoid
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.storage import data_dir

LINQS_URL = "https://linqs-data.soe.ucsc.edu/public/lbc"
PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
# Of citeseer.content and citeseer.cites: copies of the archive around them differ.
CITESEER_SHA256 = (
    "de4a3ca98626d77193f27af5c976b981a56080e6273c4e1c05764a95d2143ff8",
    "cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
)
PLANETOID_SHA256 = {
    "cora": {
        "allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
        "ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
        "graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
        "test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
        "tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
        "ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
        "y": "94465c14eb53e04ca262198dcbb2521ee8af60fb3f3d546cd6ca24a511b0e7d1",
    },
    "citeseer": {
        "allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
        "ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
        "graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
        "test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
        "tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
        "ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
        "y": "8ba87e515d8e3ee3cf52f6d2c5b86aa73f11ecad825a808455209ec26cd54924",
    },
}


def _cora() -> Graph:
    return _split(_bundled("cora"), train=range(140), val=range(1200, 1500), test=range(200, 1200))


def _citeseer() -> Graph:
    archive = Download(f"{LINQS_URL}/citeseer.tgz", "linqs/citeseer.tgz", _is_citeseer)
    fetch([archive])
    graph = read_linqs(archive.path)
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
