"""Named data sets and their downloads, against the published files read by other means."""

import functools
import gzip
import http.server
import io
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets import arxiv, bundle, named
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.features.sbert import embed_texts
from ncgt_jax.graph.summary import describe
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.reading import load_graph

SHARED = Path(__file__).parents[2].parent / "shared" / "data"
needs_shared = pytest.mark.usefixtures("shared")


def load(source, **settings):
    return load_graph(DataConfig(source=source, **settings))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder served on loopback in place of every publisher, and an empty data folder."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (served := tmp_path / "served").mkdir()
    handler = functools.partial(Quiet, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        url = f"http://127.0.0.1:{httpd.server_port}"
        monkeypatch.setenv("NCGT_DATA_DIR", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(named, "PLANETOID_URL", url)
        monkeypatch.setattr(named, "LINQS_URL", url)
        monkeypatch.setattr(arxiv, "ARCHIVE_URL", f"{url}/arxiv.zip")
        monkeypatch.setattr(arxiv, "TEXT_URL", f"{url}/titleabs.tsv.gz")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        httpd.shutdown()


@pytest.mark.parametrize(
    ("name", "shape", "train", "val", "test"),
    [
        ("cora", (2708, 1433), range(140), range(1200, 1500), range(200, 1200)),
        ("pubmed", (19717, 500), range(60), range(6000, 6300), range(6300, 7300)),
        ("planetoid/pubmed", (19717, 500), range(60), range(60, 560), range(18717, 19717)),
    ],
)
def test_bundled_sets_have_the_papers_splits_and_need_no_download(
    server, name, shape, train, val, test
):
    graph = load(name)
    assert graph.features.shape == shape
    assert isinstance(graph.features, sp.csr_array)
    assert [list(rows) for rows in (graph.train, graph.val, graph.test)] == [
        list(rows) for rows in (train, val, test)
    ]


def test_the_bundle_is_small():
    assert sum(path.stat().st_size for path in bundle.FOLDER.iterdir()) < 5_000_000


def test_a_bundled_set_loads_without_the_slow_imports():
    code = (
        "import sys, ncgt_jax.graph.summary as s; from ncgt_jax import load_config, load_graph;"
        "s.describe(load_graph(load_config('cora_hybrid').data));"
        "print(sorted({'pandas', 'pyarrow', 'sklearn', 'pooch', 'jax'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert output.strip() == b"[]"


@needs_shared
def test_cora_equals_the_linqs_archive():
    with tarfile.open(SHARED / "linqs/cora.tgz") as archive:
        content, cites = (
            archive.extractfile(f"cora/cora.{end}").read().decode() for end in ("content", "cites")
        )
    rows = [line.split("\t") for line in content.splitlines()]
    graph = load("cora")
    assert list(graph.ids) == [row[0] for row in rows]
    assert [graph.class_names[label] for label in graph.labels] == [row[-1] for row in rows]
    ones = [(i, j) for i, row in enumerate(rows) for j, x in enumerate(row[1:-1]) if x == "1"]
    assert list(zip(*graph.features.nonzero(), strict=True)) == ones
    citations = {
        f"{graph.ids[cited]}\t{graph.ids[citing]}"
        for citing, cited in zip(*graph.adjacency.nonzero(), strict=True)
    }
    assert citations == set(cites.splitlines())


@needs_shared
def test_pubmed_equals_planetoids_files_exactly():
    assert load("planetoid/pubmed").fingerprint == load(SHARED / "planetoid/ind.pubmed").fingerprint


@needs_shared
def test_planetoid_test_rows_are_put_back_in_place(monkeypatch):
    monkeypatch.setenv("NCGT_DATA_DIR", str(SHARED))
    cora, linqs = load("planetoid/cora"), load("cora")

    def signatures(graph):  # The two forms are one graph in different orders.
        class_sizes = np.bincount(graph.labels)[graph.labels]
        return sorted(zip(graph.features.sum(1), graph.undirected.sum(1), class_sizes, strict=True))

    assert signatures(cora) == signatures(linqs)
    citeseer = load("planetoid/citeseer")
    assert (citeseer.num_nodes, len(citeseer.test)) == (3327, 1000)
    assert np.array_equal(citeseer.labels == -1, citeseer.features.sum(1) == 0)
    assert (citeseer.labels == -1).sum() == 15


@needs_shared
def test_citeseer_is_downloaded_once(server):
    shutil.copy(SHARED / "linqs/citeseer.tgz", server)
    graph = load("citeseer")
    assert graph.features.shape == (3312, 3703)
    assert graph.adjacency.diagonal().sum() == 124
    assert "17 links" in describe(graph)[-1]
    (server / "citeseer.tgz").unlink()
    assert load("citeseer").fingerprint == graph.fingerprint


@needs_shared
def test_a_damaged_file_in_the_data_folder_is_named(server, tmp_path):
    for path in SHARED.glob("planetoid/ind.cora.*"):
        shutil.copy(path, server)
    assert load("planetoid/cora").num_nodes == 2708
    (tmp_path / "data/planetoid/ind.cora.tx").write_bytes(b"cut short")
    with pytest.raises(NcgtError, match=r"ind\.cora\.tx is damaged"):
        load("planetoid/cora")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("citeseer", "citeseer.tgz"),
        ("planetoid/cora", "ind.cora.allx"),
        ("ogbn-arxiv", "arxiv.zip"),
    ],
)
def test_a_wrong_download_is_not_kept(server, tmp_path, name, file):
    (server / file).write_text("<html>Please log in</html>")
    with pytest.raises(NcgtError, match="fails its check"):
        load(name)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]


