"""Finds the log's own lines in a capture that has other text around and in front of them."""
import re
from dataclasses import dataclass

HEADER = "TAP version 13"
BAIL_OUT = "Bail out!"
END = "# end "

_LINE_STARTS = ("# ", "ok ", "not ok ", "1..", BAIL_OUT)
_LINE_BEHIND_PREFIX = re.compile(
    r"# [a-z_]{1,32} [a-z0-9_.]{1,64}=|(?:not )?ok [0-9]{1,9} [a-z0-9_]|1\.\.[0-9]{1,9}$|Bail out!")
_OUR_RECORD = re.compile(r"# (?:meta format|(?:begin|data) check|end pass)=")
_ANY_RESULT = re.compile(r"\bok [0-9]")


@dataclass(frozen=True)
class Extract:
    lines: list[str]
    boots: int
    headless_boot_follows: bool


def _is_foreign(lines: list[str]) -> bool:
    """Whether this is the TAP of another test suite in the same CI job."""
    return not any(map(_OUR_RECORD.search, lines)) and any(map(_ANY_RESULT.search, lines))


def strip_prefix(line: str, header_column: int = 0) -> str | None:
    """The log's part of a line, or None for a line that someone else wrote."""
    if not header_column and line.startswith(_LINE_STARTS):
        return line
    if match := _LINE_BEHIND_PREFIX.search(line):
        return line[match.start():]
    for column in (header_column, 0):
        if line.startswith("# ", column):
            return line[column:]
    return None


def last_boot(text: str) -> Extract | None:
    """The last boot's lines from its header to `# end`, or None if there is no header."""
    lines = [line.rstrip() for line in text.split("\n")]
    starts = [number for number, line in enumerate(lines) if line.endswith(HEADER)]
    boots = [(start, stop) for start, stop in zip(starts, starts[1:] + [len(lines)])
             if not _is_foreign(lines[start:stop])]
    if not boots:
        return None
    start, stop = boots[-1]
    column = len(lines[start]) - len(HEADER)
    own = [HEADER]
    rest = iter(lines[start + 1:stop])
    for line in rest:
        if stripped := strip_prefix(line, column):
            own.append(stripped)
            if stripped.startswith(END):
                break
    return Extract(own, len(boots), any(map(_OUR_RECORD.search, rest)))
