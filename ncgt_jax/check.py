"""Reads a graph as training would and says what it found, without training.

python -m ncgt_jax.check --config=configs/auto.py --config.data.nodes=nodes.csv \\
    --config.data.edges=edges.csv --config.data.label_column=topic --output=schema.toml
"""

from typing import Any

from ncgt_jax.analysis.shape import structure_lines, target_lines
from ncgt_jax.commands.cli import Command
from ncgt_jax.config import Config
from ncgt_jax.graph.leaks import refuse_leaks
from ncgt_jax.graph.summary import describe
from ncgt_jax.graph.targets import kind_of, read_for
from ncgt_jax.reading import load_database, load_graph
from ncgt_jax.schema.file import write_schema


def main(command: Command) -> None:
    config = command.config() if command.flags.config else Config().updated(command.overrides())
    if config.data.database and not (config.data.entity or config.data.link_kind):
        database = load_database(config.data)
        print(*database.lines(), sep="\n", flush=True)
        _write_schema(command, database.schema)
        return command.say("Nothing was trained.")
    graph = load_graph(config)
    is_graph = not graph.overview()
    print(*describe(graph), *(structure_lines(graph) if is_graph else ()), sep="\n", flush=True)
    if command.flags.output:
        command.protect(graph)
    _write_schema(command, graph.database.schema if config.data.database else graph.schema)  # type: ignore[attr-defined]
    if graph.lacks_times:
        command.say("The tables are dated and the labels are not, so training asks for their time.")
    elif command.flags.config and (graph.is_labelled.any() or config.task.kind != "auto"):
        from ncgt_jax.tasks.choosing import task_for

        graph = task_for(graph, config)[0].graph  # The task can refuse it, or split it anew.
    else:
        if graph.is_labelled.any():
            graph = read_for(
                graph, kind_of(graph)[0] if config.task.kind == "auto" else config.task.kind
            )
        refuse_leaks(graph)
    command.say(*target_lines(graph), "Nothing was trained.")


def _write_schema(command: Command, schema: Any) -> None:
    if not command.flags.output:
        return
    write_schema(output := command.output(".toml"), schema)
    command.say(f"Wrote the schema to {output}. Hand it back as --config.data.schema={output}.")


if __name__ == "__main__":
    check = Command(__doc__)
    check.config_flags(required=False)
    check.flag("workdir", str, "Accepted, so that a train command can be pasted, and not used.")
    check.flag("output", str, "A .toml file for the schema, which can be edited.")
    check.run(main)
