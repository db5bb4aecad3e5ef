"""Writes docs/settings.md from the settings' declarations."""

import dataclasses
import itertools
from pathlib import Path

from ncgt_jax.config.schema import SETTINGS
from ncgt_jax.storage import write_text

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings.md"
OPENING = """# Settings

A config is a Python file whose `get_config()` returns a dict, such as `{"context": {"k": 7}}`.
A flag overrides it: `--config.context.k=10`, with lists separated by commas. A shipped config is
also found by its name, as in `--config=cora_hybrid`. The defaults below hold where it is silent.
[Data](data.md) and [the schema](schema.md) explain the `data` settings.
`runtime` settings change results by rounding at most, and may differ when a run resumes.
[Method](method.md#beyond-the-papers) explains the settings that go beyond the papers.

`scripts/settings_page.py` writes this page.
"""


def row(field: dataclasses.Field) -> str:
    about, choices, least, most = field.metadata.values()
    limits = (
        "" if least is None else f"{least:,} or more" if most is None else f"{least:,} to {most:,}"
    )
    default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    meaning = about.replace("*", "×")
    values = ", ".join(filter(None, choices)) or limits
    return f"| `{field.name}` | {default} | {values} | {meaning} |\n"


def page() -> str:
    parts = [OPENING]
    for section, names in itertools.groupby(SETTINGS, lambda name: name.split(".")[0]):
        parts.append(
            f"\n## {section}\n\n| setting | default | values | meaning |\n|---|---|---|---|\n"
        )
        parts += [row(SETTINGS[name]) for name in names]
    return "".join(parts)


if __name__ == "__main__":
    write_text(PAGE, page())
