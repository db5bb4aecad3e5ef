"""Clusters nodes by k-means: on raw features given --config, on embeddings given --workdir.

python -m ncgt_jax.cluster --workdir=runs/encoder --output=clusters.csv
"""

from ncgt_jax.analysis.export import write_table
from ncgt_jax.analysis.scores import with_spread
from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import read_graph, start_jax_for_inference


def main(command: Command) -> None:
    flags, output = command.flags, command.output(".csv", ".parquet")
    command.require_config_or_workdir()
    import pandas as pd

    from ncgt_jax.analysis.clustering import cluster

    if flags.workdir:
        start_jax_for_inference(flags.platform)
        from ncgt_jax.analysis.predict import embeddings_by_seed
        from ncgt_jax.api import Model
        from ncgt_jax.learners.run import open_run

        run = open_run(flags.workdir)
        command.protect(run.setup.config.data)
        graph = run.setup.graph
        points = iter([(0, Model(run).embed())]) if graph.pairs else embeddings_by_seed(run)
    else:
        config = command.config()
        command.protect(config.data)
        graph = read_graph(config.data)
        points = ((seed, graph.features) for seed in config.train.seeds)
    assignments, scores = cluster(graph, points, flags.clusters)
    write_table(output, pd.DataFrame({"id": graph.ids, "cluster": assignments}))
    for name, score in scores.items():
        command.say(f"{name} {with_spread(score, digits=3)}")
    command.say(f"Wrote {graph.num_nodes:,} rows to {output}")


if __name__ == "__main__":
    cluster = Command(__doc__)
    cluster.config_flags(required=False)
    cluster.flag("workdir", str, "A run folder of train or pretrain.")
    cluster.flag("clusters", int, "How many; by default the number of classes.")
    cluster.flag("output", str, "The .csv or .parquet file to write.", required=True)
    cluster.platform_flag()
    cluster.run(main)
