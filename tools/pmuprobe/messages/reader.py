"""Reads what dmesg, journalctl -k or a profiler says about the PMU."""
import re
from dataclasses import dataclass, field

from ..errors import UserError
from ..text import STANDARD_INPUT, read_text
from . import machine, messages, msr_faults
from .leftovers import unknown_lines
from .lines import last_boot
from .machine import Machine
from .messages import Message, entries
from .msr_faults import MsrFault

HEXADECIMAL_KEYS = {"family", "model", "capabilities", "features"}
MSR_FAULT = "pmu-msr-fault"
DRIVERS = "AMD|HYGON|Intel|core|p6|Netburst P4/Xeon|zhaoxin"
VENDORS = {"hygon": "Hygon", "zhaoxin": "Zhaoxin", "amd": "AMD", "intel": "Intel"}

_NUMBER = r"([0-9]{1,9})\b"
_HEX = r"0x([0-9a-f]{1,16})\b"
_HYBRID_BLOCK = re.compile(r"(cpu_core|cpu_atom|cpu_lowpower) PMU driver")
_DRIVER = re.compile(rf"\b({DRIVERS}) PMU driver")
_UNCORE = re.compile(
    rf"(?:{_NUMBER} (?:HYGON )?(amd_\w{{1,9}})|(?:AMD|HYGON) (NB|LLC|L2I)) counters detected")
_PERF_CPUID = re.compile(r"# cpuid ?: \w+,([0-9]{1,3}),([0-9]{1,3}),")
_PERF_PMUS = re.compile(r"# pmu mappings: ?(.*)")

CORE_TYPES = {"cpu_core": "performance", "cpu_atom": "efficiency", "cpu_lowpower": "low-power"}
UNITS_OF_DEVICES = {
    "cpu": "core", "cpu_core": "core", "cpu_atom": "core", "ibs_op": "ibs_op",
    "ibs_fetch": "ibs_fetch", "amd_df": "df", "amd_nb": "df", "NB": "df", "amd_l3": "l3",
    "amd_l2": "l3", "LLC": "l3", "L2I": "l3", "amd_umc": "umc", "amd_iommu": "iommu",
    "power": "power", "power_core": "power",
}

# A pattern, the base of its numbers, and the unit and key that each number gives.
_FIGURES = [(re.compile(pattern), base, targets) for pattern, base, targets in (
    (rf"smpboot: CPU0: .{{0,99}}\(family: {_HEX}, model: {_HEX}", 16,
     ("cpu.family", "cpu.model")),
    (r"smpboot: CPU0: .{0,99}\(fam: ([0-9a-f]{2}), model: ([0-9a-f]{2})", 16,
     ("cpu.family", "cpu.model")),
    (rf"unsupported (?:p6|Netburst) CPU model {_NUMBER}", 10, ("cpu.model",)),
    (rf"unsupported CPU family {_NUMBER} model {_NUMBER}", 10, ("cpu.family", "cpu.model")),
    (rf"(?:\.\.\.|…) version: {_NUMBER}", 10, ("core.version",)),
    (rf"(?:\.\.\.|…) bit width: {_NUMBER}", 10, ("core.width",)),
    (rf"generic (?:registers|counters): {_NUMBER}", 10, ("core.counters",)),
    (rf"fixed-purpose (?:events|counters): {_NUMBER}", 10, ("fixed.counters",)),
    (rf"AMD IBS detected \({_HEX}\)", 16, ("ibs_op.capabilities",)),
    (rf"LVT offset {_NUMBER} assigned for vector 0x400\b", 10, ("ibs_op.lvt_offset",)),
    (rf"amd_iommu: Detected.{{0,40}}\({_NUMBER} banks, {_NUMBER} counters/bank", 10,
     ("iommu.banks", "iommu.counters")),
    (rf"AMD-Vi: Extended features \({_HEX}", 16, ("iommu.features",)),
    (rf"RAPL PMU: hw unit of domain package 2\^-{_NUMBER}", 10, ("power.energy_unit",)),
)]


