"""Tells which lines of a capture may be the log's, and takes off what stands in front of them."""
import re
from typing import Literal, NamedTuple

HEADER = "TAP version 13"
BAIL_OUT = "Bail out!"
META, BEGIN, END = "# meta format=", "# begin check=", "# end pass="

# No other program prints an "own" record. For every other sort, only the context can tell.
Sort = Literal["header", "own", "result", "plan", "bail", "record", "remark"]

_LINE = re.compile(
    r"(?P<own># (?:meta format|(?:begin|data|histogram|failed|finding|keys|window) check|unit name"
    r"|cpu cpus|end pass)=)"
    r"|(?P<result>(?<![A-Za-z])(?:not )?ok [0-9]{1,9} \S)|(?P<plan>1\.\.[0-9]{1,9}(?:$| # ))"
    rf"|(?P<bail>{BAIL_OUT})|(?P<record># [a-z_]{{1,32}} [a-z0-9_.]{{1,64}}=)")
_SORTS: dict[str | None, Sort] = {"own": "own", "result": "result", "plan": "plan", "bail": "bail",
                                  "record": "record"}
# Control characters as `cat -A`, syslog and JSON spell them out.
_SPELT_OUT = re.compile(r"(?:\^M|#015|\\r)\$?(?= *$)|(?:\^\[|#033)\[[0-9;?]*[A-Za-z]", re.M)
_GLUED_TO_THE_END = re.compile(rf"({END}[a-z0-9= ]{{1,200}}? crc32=[0-9a-f]{{8}})(?=.)")


class Line(NamedTuple):
    """`text` stood behind `prefix` in line `number` of the capture, which counts from 0."""

    sort: Sort
    text: str
    prefix: str
    number: int


def split(text: str) -> list[str]:
    """A prompt or a fence that is glued to the checksum gets a line of its own."""
    if any(mark in text for mark in ("^", "#0", "\\r")):
        text = _SPELT_OUT.sub("", _SPELT_OUT.sub("", text))
    return _GLUED_TO_THE_END.sub("\\1\n", text).split("\n")


def classify(line: str, number: int = 0, column: int = 0) -> Line | None:
    """Returns None for another program's line. `column` is where the log's last line began."""
    line = line.rstrip()
    if line.endswith(HEADER):
        return Line("header", HEADER, line.removesuffix(HEADER), number)
    # This rules out most of a capture far sooner than the pattern would.
    if not ("# " in line or "ok " in line or "1.." in line or BAIL_OUT in line):
        return None
    if match := _LINE.search(line):
        return Line(_SORTS[match.lastgroup], line[match.start():], line[:match.start()], number)
    for start in (column, 0):
        if line.startswith("# ", start):
            return Line("remark", line[start:], line[:start], number)
    return None


def classify_all(lines: list[str]) -> list[Line]:
    found, column = [], 0
    for number, text in enumerate(lines):
        if line := classify(text, number, column):
            found.append(line)
            if line.sort in ("header", "own"):
                column = len(line.prefix)
    return found
