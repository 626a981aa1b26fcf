"""Lays a table out in lines of text, and breaks no word that a line can hold."""
from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

GAP = 2


def _longest_word(cell: Text, line: int) -> int:
    """A word that is longer than the line has to be broken anyway, so it does not count."""
    return max((size for size in map(cell_len, cell.plain.split()) if size <= line), default=0)


def _widths(rows: list[list[Text]], line: int) -> list[int]:
    """The widest column gives way first, but one that would break a word gives way last."""
    columns = list(zip(*rows))
    widths = [min(max(cell_len(part) for cell in column for part in cell.plain.split("\n")), line)
              for column in columns]
    words = [max(_longest_word(cell, line) for cell in column) for column in columns]
    while sum(widths) + GAP * (len(widths) - 1) > line and max(widths) > 1:
        widths[max(range(len(widths)), key=lambda at: (widths[at] > words[at], widths[at]))] -= 1
    return [max(width, 1) for width in widths]


def _side_by_side(console: Console, cells: list[Text], widths: list[int]) -> Iterator[Text]:
    wrapped = [cell.wrap(console, width) for cell, width in zip(cells, widths)]
    for parts in zip_longest(*wrapped, fillvalue=Text()):
        text = Text()
        for part, width in zip(parts, widths):
            text += part + " " * (width + GAP - part.cell_len)
        text.rstrip()
        yield text


def _one_below_another(console: Console, cells: list[Text], headings: list[Text],
                       line: int) -> Iterator[Text]:
    for place, (heading, cell) in enumerate(zip_longest(headings, cells, fillvalue=Text())):
        if cell:
            text = Text.assemble(heading, ": ", cell) if heading else cell
            indent = GAP if place and _longest_word(text, line) <= line - GAP else 0
            yield from (Text(" " * indent) + part for part in text.wrap(console, line - indent))


def lay_out(console: Console, headings: list[Text], rows: list[list[Text]],
            line: int) -> Iterator[Text]:
    """A row's name that is too wide for its column gets a line of its own. If any other cell is too
    wide, each cell of that row does."""
    widths = _widths([headings, *rows] if headings else rows, line)

    def too_wide(cells: list[Text]) -> list[bool]:
        return [_longest_word(cell, line) > width for cell, width in zip(cells, widths)]

    has_columns = not any(too_wide(headings))
    if has_columns:
        yield from _side_by_side(console, headings, widths)
    for row in rows:
        name_is_wide, *others = too_wide(row)
        if any(others) or not has_columns:
            yield from _one_below_another(console, row, headings, line)
        elif name_is_wide:
            yield from row[0].wrap(console, line)
            yield from _side_by_side(console, [Text(), *row[1:]], widths)
        else:
            yield from _side_by_side(console, row, widths)
