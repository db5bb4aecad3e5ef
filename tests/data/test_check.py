"""The check command, against NetworkX and pandas."""

import networkx as nx
import numpy as np
import pandas as pd


def test_check_prints_the_shape_and_writes_nothing(run_command, tmp_path):
    network, rng = nx.gnm_random_graph(60, 50, seed=0), np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(60), "label": rng.choice(["a", "b"], 60)})
    nodes = nodes.assign(split=rng.choice(["train", "val", "test"], 60), copy=nodes.label)
    nodes.to_csv(tmp_path / "nodes.csv")
    nx.to_pandas_edgelist(network).to_csv(tmp_path / "edges.csv")
    flags = "--config.data.nodes=nodes.csv", "--config.data.edges=edges.csv", "--workdir=run"
    refused = run_command("check", *flags, cwd=tmp_path)
    assert refused.returncode == 1 and "given away by 'copy' alone" in refused.stderr
    result = run_command("check", *flags, "--config.data.exclude_columns=copy", cwd=tmp_path)
    assert result.returncode == 0 and len(list(tmp_path.iterdir())) == 2
    components = [len(each) for each in nx.connected_components(network)]
    alike = np.mean([nodes.label[a] == nodes.label[b] for a, b in network.edges])
    sizes = pd.crosstab(nodes.label, nodes.split)[["train", "val", "test"]]
    for expected in (
        f"{nx.number_of_isolates(network)} isolated nodes",
        f"{len(components)} components; the largest has {max(components)} nodes",
        f"most {max(degree for _, degree in network.degree)} ",
        f"share a label on {alike:.1%}",
        "'copy': left out",
        *("{!r} {} {} {}".format(*row) for row in sizes.itertuples()),
    ):
        assert expected in " ".join(result.stdout.split())
