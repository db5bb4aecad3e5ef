"""What the commands set up in JAX. Each case needs a process of its own."""

import os
import subprocess
import sys

import pytest

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
SHOW_START = f"""
import os, runpy, sys
from ncgt_jax.commands import startup
def show(runtime, member=None):
    print(runtime.platform, os.environ.get("{PREALLOCATE}"))
    sys.exit()
startup.start_jax = show
runpy.run_module("ncgt_jax." + sys.argv.pop(1), run_name="__main__")
"""


def printed(program, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != PREALLOCATE}
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=inherited | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize(
    ("arguments", "environment", "expected"),
    [
        ("predict --workdir=run --output=out.csv --platform=cpu", {}, "cpu false"),
        ("cluster --workdir=run --output=out.csv --platform=gpu", {}, "gpu false"),
        ("report --workdir=run --platform=cpu", {}, "cpu false"),
        ("evaluate --workdir=run", {PREALLOCATE: "true"}, "auto true"),
        ("train --config=cora_hybrid", {}, "auto None"),
    ],
)
def test_only_training_reserves_a_gpu(arguments, environment, expected, tiny_run):
    arguments = [each.replace("=run", f"={tiny_run}") for each in arguments.split()]
    assert printed(SHOW_START, *arguments, **environment) == expected.split()


@pytest.mark.parametrize(
    "arguments",
    [
        "train --config=cora_hybrid --config.runtime.platform=gpu",
        "evaluate --workdir={run} --platform=gpu",
        "predict --workdir={run} --output=out.csv --platform=gpu",
    ],
)
def test_a_missing_gpu_is_refused(run_command, tiny_run, tmp_path, arguments):
    words = [word.format(run=tiny_run) for word in arguments.split()]
    result = run_command(*words, cwd=tmp_path, JAX_PLATFORMS="cpu")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Error: A GPU was requested")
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
def test_the_repeatable_mode_is_asked_for_and_also_runs_on_a_cpu(repeatable):
    total, is_highest, *flags = printed(MULTIPLY, str(repeatable))
    assert (total, is_highest) == ("27.0", str(repeatable))
    assert ("--xla_gpu_exclude_nondeterministic_ops=true" in flags) == repeatable
    assert set(os.environ["XLA_FLAGS"].split()) <= set(flags)
