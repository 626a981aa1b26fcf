"""Reads the output of `cpuid -r`."""
import re

from ..errors import UserError
from ..text import MIB, read_text
from .cpuid import (ADDRESS_SIZES, CORE_TYPE, EXTENDED, EXTENDED_FEATURES, FEATURES, VENDOR, Cpuid,
                    Registers)

SIZE_LIMIT = 16 * MIB
_HEADING = re.compile(r"\s*CPU\s*\d*\s*:\s*", re.I)
_WORD = r"0x([0-9a-f]{8})"
_START = re.compile(rf"\s*{_WORD}|.*\be[a-d]x\s*=\s*0x", re.I)
_LEAF = re.compile(rf"\s*{_WORD}(?:\s+0x([0-9a-f]{{1,8}}))?\s*:"
                   + "".join(rf"\s+{name}={_WORD}" for name in Registers._fields) + r"\s*", re.I)
_AIDA64 = re.compile(r"CPUID [0-9a-f]{8}:?\s+[0-9a-f]{8}-[0-9a-f]{8}-", re.I)

Leaves = dict[tuple[int, int], Registers]


def _sections(name: str, text: str) -> list[Leaves]:
    """Returns each CPU's leaves. Lines around the dump, such as a shell's prompt, are skipped."""
    sections: list[Leaves] = [{}]
    for number, line in enumerate(text.split("\n"), 1):
        if _HEADING.fullmatch(line):
            sections.append({})
        elif match := _LEAF.fullmatch(line):
            leaf, subleaf, *values = (int(digits, 16) for digits in match.groups("0"))
            registers = Registers(*values)
            if sections[-1].setdefault((leaf, subleaf), registers) != registers:
                raise UserError(f"{name}, line {number}: leaf {leaf:#x}, subleaf {subleaf:#x} is "
                                "there twice for one CPU, with different values")
        elif _START.match(line):
            raise UserError(f"{name}, line {number}: this is not a whole line of `cpuid -r`, such "
                            "as `0x00000001 0x00: eax=0x00a60f12 ebx=... ecx=... edx=...`")
    return [section for section in sections if section]


def read_dump(name: str) -> tuple[Cpuid, ...]:
    """Returns the CPUID of the first CPU of each core type."""
    text = read_text(name, SIZE_LIMIT)
    sections = _sections(name, text)
    if not sections and _AIDA64.search(text):
        raise UserError(f"{name} is in AIDA64's form, as InstLatx64 publishes it: pmuprobe reads "
                        "the output of `cpuid -r`")
    if not sections:
        raise UserError(f"{name} holds no CPUID leaves: save the output of `cpuid -r`")
    types: dict[int, Cpuid] = {}
    for leaves in sections:
        for leaf in (VENDOR, FEATURES, EXTENDED, EXTENDED_FEATURES, ADDRESS_SIZES):
            if (leaf, 0) not in leaves:
                raise UserError(f"{name} lacks leaf {leaf:#x}: save all the output of `cpuid -r`")
        cpuid = Cpuid(leaves)
        if not cpuid.has("long_mode"):
            raise UserError(f"{name} is not a 64-bit CPU")
        # The key includes the native model ID, since Arrow Lake-H has two kinds of E-core.
        types.setdefault(cpuid.read(CORE_TYPE).eax, cpuid)
    return tuple(types.values())
