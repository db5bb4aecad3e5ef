"""Writes one HTML file on a run, or, given --config, on a graph and its contexts, untrained.

python -m ncgt_jax.report --workdir=runs/NAME
python -m ncgt_jax.report --config=configs/cora_hybrid.py --output=contexts.html
"""

from pathlib import Path

from ncgt_jax.commands.cli import Command
from ncgt_jax.commands.startup import open_model, read_graph


def main(command: Command) -> None:
    flags = command.flags
    command.require_config_or_workdir()
    default = Path(flags.workdir or "").expanduser() / "report.html"
    output = command.output(".html", ".htm") if flags.output else default
    if flags.workdir:
        open_model(flags.workdir, flags.platform).report(output)
    else:
        from ncgt_jax.analysis.report.gather import graph_report
        from ncgt_jax.analysis.report.page import write_page

        config = command.config()
        write_page(output, graph_report(read_graph(config), config, command.config_name))
    command.say(f"Wrote {output}")


if __name__ == "__main__":
    report = Command(__doc__)
    report.config_flags(required=False)
    report.run_flags(required=False)
    report.flag(
        "output", str, "The file to write; by default report.html, in the run folder if any."
    )
    report.run(main)
