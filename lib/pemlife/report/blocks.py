"""Headings, sentences, tables and figures, for a notebook or a page. Whatever they hold is shown as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DIGITS = 2
MOST_LISTED = 8
NOTEBOOK_PX = 560
PHONE_COLUMNS = 4  # a table with more shows each row as a card on a phone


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


@dataclass(frozen=True, repr=False)
class Picture:
    """A figure, and in `alt` what it shows, for a reader who cannot see it."""

    figure: "Figure"
    alt: str

    @cached_property
    def png(self) -> bytes:
        """The figure, drawn once."""
        from pemlife.plots import style  # an answer in words needs no matplotlib

        return style.png(self.figure, dpi=style.PAGE_DPI)

    def __repr__(self) -> str:
        return "<figure>"

    def _repr_png_(self) -> tuple[bytes, dict[str, str | int]]:
        return self.png, {"alt": self.alt, "width": NOTEBOOK_PX}


@dataclass(frozen=True, repr=False)
class Section:
    """Blocks and pictures that belong together. A notebook shows them one after another."""

    parts: Sequence[Block | Picture]

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.parts))

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(*self.parts)


def counted(count: int, noun: str) -> str:
    """Such as "1 start" or "1,200 starts"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str]) -> str:
    """Such as "a, b and c". A long list ends in how many more there are."""
    shown = list(items)
    if len(shown) > MOST_LISTED:
        shown = [*shown[: MOST_LISTED - 1], f"{len(shown) - MOST_LISTED + 1:,} more"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def element(tag: str, text: str) -> Block:
    return Block(f"<{tag}>{escape(text)}</{tag}>", text)


def heading(text: str, level: int = 2) -> Block:
    return element(f"h{level}", text)


def paragraph(*sentences: str) -> Block:
    return element("p", " ".join(sentences))


def bullets(sentences: Iterable[str]) -> Block:
    items = [element("li", sentence) for sentence in sentences]
    return Block(f"<ul>{''.join(item.html for item in items)}</ul>", "\n".join(item.text for item in items))


def box(said: Mapping[str, Sequence[str]]) -> Block:
    """The framed answer that opens a page: each key in bold, and then its sentences."""
    html = "".join(
        f"<p><strong>{escape(lead)}</strong> {escape(' '.join(sentences))}</p>"
        for lead, sentences in said.items()
    )
    text = "\n\n".join("\n  ".join([lead, *sentences]) for lead, sentences in said.items())
    return Block(f"<aside>{html}</aside>", text)


def table(frame: pd.DataFrame, caption: str, digits: int | Mapping[str, int] = DIGITS) -> Block:
    """A captioned table. `digits` is the decimals of all columns, or of those that it names.

    The index is shown unless it only numbers the rows. A missing value is an empty cell.
    """
    if frame.index.name or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    names = [_column_name(name) for name in frame.columns]
    decimals = [digits if isinstance(digits, int) else digits.get(name, DIGITS) for name in names]
    rows = [list(map(_shown, row, decimals)) for row in frame.itertuples(index=False, name=None)]
    sides = ["right" if pd.api.types.is_numeric_dtype(kind) else "left" for kind in frame.dtypes]
    text = pd.DataFrame(rows, columns=names).to_string(index=False) if rows else "(no rows)"
    return Block(_table_html(caption, names, sides, rows), f"{caption}\n{text}")


def _column_name(name: Any) -> str:
    levels = name if isinstance(name, tuple) else (name,)
    return ", ".join(str(level) for level in levels if level != "")


def _shown(value: Any, decimals: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:z,.{decimals}f}" if isinstance(value, float) else str(value)


def _table_html(caption: str, names: list[str], sides: list[str], rows: list[list[str]]) -> str:
    # Styles that must also hold in a notebook, which has no style sheet of ours, are inline.
    head = "".join(
        f'<th scope="col" style="text-align:{side}">{escape(name)}</th>'
        for name, side in zip(names, sides, strict=True)
    )
    body = ""
    for row in rows:
        cells = "".join(
            f'<td data-label="{escape(name)}" style="text-align:{side}">{escape(value)}</td>'
            for name, side, value in zip(names, sides, row, strict=True)
        )
        body += f"<tr>{cells}</tr>"
    kind = "wide" if len(names) > PHONE_COLUMNS else "narrow"
    return (
        f'<table class="{kind}">'
        f'<caption style="caption-side:top;text-align:left;font-weight:600">{escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )
