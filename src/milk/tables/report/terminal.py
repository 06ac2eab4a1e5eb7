"""The pieces of a screen. Users' text reaches Rich only as `Text`, so it is never taken for markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from milk.tables.wording import printable


def text(value: Any, style: str = "") -> Text:
    return Text(printable(value), style)


def grid(pairs: Iterable[tuple[str, str]]) -> Table:
    """Names, each with its value beside it."""
    listing = Table.grid(padding=(0, 2))
    listing.add_column(no_wrap=True)
    listing.add_column(overflow="fold")
    for name, value in pairs:
        listing.add_row(text(f" {name}", "dim"), text(value))
    return listing


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = 12) -> Table:
    """The first `most` rows, with every column but the first aligned to the right."""
    listing = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for position, name in enumerate(header):
        listing.add_column(text(name), justify="right" if position else "left", overflow="fold")
    for row in rows[:most]:
        listing.add_row(*map(text, row))
    if len(rows) > most:
        listing.caption = f" and {len(rows) - most} more, which the HTML report lists"
    return listing


def notes(sentences: Sequence[str], most: int = 10) -> list[RenderableType]:
    """A bulleted list, or nothing."""
    listing = Table.grid(padding=(0, 1))
    listing.add_column()
    listing.add_column(overflow="fold")
    for note in sentences[:most]:
        listing.add_row("-", text(note, "yellow" if note.startswith("Possible leak") else ""))
    if len(sentences) > most:
        listing.add_row("", f"and {len(sentences) - most:,} more, which the HTML report lists")
    return [text("Notes", "bold"), listing] if sentences else []
