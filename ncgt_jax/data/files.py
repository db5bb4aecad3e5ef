"""Opening the files that users name."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ncgt_jax.errors import NcgtError, did_you_mean


def existing_file(name: str | os.PathLike) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise NcgtError(f"{path} is a folder, where a file is needed.")
    if not path.exists():
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        raise NcgtError(f"There is no file {path}." + did_you_mean(path.name, siblings))
    return path


@contextlib.contextmanager
def reading(what: object, form: str) -> Iterator[None]:
    """Reports a parser's failure as a fault of its input. Parsers raise errors of every type."""
    try:
        yield
    except (NcgtError, MemoryError):
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise NcgtError(f"{what} cannot be read as {form}: {cause}.") from error
