"""Linux's "unchecked MSR access error" lines: which are about the PMU, and what was wrong."""
import re
from dataclasses import dataclass

from ..decode import layout
from ..decode.explain import explain
from ..decode.machine import Core, first_counters, lacking_bits
from ..errors import UserError

_LINE = re.compile(r"unchecked MSR access error: (?:RDMSR from|WRMSR to) 0x([0-9a-f]{1,8})\b"
                   r"(?: \(tried to write 0x([0-9a-f]{1,16})\))?")
_PMU_FUNCTION = re.compile(r"\w*(?:pmu|perf_|uncore|pebs|lbr|ibs|rapl)\w*\+0x")
LINES_OF_TRACE = 12
# Linux writes LS_CFG against speculation attacks, and not for the PMU.
NOT_THE_PMUS = "ls_cfg"


@dataclass(frozen=True)
class MsrFault:
    line: str
    address: int
    written: int | None

    @property
    def register(self) -> str | None:
        try:
            return layout.find(hex(self.address))[0].name
        except UserError:
            return None

    @property
    def facts(self) -> set[str]:
        """The register's name, and "reserved" if a bit was written that no CPU has."""
        if not self.register:
            return set()
        reading = explain(hex(self.address), hex(self.written or 0), None).reading
        return {self.register, *["reserved"] * bool(reading.reserved)}


def find(lines: list[str]) -> list[MsrFault]:
    """A fault is the PMU's if its register is, or if the trace below it names the PMU's code."""
    faults: dict[int, MsrFault] = {}
    for number, line in enumerate(lines):
        if match := _LINE.search(line):
            fault = MsrFault(line, int(match[1], 16), int(match[2], 16) if match[2] else None)
            trace = lines[number:number + LINES_OF_TRACE]
            if fault.register not in (None, NOT_THE_PMUS) or any(map(_PMU_FUNCTION.search, trace)):
                faults.setdefault(fault.address, fault)
    return list(faults.values())


def describe(fault: MsrFault, general: int | None, fixed: int | None) -> str:
    """Decodes the access, for a machine with that many counters."""
    if not fault.register:
        return f"The PMU's driver used MSR {fault.address:#x}, which this machine refuses."
    sentences = [f"MSR {fault.address:#x} is {fault.register}."]
    if fault.written is not None:
        decoded = explain(hex(fault.address), hex(fault.written), None)
        sentences += decoded.meaning[:1] + decoded.traps[-1:] * bool(decoded.reading.reserved)
    if general is not None and fixed is not None:
        core = Core(first_counters(general), first_counters(fixed))
        if lacking := list(lacking_bits(fault.register, fault.written or 0, core)):
            sentences.append(f"With {core}, this machine lacks {', '.join(lacking)}.")
    return " ".join(sentences)
