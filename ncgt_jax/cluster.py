"""Clusters nodes by k-means: on raw features given --config, on embeddings given --workdir.

python -m ncgt_jax.cluster --workdir=runs/encoder --output=clusters.csv
"""

from ncgt_jax.analysis.export import write_table
from ncgt_jax.analysis.scores import with_spread
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import open_model, read_graph


def main(command: Command) -> None:
    flags, output = command.flags, command.output(".csv", ".parquet")
    command.require_config_or_workdir()
    import pandas as pd

    from ncgt_jax.analysis.clustering import cluster
    from ncgt_jax.graph.given_types import type_of_ids, typed

    if flags.workdir:
        graph = (model := open_model(flags.workdir, flags.platform)).graph
        points = model._embeddings_by_seed()
    else:
        graph = read_graph(config := command.config())
        points = ((seed, graph.features) for seed in config.train.seeds)
    command.protect(graph)
    assignments, scores = cluster(graph, points, flags.clusters)
    table = pd.DataFrame({"id": graph.ids, "cluster": assignments})
    id_type = graph.encoding.id_type or type_of_ids(graph.ids)
    command.say(*write_table(output, typed(table, {"id": id_type})))
    for name, score in scores.items():
        command.say(f"{name} {with_spread(score, digits=3)}")
    command.say(f"Wrote {graph.num_nodes:,} rows to {output}")


if __name__ == "__main__":
    cluster = Command(__doc__)
    cluster.config_flags(required=False)
    cluster.run_flags(required=False)
    cluster.flag("clusters", int, "How many; by default the number of classes.")
    cluster.flag("output", str, "The .csv or .parquet file to write.", required=True)
    cluster.run(main)
