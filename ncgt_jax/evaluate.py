"""Restores a run from its folder, and scores it again, or on later tables.

python -m ncgt_jax.evaluate --workdir=runs/NAME --output=scores.json
python -m ncgt_jax.evaluate --workdir=runs/NAME --nodes=later_nodes.csv --edges=later_edges.csv
"""

from ncgt_jax.analysis.scores import summary_lines
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.questions import in_time, later_flags, later_graph
from ncgt_jax.commands.startup import open_model
from ncgt_jax.storage import write_json


def main(command: Command) -> None:
    output = command.flags.output and command.output(".json")
    model = open_model(command.flags.workdir, command.flags.platform)
    results = model.evaluate(later_graph(command, model), **in_time(command, model))
    if output:
        write_json(output, results)
    command.say(*summary_lines(results))


if __name__ == "__main__":
    evaluate = Command(__doc__)
    evaluate.run_flags()
    evaluate.flag("output", str, "A JSON file for the scores.")
    later_flags(evaluate)
    evaluate.run(main)
