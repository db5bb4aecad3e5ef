"""What the commands share: flags, logging, and one clear line for an error. Internal."""

import contextlib
import gc
import logging
import os
import re
import signal
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from absl import flags

from ncgt_jax.commands import peers
from ncgt_jax.config import Config, load_config
from ncgt_jax.config.schema import SETTINGS, require_setting
from ncgt_jax.errors import Interrupted, NcgtError, did_you_mean
from ncgt_jax.graph.record import Graph
from ncgt_jax.machine import STOP_SIGNALS
from ncgt_jax.processes import stop_signals
from ncgt_jax.storage import file_digests

EXIT_RESUMABLE = 75  # EX_TEMPFAIL. The SLURM scripts requeue on it.
_OVERRIDE = "config."
_FIRST_SETTINGS = (  # What a first run on one's own tables may need, in the order of --help.
    "data.nodes",
    "data.edges",
    "data.database",
    "data.entity",
    "data.examples",
    "data.schema",
    "data.id_column",
    "data.label_column",
    "data.label_columns",
    "data.label_separator",
    "data.split_column",
    "data.text_columns",
    "data.exclude_columns",
    "forecast.events",
    "forecast.measure",
    "task.horizon",
    "task.kind",
    "train.seconds",
    "train.num_seeds",
)
_OUT_OF_MEMORY = re.compile(r"out.of.memory|RESOURCE_EXHAUSTED.*alloc", re.IGNORECASE)
_OUR_COLUMNS = {"known", "score", "embedding_0", "cluster"}  # Each output has one.
_RUN_PARTS = "run.json", "results.json", "data", "checkpoints"
_DEFINE: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_list,
    list: flags.DEFINE_multi_string,
}


