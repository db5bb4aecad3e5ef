"""ogbn-arxiv, from OGB's own downloads."""

import dataclasses
import gzip
import hashlib
import tarfile
import tempfile
import zipfile
from pathlib import Path

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets.downloads import Download, fetch
from ncgt_jax.datasets.formats.ogb import FEATURES_FILE, read_mapping, read_ogb
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding, Source
from ncgt_jax.graph.features.text import encode_text, sbert_encoding
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import Graph
from ncgt_jax.schema.record import FEATURE, Column, Schema, TableSchema
from ncgt_jax.storage import data_dir
from ncgt_jax.tables.files import reading
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples

ARCHIVE_URL = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
TEXT_URL = "https://snap.stanford.edu/ogb/data/misc/ogbn_arxiv/titleabs.tsv.gz"
# Of the sorted edges' sources and targets, the labels and the three sorted splits, as int64.
# No checksum is known for the archive, the features or the text.
ARXIV_SHA256 = "852142718e46a26fdcb1aa2b69a61bed52003302d7638c8e20297f076c422e37"
NUM_FEATURES = 128
TEXT_COLUMNS = ("title", "abstract")


def load_arxiv(config: DataConfig) -> Graph:
    """With OGB's skip-gram features, or Sentence-BERT's if data.text_model is set."""
    folder = _unpacked()
    own_features = not (config.features or config.text_model)
    if own_features and not (folder / FEATURES_FILE).exists():
        raise NcgtError(
            f"{folder / FEATURES_FILE} is missing. Take it from {ARCHIVE_URL}, or set "
            "data.features or data.text_model."
        )
    with reading(folder, "ogbn-arxiv"):
        graph = read_ogb(folder, config.split_index, own_features)
    if _checksum(graph) != ARXIV_SHA256 or (own_features and graph.num_features != NUM_FEATURES):
        raise NcgtError(
            f"{folder} is not the published ogbn-arxiv. Delete it and any arxiv.zip beside it to "
            "download it again, or give its path as data.source to use it as it is."
        )
    return _with_text_features(graph, folder, config.text_model) if config.text_model else graph


def _unpacked() -> Path:
    folder = data_dir() / "ogbn_arxiv"
    if (folder / "raw").exists():
        return folder
    archive = Download(ARCHIVE_URL, "arxiv.zip", zipfile.is_zipfile)
    fetch([archive])
    with (
        reading(archive.path, "OGB's arxiv.zip"),
        tempfile.TemporaryDirectory(prefix=".partial-", dir=data_dir()) as partial,
        zipfile.ZipFile(archive.path) as members,
    ):
        members.extractall(partial)  # Checks each member's CRC.
        if not (folder / "raw").exists():  # Another process may have got there first.
            (Path(partial) / "arxiv").replace(folder)
    return folder


def _checksum(graph: Graph) -> str:
    digest = hashlib.sha256()
    for array in *graph.adjacency.nonzero(), graph.labels, graph.train, graph.val, graph.test:
        digest.update(array.astype("<i8").tobytes())
    return digest.hexdigest()


def _with_text_features(graph: Graph, folder: Path, model: str) -> Graph:
    download = Download(TEXT_URL, "titleabs.tsv.gz", _is_gzip)
    fetch([download])
    with reading(download.path, "titles and abstracts"):
        by_paper = _read_texts(download.path)
    papers = read_mapping(folder / "mapping/nodeidx2paperid.csv.gz")
    if missing := [paper for paper in papers if paper not in by_paper]:
        raise NcgtError(
            f"{download.path} lacks {counted(len(missing), 'paper')}: {examples(missing)}."
        )
    cells = map(text_column, zip(*(by_paper[paper] for paper in papers), strict=True))
    texts = Table(str(download.path), dict(zip(TEXT_COLUMNS, cells, strict=True)))
    text = sbert_encoding(TEXT_COLUMNS, model)
    vectors = compact_features(encode_text(texts, text))
    columns = dict.fromkeys(TEXT_COLUMNS, Column(FEATURE, "text"))
    return dataclasses.replace(
        graph,
        features=vectors,
        schema=Schema(TableSchema(columns)),
        encoding=Encoding((Source(", ".join(TEXT_COLUMNS), "text", vectors.shape[1], text=text),)),
        notes=(f"Titles and abstracts are embedded by {model}.",),
    )


def _read_texts(path: Path) -> dict[str, list[str]]:
    """Lines are `paper id, title, abstract`, unquoted. The gzip may hold them in a tar file."""
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            files = (archive.extractfile(member) for member in archive)
            data = b"\n".join(file.read() for file in files if file)
    else:
        data = gzip.decompress(path.read_bytes())
    rows = (line.split("\t", 2) for line in data.decode("utf-8-sig").split("\n"))
    return {row[0]: row[1:] for row in rows if len(row) == 3}


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"
