"""The library in a process that its caller has put in 64-bit mode, or forked."""

import jax
import pytest
from synthetic import TRANSFORMER_SETTINGS

from ncgt_jax import fit, load


@pytest.mark.parametrize("settings", [{}, TRANSFORMER_SETTINGS], ids=["graph_bert", "transformer"])
def test_64_bit_mode_changes_no_result(settings, tiny_graph, tiny_config, tmp_path):
    def outcome(name):
        fit(tiny_graph, tiny_config.updated(settings), workdir=tmp_path / name)
        model = load(tmp_path / name)
        return model.history, model.evaluate(), model.predict(embeddings=True).to_csv()

    jax.config.update("jax_enable_x64", True)
    try:
        wide = outcome("wide")
        assert jax.numpy.zeros(1).dtype == "float64"
    finally:
        jax.config.update("jax_enable_x64", False)
    assert wide == outcome("usual")


FORK = """
import multiprocessing, sys, ncgt_jax
run = sys.argv[1]
network = ncgt_jax.load(run)
network.predict()
config = network.config.updated({"train.learner": "trees", "trees.rounds": 2})
trees = ncgt_jax.fit(network.graph, config)

def attempt(work):
    try:
        work()
    except ncgt_jax.NcgtError as error:
        print(error, flush=True)

for work in (
    network.predict,
    lambda: ncgt_jax.load(run),
    lambda: network.save("copy"),
    lambda: ncgt_jax.fit(network.graph, network.config),
    trees.predict,
    lambda: ncgt_jax.fit(network.graph, config),
):
    worker = multiprocessing.get_context("fork").Process(target=attempt, args=[work])
    worker.start()
    worker.join(60)
    worker.kill()
"""


def test_a_forked_worker_is_told_to_use_spawn(start, tiny_run):
    result = start(None, tiny_run, before=FORK).finish()
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["JAX"] * 4 + ["LightGBM"] * 2, result.stderr
    assert all("spawn" in line for line in lines)
