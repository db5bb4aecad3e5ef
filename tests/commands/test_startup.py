"""What the commands set up in JAX. Most cases need a process of their own."""

import os
from unittest import mock

import jax
import pytest

from ncgt_jax import NcgtError
from ncgt_jax.commands import peers

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
SHOW_START = f"""
import os, sys
from ncgt_jax.commands import startup
def show(runtime, member=None):
    print(runtime.platform, os.environ.get("{PREALLOCATE}"))
    sys.exit()
startup.start_jax = show
"""


@pytest.mark.parametrize(
    ("arguments", "environment", "expected"),
    [
        ("predict --workdir={run} --output=out.csv --platform=cpu", {}, "cpu false"),
        ("cluster --workdir={run} --output=out.csv --platform=gpu", {}, "gpu false"),
        ("report --workdir={run} --platform=cpu", {}, "cpu false"),
        ("evaluate --workdir={run}", {PREALLOCATE: "true"}, "auto true"),
        ("train --config=cora_hybrid", {}, "auto None"),
    ],
)
def test_only_training_reserves_a_gpu(
    arguments, environment, expected, start, tiny_run, monkeypatch
):
    monkeypatch.delenv(PREALLOCATE, raising=False)
    words = [word.format(run=tiny_run) for word in arguments.split()]
    assert start(*words, before=SHOW_START, **environment).finish().stdout.strip() == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "train --config=cora_hybrid --config.runtime.platform=gpu",
        "evaluate --workdir={run} --platform=gpu",
        "predict --workdir={run} --output=out.csv --platform=gpu",
    ],
)
def test_a_missing_gpu_is_refused(start, tiny_run, tmp_path, arguments):
    words = [word.format(run=tiny_run) for word in arguments.split()]
    log = start(*words, cwd=tmp_path, JAX_PLATFORMS="cpu").finish(1).stderr
    assert "Traceback" not in log and log.splitlines()[-1].startswith("Error: A GPU was requested")
    assert not any(tmp_path.iterdir())


MULTIPLY = """
import os, sys, jax, jax.numpy as jnp
from ncgt_jax.config import RuntimeConfig
from ncgt_jax.commands.startup import start_jax
start_jax(RuntimeConfig(repeatable=sys.argv[1] == "True"))
square, ones = jax.jit(lambda x: x @ x), jnp.ones((3, 3))
print(square(ones).sum(), "HIGHEST" in square.lower(ones).as_text(), os.environ["XLA_FLAGS"])
"""


@pytest.mark.parametrize("repeatable", [False, True])
def test_the_repeatable_mode_is_asked_for_and_also_runs_on_a_cpu(repeatable, start):
    total, is_highest, *flags = start(None, repeatable, before=MULTIPLY).finish().stdout.split()
    assert (total, is_highest) == ("27.0", str(repeatable))
    for flag in (
        "--xla_gpu_exclude_nondeterministic_ops=true",
        "--xla_gpu_enable_scatter_determinism_expander=true",
        "--xla_gpu_autotune_level=0",
    ):
        assert (flag in flags) == repeatable
    assert set(os.environ["XLA_FLAGS"].split()) <= set(flags)


TWO_GPUS = """
import jax
jax.default_backend, jax.device_count = lambda: "gpu", lambda: 2
import sys
sys.path.append(".")
"""


def test_two_nccls_are_refused(start, tiny_run, tmp_path):
    for cuda, code in (12, 0), (13, 1):
        (folder := tmp_path / f"nvidia_nccl_cu{cuda}-2.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: nvidia-nccl-cu{cuda}\nVersion: 2.0\n")
        program = TWO_GPUS + "import ncgt_jax.commands.startup as s; s.start_jax()"
        log = start(None, before=program, cwd=tmp_path).finish(code).stderr
    assert "NcgtError: nvidia-nccl-cu12 and nvidia-nccl-cu13 are both installed" in log


@pytest.fixture
def joined_with(monkeypatch):
    """What JAX would be asked for. Nothing listens or connects."""

    def options(**environment):
        job = {"NCGT_COORDINATOR": "node1:7", "NCGT_NUM_PROCESSES": "2", "NCGT_PROCESS_ID": "0"}
        monkeypatch.setattr(os, "environ", job | environment)
        peers.join(peers.membership())
        return jax.distributed.initialize.call_args.kwargs

    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    monkeypatch.setattr(jax.config, "update", mock.Mock())
    return options


def test_the_coordinator_listens_only_where_it_is_told(joined_with):
    assert joined_with()["coordinator_bind_address"] == "node1:7"
    own = joined_with(JAX_COORDINATOR_BIND_ADDRESS="127.0.0.1:7")
    assert own["coordinator_bind_address"] == "127.0.0.1:7"


def test_how_long_a_job_may_be_suspended(joined_with):
    assert joined_with()["heartbeat_timeout_seconds"] == 100
    assert joined_with(NCGT_PEER_TIMEOUT="604800")["heartbeat_timeout_seconds"] == 604800
    with pytest.raises(NcgtError, match="NCGT_PEER_TIMEOUT must be"):
        joined_with(NCGT_PEER_TIMEOUT="1h")
