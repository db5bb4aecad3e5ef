"""The text of one of `train.alternatives`: `[NAME: SENTENCE |] setting=value setting=value`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

AS_GIVEN = "the config without changes"


class Variant(NamedTuple):
    name: str = ""
    about: str = ""
    changes: str = ""

    @classmethod
    def parse(cls, text: str) -> "Variant":
        title, _, changes = text.rpartition("|")
        name, _, about = title.partition(":")
        return cls(*(" ".join(part.split()) for part in (name, about, changes)))

    def __str__(self) -> str:
        title = f"{self.name}: {self.about} | " if self.name else ""
        return f"{title}{self.changes}".strip()

    @property
    def shown(self) -> str:
        return f"{self.name}. {self.about}".strip() if self.name else self.changes or AS_GIVEN

    @property
    def settings(self) -> dict[str, str]:
        return {part.partition("=")[0]: part.partition("=")[2] for part in self.changes.split()}

    def holding(self, given: Mapping[str, Any]) -> "Variant":
        """Without changes to the given settings. Naming an architecture removes the others.

        One without layers counts as another.
        """
        own = self.settings.get("model.architecture")
        is_other = own and given.get("model.architecture", own) != own
        if is_other or ("model.architecture" in given and self.settings.get("model.layers") == "0"):
            return Variant()
        kept = (part for part in self.changes.split() if part.partition("=")[0] not in given)
        return self._replace(changes=" ".join(kept))
