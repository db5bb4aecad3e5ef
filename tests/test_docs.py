"""The manual: its generated pages are current, its links lead somewhere, and its examples run."""

import contextlib
import re
import runpy
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import shop
import synthetic

from ncgt_jax import NcgtError
from ncgt_jax.commands.cli import Command
from ncgt_jax.config import Config, files
from ncgt_jax.config.schema import flatten, require_setting
from ncgt_jax.database import reading

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:-m ncgt_jax\.|launch/)(\w+)\S*(.*)")
LAUNCHED = {
    "local_gpus": "train",
    "local_processes": "train",
    "slurm_train": "train",
    "slurm_sweep": "sweep",
}
FEW_TREES = {"train.learner": "trees", "train.alternatives": (), "trees.rounds": 3}
TINY_NETWORK = {
    "context.k": 3,
    "model.layers": 0,
    "train.epochs": 1,
    "train.min_epoch_steps": 1,
    "train.alternatives": (),
}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    text: str
    line: int


def script(name):
    return runpy.run_path(str(ROOT / "scripts" / f"{name}.py"))


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(found[1], found[2], text.count("\n", 0, found.start(2)))
        for found in FENCED.finditer(text)
    ]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def commands(block):
    """The name and flags of each of our commands in a shell block, also behind a launcher."""
    for line in block.text.replace("\\\n", " ").splitlines() if block.language == "sh" else ():
        if found := COMMAND.search(line):
            flags = shlex.split(found[2], comments=True)
            yield LAUNCHED.get(found[1], found[1]), flags[found[1] == "local_processes" :]


def parsed(name, flags):
    """The command with its flags and config checked, and a function that carries it out."""
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Command, "run", lambda *given: found.extend(given))
        source = (ROOT / "ncgt_jax" / f"{name}.py").read_text("utf-8")
        exec(source, {"__name__": "__main__"})
    command, main = found
    command._parse([name, *flags])
    if "config" in command.flags:
        command.config() if command.flags.config else Config().updated(command.overrides())
    return command, lambda: main(command)


def run_examples(page):
    """In order. Of the commands, those that train the runs that Python loads, and that use them."""
    found, names = blocks(page), {}
    python = "".join(block.text for block in found if block.language == "python")
    for block in found:
        if block.language == "python":  # The blank lines give a traceback the page's line numbers.
            exec(compile("\n" * block.line + block.text, page, "exec"), names)
        for name, flags in commands(block):
            command, carry_out = parsed(name, flags)
            folder = "workdir" in command.flags and command.flags.workdir
            if name != "report" and f'load("{folder}")' in python:
                carry_out()


def write_graph(folder):
    nodes, edges = synthetic.tiny_tables()
    names = {"=1+1": "ann", "007": "bo", "NA": "cy"}
    nodes = nodes.drop(columns="split").rename(columns={"label": "topic"}).replace({"id": names})
    new = nodes[:2].assign(id=["new-1", "new-2"])
    edges, attached = edges.replace(names), pd.DataFrame({"source": new.id, "target": "ann"})
    ring = synthetic.tiny_links().replace({"=1+1": "ann", "<b>": "bo"})
    messages = synthetic.timed_links(20, 300).replace({"u0": "ann"})
    tables = {
        "nodes": nodes,
        "edges": ring if folder.name == "links" else edges,
        "new_nodes": new.drop(columns="topic"),
        "later_nodes": pd.concat([nodes, new]),
        "later_edges": pd.concat([edges, attached]),
        "messages": messages[:270],
        "later_messages": messages[270:],
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def write_shop(folder):
    today = shop.shop_tables(30)
    today["customers"]["segment"] = np.where(np.arange(30) % 2, "trade", "retail")
    examples = shop.shop_examples(today)[0]
    is_old, is_early = today["orders"].time < "2024-09-01", examples.time < shop.TIMES[-1]
    old = today | {"orders": today["orders"][is_old]}
    old["lines"] = today["lines"][today["lines"].order_id.isin(old["orders"].order_id)]
    tables = {
        **{f"shop/{name}": table for name, table in old.items()},
        **{f"shop_today/{name}": table for name, table in today.items()},
        "examples": examples[is_early],
        "later": examples[~is_early],
        "ask": examples[~is_early].drop(columns="target"),
        "new_orders": today["orders"][~is_old][:3],
        "labels": examples.assign(
            customer_id=np.resize([12347, 12348], len(examples)),
            time=pd.date_range("2011-02-01", periods=len(examples)),
        ),
    }
    for name, table in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        table.to_csv(folder / f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def small_retail(tmp_path_factory):
    """The included database, cut down to its first customers and a few lines of each invoice."""
    whole, folder = reading._SHIPPED["online_retail"], tmp_path_factory.mktemp("retail")
    tables = {path.stem: pd.read_parquet(path) for path in whole.glob("*.parquet")}
    for name in "customers", "invoices":
        tables[name] = tables[name][tables[name].customer_id < 12450]
    lines = tables["lines"][tables["lines"].invoice_id.isin(tables["invoices"].invoice_id)]
    tables["lines"] = lines = lines.groupby("invoice_id").head(3)
    tables["products"] = tables["products"][tables["products"].product_id.isin(lines.product_id)]
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "schema.toml").write_bytes((whole / "schema.toml").read_bytes())
    return folder


@pytest.fixture
def short_training(monkeypatch, small_retail):
    """The blends become a few trees, and the other shipped configs a tiny network."""
    read = files.call_config_file

    def shortened(path, *arguments):
        cut = FEW_TREES if path.stem in ("auto", "quick", "links") else TINY_NETWORK
        return flatten(read(path, *arguments)) | cut

    monkeypatch.setattr(files, "call_config_file", shortened)
    monkeypatch.setitem(reading._SHIPPED, "online_retail", small_retail)


def test_generated_pages_are_current():
    assert script("settings_page")["page"]() == (ROOT / "docs/settings.md").read_text("utf-8")
    for name in "reproduction", "accuracy":
        page = (ROOT / f"docs/{name}.md").read_text("utf-8")
        assert script(f"{name}_page")["with_tables"](page) == page


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


@every_page
def test_commands_and_settings_exist(page):
    for block in blocks(page):
        for name, flags in commands(block):
            parsed(name, flags)
    for name in re.findall(r"--config\.(\w+\.\w+)", prose(page)):
        require_setting(name)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.language == "python" for block in blocks(page))],
    ids=lambda page: page.name,
)
def test_examples_run(page, short_training, tmp_path):
    (folder := tmp_path / page.stem).mkdir()
    write_graph(folder)
    write_shop(folder)
    with contextlib.chdir(folder):
        run_examples(page)


@pytest.mark.parametrize(
    ("language", "example", "fault"),
    [
        ("python", "import ncgt_jax\nncgt_jax.from_database('nowhere')", "nowhere"),
        ("sh", "python -m ncgt_jax.train --config=auto \\\n  --config.data.entty=a", "entty"),
        ("sh", "pip install . && python -m ncgt_jax.train --config=quik", "quik"),
        ("sh", "python -m ncgt_jax.train --config=auto --config.task.repeats=often", "often"),
        ("sh", "python -m ncgt_jax.predict --workdir=runs/a", "--output is required"),
        ("sh", "sbatch --nodes=2 launch/slurm_sweep.sbatch --config=auto --grd=a", "grd"),
    ],
)
def test_a_wrong_example_fails(language, example, fault, tmp_path):
    (page := tmp_path / "page.md").write_text(f"# Page\n\n```{language}\n{example}\n```\n")
    with pytest.raises(NcgtError, match=fault):
        run_examples(page)
