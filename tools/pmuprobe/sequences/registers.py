"""The MSRs that a step may touch, by an address or by any name that `decode` knows."""
import re
from dataclasses import dataclass
from functools import cache

from ..decode import layout
from ..errors import UserError

# The manual's name, the vendor, and the MSRs as registers.toml has them.
_ROWS: tuple[tuple[str, str, int | list[int]], ...] = (
    ("IA32_PERFEVTSEL{}", "intel", [0x186, 10, 1]), ("IA32_PMC{}", "intel", [0xc1, 10, 1]),
    ("IA32_A_PMC{}", "intel", [0x4c1, 10, 1]), ("IA32_FIXED_CTR{}", "intel", [0x309, 7, 1]),
    ("IA32_PMC_GP{}_CFG_A", "intel", [0x1901, 32, 4]),
    ("IA32_PMC_GP{}_CTR", "intel", [0x1900, 32, 4]), ("IA32_PMC_FX{}_CTR", "intel", [0x1980, 7, 4]),
    ("IA32_FIXED_CTR_CTRL", "intel", 0x38d), ("IA32_PERF_GLOBAL_STATUS", "intel", 0x38e),
    ("IA32_PERF_GLOBAL_CTRL", "intel", 0x38f), ("IA32_PERF_GLOBAL_STATUS_RESET", "intel", 0x390),
    ("IA32_PERF_GLOBAL_STATUS_SET", "intel", 0x391), ("IA32_PERF_GLOBAL_INUSE", "intel", 0x392),
    ("IA32_PERF_CAPABILITIES", "intel", 0x345), ("IA32_DEBUGCTL", "intel", 0x1d9),
    ("IA32_PEBS_ENABLE", "intel", 0x3f1),
    ("PERF_CTL{}", "amd", [0xc0010200, 6, 2]), ("PERF_CTR{}", "amd", [0xc0010201, 6, 2]),
    ("PERF_LEGACY_CTL{}", "amd", [0xc0010000, 4, 1]),
    ("PERF_LEGACY_CTR{}", "amd", [0xc0010004, 4, 1]),
    ("PerfCntrGlobalStatus", "amd", 0xc0000300), ("PerfCntrGlobalCtl", "amd", 0xc0000301),
    ("PerfCntrGlobalStatusClr", "amd", 0xc0000302), ("PerfCntrGlobalStatusSet", "amd", 0xc0000303))

# For each register of `decode`: a pattern for the typed name, and its first MSR on Intel and on
# AMD.
_NAMED: dict[str, list[tuple[str, int | None, int | None]]] = {
    "perfevtsel": [("legacy|k7", None, 0xc0010000), ("", 0x186, 0xc0010200)],
    # Linux's MSR_IA32_PMC0 is the manual's IA32_A_PMC0.
    "counter": [("legacy|k7", None, 0xc0010004), ("fixed", 0x309, None),
                ("apmc|msria32pmc", 0x4c1, None), ("", 0xc1, 0xc0010201)],
    "global_status": [("reset|clr|ovf", 0x390, 0xc0000302), ("set", 0x391, 0xc0000303),
                      ("", 0x38e, 0xc0000300)],
    "global_ctrl": [("", 0x38f, 0xc0000301)],
    **{name: [("", msr, None)] for name, msr in (
        ("fixed_ctr_ctrl", 0x38d), ("global_inuse", 0x392), ("perf_capabilities", 0x345),
        ("debugctl", 0x1d9), ("pebs_enable", 0x3f1))}}


@dataclass(frozen=True)
class Msr:
    address: int
    name: str
    vendor: str

    @property
    def kind(self) -> str:
        return layout.find(hex(self.address)).register.name

    @property
    def is_narrow(self) -> bool:
        return layout.find(hex(self.address)).form == "narrow"


@cache
def by_address() -> dict[int, Msr]:
    return {address: Msr(address, name.format(index), vendor) for name, vendor, row in _ROWS
            for index, address in enumerate(layout.row_of(row))}


def _by_number(text: str) -> Msr | None:
    """Digits alone are hex in a manual, and decimal to msr-tools."""
    if not (hexadecimal := re.fullmatch(r"(?:0x)?([0-9a-f]{1,16})h?", text)):
        return None
    meant = {int(hexadecimal[1], 16), *([int(text)] if text.isdecimal() else [])}
    known = sorted(meant & by_address().keys())
    if len(known) > 1:
        raise UserError(f"{text} may be {known[1]:#x} or {known[0]:#x}: write it with 0x")
    return by_address()[known[0]] if known else None


def _by_name(text: str) -> list[Msr]:
    found = layout.find(text)
    squeezed = re.sub("[^a-z0-9]", "", text)
    rows = next(((intel, amd) for pattern, intel, amd in _NAMED.get(found.register.name, [])
                 if re.search(pattern, squeezed)), (None, None))
    index = re.search("[0-9]{1,3}$", squeezed)
    if not index and found.register.name in ("perfevtsel", "counter"):
        raise UserError(f"{text} lacks the number of its counter, as in {text}0")
    addresses = [address for _, _, row in _ROWS for first in rows
                 for number, address in enumerate(layout.row_of(row))
                 if layout.row_of(row)[0] == first and number == int(index[0] if index else 0)]
    return [msr for address in addresses
            if found.vendor in (None, (msr := by_address()[address]).vendor)]


def candidates(text: str) -> list[Msr]:
    """Returns one MSR for each vendor that has a register of that address or name."""
    if msr := _by_number(text):
        return [msr]
    if own := [msr for msr in by_address().values() if msr.name.lower() == text]:
        return own
    if not text[0].isdigit() and (named := _by_name(text)):
        return named
    if text in ("0x834", "0x340") or text.startswith("lvt"):
        raise UserError("LVTPC has a step of its own, such as `lvtpc nmi`")
    raise UserError(f"{text} is no register of the core PMU, and no step may touch any other")
