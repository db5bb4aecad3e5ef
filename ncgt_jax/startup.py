"""JAX's process-wide settings. Only commands call this; the library leaves them alone. Internal."""

import logging
import os

from ncgt_jax.config import DataConfig, RuntimeConfig
from ncgt_jax.data import describe, load_graph
from ncgt_jax.graph import Graph
from ncgt_jax.machine import usable_cores
from ncgt_jax.progress import timed
from ncgt_jax.storage import cache_dir

_log = logging.getLogger(__name__)
_MOST_CPU_DEVICES = 16  # By default. Beyond it, shards of the papers' batches are a few nodes.


def read_graph(config: DataConfig) -> Graph:
    with timed("read"):
        graph = load_graph(config)
        _log.info("%s", "\n".join(describe(graph)))
    return graph


def start_jax(runtime: RuntimeConfig | None = None) -> None:
    runtime = runtime or RuntimeConfig()
    with timed("import"):
        import jax

    if jax.__version_info__ < (0, 11):
        # The older CPU code generator compiles in two thirds of the time, to code as fast.
        os.environ["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {os.environ.get('XLA_FLAGS', '')}"
    if runtime.platform == "cpu":
        jax.config.update("jax_platforms", "cpu")
    is_chosen = jax.config.jax_num_cpu_devices > 0 or "device_count" in os.environ.get(
        "XLA_FLAGS", ""
    )
    if runtime.devices or not is_chosen:
        jax.config.update(
            "jax_num_cpu_devices", runtime.devices or min(usable_cores(), _MOST_CPU_DEVICES)
        )
    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    _log.info("Devices: %d × %s", jax.device_count(), jax.devices()[0].device_kind)
