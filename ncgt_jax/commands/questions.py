"""What the commands that ask a run about its nodes share. Internal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncgt_jax.analysis.export import write_table
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import open_model
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.summary import describe
from ncgt_jax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from ncgt_jax.model import Model

_PARTS = "nodes", "target_nodes", "edges", "features"
_SETTINGS = "encoding", "decimal_mark", "date_order", "same_nodes"


def question_flags(command: Command) -> None:
    command.run_flags()
    command.flag("output", str, "The .csv or .parquet file to write.", required=True)
    command.flag("ids", tuple, "Only these nodes, separated by commas.")
    command.flag("ids_file", str, "Only these nodes: a file with an id a line, or a table.")
    command.flag("at", str, "With a model of a database: the time; by default its last row's.")
    later_flags(command)


def later_flags(command: Command) -> None:
    command.flag("nodes", str, "A changed graph's whole node table.")
    command.flag("target_nodes", str, "With two-sided links, that of the targets' side.")
    command.flag("edges", str, "A changed graph's whole edge table.")
    command.flag("database", str, "With a model of a database: today's, whole.")
    command.flag("examples", str, "With a model of a database: a table of ids and times.")
    command.flag("features", str, "A changed graph's features.")
    command.flag("encoding", str, "Of those that are saved as text; by default as in training.")
    command.flag("decimal_mark", str, "Their . or , if it is not that of training.")
    command.flag("date_order", str, "day_first or month_first, if it is not that of training.")
    command.flag("same_nodes", str, "yes or no: whether their ids name the nodes of training.")


def question(command: Command) -> tuple["Model", list[str] | None, Graph | None]:
    """The model, the ids that are asked about, and any changed graph."""
    flags = command.flags
    if flags.ids and flags.ids_file:
        raise NcgtError("Give --ids or --ids_file, not both.")
    model = open_model(flags.workdir, flags.platform)
    graph = later_graph(command, model)
    return model, flags.ids or listed_ids(command, model, flags.ids_file), graph


def later_graph(command: Command, model: "Model") -> Graph | None:
    """If the flags give one. It also keeps --output from replacing an input."""
    flags = command.flags
    files = (
        name for name in (*_PARTS, "ids_file", "pairs", "targets_file", "examples") if name in flags
    )
    if flags.output:
        command.protect(model.graph, *(flags[name].value for name in files))
    if not (changed := {name: flags[name].value for name in _PARTS if flags[name].value}):
        return None
    graph = model._changed_graph(**changed, **reading_settings(command))
    command.say(*describe(graph))
    return graph


def in_time(command: Command, model: "Model") -> dict[str, Any]:
    """What the flags give a model of a database, as the arguments of its calls."""
    flags = command.flags
    names = (name for name in ("database", "examples", "at") if name in flags)
    given = {name: flags[name].value for name in names if flags[name].value}
    if given and not hasattr(model, "database"):
        raise NcgtError(
            f"--{min(given)} is for a model that was trained on a database, or in time."
        )
    is_folder = flags.database and Path(flags.database).expanduser().is_dir()
    if is_folder and flags.output and (output := Path(flags.output).expanduser()).is_file():
        is_inside = output.resolve().parent == Path(flags.database).expanduser().resolve()
        if is_inside and output.stem in model.graph.database.tables:  # type: ignore[attr-defined]
            raise NcgtError(f"--output={output} is one of the inputs. Choose another.")
    return given | reading_settings(command) if given else {}


def answer(command: Command, output: Path, table: "pd.DataFrame") -> None:
    command.say(*write_table(output, table), f"Wrote {counted(len(table), 'row')} to {output}")


def reading_settings(command: Command) -> dict[str, Any]:
    return {name: command.flags[name].value for name in _SETTINGS if command.flags[name].value}


def listed_ids(command: Command, model: "Model", path: str | None) -> list[str] | None:
    if not path:
        return None
    from ncgt_jax.graph.changed import later_config
    from ncgt_jax.tables.id_list import read_id_list
    from ncgt_jax.tables.ids import unescaped
    from ncgt_jax.tables.table import text_column

    known, headings = model._listed_ids()
    ids = read_id_list(
        path, headings, later_config(model.graph, **reading_settings(command)).encoding
    )
    return unescaped(text_column(ids), text_column(known)).to_pylist()
