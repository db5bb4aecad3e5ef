"""What the commands that ask a run about its nodes share. Internal."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ncgt_jax.analysis.export import write_table
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import start_jax_for_inference
from ncgt_jax.config import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.summary import describe
from ncgt_jax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from ncgt_jax.api import Model

_PARTS = "nodes", "target_nodes", "edges", "features"


def question_flags(command: Command) -> None:
    command.flag("workdir", str, "The run folder.", required=True)
    command.flag("output", str, "The .csv or .parquet file to write.", required=True)
    command.flag("ids", tuple, "Only these nodes, separated by commas.")
    command.flag("ids_file", str, "Only these nodes: a file with an id a line, or a table.")
    command.flag("nodes", str, "A changed graph's whole node table.")
    command.flag("target_nodes", str, "With two-sided links, that of the targets' side.")
    command.flag("edges", str, "A changed graph's whole edge table.")
    command.flag("features", str, "A changed graph's features.")
    command.flag("encoding", str, "Of those that are saved as text; by default as in training.")
    command.flag("typed", bool, "Write ids and classes to Parquet in their types, not as text.")
    command.platform_flag()


def answer(
    command: Command, ask: Callable[["Model", list[str] | None, Graph | None, str], "pd.DataFrame"]
) -> None:
    """`ask` also gets the encoding of the files that the command names."""
    flags = command.flags
    output = command.output(".csv", ".parquet")
    if flags.ids and flags.ids_file:
        raise NcgtError("Give --ids or --ids_file, not both.")
    start_jax_for_inference(flags.platform)
    from ncgt_jax.api import load
    from ncgt_jax.graph.changed import load_changed_graph
    from ncgt_jax.links.reading import from_links
    from ncgt_jax.tables.id_list import read_id_list

    model, graph, ids = load(flags.workdir), None, flags.ids
    files = (name for name in (*_PARTS, "ids_file", "pairs", "targets_file") if name in flags)
    command.protect(model.config.data, *(flags[name].value for name in files))
    encoding = DataConfig(
        encoding=flags.encoding or Encoding.of(model.graph).text_encoding
    ).encoding
    if changed := {name: flags[name].value for name in _PARTS if flags[name].value}:
        if model.graph.pairs:
            graph = from_links(**{"edges": None} | changed, like=model.graph, encoding=encoding)
        elif flags.target_nodes:
            raise NcgtError("--target_nodes is for a model of two-sided links.")
        else:
            graph = load_changed_graph(model.graph, **changed, encoding=encoding)
        command.say(*describe(graph))
    if flags.ids_file:
        ids = read_id_list(flags.ids_file, id_column(model.graph, 0), encoding)
    table = ask(model, ids, graph, encoding)
    write_table(output, model.typed(table) if flags.typed else table)
    command.say(f"Wrote {counted(len(table), 'row')} to {output}")


def id_column(graph: Graph, end: int) -> str:
    prefix = graph.pairs.prefixes[end] if graph.pairs else ""
    return prefix[:-1] or graph.encoding.get("id_column", "")
