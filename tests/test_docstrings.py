"""Every public call is described in full, and its example runs."""

import dataclasses
import doctest
import functools
import importlib.util
import inspect
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import synthetic

import ncgt_jax
from ncgt_jax import api
from ncgt_jax.analysis.explain import Explanation
from ncgt_jax.analysis.report import drawing
from ncgt_jax.database import reading
from ncgt_jax.forecasts.model import DatabaseModel
from ncgt_jax.forecasts.reasons import RowExplanation
from ncgt_jax.links.explain import PairExplanation
from ncgt_jax.links.model import LinkModel
from ncgt_jax.links.timed.explain import TimedPairExplanation
from ncgt_jax.links.timed.model import TimedLinkModel

RECORDS = Explanation, RowExplanation, PairExplanation, TimedPairExplanation
PUBLIC = {name: getattr(ncgt_jax, name) for name in ncgt_jax.__all__}
PUBLIC |= {each.__name__: each for each in (DatabaseModel, LinkModel, TimedLinkModel)}
ONLY = {"Config": ["updated"], "Graph": []}  # Their other members are internal.
NEVER_RAISE = {"Database.lines"}
NEED_A_NETWORK = {"pretrain", "Model.embed", "Model.similar"}
NEED_A_NETWORK |= {"DatabaseModel.embed", "DatabaseModel.similar"}
NEED_A_PACKAGE = {"from_pyg": "torch_geometric", "from_networkx": "networkx"}
SHORT = {"train.alternatives": (), "train.num_seeds": 1, "context.k": 4}
TREES = SHORT | {"train.learner": "trees", "trees.rounds": 5, "trees.learning_rate": 0.5}
NETWORK = SHORT | {
    "model": {"hidden_size": 4, "mlp_size": 4, "heads": 1},
    "train": {"learner": "network", "epochs": 1, "min_epoch_steps": 1, "budget": 0},
    "pretrain": {"epochs": 1, "tasks": ncgt_jax.Config().pretrain.tasks[:1]},
}


def members(owner):
    """The public methods and properties that this package defines, each only once."""
    for name in ONLY.get(owner.__name__, dir(owner)):
        home = next(each for each in owner.__mro__ if name in vars(each))
        member = vars(home)[name]
        is_own = home is owner or home.__name__ == "_NodeEstimator"
        is_call = inspect.isfunction(member) and member.__module__.startswith("ncgt_jax")
        is_public = not name.startswith("_") or name == "__call__"
        if is_own and is_public and (is_call or is_property(member)):
            yield f"{owner.__name__}.{name}", member


def is_property(member):
    return isinstance(member, property | functools.cached_property)


DOCUMENTED = PUBLIC | {
    name: member
    for owner in PUBLIC.values()
    if inspect.isclass(owner)
    for name, member in members(owner)
}


