"""Undoes the wrapping of long lines by a terminal or a mail program.

`own` are the numbers of the capture's lines in which the log's records begin.
"""
from collections.abc import Iterator

from .lines import classify

# A margin is assumed if this many lines that begin differently end in the same column.
LINES_AT_A_MARGIN = 3
TELLING_LENGTH = 24
# The log's last line may have been wrapped onto this many more.
LAST_LINES = 2


def _width(capture: list[str], own: list[int]) -> int:
    return max((len(capture[number].rstrip()) for number in own), default=0)


def margin(capture: list[str], own: list[int]) -> int | None:
    """The column at which lines were wrapped or cut off, if they were."""
    width = _width(capture, own)
    longest = {line.text[:TELLING_LENGTH] for number in own
               if len(capture[number].rstrip()) == width and (line := classify(capture[number]))}
    return width if len(longest) >= LINES_AT_A_MARGIN else None


def rejoined(capture: list[str], own: list[int], first: int) -> Iterator[list[str]]:
    """Yields the boot's lines rejoined in two ways: as if wrapped at a column, and as if wrapped
    between words."""
    if not own:
        return
    width = _width(capture, own)
    at_column: list[list[str]] = []
    between_words: list[list[str]] = []
    previous = ""
    for line in capture[first:own[-1] + 1 + LAST_LINES]:
        found = classify(line)
        goes_on = bool(at_column and line.strip() and (not found or found.sort == "remark"))
        # A space at the margin is often lost.
        if goes_on and len(previous) >= width - 1:
            at_column[-1][-1] = at_column[-1][-1].ljust(width)
            at_column[-1].append(line)
        else:
            at_column.append([line])
        if goes_on:
            between_words[-1].append(line.lstrip("> ").rstrip())
        elif line.strip():
            between_words.append([line.rstrip()])
        previous = line
    yield ["".join(parts) for parts in at_column]
    yield [" ".join(parts) for parts in between_words]
