"""Compares Linux's view with a Run, figure by figure."""
from dataclasses import dataclass

from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from ..knowledge.hypervisors import hypervisor
from ..log.model import Record, Run
from .reader import LinuxView, Subject

UNUSABLE_STATES = {"absent", "stuck", "faulting"}

# On Alder and Raptor Lake, CPUID gives what both core types have, and Linux adds the P-cores' rest.
HIDDEN_P_CORE_COUNTERS = {"core": 2, "fixed": 1}
MODELS_THAT_HIDE_COUNTERS = {0x97, 0x9A, 0xB7, 0xBA, 0xBF}
# Early Core 2 CPUs enumerate no fixed counters, so on these versions Linux assumes three.
ASSUMED_FIXED_COUNTERS = 3
VERSIONS_WITH_ASSUMED_COUNTERS = (2, 3, 4)
# On this family the OS chooses IBS's LVT entry, so Linux and pmuprobe may choose differently.
FAMILY_THAT_ASSIGNS_NO_OFFSET = 0x10
VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "HygonGenuine": "Hygon",
           "CentaurHauls": "Zhaoxin", "Shanghai": "Zhaoxin"}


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


def _records(run: Run, subject: Subject) -> list[Record]:
    if subject.unit == "cpu":
        return run.select("cpu")[:1]
    records = run.select("unit", name=subject.unit)
    if subject.core_type is None:
        return records[:1]
    cpus = run.select("cpu", core_type=subject.core_type)
    return [unit for unit in records if any(unit.cpu_mask & cpu.cpu_mask for cpu in cpus)]


def bare_figure(run: Run, subject: Subject) -> int | None:
    for record in _records(run, subject):
        if subject.unit == "fixed" and record.text("state") == "absent":
            return 0
        return record.number(subject.key)
    return None


def _figure_row(run: Run, subject: Subject, value: int) -> Row:
    spell = subject.spell
    what = " ".join(filter(None, [subject.unit, subject.key.replace("_", " ")]))
    what += f" ({subject.core_type})" if subject.core_type else ""
    bare = bare_figure(run, subject)
    if bare is None:
        return Row(what, spell(value), "not recorded", None)
    if (subject.core_type == "performance" and subject.key == "counters"
            and run.first("cpu").number("model") in MODELS_THAT_HIDE_COUNTERS
            and value == bare + HIDDEN_P_CORE_COUNTERS[subject.unit]):
        return Row(what, spell(value), f"{bare} (CPUID hides the rest)", True)
    if (subject.unit == "fixed" and bare < value == ASSUMED_FIXED_COUNTERS
            and run.unit("core").number("version") in VERSIONS_WITH_ASSUMED_COUNTERS
            and not hypervisor(run)):
        return Row(what, spell(value), f"{bare} (Linux assumes three)", True)
    if (subject.key == "lvt_offset"
            and run.first("cpu").number("family") == FAMILY_THAT_ASSIGNS_NO_OFFSET):
        return Row(what, spell(value), spell(bare), None)
    return Row(what, spell(value), spell(bare), value == bare)


def _unit_row(run: Run, unit: str, driven: bool) -> Row:
    state = run.unit(unit).text("state")
    # Linux may or may not notice that a unit cannot interrupt.
    agree = (None if state in ("", "unsupported", "denied")
             else state == "no_interrupt" or driven != (state in UNUSABLE_STATES))
    return Row(unit, "found" if driven else "none usable", state or "not recorded", agree)


def _vendor_rows(run: Run, linux: LinuxView) -> list[Row]:
    bare = VENDORS.get(run.first("cpu").text("vendor").strip())
    if not bare or not linux.vendor:
        return []
    named = linux.vendor
    # Hygon's CPUs are driven by AMD's code, which some kernels call by AMD's name.
    return [Row("cpu vendor", named, bare, named == bare or (named, bare) == ("AMD", "Hygon"))]


def compare(run: Run, linux: LinuxView) -> Agreement:
    """Only what Linux mentions is compared: the driver of any other unit may be a module."""
    rows = _vendor_rows(run, linux)
    units = ["cpu", *(unit.text("name") for unit in run.select("unit")), *linux.drives,
             *(subject.unit for subject in linux.figures)]
    for unit in dict.fromkeys(units):
        if unit in linux.drives:
            rows.append(_unit_row(run, unit, linux.drives[unit]))
        rows += [_figure_row(run, subject, value) for subject, value in linux.figures.items()
                 if subject.unit == unit]
    rows += [Row(f"MSR {fault.address:#x}", "used it", "refused that", False)
             for fault in linux.msr_faults]
    return Agreement(run, linux, rows)