def sections(described):
    _, *parts = re.split(r"^(\w+):$", inspect.cleandoc(described.__doc__ or ""), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    return re.findall(r"^    \**(\w+): \S", section, re.M)


def parameters(call):
    return [name for name in inspect.signature(call).parameters if name != "self"]


def only_refuses(call):
    return inspect.getsource(call).rpartition('"""')[2].lstrip().startswith("raise ")


@pytest.mark.parametrize("name", DOCUMENTED)
def test_it_is_described_in_full(name):
    described = DOCUMENTED[name]
    assert described.__doc__
    if is_property(described) or (inspect.isfunction(described) and only_refuses(described)):
        return
    found = sections(described)
    assert ">>> " in found["Example"]
    if inspect.isfunction(described):
        assert entries(found.get("Args", "")) == parameters(described)
        assert "Returns" in found or described.__annotations__["return"] is None
        assert name in NEVER_RAISE or entries(found["Raises"])
    elif hasattr(described, "get_params"):
        assert entries(found["Args"]) == parameters(described)
        assert "model_" in entries(found["Attributes"])


@pytest.mark.parametrize("record", [*RECORDS, *map(PUBLIC.get, ["Config", "Database", "Selector"])])
def test_every_field_is_described(record):
    fields = [field.name for field in dataclasses.fields(record)]
    assert entries(sections(record)["Attributes"]) == fields


def test_a_graph_has_the_attributes_that_it_lists(tiny_graph):
    names = entries(sections(ncgt_jax.Graph)["Attributes"])
    assert names and all(hasattr(tiny_graph, name) for name in names)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder of the files that the examples name, with a small part of the shipped shop."""
    folder, random = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    rows = np.arange(120)
    ids, is_physics = np.array([f"p{row}" for row in rows]), rows % 2
    papers = {"id": ids, "topic": np.where(is_physics, "physics", "biology")}
    papers["year"] = random.integers(2005, 2025, len(rows))
    papers["citations"] = random.poisson(10 + 12 * is_physics)
    pd.DataFrame(papers).to_csv(folder / "nodes.csv", index=False)
    source, step = np.nonzero(random.random((len(rows), 4)) < 0.7)
    edges = {"source": ids[source], "target": ids[(source + 2 * step + 2) % len(rows)]}
    pd.DataFrame(edges).to_csv(folder / "edges.csv", index=False)
    synthetic.timed_links(30, 400).to_csv(folder / "messages.csv", index=False)

    shop = shutil.copytree(reading._SHIPPED["online_retail"], folder / "shop")
    tables = {path.stem: pd.read_parquet(path) for path in shop.glob("*.parquet")}
    customers = tables["customers"].sort_values("customer_id")[:60]
    invoices = tables["invoices"][tables["invoices"].customer_id.isin(customers.customer_id)]
    lines = tables["lines"][tables["lines"].invoice_id.isin(invoices.invoice_id)][::20]
    products = tables["products"][tables["products"].product_id.isin(lines.product_id)]
    kept = {"customers": customers, "invoices": invoices, "lines": lines, "products": products}
    for name, table in kept.items():
        table.to_parquet(shop / f"{name}.parquet", index=False)
    complaints = invoices[["customer_id", "time"]].drop_duplicates()
    complaints["complained"] = random.choice(["no", "yes"], len(complaints))
    complaints.to_csv(folder / "complaints.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def names_after(files):
    """Runs an example with training cut short. A member's example continues its class's."""
    prepared = api._prepared

    @functools.cache
    def run(name, has_network):
        owner = name.rpartition(".")[0]
        names = dict(run(owner, has_network)) if owner else {"ncgt_jax": ncgt_jax}

        def cut_short(*arguments):
            graph, config = prepared(*arguments)
            # Layers are slow to compile, and only pre-training needs one.
            network = NETWORK | {"model.layers": int(name == "pretrain")}
            return graph, config.updated(network if has_network else TREES)

        test = doctest.DocTestParser().get_doctest(DOCUMENTED[name].__doc__, names, name, None, 0)
        runner, said = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(files)
            patch.setattr(api, "_prepared", cut_short)
            patch.setattr(drawing, "_DOTS_AN_INCH", 20)
            patch.setitem(reading._SHIPPED, "online_retail", files / "shop")
            failed, _ = runner.run(test, out=said.append, clear_globs=False)
        assert not failed, "".join(said)
        return test.globs

    return lambda name: run(name, name in NEED_A_NETWORK)


@pytest.mark.parametrize(
    "name", [n for n, each in DOCUMENTED.items() if "Example" in sections(each)]
)
def test_the_example_runs(name, names_after):
    if name in NEED_A_PACKAGE and not importlib.util.find_spec(NEED_A_PACKAGE[name]):
        pytest.skip(f"needs {NEED_A_PACKAGE[name]}")
    names_after(name)


@pytest.mark.parametrize(
    ("owner", "call", "arguments"),
    [
        ("DatabaseModel", "similar", ()),
        ("DatabaseModel", "explain", ()),
        ("DatabaseModel", "evaluate", ()),
        ("TimedLinkModel", "suggest", ()),
        ("TimedLinkModel", "evaluate", ()),
        ("TimedLinkModel", "explain", ("u1", "u2")),
    ],
)
def test_a_mistyped_keyword_is_refused(owner, call, arguments, names_after):
    with pytest.raises((TypeError, ncgt_jax.NcgtError), match="argument 'databse'"):
        getattr(names_after(owner)["model"], call)(*arguments, databse="online_retail")
