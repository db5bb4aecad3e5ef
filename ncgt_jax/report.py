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
    from ncgt_jax.analysis.report.gather import graph_report, run_report
    from ncgt_jax.analysis.report.page import write_page

    if flags.workdir:
        model = open_model(flags.workdir, flags.platform)
        report = run_report(model._run, model._findings())
    else:
        config = command.config()
        report = graph_report(read_graph(config), config, command.config_name)
    write_page(output, report)
    command.say(f"Wrote {output}")


if __name__ == "__main__":
    report = Command(__doc__)
    report.config_flags(required=False)
    report.run_flags(required=False)
    report.flag(
        "output", str, "The file to write; by default report.html, in the run folder if any."
    )
    report.run(main)
