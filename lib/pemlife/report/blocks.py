"""Headings, sentences and tables that a notebook shows. Whatever they hold is shown as text."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True, repr=False)
class Block:
    """The same content as HTML and as plain text. Blocks join with `+`."""

    html: str
    text: str

    def __add__(self, other: "Block") -> "Block":
        return Block(self.html + other.html, f"{self.text}\n\n{other.text}")

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # Without these classes, JupyterLab typesets what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.html}</div>'


def element(tag: str, text: str) -> Block:
    return Block(f"<{tag}>{escape(text)}</{tag}>", text)


def bullets(sentences: Iterable[str]) -> Block:
    items = [element("li", sentence) for sentence in sentences]
    return Block(f"<ul>{''.join(item.html for item in items)}</ul>", "\n".join(item.text for item in items))


def table(frame: pd.DataFrame, digits: int = 2) -> Block:
    shown = frame.map(
        lambda value: f"{value:z,.{digits}f}" if isinstance(value, float) else value, na_action="ignore"
    )
    return Block(shown.to_html(index=False, border=0, na_rep=""), shown.to_string(index=False, na_rep=""))
