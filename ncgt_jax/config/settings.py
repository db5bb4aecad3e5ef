"""Declaring a setting, and checking a value against its declaration."""

import dataclasses
import math
import numbers
import os
from collections.abc import Mapping
from typing import Any

from ncgt_jax.errors import NcgtError, did_you_mean


def setting(
    default: Any,
    about: str,
    *,
    choices: tuple[str, ...] = (),
    least: float | None = None,
    most: float | None = None,
) -> Any:
    """A dataclass field with help text and limits. Its type is the type of its default."""
    limits = {"about": about, "choices": choices, "least": least, "most": most}
    return dataclasses.field(default=default, metadata=limits)


class Section:
    """Base of the frozen dataclasses of settings: checks every field on construction."""

    def __post_init__(self) -> None:
        section = type(self).__name__.removesuffix("Config").lower()
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            name = f"{section}.{field.name}"
            value = _typed(name, getattr(self, field.name), field.default)
            _check_limits(name, value, field.metadata)
            object.__setattr__(self, field.name, value)
        self.check_together()

    def check_together(self) -> None:
        """Refuses combinations of values that are each valid alone."""


def parse_value(name: str, text: str, default: Any) -> Any:
    """A value as `--grid` and `train.alternatives` spell it. A list is `a+b`, or `none`."""
    try:
        match default:
            case bool():
                return {"true": True, "false": False}[text.lower()]
            case tuple():
                return () if text == "none" else tuple(text.split("+"))
        return type(default)(text)
    except (KeyError, ValueError) as error:
        kind = type(default).__name__
        raise NcgtError(f"{name} takes values of type {kind}, not {text!r}.") from error


def _typed(name: str, value: Any, default: Any) -> Any:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    match default:
        case bool():
            if isinstance(value, bool):
                return value
            expected = "True or False"
        case int():
            if is_number and isinstance(value, numbers.Integral):
                return int(value)
            expected = "a whole number"
        case float():
            if is_number and math.isfinite(value):
                return float(value)
            expected = "a finite number"
        case str():
            if isinstance(value, str | os.PathLike):
                return os.fspath(value)
            expected = "text"
        case _:
            items = (value,) if isinstance(value, str) else value
            if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
                return tuple(items)
            expected = "a list of names"
    raise NcgtError(f"{name} must be {expected}, not {value!r}.")


def _check_limits(name: str, value: Any, limits: Mapping[str, Any]) -> None:
    choices, least, most = limits["choices"], limits["least"], limits["most"]
    for item in value if isinstance(value, tuple) else (value,):
        if choices and item not in choices:
            raise NcgtError(
                f"{name} cannot be {item!r}: choose from {', '.join(choices)}."
                + did_you_mean(item, choices)
            )
    if least is not None and value < least:
        raise NcgtError(f"{name} must be at least {least}, not {value}.")
    if most is not None and value > most:
        raise NcgtError(f"{name} must be at most {most}, not {value}.")
