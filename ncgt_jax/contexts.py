"""Selects every node's context, without training.

python -m ncgt_jax.contexts --config=configs/cora_hybrid.py --output=contexts.npz
"""

import numpy as np

from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import read_graph
from ncgt_jax.selector import select_contexts
from ncgt_jax.storage import write_arrays


def main(command: Command) -> None:
    config, output = command.config(), command.output(".npz")
    command.protect(graph := read_graph(config))
    contexts = select_contexts(graph, config.context)
    write_arrays(output, contexts._asdict() | {"ids": np.array(graph.ids)})
    command.say(f"Wrote the contexts of {graph.num_nodes:,} nodes to {output}")


if __name__ == "__main__":
    contexts = Command(__doc__)
    contexts.config_flags()
    contexts.flag("output", str, "The .npz file to write.", required=True)
    contexts.run(main)