@dataclass(frozen=True)
class Subject:
    """`key` is a key of the unit's record; `core_type` is set in the blocks of a hybrid CPU."""

    unit: str
    key: str
    core_type: str | None = None

    def spell(self, value: int) -> str:
        return hex(value) if self.key in HEXADECIMAL_KEYS else str(value)


@dataclass
class LinuxView:
    source: str
    machine: Machine
    figures: dict[Subject, int] = field(default_factory=dict)
    drives: dict[str, bool] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    msr_faults: list[MsrFault] = field(default_factory=list)
    unknown_lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def vendor(self) -> str:
        return next((name for fact, name in VENDORS.items() if fact in self.machine.facts), "")

    @property
    def complaints(self) -> list[Message]:
        return [message for message in self.messages if message.entry.blames]


def _read_uncore(view: LinuxView, match: re.Match[str]) -> None:
    unit = UNITS_OF_DEVICES.get(_device_kind(match[2] or match[3]))
    if unit:
        view.drives[unit] = True
        if match[1]:
            # Linux has a line for each memory controller; CPUID counts them together.
            subject = Subject(unit, "counters")
            earlier = view.figures.get(subject, 0) if unit == "umc" else 0
            view.figures[subject] = earlier + int(match[1])


def _device_kind(device: str) -> str:
    return re.sub(r"_[0-9]+$", "", device)


def _read_perf_header(view: LinuxView, line: str) -> None:
    if match := _PERF_CPUID.search(line):
        view.figures[Subject("cpu", "family")] = int(match[1])
        view.figures[Subject("cpu", "model")] = int(match[2])
    elif match := _PERF_PMUS.search(line):
        devices = [_device_kind(name) for name in re.findall(r"\b(\w+) = [0-9]", match[1])]
        view.drives.update({UNITS_OF_DEVICES[name]: True for name in devices
                            if name in UNITS_OF_DEVICES})


def _read_figures(view: LinuxView, line: str, core_type: str | None) -> None:
    for pattern, base, targets in _FIGURES:
        if match := pattern.search(line):
            for target, digits in zip(targets, match.groups()):
                unit, key = target.split(".")
                own_type = core_type if unit in ("core", "fixed") else None
                view.figures[Subject(unit, key, own_type)] = int(digits, base)
                # Linux prints `features` and `lvt_offset` whether or not there are counters.
                if unit not in ("cpu", "fixed") and key not in ("features", "lvt_offset"):
                    view.drives[unit] = True


def _read_layout(view: LinuxView, lines: list[str]) -> None:
    core_type = None
    for line in lines:
        if block := _HYBRID_BLOCK.search(line):
            core_type = CORE_TYPES[block[1]]
            view.drives["core"] = True
        elif _DRIVER.search(line):
            view.drives["core"] = True
        elif uncore := _UNCORE.search(line):
            _read_uncore(view, uncore)
        else:
            _read_perf_header(view, line)
            _read_figures(view, line, core_type)
    if any(subject.core_type for subject in view.figures):
        view.figures = {subject: value for subject, value in view.figures.items()
                        if subject.core_type or subject.unit not in ("core", "fixed")}


def parse(text: str, source: str) -> LinuxView:
    lines, has_earlier_boots = last_boot(text)
    view = LinuxView(source, machine.read("\n".join(lines)))
    view.notes = [f"{source} holds several boots; the last one counts."] * has_earlier_boots
    _read_layout(view, lines)
    view.messages, facts, explained = messages.find(lines, view.machine.facts)
    view.msr_faults = msr_faults.find(lines)
    view.messages += [Message(fault.line, 1, MSR_FAULT,
                              entries()[MSR_FAULT].judged(facts | fault.facts))
                      for fault in view.msr_faults]
    view.messages.sort(key=lambda message: list(entries()).index(message.name))
    for message in view.messages:
        view.drives.update(dict.fromkeys(message.entry.refuses, False))
    view.unknown_lines = unknown_lines(lines, explained)
    if not view.drives and not view.messages and not view.unknown_lines:
        raise UserError(f"{source} says nothing about a PMU. Give the output of `dmesg` or "
                        "`journalctl -k -b` from the start of a boot, or what a profiler printed")
    return view


def load(name: str) -> LinuxView:
    return parse(read_text(name), "standard input" if name == STANDARD_INPUT else name)
