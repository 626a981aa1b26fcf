"""The checks that did not simply pass, and the findings with their causes and remedies."""
from .. import knowledge
from ..log import cpulist
from ..log.model import Record, Result, Run, Verdict
from ..text import abridged
from .document import Block, Cell, Section, Span, Table, Tone, pairs, table
from .verdict import TONES

MOST_LINES_FOR_A_CHECK = 3
SEVERITIES: dict[str, tuple[str, Tone]] = {
    "fail": ("Fault", "bad"), "undecided": ("Finding", "warn"), "known": ("Known erratum", "warn"),
    "observation": ("Harmless trait", "plain"),
}


def failure_line(record: Record) -> str:
    labels = {key: text for key, text in record.payload.items()
              if key not in ("what", "expected", "observed")}
    where = ", ".join(filter(None, [cpulist.phrase(record.cpu_mask), pairs(labels)]))
    numbers = [f"{key} {record.text(key)}" for key in ("expected", "observed") if key in record]
    return f"{record.text('what')}{': ' if numbers else ''}{', '.join(numbers)} ({where})"


def explanation(run: Run, result: Result) -> list[str]:
    """All that the log says about why a check did not pass."""
    lines = [failure_line(record) for record in run.select("failed", result.name)]
    return [result.reason, *lines] if result.reason else lines


def shortened(lines: list[str]) -> str:
    rest = len(lines) - MOST_LINES_FOR_A_CHECK
    if rest > 1:
        lines = [*lines[:MOST_LINES_FOR_A_CHECK], f"and {rest} more, which `show --all` lists"]
    return "\n".join(lines)


def failures(run: Run) -> Section:
    rows: list[list[Cell]] = [
        [Span(result.verdict.value, TONES[result.verdict]), result.name,
         shortened(explanation(run, result))]
        for result in run.results.values() if result.not_ok or result.verdict is Verdict.KNOWN]
    return Section("Checks that did not pass", table(rows))


def skipped(run: Run) -> Section:
    """Skips that the table of units explains are left out, unless they are all that happened."""
    explained = {text for unit in run.select("unit") if not run.nothing_measured for text in
                 (unit.text("reason"), f"unit {unit.text('name')}: {unit.text('state')}")}
    names: dict[str, list[str]] = {}
    for result in run.results.values():
        if result.verdict is Verdict.SKIP and result.reason not in explained:
            names.setdefault(result.reason, []).append(result.name)
    blocks: list[Block] = []
    routine = []
    for reason, group in names.items():
        if run.nothing_measured or run.results[group[0]].inconclusive:
            blocks.append(Span(f"Skipped {abridged(group, 3)}: {reason}", "warn"))
        else:
            routine.append(f"{reason} ({group[0] if len(group) == 1 else f'{len(group)} checks'})")
    if routine:
        blocks.insert(0, Span(f"Skipped: {'; '.join(routine)}.", "dim"))
    return Section("", blocks)


def severity(run: Run, records: list[Record]) -> str:
    """A finding weighs as much as the worst verdict among the checks that made it."""
    results = [run.results.get(record.check) for record in records]
    verdicts = {result.verdict if result else None for result in results}
    if Verdict.FAIL in verdicts:
        return "fail"
    if Verdict.KNOWN in verdicts:
        return "known"
    return "observation" if verdicts <= {Verdict.PASS, Verdict.SKIP} else "undecided"


def grouped_findings(run: Run) -> dict[str, list[Record]]:
    """The records of each finding, the gravest finding first."""
    groups: dict[str, list[Record]] = {}
    for record in run.findings:
        groups.setdefault(record.text("id"), []).append(record)
    order = list(SEVERITIES)
    return dict(sorted(groups.items(), key=lambda item: order.index(severity(run, item[1]))))


def evidence(record: Record) -> str:
    figures = pairs({key: text for key, text in record.payload.items() if key != "id"})
    return f"{record.check} on {cpulist.phrase(record.cpu_mask)}{': ' if figures else ''}{figures}"


def finding(name: str, weight: str, seen: list[str]) -> Section:
    fault = knowledge.fault(name)
    label, tone = SEVERITIES[weight]
    rows = [["Evidence", shortened(seen)], ["Cause", fault.cause], ["Remedy", fault.remedy]]
    if fault.look_alike:
        rows.append(["Alike", fault.look_alike])
    return Section(Span(f"{label}: {name}", tone), [f"{fault.title}.", Table(rows)])


def findings(run: Run) -> list[Section]:
    return [finding(name, severity(run, records), [evidence(record) for record in records])
            for name, records in grouped_findings(run).items()]


def every_check(run: Run) -> list[Section]:
    sections = []
    for result in run.results.values():
        figures = [f"{cpulist.phrase(record.cpu_mask)}: {pairs(record.payload)}"
                   for kind in ("data", "histogram") for record in run.select(kind, result.name)]
        title = Span(f"{result.verdict.value} {result.name}", TONES[result.verdict])
        sections.append(Section(title, [*explanation(run, result), *figures] or ["no figures"]))
    return sections
