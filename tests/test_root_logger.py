import subprocess
import sys

PROGRAM = """
import logging, sys
import ncgt_jax
model = ncgt_jax.load(sys.argv[1])
model.predict()
assert not logging.root.handlers, logging.root.handlers
ncgt_jax.fit(model.graph, model.config, workdir="run")
assert not logging.root.handlers, logging.root.handlers
logging.basicConfig(level=logging.INFO, format="mine: %(message)s")
logging.info("heard")
"""


def test_the_caller_can_still_set_up_logging(tiny_run, tmp_path):
    command = [sys.executable, "-c", PROGRAM, tiny_run]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0 and "mine: heard" in result.stderr, result.stderr
