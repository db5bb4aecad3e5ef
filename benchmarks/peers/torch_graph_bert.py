"""Graph-Bert in plain PyTorch, organised as the published experiments compute it.

It is written from the method's description, as the baseline for speed: raw features are gathered
for every context, both graph residuals are computed for the whole graph in each forward pass,
and the validation and test sets are scored every epoch.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn


class Sizes(NamedTuple):
    features: int
    classes: int
    hidden: int = 32
    mlp: int = 32
    heads: int = 2
    layers: int = 2
    roles: int = 100
    positions: int = 100
    hops: int = 100
    dropout: float = 0.5
    attention_dropout: float = 0.3


class Data(NamedTuple):
    features: Tensor  # (nodes, features)
    smoothing: Tensor  # Â, sparse (nodes, nodes)
    labels: Tensor  # (nodes,)
    gathered: Tensor  # (nodes, slots, features)
    roles: Tensor  # (nodes, slots)
    hops: Tensor  # (nodes, slots)


def make_data(
    undirected: sp.csr_array,
    features: np.ndarray,
    labels: np.ndarray,
    contexts: np.ndarray,
    roles: np.ndarray,
    hops: np.ndarray,
) -> Data:
    looped = undirected + sp.eye_array(len(features))
    scale = sp.diags_array(looped.sum(1) ** -0.5)
    smoothing = sp.coo_array(scale @ looped @ scale).astype(np.float32)
    where = np.stack(smoothing.coords)
    return Data(
        torch.tensor(features),
        torch.sparse_coo_tensor(where, smoothing.data, smoothing.shape, check_invariants=False),
        torch.tensor(labels).long(),
        torch.from_numpy(features[contexts]),
        torch.tensor(roles[contexts]).long(),
        torch.tensor(hops).long(),
    )


class Layer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        hidden, self.heads = sizes.hidden, sizes.heads
        self.query, self.key, self.value, self.attention_out = (
            nn.Linear(hidden, hidden) for _ in range(4)
        )
        self.mlp_in, self.mlp_out = nn.Linear(hidden, sizes.mlp), nn.Linear(sizes.mlp, hidden)
        self.attention_norm, self.mlp_norm = (nn.LayerNorm(hidden, eps=1e-12) for _ in range(2))
        self.drop, self.drop_attention = map(nn.Dropout, (sizes.dropout, sizes.attention_dropout))

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = (
            dense(tokens).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for dense in (self.query, self.key, self.value)
        )
        scores = queries @ keys.transpose(2, 3) / math.sqrt(queries.shape[-1])
        mixed = (self.drop_attention(scores.softmax(-1)) @ values).transpose(1, 2).flatten(2)
        tokens = self.attention_norm(tokens + self.drop(self.attention_out(mixed)))
        outer = self.mlp_out(nn.functional.gelu(self.mlp_in(tokens)))
        return self.mlp_norm(tokens + self.drop(outer))


class GraphBert(nn.Module):
    def __init__(self, sizes: Sizes, residual: str = "graph_raw") -> None:
        super().__init__()
        self.residual, hidden = residual, sizes.hidden
        self.embed = nn.ModuleDict(
            {
                "feature": nn.Linear(sizes.features, hidden),
                "role": nn.Embedding(sizes.roles, hidden),
                "position": nn.Embedding(sizes.positions, hidden),
                "hop": nn.Embedding(sizes.hops, hidden),
                "norm": nn.LayerNorm(hidden, eps=1e-12),
            }
        )
        self.drop = nn.Dropout(sizes.dropout)
        self.layers = nn.ModuleList(Layer(sizes) for _ in range(sizes.layers))
        self.residual_hidden = nn.Linear(sizes.features, hidden)
        self.residual_logits = nn.Linear(sizes.features, sizes.classes)
        self.classifier = nn.Linear(hidden, sizes.classes)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, data: Data, rows: Tensor) -> Tensor:
        """Log-probabilities, (rows, classes)."""
        hops, embed = data.hops[rows], self.embed
        positions = torch.arange(hops.shape[1], device=hops.device).expand_as(hops)
        tokens = embed["feature"](data.gathered[rows]) + embed["role"](data.roles[rows])
        tokens = tokens + embed["position"](positions) + embed["hop"](hops)
        tokens = self.drop(embed["norm"](tokens))
        hidden_residual = self._bypass(self.residual_hidden, data, rows)
        for layer in self.layers:
            tokens = layer(tokens) + hidden_residual[:, None]
        logits = self.classifier(tokens.mean(1)) + self._bypass(self.residual_logits, data, rows)
        return logits.log_softmax(1)

    def _bypass(self, dense: nn.Linear, data: Data, rows: Tensor) -> Tensor:
        if self.residual == "none":
            return data.features.new_zeros(len(rows), dense.out_features)
        projected = dense(data.features)
        return (projected if self.residual == "raw" else data.smoothing @ projected)[rows]


def train(
    model: GraphBert, data: Data, splits: list[Tensor], epochs: int, learning_rate: float
) -> tuple[list[float], float]:
    """Each epoch's training loss, and the test accuracy at the best validation accuracy."""
    optimiser = torch.optim.Adam(model.parameters(), learning_rate, weight_decay=5e-4)
    losses, accuracies = [], []
    for _ in range(epochs):
        model.train()
        optimiser.zero_grad()
        loss = nn.functional.nll_loss(model(data, splits[0]), data.labels[splits[0]])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        model.eval()
        right = [model(data, rows).argmax(1) == data.labels[rows] for rows in splits[1:]]
        accuracies.append([hits.float().mean().item() for hits in right])
    return losses, max(accuracies, key=lambda pair: pair[0])[1]
