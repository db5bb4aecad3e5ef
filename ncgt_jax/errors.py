"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable


class NcgtError(Exception):
    """A problem with the input, the settings or a stored run. Commands print it in one line.

    Example:
        >>> try:
        ...     ncgt_jax.load_config("quik")
        ... except ncgt_jax.NcgtError as error:
        ...     print(error)
        There is no config file 'quik'. Did you mean 'quick'?
    """


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the closest choice, to append to a message; empty if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


class Interrupted(BaseException):
    """A signal stopped the job. It can arise anywhere, so `except Exception` must not catch it."""

    def __init__(self, text: str = "Stopped by a signal. Run the same command to resume.") -> None:
        super().__init__(text)
