"""Against the outputs of the authors' PyTorch model, recorded in encoder_parity.npz."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax
from synthetic import plain_graph

from ncgt_jax.architectures import packing
from ncgt_jax.architectures.graph_bert.feed import ContextFeed
from ncgt_jax.architectures.graph_bert.network import GraphBert
from ncgt_jax.config import Config
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import UNREACHABLE, Contexts
from ncgt_jax.tasks.classes import Classes
from ncgt_jax.training.epochs import Epochs
from ncgt_jax.training.inference import infer
from ncgt_jax.training.loop import InMemory, Loop
from ncgt_jax.training.schedules import schedule_for
from ncgt_jax.training.weights import WeightLayout

HERE = Path(__file__).parent
REFERENCE = dict(np.load(HERE / "encoder_parity.npz"))
RESIDUALS = ["none", "raw", "graph_raw"]
NODES, CLASSES, ROLES = 53, 5, 23


def assert_close(actual, expected, name=""):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, err_msg=name)


def under(prefix):
    return {
        name.removeprefix(prefix): array
        for name, array in REFERENCE.items()
        if name.startswith(prefix)
    }


def in_our_layout(theirs, residual):
    ours = {}
    for name, array in theirs.items():
        if found := re.fullmatch(r"layer0/(.*)", name):
            ours[f"encoder/layers/{found[1]}"] = np.stack([array, theirs[f"layer1/{found[1]}"]])
        elif found := re.fullmatch(r"embed/(\w+)/table", name):
            spare = UNREACHABLE + 1 - len(array) if found[1] == "hop" else 0
            ours[f"encoder/tokens/{found[1]}_table"] = np.pad(array, ((0, spare), (0, 0)))
    for part in "kernel", "bias":
        ours[f"feature/{part}"] = theirs[f"embed/feature/{part}"]
        ours[f"head/{part}"] = theirs[f"classifier/{part}"]
        if residual != "none":
            both = theirs[f"residual_hidden/{part}"], theirs[f"residual_logits/{part}"]
            ours[f"residual/{part}"] = np.concatenate(both, axis=-1)
    return ours | {f"encoder/tokens/norm/{p}": theirs[f"embed/norm/{p}"] for p in ("scale", "bias")}


def reference_graph():
    edges = sp.coo_array((np.ones(94), REFERENCE["edges"].T), shape=(NODES, NODES))
    others = np.setdiff1d(np.arange(NODES), REFERENCE["train"])
    return plain_graph(
        edges, REFERENCE["features"], REFERENCE["labels"], REFERENCE["train"], others
    )


def reference_task(residual, **runtime):
    sizes = {"hidden_size": 8, "mlp_size": 11, "dropout": 0, "attention_dropout": 0}
    config = Config().updated(
        {"model": sizes | {"residual": residual}, "train.epochs": 6, "runtime": runtime}
    )
    graph, nodes = reference_graph(), REFERENCE["context"]
    contexts = Contexts(nodes, REFERENCE["hops"], nodes >= 0, np.zeros(nodes.shape))
    roles = REFERENCE["roles"].astype(np.int32)
    feed = ContextFeed(graph, contexts, roles, config.model, Scaling())
    network = GraphBert(config.model, ROLES, CLASSES)
    (task,) = Classes(graph, config).problems(network, feed, config)
    return task, config, in_our_layout(under("params/"), residual)


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    monkeypatch.setattr(packing, "_DENSE_FROM", 2 if request.param == "sparse" else 0)


@pytest.mark.parametrize("residual", RESIDUALS)
def test_log_probabilities(residual):
    task, _, weights = reference_task(residual)
    (outputs,) = infer(task.network, task.feed, [weights], np.arange(NODES)[:, None])
    assert_close(log_softmax(outputs.logits[0], axis=1), REFERENCE[f"{residual}/log_probs"])


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.gpu
def test_gradients_and_adam_losses(residual, storage):
    task, config, weights = reference_task(residual)
    history = InMemory()
    Loop([task], config, lambda *_: weights).run(history)
    losses = [epoch["train_loss"] for epoch in history.history()]
    assert_close(losses, REFERENCE[f"{residual}/losses"])

    # After one step Adam's first moment is a tenth of the decayed gradient.
    layout = WeightLayout(task.blueprint.shapes)
    schedule = schedule_for(Epochs(task, config.train), layout, config)
    with schedule.on_devices():
        ((state, _),) = schedule.advance([schedule.step.start(0, weights)], 1, 6)
    gradient = layout.unpack(10 * state.optimiser["mu"] - 5e-4 * layout.pack(weights))
    expected = in_our_layout(under(f"{residual}/grads/"), residual)
    assert gradient.keys() == expected.keys()
    for name in expected:
        assert_close(gradient[name], expected[name], name)


def test_gradient_accumulation_takes_the_full_batch_step():
    task, config, weights = reference_task("graph_raw", micro_batch=5)
    history = InMemory()
    Loop([task], config, lambda *_: weights).run(history)
    assert_close(
        [epoch["train_loss"] for epoch in history.history()], REFERENCE["graph_raw/losses"]
    )


@pytest.mark.parametrize("residual", RESIDUALS)
def test_pytorch_baseline_of_the_benchmarks(residual):
    torch = pytest.importorskip("torch", reason="needs the benchmark extra")
    path = HERE.parents[1] / "benchmarks" / "peers" / "torch_graph_bert.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(baseline := importlib.util.module_from_spec(spec))

    model = baseline.GraphBert(
        baseline.Sizes(19, CLASSES, 8, 11, 2, 2, ROLES, 7, 13, 0, 0), residual
    )
    state = {}
    for name, array in under("params/").items():
        path = re.sub(r"layer(\d)", r"layers.\1", name.replace("/", "."))
        array = array.T if name.endswith("kernel") else array
        state[re.sub(r"(kernel|table|scale)$", "weight", path)] = torch.tensor(array)
    model.load_state_dict(state)
    arrays = (REFERENCE[name] for name in ("features", "labels", "context", "roles", "hops"))
    data = baseline.make_data(reference_graph().undirected, *arrays)

    everyone, train = torch.arange(NODES), torch.tensor(REFERENCE["train"])
    assert_close(model(data, everyone).detach(), REFERENCE[f"{residual}/log_probs"])
    losses, _ = baseline.train(model, data, [train, everyone, everyone], 6, 0.01)
    assert_close(losses, REFERENCE[f"{residual}/losses"])
