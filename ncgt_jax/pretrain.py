"""Pre-trains an encoder without labels.

python -m ncgt_jax.pretrain --config=configs/cora_topological.py --workdir=runs/encoder
"""

from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import read_graph, start_jax


def main(command: Command) -> None:
    config = command.config()
    graph = read_graph(config)
    start_jax(config.runtime, command.member)
    from ncgt_jax.learners.pretrain import Pretrain

    job = Pretrain(graph, config)
    run = job.run_in(command.flags.workdir or job.default_folder(f"{command.config_name}_encoder"))
    losses = {epoch["epoch"]: epoch["train_loss"] for epoch in run.history}
    for number, task in enumerate(config.pretrain.tasks):
        ends = number * config.pretrain.epochs + 1, (number + 1) * config.pretrain.epochs
        if all(end in losses for end in ends):
            command.say(f"Loss on {task}: {losses[ends[0]]:.5f} to {losses[ends[1]]:.5f}")
    command.say(f"Run folder: {run.path}", "Fine-tune it with --config.train.pretrained=FOLDER.")


if __name__ == "__main__":
    pretrain = Command(__doc__, joins_peers=True)
    pretrain.config_flags()
    pretrain.flag("workdir", str, "The run folder; by default one under runs/, named for the job.")
    pretrain.run(main)
