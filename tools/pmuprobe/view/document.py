"""The parts of a view. They hold plain text only, so nothing from a log can become markup."""
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MOST_LINES_IN_A_CELL = 3

Tone = Literal["plain", "good", "bad", "warn", "dim", "strong"]


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = "plain"


Cell = str | Span


@dataclass(frozen=True)
class Table:
    """Without headings, it is a list of labelled texts."""

    rows: Sequence[Sequence[Cell]]
    headings: Sequence[str] = ()


Block = Cell | Table


@dataclass(frozen=True)
class Section:
    """A section with no blocks is not drawn."""

    title: Cell
    blocks: Sequence[Block]


def span(cell: Cell) -> Span:
    return cell if isinstance(cell, Span) else Span(cell)


def table(rows: Sequence[Sequence[Cell]], headings: Sequence[str] = ()) -> list[Block]:
    """A table, or nothing if it has no rows."""
    return [Table(rows, headings)] if rows else []


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def shortened(lines: list[str], whole: str = "`show --all`") -> str:
    rest = len(lines) - MOST_LINES_IN_A_CELL
    if rest > 1:
        lines = [*lines[:MOST_LINES_IN_A_CELL], f"and {rest} more, which {whole} lists"]
    return "\n".join(lines)
