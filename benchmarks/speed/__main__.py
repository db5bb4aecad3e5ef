"""python -m benchmarks.speed PART..."""

import os

from benchmarks.parts import parser_for, run_parts

PARTS = (
    "commands", "databases", "database_scale", "links", "timed_links", "serving", "arxiv",
    "tenfold", "reading", "seeds", "start", "selection",
)  # fmt: skip
_SCRIPT = """also time this command line. {folder}, {target} and {kind} (classes, number or labels)
stand for the data set's. The first decimal number in its last line is taken as its test score"""

if __name__ == "__main__":
    parser = parser_for(__package__, PARTS)
    parser.add_argument("--gpu", action="store_true", help="run JAX and PyTorch on the GPU")
    commands = parser.add_argument_group("for commands")
    commands.add_argument("--script", action="append", default=[], help=_SCRIPT)
    commands.add_argument("--gcn", action="store_true", help="also time the tuned residual GCN")
    options = parser.parse_args()
    # With cuda named, a GPU that JAX cannot use is an error, and not a silent run on the CPU.
    on_gpu, on_cpu = (
        {"JAX_PLATFORMS": "cuda,cpu"},
        {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""},
    )
    os.environ.update(on_gpu if options.gpu else on_cpu)
    run_parts(__package__, options)
