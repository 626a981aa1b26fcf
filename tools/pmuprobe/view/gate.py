"""What `check` prints."""
from ..errors import EXIT_FAILED, EXIT_PASSED
from ..gate.judge import Case, status
from ..log.model import Run
from ..text import abridged
from .document import Cell, Section, Span, sentence, shortened, table
from .verdict import caveats, emulation_mark, tally


def _headline(run: Run, cases: list[Case], expecting: bool) -> Span:
    mark = emulation_mark(run.emulated)
    if status(cases) == EXIT_PASSED:
        return Span(f"PASS{mark}" + (": every expectation is met" if expecting else ""), "good")
    if status(cases) == EXIT_FAILED:
        return Span(f"FAIL{mark}: {abridged([case.name for case in cases if case.bad], 4)}", "bad")
    return Span(f"NO VERDICT{mark}: {run.damage or 'an expectation matches nothing'}", "bad")


def sections(run: Run, cases: list[Case], expecting: bool) -> list[Section]:
    rows: list[list[Cell]] = [[Span(case.name, "bad"), shortened(case.message.split("\n"))]
                              for case in cases if case.bad]
    return [Section("", table(rows)),
            Section(_headline(run, cases, expecting), [sentence(tally(run)), *caveats(run)])]
