"""Writes a trained run's predictions, or exports a pre-trained run's embeddings.

python -m ncgt_jax.predict --workdir=runs/NAME --output=predictions.csv
python -m ncgt_jax.predict --workdir=runs/LINKS --top=10 --output=suggestions.csv
python -m ncgt_jax.predict --workdir=runs/CHURN --database=today/ --output=churn.csv
"""

from ncgt_jax.commands import questions
from ncgt_jax.commands.cli import Command
from ncgt_jax.errors import NcgtError


def main(command: Command) -> None:
    flags, output = command.flags, command.output(".csv", ".parquet")
    has_top, has_targets = flags.top is not None, flags.targets or flags.targets_file
    if flags.pairs and (has_top or flags.ids or flags.ids_file):
        raise NcgtError("--pairs names all that is to be scored: leave out --top and --ids.")
    if flags.embeddings and (has_top or flags.pairs):
        raise NcgtError("--embeddings go in a file of their own, without --top or --pairs.")
    if has_targets and (not has_top or (flags.targets and flags.targets_file)):
        raise NcgtError("Give one of --targets and --targets_file, together with --top.")
    model, ids, graph = questions.question(command)
    in_time = questions.in_time(command, model)
    if flags.pairs:
        table = model.score_pairs(
            flags.pairs, graph=graph, **questions.reading_settings(command) | in_time
        )
    elif has_top:
        targets = flags.targets or questions.listed_ids(command, model, flags.targets_file)
        table = model.suggest(ids, top=flags.top, targets=targets, graph=graph, **in_time)
    else:
        table = model.predict(ids, graph=graph, embeddings=bool(flags.embeddings), **in_time)
    questions.answer(command, output, table)


if __name__ == "__main__":
    predict = Command(__doc__)
    questions.question_flags(predict)
    predict.flag("embeddings", bool, "Add each node's embedding.")
    predict.flag("pairs", str, "With a model of links: a table of pairs to score.")
    predict.flag("top", int, "With a model of links: suggest so many for each node.")
    predict.flag("targets", tuple, "Suggest only these nodes, separated by commas.")
    predict.flag("targets_file", str, "Suggest only these nodes: a file, as --ids_file is.")
    predict.run(main)
