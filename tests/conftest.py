import gc
import importlib.metadata
import importlib.util
import inspect
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from jaxtyping import install_import_hook

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

# Workers of one test run inherit this folder, so each program is compiled once.
if "NCGT_TEST_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="ncgt-tests-")
    os.environ["NCGT_TEST_CACHE"] = _cache.name
os.environ["NCGT_CACHE_DIR"] = os.environ["NCGT_TEST_CACHE"]
os.environ["NCGT_DATA_DIR"] = str(Path(os.environ["NCGT_TEST_CACHE"], "data"))
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
os.environ["JAX_PLATFORMS"] = os.environ.get("JAX_PLATFORMS", "cpu")
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["JAX_NUM_CPU_DEVICES"] = "1"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
# Tests spend their time compiling, not running. They need no names or stacks for a profiler.
os.environ["FLAX_PROFILE"] = "false"
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
if importlib.metadata.version("jaxlib").startswith("0.10."):  # Its older emitters compile sooner.
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
    os.environ["XLA_FLAGS"] += " --xla_cpu_parallel_codegen_split_count=1"
if os.environ["JAX_PLATFORMS"] != "cpu":
    # Runs must repeat exactly, and several workers share one GPU.
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    os.environ["XLA_FLAGS"] = (
        "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0"
        " --xla_gpu_enable_scatter_determinism_expander=true"
    )
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
gc.set_threshold(200_000, 50, 100)  # As in the commands: tracing makes millions of objects.
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

SHAPE_CHECKED = "architectures", "describe", "tasks", "training"
SHAPE_CHECKED += tuple(f"links.{name}" for name in ("describer", "likeness", "network", "task"))
install_import_hook([f"ncgt_jax.{name}" for name in SHAPE_CHECKED], "shape_checks.checked")


def pytest_configure():
    from ncgt_jax.selector import kernels

    # numba compiles a function itself, and cannot go through the wrapper that checks shapes.
    compile_kernel = kernels.kernel
    kernels.kernel = lambda function: compile_kernel(inspect.unwrap(function))


settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection():
    """Sets JAX up as commands do, before an array made at a test module's import starts it."""
    from ncgt_jax.commands.startup import start_jax

    start_jax()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        give_up = pytest.fail if os.environ.get("NCGT_REQUIRE_SHARED") else pytest.skip
        give_up("needs the reference files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def text_model():
    """A real Sentence-BERT model's name, if it has been downloaded. .ci/run sees to that."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    give_up = pytest.fail if os.environ.get("NCGT_REQUIRE_TEXT_MODEL") else pytest.skip
    if not importlib.util.find_spec("sentence_transformers"):
        give_up("needs sentence-transformers: pip install '.[text]'")
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str):
        give_up(f"needs a downloaded model: hf download {name}")
    return name


@pytest.fixture(scope="session")
def run_command(tmp_path_factory):
    """With an `environment`, in a new interpreter; otherwise in a fork, which is faster."""
    from launcher import Started

    def run(name, *arguments, cwd=None, **environment):
        if not environment:
            forked = Started(
                tmp_path_factory.mktemp("run"), name, *arguments, cwd=cwd or Path.cwd()
            )
            forked.process.join(600)
            code = forked.process.exitcode
            return subprocess.CompletedProcess(arguments, code, forked.stdout, forked.stderr)
        return subprocess.run(
            [sys.executable, "-m", f"ncgt_jax.{name}", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | environment,
            timeout=600,
        )

    return run


@pytest.fixture
def start(tmp_path_factory):
    """Starts a command, and does not wait for it. See `launcher.Started`."""
    from launcher import Started

    started = []

    def start_one(*arguments, **named):
        started.append(Started(tmp_path_factory.mktemp("process"), *arguments, **named))
        return started[-1]

    yield start_one
    for each in started:
        each.process.kill()
        each.process.join()


@pytest.fixture(scope="session")
def tiny_files(tmp_path_factory):
    """The folder of the synthetic graph's nodes.csv and edges.csv, and of tiny.py, its config."""
    import synthetic

    return synthetic.write_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_config(tiny_files):
    from ncgt_jax import load_config

    return load_config(tiny_files / "tiny.py")


@pytest.fixture(scope="session")
def tiny_graph(tiny_config):
    from ncgt_jax import load_graph

    return load_graph(tiny_config.data)


@pytest.fixture(scope="session")
def tiny_run(tiny_graph, tiny_config, tmp_path_factory):
    """A finished run of two seeds. Tests that change it take a copy."""
    from ncgt_jax import fit

    workdir = tmp_path_factory.mktemp("runs") / "tiny"
    fit(tiny_graph, tiny_config, workdir=workdir)
    return workdir
