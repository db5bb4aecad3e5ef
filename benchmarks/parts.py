"""What both entry points share: their command line, and tables in Markdown.

A part is a module with a function `run(options)`. Its docstring's first line is its help.
"""

import argparse
import importlib
import sys
from collections.abc import Collection, Sequence
from types import ModuleType
from typing import Any, TypeAlias

Options: TypeAlias = argparse.Namespace


def parser_for(package: str, parts: Sequence[str]) -> argparse.ArgumentParser:
    lines = (f"  {name:<16}{_part(package, name).__doc__.splitlines()[0]}" for name in parts)
    parser = argparse.ArgumentParser(
        f"python -m {package}",
        description="\n".join([sys.modules[package].__doc__, "", "parts:", *lines]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=parts, metavar="PART", help="see above")
    parser.add_argument("--sets", type=names, help="only these data sets, with commas between")
    parser.add_argument("--tiny", action="store_true", help="only show that a part works")
    return parser


def run_parts(package: str, options: Options) -> None:
    for name in options.parts:
        _part(package, name).run(options)


def _part(package: str, name: str) -> ModuleType:
    return importlib.import_module(f"{package}.{name}")


def names(text: str) -> list[str]:
    return text.split(",")


def chosen(given: Sequence[str] | None, known: Collection[str]) -> list[str]:
    """The names that a flag gave, or all the known ones."""
    if unknown := [name for name in given or () if name not in known]:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    return list(given or known)


def caps(options: Options) -> dict[str, int]:
    """The settings that cut training short under --tiny."""
    tiny = {"train.budget": 0, "train.epochs": 1, "train.max_steps": 2, "train.min_epoch_steps": 1}
    return tiny if options.tiny else {}


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    print(f"\n### {title}\n")
    for line in header, ["---"] * len(header), *rows:
        print(f"| {' | '.join(map(str, line))} |", flush=True)
