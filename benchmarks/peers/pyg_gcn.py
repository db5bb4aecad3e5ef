"""The plain GCN that a PyG user would write: 2 layers, 32 hidden, 200 epochs, dense features.

python -m benchmarks.peers.pyg_gcn '{"source": "pubmed"}'
"""

import json
import sys

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.nn import GCNConv

from ncgt_jax.config import DataConfig
from ncgt_jax.reading import load_graph


def main() -> None:
    graph = load_graph(DataConfig(**json.loads(sys.argv[1])))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features = torch.tensor(graph.features.toarray(), device=device)
    edges, labels, train, val, test = (
        torch.tensor(values, device=device).long()
        for values in (
            np.stack(graph.undirected.nonzero()),
            graph.labels,
            graph.train,
            graph.val,
            graph.test,
        )
    )
    torch.manual_seed(0)
    layers = [GCNConv(graph.num_features, 32), GCNConv(32, len(graph.class_names))]
    first, second = network = torch.nn.ModuleList(layers).to(device)
    optimiser = torch.optim.Adam(network.parameters(), 0.01, weight_decay=5e-4)

    def logits(training: bool) -> torch.Tensor:
        return second(functional.dropout(first(features, edges).relu(), 0.5, training), edges)

    accuracies = []
    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(logits(True)[train], labels[train]).backward()
        optimiser.step()
        with torch.no_grad():
            right = (logits(False).argmax(1) == labels).float()
        accuracies.append((right[val].mean().item(), right[test].mean().item()))
    print(json.dumps({"accuracy": max(accuracies, key=lambda pair: pair[0])[1]}))


if __name__ == "__main__":
    main()
