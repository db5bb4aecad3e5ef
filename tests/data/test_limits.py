"""The limits of reading, on a machine that is made to seem small."""

import gzip
import sys

import pandas as pd
import pytest

from ncgt_jax import from_frames
from ncgt_jax.errors import NcgtError
from ncgt_jax.tables import limits

MEMORY = 240_000


def text_of(size):
    start = "id,text\na,"
    return start + "x" * (size - len(start))


def ids_of(count):
    return "id\n" + "".join(f"{node}\n" for node in range(count))


def cells_of(count):
    rows = (f"{node}" + ",1" * 29 + "\n" for node in range(-(-count // 30) - 1))
    return "id," + ",".join(f"x{number}" for number in range(29)) + "\n" + "".join(rows)


def vectors_of(count):
    return "id,feat\na," + " ".join("1" * count) + "\n"


@pytest.mark.parametrize(
    ("name", "write", "most", "what"),
    [
        ("n.csv", text_of, MEMORY // 8, "bytes of text"),
        ("n.csv.gz", text_of, MEMORY // 8, "bytes of text"),
        ("n.csv", ids_of, MEMORY // 600, "nodes"),
        ("n.csv", cells_of, MEMORY // 80, "cells"),
        ("n.csv", vectors_of, MEMORY // 80, "cells"),
    ],
)
def test_limits_that_follow_memory(name, write, most, what, tmp_path, monkeypatch):
    def read(size):
        content = write(size).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
        return from_frames(tmp_path / name, [])

    monkeypatch.setattr(limits, "addressable_memory", lambda: MEMORY)
    read(most)
    with pytest.raises(NcgtError, match=f"{name} has more than the {most:,} {what}"):
        read(most + 1)


def test_a_row_may_have_16_mib(tmp_path):
    def read(size):
        row = 'a,"' + "x" * (size - 4) + '"'
        (tmp_path / "n.csv").write_text(f'id,text\n{row}\nb,"{"y" * 200_000}"\nc,z\n')
        return from_frames(tmp_path / "n.csv", [], exclude_columns="text")

    assert read(16 << 20).ids == ("a", "b", "c")
    for size in (16 << 20) + 3, 33 << 20:
        with pytest.raises(NcgtError, match="row of more than 16 MiB"):
            read(size)


def test_too_many_columns(tmp_path):
    (tmp_path / "n.csv").write_text(",".join(f"x{number}" for number in range(20_001)) + "\n")
    with pytest.raises(NcgtError, match=r"20,001 columns.*data\.features"):
        from_frames(tmp_path / "n.csv", [])


@pytest.mark.parametrize(("name", "library"), [("n.xlsx", "openpyxl"), ("n.graphml", "networkx")])
def test_a_missing_extra_is_named(name, library, tmp_path, monkeypatch):
    pd.DataFrame({"id": ["a"]}).to_csv(tmp_path / name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(NcgtError, match=rf"{name} needs {library}: pip install '\.\[formats\]'"):
        from_frames(tmp_path / name, [])
