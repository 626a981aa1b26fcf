"""An access to a register, in words."""
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import tomllib

from ...decode import layout, machine
from ...decode.control import counters_named
from ...decode.counters import COUNTER_WIDTH, counted
from ...decode.layout import Reading
from ..machine.layout import LAPIC_ADDRESS
from .journal import FIRST_FIXED, Flag, Kind, Record, counter_name

APIC_BASE, X2APIC_MSRS, APIC_STRIDE = 0x1B, range(0x800, 0x900), 16
EOI, SVR, LVTPC = 0x80B, 0x80F, 0x834
SVR_ENABLE, BASE_ENABLE, BASE_X2APIC = 1 << 8, 1 << 11, 1 << 10
RDPMC_FIXED = 1 << 30
LVT_VECTOR, LVT_MASK = 0xFF, 1 << 16
LVT_MODES = {0: "vector {:#x}", 2: "SMI", 4: "NMI"}


class Named(NamedTuple):
    name: str
    vendor: str


@cache
def _names() -> dict[int, Named]:
    vendors = tomllib.loads(Path(__file__).with_name("names.toml").read_text())
    return {address: Named(name.format(number), vendor) for vendor, rows in vendors.items()
            for name, row in rows.items() for number, address in enumerate(layout.row_of(row))}


@cache
def _layouts() -> dict[int, layout.Register]:
    return {address: register for register in layout.registers().values()
            for address in register.addresses if address in _names()}


def msr_of(access: Record) -> int | None:
    """Returns the MSR accessed, or None for RDPMC. A register on the APIC's page gets the MSR that
    it has in x2APIC mode."""
    if access.kind == Kind.APIC_PAGE:
        return X2APIC_MSRS[(access.values[0] - LAPIC_ADDRESS) // APIC_STRIDE]
    return None if access.has(Flag.RDPMC) else access.values[0]


def named(access: Record) -> Named | None:
    return _names().get(msr_of(access) or 0)


def _reading(access: Record) -> Reading | None:
    msr = msr_of(access) or 0
    if not (register := _layouts().get(msr)):
        return None
    return Reading(register, register.addresses[msr] or access.vendor, access.values[1],
                   register.forms.get(msr, ""), msr)


def lvt_mode(entry: int) -> int:
    return entry >> 8 & 7


def lvt_words(entry: int) -> str:
    mode = LVT_MODES.get(lvt_mode(entry), f"mode {lvt_mode(entry)}").format(entry & LVT_VECTOR)
    return f"{mode}, {'masked' if entry & LVT_MASK else 'not masked'}"


def event_words(select: int, vendor: str) -> str:
    return counted(Reading(layout.registers()["perfevtsel"], vendor, select))


def _count_words(value: int, narrow: bool) -> str:
    width = 32 if narrow else COUNTER_WIDTH
    value %= 1 << width
    return f"{value - (value >> width - 1 << width):,}"


def _fields(reading: Reading, left_out: tuple[str, ...] = ()) -> str:
    return " ".join(f"{field.name}={reading[field.name]:#x}" if ":" in field.bits else field.name
                    for field in reading.fields
                    if field.name not in left_out and reading[field.name])


def meaning(access: Record) -> str:
    """Returns what the value read or written means, in words, or an empty string."""
    msr, value, reading = msr_of(access), access.values[1], _reading(access)
    if msr == SVR:
        return "APIC enabled" if value & SVR_ENABLE else "APIC disabled"
    if msr == APIC_BASE:
        return ("x2APIC" if value & BASE_X2APIC else "xAPIC") if value & BASE_ENABLE else "disabled"
    if not reading:
        return _count_words(value, False) if msr is None else ""
    kind = reading.register.name
    if kind == "counter":
        return _count_words(value, reading.form == "narrow" and access.has(Flag.WRITE))
    if kind in ("lvtpc", "eilvt"):
        return lvt_words(value)
    if kind == "perfevtsel" and value:
        return f"{counted(reading)}; {_fields(reading, ('Event', 'UMask'))}".rstrip("; ")
    if kind in machine.A_BIT_FOR_EACH_COUNTER:
        return f"{counters_named(reading)}; {_fields(reading, ('General', 'Fixed'))}".rstrip("; ")
    return _fields(reading)


def register_words(access: Record) -> str:
    address, known = access.values[0], named(access)
    if access.has(Flag.RDPMC):
        number = address & ~RDPMC_FIXED
        if number < FIRST_FIXED:
            known = Named(counter_name(number + FIRST_FIXED * (number != address)), "any")
    return f"{known.name} ({address:#x})" if known else f"{address:#x}"


def words(access: Record) -> str:
    """Returns text such as `WRMSR IA32_PMC0 (0xc1) = 0xfffffc18`."""
    writes = access.has(Flag.WRITE)
    verb = ("RDPMC" if access.has(Flag.RDPMC) else
            ("RDMSR", "WRMSR")[writes] if access.kind == Kind.MSR else ("read", "write")[writes])
    has_value = writes or not access.has(Flag.FAILED)
    return f"{verb} {register_words(access)}" + f" = {access.values[1]:#x}" * has_value


def _bit_name(reading: Reading | None, bit: int) -> str:
    fields = reading.fields if reading else []
    name = next((field.name for field in fields if field.mask >> bit & 1), "reserved")
    return {"General": "no such general counter", "Fixed": "no such fixed counter"}.get(name, name)


def refused_bits(access: Record) -> str:
    """Returns text such as `bit 21 (AnyThread), bits 63:48 (reserved)`."""
    reading, parts = _reading(access), []
    for (_, name), group in groupby(enumerate(layout.set_bits(access.values[2])),
                                    lambda pair: (pair[1] - pair[0], _bit_name(reading, pair[1]))):
        low, *higher = (bit for _, bit in group)
        parts.append(f"bits {higher[-1]}:{low} ({name})" if higher else f"bit {low} ({name})")
    return ", ".join(parts)