def test_a_failed_download_says_which_files_to_put_where(server, tmp_path):
    with pytest.raises(NcgtError) as error:
        load("planetoid/citeseer")
    for part in "allx", "ally", "graph", "test.index", "tx", "ty", "y":
        assert f"as {tmp_path}/data/planetoid/ind.citeseer.{part}" in str(error.value)


@needs_shared
def test_arxiv_is_unpacked_checked_and_given_features(server, tmp_path):
    with zipfile.ZipFile(server / "arxiv.zip", "w") as archive:
        for path in SHARED.glob("ogbn_arxiv/**/*.gz"):
            archive.write(path, "arxiv" / path.relative_to(SHARED / "ogbn_arxiv"))
    np.save(tmp_path / "x.npy", np.ones((169_343, 2), np.float32))
    graph = load("ogbn-arxiv", features=tmp_path / "x.npy")
    assert (graph.adjacency.nnz, len(graph.class_names)) == (1_166_243, 40)
    assert (len(graph.train), len(graph.val), len(graph.test)) == (90_941, 29_799, 48_603)
    assert isinstance(graph.features, np.memmap)
    with pytest.raises(NcgtError, match=r"node-feat\.csv\.gz is missing"):
        load("ogbn-arxiv")
    split = tmp_path / "data/ogbn_arxiv/split/time"
    shutil.copy(split / "test.csv.gz", split / "valid.csv.gz")
    with pytest.raises(NcgtError, match="not the published ogbn-arxiv"):
        load("ogbn-arxiv", features=tmp_path / "x.npy")


@pytest.mark.parametrize("in_tar", [False, True])
def test_arxiv_text_is_joined_by_paper_id(server, tmp_path, monkeypatch, text_model, in_tar):
    files = {
        "raw/num-node-list": "2",
        "raw/edge": "0,1",
        "raw/node-label": "0\n1",
        "split/time/train": "0",
        "split/time/valid": "1",
        "split/time/test": "1",
        "mapping/nodeidx2paperid": "node idx,paper id\n0,900\n1,35",
    }
    with zipfile.ZipFile(server / "arxiv.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(f"{text}\n".encode()))
    text = b'35\t"Quoted\tabstract\n7\tother\tpaper\n900\tTitle\tof two words\n'
    (server / "titleabs.tsv.gz").write_bytes(gzip.compress(text))
    if in_tar:
        with tarfile.open(server / "titleabs.tsv.gz", "w:gz") as archive:
            member = tarfile.TarInfo("titleabs.tsv")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    monkeypatch.setattr(arxiv, "_checksum", lambda _: arxiv.ARXIV_SHA256)
    graph = load("ogbn-arxiv", text_model=text_model)
    expected = embed_texts(["Title of two words", '"Quoted abstract'], text_model)
    np.testing.assert_array_equal(graph.features, expected)


def test_transforms():
    raw = load("pubmed")
    head = raw.features[:50].toarray()
    binary = load("pubmed", transform="binary")
    assert np.array_equal(binary.features[:50].toarray(), head != 0)
    assert binary.encoding.transform == "binary"
    normalized = transform_features(raw, "row_normalized").features[:50].toarray()
    np.testing.assert_allclose(normalized, head / head.sum(1, keepdims=True), rtol=1e-6)
    with pytest.raises(NcgtError, match="already binary"):
        transform_features(binary, "row_normalized")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "pubmde"}, "Did you mean 'pubmed'"),
        ({"source": "cora", "nodes": "n.csv"}, "data.nodes is for tables"),
        ({"source": "cora", "split_index": 1}, "no splits to choose"),
        ({"source": "cora", "text_model": "m"}, "data.text_model needs"),
        ({"nodes": "n.csv"}, "Set data.edges"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(NcgtError, match=message):
        load_graph(DataConfig(**settings))
