"""Real processes that skip the slow imports: each is forked from a server that has made them."""

import atexit
import multiprocessing
import os
import runpy
import sys
import time

CONTEXT = multiprocessing.get_context("forkserver")
_OURS = "api", "learners.train", "commands.cli", "commands.cells", "analysis.heat_map"
# Not LightGBM, which refuses to work after a fork.
CONTEXT.set_forkserver_preload(
    ["pytest", "jraph", "orbax.checkpoint.v1", *(f"ncgt_jax.{name}" for name in _OURS)]
)


class Started:
    """Runs the program `before`, and then the command, if any, in `folder` unless given a `cwd`."""

    def __init__(self, folder, command, *arguments, before="", cwd=None, **environment):
        self._files = folder / "stdout", folder / "stderr"
        for path in self._files:
            path.touch()
        given = command, list(map(str, arguments)), before, cwd or folder, os.environ | environment
        self.process = CONTEXT.Process(target=_run, args=(self._files, *given))
        self.process.start()

    @property
    def stdout(self):
        return self._files[0].read_text()

    @property
    def stderr(self):
        return self._files[1].read_text()

    def wait_until(self, condition):
        while not condition():
            assert self.process.is_alive(), self.stderr
            time.sleep(0.005)

    def send(self, signal):
        os.kill(self.process.pid, signal)

    def finish(self, *codes):
        self.process.join(300)
        assert self.process.exitcode in (codes or [0]), self.stderr
        return self


def _run(files, command, arguments, before, cwd, environment):
    import jax

    for number, path in enumerate(files, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    jax.config.update("jax_platforms", environment["JAX_PLATFORMS"])  # JAX read the server's.
    sys.argv[1:] = arguments
    try:
        exec(before, {})
        if command:
            runpy.run_module(f"ncgt_jax.{command}", run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing skips them, and JAX leaves its peers in one.
