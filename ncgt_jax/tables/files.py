"""Opening the files that users name."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from ncgt_jax.errors import NcgtError, did_you_mean

COMPRESSED = ".gz", ".bz2", ".zst", ".lz4"  # Arrow unpacks these by their ending.
SAVE_AGAIN = "Save it again, whole and in that form."


def existing_file(name: str | os.PathLike) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise NcgtError(f"{path} is a folder, where a file is needed.")
    if not path.exists():
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        raise NcgtError(f"There is no file {path}." + did_you_mean(path.name, siblings))
    return path


@contextlib.contextmanager
def reading(what: object, form: str, advice: str = "") -> Iterator[None]:
    """Reports a parser's failure as a fault of its input. Parsers raise errors of every type."""
    try:
        yield
    except (NcgtError, MemoryError):
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise NcgtError(f"{what} cannot be read as {form}: {cause}. {advice}".rstrip()) from error


def ending(path: Path) -> str:
    """In lower case, and that of the file inside if it is compressed."""
    inner = path.with_suffix("") if path.suffix in COMPRESSED else path
    return inner.suffix.lower()


def require_extra(module: str, needed_by: object) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NcgtError(
            f"Reading {needed_by} needs {module}: pip install '.[formats]' in a clone."
        ) from error
