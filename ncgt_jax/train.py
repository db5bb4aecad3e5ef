"""Trains a model on a graph's target, and prints its scores.

python -m ncgt_jax.train --config=configs/pubmed_hybrid.py --config.train.num_seeds=5
"""

from ncgt_jax.analysis.scores import summary_lines
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import read_graph, start_jax
from ncgt_jax.machine import seconds_running
from ncgt_jax.progress import timed


def main(command: Command) -> None:
    config = command.config()
    output = command.flags.output and command.output(".csv", ".parquet")
    graph = read_graph(config)
    if output:
        command.protect(graph)
    if config.train.learner != "trees" or command.member:
        start_jax(config.runtime, command.member)
    with timed("import"):
        from ncgt_jax.learners.choosing import learner_for

    job = learner_for(graph, config, command.flags.workdir)
    workdir = command.flags.workdir or job.default_folder(command.config_name)
    run = job.run_in(workdir, seconds_running())
    command.say(*summary_lines(run.results or {}), f"Run folder: {run.path}")
    if output and not (command.member and command.member.number):
        from ncgt_jax.api import model_of
        from ncgt_jax.commands.questions import answer

        answer(command, output, model_of(run)._usual_answer())


if __name__ == "__main__":
    train = Command(__doc__, joins_peers=True)
    train.config_flags()
    train.flag("workdir", str, "The run folder; by default one under runs/, named for the job.")
    train.flag("output", str, "A .csv or .parquet file for the predictions, as predict writes it.")
    train.run(main)
