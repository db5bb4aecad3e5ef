"""Restores a run from its folder, and scores it again.

python -m ncgt_jax.evaluate --workdir=runs/NAME --output=scores.json
"""

from ncgt_jax.analysis.scores import summary_lines
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import start_jax_for_inference
from ncgt_jax.storage import write_json


def main(command: Command) -> None:
    output = command.flags.output and command.output(".json")
    start_jax_for_inference(command.flags.platform)
    from ncgt_jax.api import load

    model = load(command.flags.workdir)
    results = model.evaluate()
    if output:
        command.protect(model.graph)
        write_json(output, results)
    command.say(*summary_lines(results))


if __name__ == "__main__":
    evaluate = Command(__doc__)
    evaluate.flag("workdir", str, "The run folder.", required=True)
    evaluate.flag("output", str, "A JSON file for the scores.")
    evaluate.platform_flag()
    evaluate.run(main)
