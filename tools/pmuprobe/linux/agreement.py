"""Compares Linux's view with a Run, and says which side to suspect."""
from dataclasses import dataclass

from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from ..log.model import Record, Run, Verdict
from .reader import LinuxView, Subject

HEXADECIMAL_KEYS = {"family", "model", "capabilities", "features"}
UNUSABLE_STATES = {"absent", "stuck", "faulting"}

# On Alder and Raptor Lake, CPUID gives what both core types have, and Linux adds the P-cores' rest.
HIDDEN_P_CORE_COUNTERS = {"core": 2, "fixed": 1}
MODELS_THAT_HIDE_COUNTERS = {0x97, 0x9A, 0xB7, 0xBA, 0xBF}


@dataclass(frozen=True)
class Row:
    """`agree` is None where the bare machine has nothing to set beside Linux's word."""

    what: str
    linux: str
    bare: str
    agree: bool | None


@dataclass(frozen=True)
class Agreement:
    run: Run
    linux: LinuxView
    rows: list[Row]

    @property
    def disagreements(self) -> list[Row]:
        return [row for row in self.rows if row.agree is False]

    @property
    def status(self) -> int:
        if self.run.damage:
            return EXIT_NO_VERDICT
        return EXIT_FAILED if self.disagreements else EXIT_PASSED

    @property
    def unknown_nmis(self) -> bool:
        return any(message.name == "unknown-nmi" for message in self.linux.messages)

    @property
    def suspect(self) -> str:
        """One of unknown, other-machine, hardware, erratum and linux."""
        verdicts = self.run.counts
        if self.run.damage:
            return "unknown"
        if any(row.what.startswith("cpu ") for row in self.disagreements):
            return "other-machine"
        if verdicts[Verdict.FAIL]:
            return "hardware"
        if self.unknown_nmis and "ibs-valid-lost-in-cc6" in self.run.finding_ids:
            return "erratum"
        return "unknown" if self.run.status else "linux"


def _records(run: Run, subject: Subject) -> list[Record]:
    if subject.unit == "cpu":
        return run.select("cpu")[:1]
    records = run.select("unit", name=subject.unit)
    if subject.core_type is None:
        return records[:1]
    cpus = run.select("cpu", core_type=subject.core_type)
    return [unit for unit in records if any(unit.cpu_mask & cpu.cpu_mask for cpu in cpus)]


def _bare_figure(run: Run, subject: Subject) -> int | None:
    for record in _records(run, subject):
        if subject.unit == "fixed" and record.text("state") == "absent":
            return 0
        return record.number(subject.key)
    return None


def _figure_row(run: Run, subject: Subject, value: int) -> Row:
    def spell(number: int) -> str:
        return hex(number) if subject.key in HEXADECIMAL_KEYS else str(number)

    what = " ".join(filter(None, [subject.unit, subject.key.replace("_", " ")]))
    what += f" ({subject.core_type})" if subject.core_type else ""
    bare = _bare_figure(run, subject)
    if bare is None:
        return Row(what, spell(value), "not recorded", None)
    if (subject.core_type == "performance" and subject.key == "counters"
            and run.first("cpu").number("model") in MODELS_THAT_HIDE_COUNTERS
            and value == bare + HIDDEN_P_CORE_COUNTERS[subject.unit]):
        return Row(what, spell(value), f"{bare} (CPUID hides the rest)", True)
    return Row(what, spell(value), spell(bare), value == bare)


def _unit_row(run: Run, unit: str, driven: bool) -> Row:
    state = run.unit(unit).text("state")
    agree = None if state in ("", "unsupported") else driven != (state in UNUSABLE_STATES)
    return Row(unit, "found" if driven else "none usable", state or "not recorded", agree)


def compare(run: Run, linux: LinuxView) -> Agreement:
    """Only what Linux mentions is compared: the driver of any other unit may be a module."""
    rows = []
    units = ["cpu", *(unit.text("name") for unit in run.select("unit")), *linux.drives,
             *(subject.unit for subject in linux.figures)]
    for unit in dict.fromkeys(units):
        if unit in linux.drives:
            rows.append(_unit_row(run, unit, linux.drives[unit]))
        rows += [_figure_row(run, subject, value) for subject, value in linux.figures.items()
                 if subject.unit == unit]
    return Agreement(run, linux, rows)
