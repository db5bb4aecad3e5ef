"""How a command starts: it reads its graph, and sets up JAX for the whole process. Internal.

Of these settings, the library itself changes only the number of CPU devices.
"""

import importlib.util
import logging
import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncgt_jax.commands import peers
from ncgt_jax.config import Config, RuntimeConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.summary import describe
from ncgt_jax.machine import usable_cores
from ncgt_jax.progress import timed
from ncgt_jax.reading import load_graph
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.storage import cache_dir

if TYPE_CHECKING:
    from ncgt_jax.model import Model

_log = logging.getLogger(__name__)


def read_graph(config: Config) -> Graph:
    with timed("read"):
        graph = load_graph(config)
        _log.info("%s", "\n".join(describe(graph)))
    return graph


def start_jax(runtime: RuntimeConfig | None = None, member: peers.Membership | None = None) -> None:
    runtime = runtime or RuntimeConfig()
    with timed("import"):
        import jax

        from ncgt_jax.architectures.cores import use_cores
        from ncgt_jax.architectures.hardware import REPEATABLE_FLAGS, require_one_nccl

    if jax.__version_info__ < (0, 11) and not importlib.util.find_spec("jax_plugins"):
        # The lower level compiles sooner, for code as fast. It would also apply to an
        # accelerator, which comes as a plugin.
        _add_flags("--xla_backend_optimization_level=1 --xla_cpu_prefer_vector_width=512")
    if runtime.repeatable:
        jax.config.update("jax_default_matmul_precision", "highest")  # Not TF32, on a GPU.
        _add_flags(" ".join(REPEATABLE_FLAGS))
    if runtime.platform == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if use_cores(runtime.cpu_devices) >= usable_cores():
        # With a device on each core, splitting a loop only adds waits.
        _add_flags("--xla_disable_hlo_passes=cpu-parallel-task-assigner")
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        _discard_damaged_programs(cache_dir() / "jax")
    if member:
        peers.join(member)

    if runtime.platform == "gpu" and jax.default_backend() != "gpu":
        raise NcgtError(
            "A GPU was requested, and JAX sees none. Install the GPU build with "
            'pip install ".[cuda12]" or ".[cuda13]", or set the platform to auto or cpu.'
        )
    require_one_nccl()
    processes = f", in {member.processes} processes" if member else ""
    _log.info("Devices: %d × %s%s", jax.device_count(), jax.devices()[0].device_kind, processes)


def open_model(workdir: str, platform: str) -> "Model":
    # JAX would otherwise take three quarters of a GPU, even to label one node.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if RunFolder(workdir).manifest()["config"]["train"].get("learner") != "trees":
        start_jax(RuntimeConfig(platform=platform))
    from ncgt_jax.api import load

    return load(workdir)


def _add_flags(flags: str) -> None:
    """The user's own come later, and so win."""
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"


def _discard_damaged_programs(folder: Path) -> None:
    """JAX warns of a damaged entry and compiles afresh, but would never replace the entry."""
    show = warnings.showwarning

    def discard_or_show(message: Warning | str, *rest: Any, **named: Any) -> None:
        found = re.match(
            r"Error reading persistent compilation cache entry for '(\w+)'", str(message)
        )
        if not found:
            return show(message, *rest, **named)
        _log.warning("Rebuilding a damaged cache entry in %s.", folder)
        for path in folder.glob(f"{found[1]}-*"):
            path.unlink(missing_ok=True)

    warnings.showwarning = discard_or_show
