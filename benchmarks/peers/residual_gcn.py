"""A peer: a GCN with residual connections, normalisation and dropout, after Luo et al. 2024."""

import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from jaxtyping import Float
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from ncgt_jax import Graph

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
_FASTER_DENSE = 512  # Features.
_STEPS_PER_CHECK = 5  # A check waits for the device, and costs about as much as a step.


class _SymmetricProduct(torch.autograd.Function):
    """PyTorch's own gradient would transpose the sparse matrix in every layer of every step."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, states: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix @ states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix @ gradient.contiguous()


class _Convolution(GCNConv):
    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(adj_t, x)


class _Layer(nn.Module):
    def __init__(self, inputs: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width = settings["width"]
        self.neighbours = _Convolution(inputs, width, normalize=False)
        self.residual = nn.Linear(inputs, width) if settings["residual"] else None
        self.finish = nn.Sequential(
            _NORMS[settings["norm"]](width), nn.ReLU(), nn.Dropout(settings["dropout"])
        )

    def forward(
        self, states: Float[Tensor, "nodes inputs"], adjacency: Float[Tensor, "nodes nodes"]
    ) -> Float[Tensor, "nodes width"]:
        mixed = self.neighbours(states, adjacency)
        return self.finish(mixed if self.residual is None else mixed + self.residual(states))


class _Network(nn.Module):
    def __init__(self, features: int, classes: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        inputs = [features] + [settings["width"]] * (settings["layers"] - 1)
        self.layers = nn.ModuleList(_Layer(each, settings) for each in inputs)
        self.head = nn.Linear(settings["width"], classes)

    def forward(
        self, states: Float[Tensor, "nodes features"], adjacency: Float[Tensor, "nodes nodes"]
    ) -> Float[Tensor, "nodes classes"]:
        for layer in self.layers:
            states = layer(states, adjacency)
        return self.head(states)


def device_name() -> str:
    return torch.cuda.get_device_name() if DEVICE.type == "cuda" else "cpu"


def probabilities(
    graph: Graph,
    settings: Mapping[str, Any],
    seeds: range,
    merit: Callable[[Float[np.ndarray, "val classes"]], float],
) -> Iterator[Float[np.ndarray, "nodes classes"]]:
    """Each seed's, at the step where the validation nodes' had the highest `merit`."""
    torch.set_float32_matmul_precision("high")
    features, adjacency = _on_device(graph, settings["normalize_rows"])
    train, val, labels = (
        torch.tensor(rows, dtype=torch.long, device=DEVICE)
        for rows in (graph.train, graph.val, graph.labels[graph.train])
    )
    for seed in seeds:
        torch.manual_seed(seed)
        network = _Network(graph.num_features, len(graph.class_names), settings).to(DEVICE)
        optimizer = torch.optim.Adam(
            network.parameters(),
            settings["learning_rate"],
            weight_decay=settings["weight_decay"],
            fused=DEVICE.type == "cuda",
        )
        best, best_merit, best_step = None, -math.inf, 0
        for step in range(1, settings["max_steps"] + 1):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(features, adjacency)[train], labels).backward()
            optimizer.step()
            if step % _STEPS_PER_CHECK and step < settings["max_steps"]:
                continue
            with torch.no_grad():
                # A setting that diverges should lose the search, not end it.
                found = network.eval()(features, adjacency).nan_to_num().double().softmax(1)
            network.train()
            if (score := merit(found[val].cpu().numpy())) > best_merit:
                best, best_merit, best_step = found, score, step
            elif step - best_step >= settings["patience"]:
                break
        yield best.cpu().numpy()


@functools.lru_cache(maxsize=3)
def _on_device(
    graph: Graph, normalize_rows: bool
) -> tuple[Float[Tensor, "nodes features"], Float[Tensor, "nodes nodes"]]:
    """The features, and Kipf and Welling's normalised adjacency, made once for a whole search."""
    links = sp.csr_array((graph.undirected + sp.eye_array(graph.num_nodes)) > 0, dtype=np.float32)
    scale = sp.diags_array(links.sum(axis=1) ** -0.5)
    features = normalize(graph.features, "l1") if normalize_rows else graph.features
    if sp.issparse(features) and graph.num_features <= _FASTER_DENSE:
        features = features.toarray()
    return _tensor(features), _tensor(scale @ links @ scale)


def _tensor(matrix: sp.sparray | Float[np.ndarray, "rows columns"]) -> Tensor:
    if not sp.issparse(matrix):
        return torch.tensor(matrix, device=DEVICE)
    matrix = sp.csr_array(matrix, dtype=np.float32).sorted_indices()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # That CSR tensors are in beta.
        return torch.sparse_csr_tensor(
            *(torch.tensor(part, dtype=torch.long) for part in (matrix.indptr, matrix.indices)),
            torch.tensor(matrix.data),
            matrix.shape,
        ).to(DEVICE)
