"""How a model, a graph and a database are shown: as text, and as HTML in a notebook."""

import html


class Summarised:
    def _summary(self) -> list[str]:
        """A title, and then the facts. A line that starts with a space belongs to the one above."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n  ".join(self._summary())

    def _repr_html_(self) -> str:
        title, *facts = map(html.escape, self._summary())
        items = (
            f'<li style="margin-left: {1.5 * line.startswith(" ")}em">{line.strip()}</li>'
            for line in facts
        )
        return f"<div><strong>{title}</strong><ul>{''.join(items)}</ul></div>"


class Page(str):
    """The text of an HTML page. A notebook shows it in a frame, so that its styles stay its own."""

    def __repr__(self) -> str:
        return f"An HTML page of {len(self):,} characters. To write it, give `report` a path."

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 48em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self)}"></iframe>'
