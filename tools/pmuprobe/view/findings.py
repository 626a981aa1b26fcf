"""The findings, with their evidence, causes and remedies."""
from ..knowledge import first_sentence
from ..knowledge.findings import Fault, borne_out, explained, is_deviation, is_harmless
from ..log import cpulist
from ..log.model import Record, Run, Verdict
from ..text import pairs
from .document import Cell, Section, Span, Table, Tone, shortened

MOST_TRAITS_IN_BRIEF = 2
SEVERITIES: dict[str, tuple[str, Tone]] = {
    "fail": ("Fault", "bad"), "undecided": ("Finding", "warn"), "known": ("Known erratum", "warn"),
    "observation": ("Trait", "plain"),
}
DEVIATION: tuple[str, Tone] = ("Deviation", "warn")


def _verdict_behind(run: Run, finding: Record) -> Verdict | None:
    """The verdict of the finding's check, unless that failed for another reason."""
    failures = run.select("failed", finding.check)
    if failures and is_harmless(run, finding):
        return None
    if failures and any(key in finding and all(key in failure and failure[key] != finding[key]
                                               for failure in failures)
                        for key in ("case", "counter")):
        return None
    return result.verdict if (result := run.results.get(finding.check)) else None


def severity(run: Run, records: list[Record]) -> str:
    """A finding weighs as much as the worst verdict among the checks that made it."""
    verdicts = {_verdict_behind(run, record) for record in records}
    if Verdict.FAIL in verdicts:
        return "fail"
    if Verdict.KNOWN in verdicts:
        return "known"
    return "observation" if verdicts <= {Verdict.PASS, Verdict.SKIP} else "undecided"


def grouped_findings(run: Run) -> dict[str, list[Record]]:
    """The records of each finding, the gravest finding first."""
    groups: dict[str, list[Record]] = {}
    for record in borne_out(run):
        groups.setdefault(record.text("id"), []).append(record)
    order = list(SEVERITIES)
    return dict(sorted(groups.items(), key=lambda item: order.index(severity(run, item[1]))))


def evidence(record: Record) -> str:
    figures = pairs({key: text for key, text in record.payload.items() if key != "id"})
    return f"{record.check} on {cpulist.phrase(record.cpu_mask)}{': ' if figures else ''}{figures}"


def _deviates(name: str, weight: str) -> bool:
    return weight == "observation" and is_deviation(name)


def finding(name: str, fault: Fault, weight: str, seen: list[str]) -> Section:
    label, tone = DEVIATION if _deviates(name, weight) else SEVERITIES[weight]
    rows = [["Evidence", shortened(seen)], ["Cause", fault.cause], ["Remedy", fault.remedy]]
    if fault.look_alike:
        rows.append(["Alike", fault.look_alike])
    return Section(Span(f"{label}: {name}", tone), [f"{fault.title}.", Table(rows)])


def _is_obstacle(run: Run, records: list[Record]) -> bool:
    """Whether the finding is a setting of Linux that a perf_ check found, and that failed none."""
    return records[0].check.startswith("perf_") and severity(run, records) == "observation"


def obstacles(run: Run) -> Section:
    told = {name: explained(run, name)
            for name, records in grouped_findings(run).items() if _is_obstacle(run, records)}
    return Section("What Linux puts in the way", [f"{fault.title} ({name}). {fault.remedy}"
                                                  for name, fault in told.items()])


def _sections(run: Run, harmless: bool) -> dict[str, Section]:
    return {name: finding(name, explained(run, name), weight,
                          [evidence(record) for record in records])
            for name, records in grouped_findings(run).items()
            if ((weight := severity(run, records)) == "observation"
                and not is_deviation(name)) == harmless and not _is_obstacle(run, records)}


def faults(run: Run) -> list[Section]:
    return list(_sections(run, harmless=False).values())


def traits(run: Run) -> list[Section]:
    return list(_sections(run, harmless=True).values())


def traits_in_brief(run: Run) -> list[list[Cell]]:
    """Returns rows for the table of the machine. With many traits, only their names are given."""
    names = list(_sections(run, harmless=True))
    if len(names) > MOST_TRAITS_IN_BRIEF:
        return [["Traits", ", ".join(names)]]
    told = ((name, explained(run, name)) for name in names)
    return [["Trait", f"{name}: {fault.title}. {first_sentence(fault.remedy)}"]
            for name, fault in told]