class Command:
    """A command's flags are its own, so importing it defines nothing globally."""

    def __init__(self, about: str | None, *, joins_peers: bool = False) -> None:
        self._about, self._joins_peers = about, joins_peers
        self.member: peers.Membership | None = None
        self._required: list[str] = []
        self.flags = flags.FlagValues()
        self.flag("help", bool, "Show this help.")
        self.flag("verbose", bool, "Also log how long each phase takes.")

    def flag(self, name: str, kind: type, about: str, *, required: bool = False) -> None:
        _DEFINE[kind](name, None, about, flag_values=self.flags)
        self._required += [name] if required else []

    def config_flags(self, *, required: bool = True) -> None:
        about = "A config file, or a shipped one's name, such as auto."
        self.flag("config", str, about, required=required)
        for name, field in SETTINGS.items():
            choices = "|".join(field.metadata["choices"])
            choices = choices and f"[{choices}]"
            default = "" if field.default in ("", ()) else f"(default {field.default!r})"
            about = " ".join(filter(None, (field.metadata["about"], choices, default)))
            self.flag(_OVERRIDE + name, type(field.default), about)

    def run_flags(self, *, required: bool = True) -> None:
        """For commands that read a stored run, often on other hardware than it was trained on."""
        self.flag("workdir", str, "A run folder of train or pretrain.", required=required)
        field = SETTINGS["runtime.platform"]
        choices, about = field.metadata["choices"], field.metadata["about"]
        flags.DEFINE_enum("platform", "auto", choices, about, flag_values=self.flags)

    @property
    def config_name(self) -> str:
        return Path(self.flags.config).stem

    def overrides(self) -> dict[str, Any]:
        given = {name: self.flags[_OVERRIDE + name].value for name in SETTINGS}
        return {name: value for name, value in given.items() if value is not None}

    def config(self) -> Config:
        return load_config(self.flags.config).updated(self.overrides())

    def output(self, *endings: str) -> Path:
        """--output, checked before the work so that none is lost to a misspelt ending."""
        path = Path(self.flags.output).expanduser()
        if path.suffix.lower() not in endings:
            raise NcgtError(f"--output must end in {' or '.join(endings)}, not {path.name!r}.")
        for part in path.resolve(), *path.resolve().parents:
            if part.name in _RUN_PARTS and part.with_name("run.json").exists():
                raise NcgtError(f"--output={path} is a part of a run folder. Choose another.")
        return path

    def protect(self, graph: Graph, *others: str | None) -> None:
        """Refuses an --output that would replace one of the user's input files."""
        if not (output := Path(self.flags.output).expanduser()).is_file():
            return
        named = [each for each in graph.encoding.settings.values() if isinstance(each, str)]
        inputs = *graph.encoding.files, *file_digests(*named, *others)
        if file_digests(output)[0] in inputs or _has_columns_of(output, graph):
            raise NcgtError(f"--output={output} is one of the inputs. Choose another.")

    def require_config_or_workdir(self) -> None:
        if bool(self.flags.config) == bool(self.flags.workdir):
            raise NcgtError("Give either --config or --workdir.")
        if self.flags.workdir and self.overrides():
            raise NcgtError("A run's settings are fixed: --config.* flags go with --config.")

    def say(self, *lines: str) -> None:
        """The closing summary. Of several processes, only the one that logs says it."""
        if logging.getLogger("ncgt_jax").isEnabledFor(logging.INFO):
            print(*lines, sep="\n")

    def run(self, main: Callable[["Command"], None]) -> NoReturn:
        # Imports and tracing make millions of objects that live on; rescanning them is slow.
        gc.set_threshold(200_000, 50, 100)
        sys.unraisablehook = _report_dropped
        logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # Orbax's abandoned reads.
        try:
            self.member = peers.membership() if self._joins_peers else None
            for number in STOP_SIGNALS:
                signal.signal(number, self._stop)
            self._parse(sys.argv)
            level = logging.DEBUG if self.flags.verbose else logging.INFO
            _show_log(logging.WARNING if self.member and self.member.number else level)
            main(self)
        except Interrupted as error:
            _exit(EXIT_RESUMABLE, str(error))
        except (NcgtError, OSError) as error:
            _exit(1, f"Error: {error}")
        except MemoryError as error:
            _exit(1, f"Error: out of memory. {error}")
        except Exception as error:
            if stop_signals and not self.member:  # Compiled code made another error of ours.
                _exit(EXIT_RESUMABLE, str(Interrupted()))
            if not (fault := self._diagnosis(error)):
                raise
            cause = " ".join(str(error).split())
            _exit(1, f"Error: {fault} Cause: {cause}", wait_for_peers=False)
        gc.freeze()  # Spares the interpreter a last, useless collection.
        sys.exit(0)

    def _stop(self, number: int, _: object) -> None:
        """One of several processes goes on until all have agreed, or the rest would wait for it."""
        stop_signals.append(number)
        if not self.member:
            raise Interrupted

    def _diagnosis(self, error: Exception) -> str | None:
        """For the failures that are not bugs, which JAX tells apart only by their text."""
        if _OUT_OF_MEMORY.search(str(error)):
            remedy = "Set a small runtime.micro_batch, or runtime.seeds_per_device=1."
            if "platform" in self.flags:  # It reads a stored run, whose settings are fixed.
                remedy = "If that is a GPU, try --platform=cpu."
            return f"a device ran out of memory. {remedy}"
        return peers.diagnosis(error)

    def _parse(self, argv: list[str]) -> None:
        try:
            stray = self.flags(argv)[1:]
        except flags.UnrecognizedFlagError as error:
            if error.flagname.startswith(_OVERRIDE) and "config" in self.flags:
                require_setting(error.flagname.removeprefix(_OVERRIDE))
            hint = did_you_mean(f"--{error.flagname}", [f"--{name}" for name in self.flags])
            raise NcgtError(f"There is no flag --{error.flagname}.{hint}") from error
        except flags.Error as error:
            raise NcgtError(str(error)) from error
        if self.flags.help:
            print(self._help())
            sys.exit(0)
        if stray:
            name, equals, value = stray[0].partition("=")
            known = [flag for flag in (name, _OVERRIDE + name) if flag in self.flags]
            hint = (
                f"Did you mean '--{known[0]}{equals}{value}'?" if known else "Flags start with --."
            )
            raise NcgtError(f"Unexpected argument {stray[0]!r}. {hint}")
        for name in self._required:
            if not self.flags[name].value:
                raise NcgtError(f"--{name} is required. {self.flags[name].help}")

    def _help(self) -> str:
        own = [name for name in self.flags if not name.startswith(_OVERRIDE)]
        own.sort(key=lambda name: name in ("help", "verbose"))
        parts = [(self._about or "").strip(), self._listed("Flags:", own)]
        if "config" in self.flags:
            rest = [name for name in SETTINGS if name not in _FIRST_SETTINGS]
            for title, names in (
                ("Settings to start with. Each overrides the config file:", _FIRST_SETTINGS),
                ("All other settings. A default holds where the config file is silent:", rest),
            ):
                parts.append(self._listed(title, (_OVERRIDE + name for name in names)))
        return "\n\n".join(parts)

    def _listed(self, title: str, names: Iterable[str]) -> str:
        lines, indent = [title], " " * 34
        for name in names:
            flag = self.flags[name]
            start = f"  --{name}  ".ljust(len(indent))
            about, is_repeated, _ = flag.help.partition(";\n")  # absl's note on repeating follows.
            about += " May be repeated." if is_repeated else ""
            about += " A list, with commas." if isinstance(flag.parser, flags.ListParser) else ""
            lines += textwrap.wrap(about, 100, initial_indent=start, subsequent_indent=indent)
        return "\n".join(lines)


def _has_columns_of(path: Path, graph: Graph) -> bool:
    """A table that has changed since training, or was given as a data frame, shows only so."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        return False
    from ncgt_jax.tables.read import read_table

    with contextlib.suppress(NcgtError):
        found = set(read_table(path, "node", graph.encoding.config.encoding).columns)
        for table in graph.schema.nodes, graph.schema.edges:
            used = table.columns.keys() - set(table.named("left out"))
            is_like = len(used) > 1 and used <= found and not found & _OUR_COLUMNS
            if is_like or found == table.columns.keys():
                return True
    return False


def _show_log(level: int) -> None:
    log = logging.getLogger("ncgt_jax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(level)
    log.propagate = False


def _report_dropped(unraisable: Any) -> None:
    """Python drops what is raised in a finaliser, or in JAX's callback for garbage collection."""
    if isinstance(unraisable.exc_value, Interrupted):
        _exit(EXIT_RESUMABLE, str(unraisable.exc_value))
    # Orbax raises one failed read of a damaged checkpoint; each other would print a traceback.
    if "Event loop is closed" not in str(unraisable.exc_value):
        sys.__unraisablehook__(unraisable)


def _exit(code: int, message: str, *, wait_for_peers: bool = True) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    sys.stdout.flush()
    try:
        if wait_for_peers:
            peers.leave()
    finally:
        os._exit(code)  # A clean exit would wait for worker threads.
