"""Config files: Python files whose `get_config()` returns a dict of settings."""

import runpy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ncgt_jax.config.schema import Config, flatten
from ncgt_jax.errors import NcgtError, did_you_mean

GivenConfig: TypeAlias = Config | Mapping[str, Any] | str | Path
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries configs/ inside the package; in a checkout it lies beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(name: str | Path) -> Path:
    """The file at that path or, failing that, the shipped config of that name."""
    if Path(name).is_file():
        return Path(name)
    shipped = {
        path.relative_to(SHIPPED).with_suffix("").as_posix(): path for path in SHIPPED.rglob("*.py")
    }
    short = Path(name).as_posix().removeprefix("configs/").removesuffix(".py")
    if short not in shipped:
        hint = did_you_mean(short, shipped) or " The usual ones are auto, quick and links."
        raise NcgtError(f"There is no config file {str(name)!r}.{hint}")
    return shipped[short]


def call_config_file(path: Path, function: str, default: Any = None) -> Any:
    """Runs the file, and returns what its function of that name returns."""
    try:
        namespace = runpy.run_path(str(path))
        if function not in namespace and default is None:
            raise NcgtError(f"it defines no {function}()")
        return namespace[function]() if function in namespace else default
    except Exception as error:  # The file is the user's program, so anything can go wrong.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        kind = "" if isinstance(error, NcgtError) else f"{type(error).__name__}: "
        raise NcgtError(f"{path}{''.join(lines[-1:])}: {kind}{error}") from error


def config_for(given: GivenConfig, start: str = "auto") -> Config:
    """A dict changes the shipped config `start`, unless it is about another architecture."""
    if not isinstance(given, Mapping):
        return given if isinstance(given, Config) else load_config(given)
    settings = flatten(given)
    base = load_config("links" if settings.get("task.kind") == "links" else start)
    named = settings.get("model.architecture")
    fits = named == base.model.architecture if named else all(map(base.model.reads, settings))
    return (base if fits else Config()).updated(settings)


def load_config(name: str | Path) -> Config:
    """Read a config file, which is a Python file whose `get_config()` returns settings.

    Args:
        name: The file's path, or the name of a shipped config such as "auto", "quick" or "links".

    Returns:
        The config. Settings that the file does not name keep their defaults.

    Raises:
        NcgtError: If there is no such file, running it fails, or a setting is wrong.

    Example:
        >>> ncgt_jax.load_config("quick").train.learner
        'trees'
    """
    path = find_config(name)
    settings = call_config_file(path, "get_config")
    if isinstance(settings, Config):
        return settings
    if not isinstance(settings, Mapping):
        raise NcgtError(f"{path}: get_config() must return a dict, not {type(settings).__name__}.")
    try:
        return Config().updated(settings)
    except NcgtError as error:
        raise NcgtError(f"{path}: {error}") from error
