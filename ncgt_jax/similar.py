"""Writes the nodes most like each, by the embeddings of a trained or pre-trained run.

python -m ncgt_jax.similar --workdir=runs/NAME --ids=31336 --output=similar.csv
"""

import inspect

from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.questions import answer, in_time, question, question_flags
from ncgt_jax.errors import NcgtError


def main(command: Command) -> None:
    output = command.output(".csv", ".parquet")
    top = 10 if command.flags.top is None else command.flags.top
    model, ids, graph = question(command)
    asked = in_time(command, model)
    for name in sorted(asked.keys() & {"at", "database", "examples"}):
        if name not in inspect.signature(model.similar).parameters:
            raise NcgtError(f"For this model, similar takes no --{name}.")
    answer(command, output, model.similar(ids, top=top, graph=graph, **asked))


if __name__ == "__main__":
    similar = Command(__doc__)
    question_flags(similar)
    similar.flag("top", int, "How many to give for each node. (default 10)")
    similar.run(main)
