"""The registers of registers.toml, and finding one by a name or an address."""
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError, did_you_mean

VENDORS = {"intel": "Intel", "amd": "AMD"}

# The manuals, Linux and other kernels put these before a register's name.
_PREFIXES = re.compile(r"^(msr)?(x86)?(ia32|core|amd64|amd|k7|k8|f15h)?"
                       r"(x2apic|apic|perf(?=global|fixed|cntr))?")
_AMD_PREFIXES = ("amd64", "amd", "k7", "k8", "f15h")
_NUMBERED = ("perfevtsel", "counter", "eilvt", "offcore_rsp")
_ADDRESS = re.compile(r"(?:msr)?(?:0x)?([0-9a-f]{1,16})h?")


@dataclass(frozen=True)
class Field:
    bits: str
    name: str
    meaning: str
    vendor: str | None = None

    @property
    def low(self) -> int:
        return int(self.bits.rpartition(":")[2])

    @property
    def mask(self) -> int:
        return (2 << int(self.bits.partition(":")[0])) - (1 << self.low)


@dataclass(frozen=True)
class Register:
    name: str
    title: str
    fields: tuple[Field, ...]
    # Each name and address maps to the vendor that it implies, if any.
    names: dict[str, str | None]
    addresses: dict[int, str | None]
    # A name or an address may imply a form, such as "narrow".
    forms: dict[str | int, str]
    # For an address in a row of like registers, this gives its index in the row.
    indexes: dict[int, int]
    partial: bool


class Found(NamedTuple):
    """A register, and what the way of naming it implies."""

    register: Register
    vendor: str | None
    form: str = ""
    address: int | None = None


@dataclass(frozen=True)
class Reading:
    """A register's value. With no vendor, both vendors' fields apply."""

    register: Register
    vendor: str | None
    value: int
    form: str = ""
    address: int | None = None

    def may_be(self, vendor: str) -> bool:
        return self.vendor in (None, vendor)

    @property
    def fields(self) -> list[Field]:
        return [field for field in self.register.fields
                if not field.vendor or self.may_be(field.vendor)]

    def __getitem__(self, name: str) -> int:
        """A field's value; 0 if it is the other vendor's."""
        field = {field.name: field for field in self.register.fields}[name]
        return (self.value & field.mask) >> field.low if field in self.fields else 0

    @property
    def reserved(self) -> int:
        # A narrow counter takes only the low half of a write.
        unexplained = 0 if self.register.partial or self.form == "narrow" else self.value
        for field in self.fields:
            unexplained &= ~field.mask
        return unexplained


def set_bits(value: int) -> list[int]:
    return [bit for bit in range(value.bit_length()) if value >> bit & 1]


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_:.()\[\]-]", "", name.lower())


def row_of(msr: int | list[int]) -> range:
    first, count, stride = msr if isinstance(msr, list) else (msr, 1, 1)
    return range(first, first + count * stride, stride)


def _register(name: str, entry: dict[str, Any]) -> Register:
    names: dict[str, str | None] = {_squeezed(name): None}
    addresses: dict[int, str | None] = {}
    indexes: dict[int, int] = {}
    for vendor, aliases in entry["names"].items():
        names |= dict.fromkeys(map(_squeezed, aliases), vendor if vendor in VENDORS else None)
    for vendor, msrs in entry["msrs"].items():
        for row in map(row_of, msrs):
            addresses |= dict.fromkeys(row, vendor if vendor in VENDORS else None)
            indexes |= {address: index for index, address in enumerate(row)}
    forms: dict[str | int, str] = {}
    for form, places in entry.get("forms", {}).items():
        for place in places:
            forms.update(dict.fromkeys(
                [_squeezed(place)] if isinstance(place, str) else row_of(place), form))
    return Register(name, entry["title"], tuple(Field(*field) for field in entry["fields"]), names,
                    addresses, forms, indexes, entry.get("partial", False))


@cache
def registers() -> dict[str, Register]:
    entries = tomllib.loads(Path(__file__).with_name("registers.toml").read_text())
    return {name: _register(name, entry) for name, entry in entries.items()}


def find(text: str) -> Found:
    squeezed = _squeezed(text)
    prefix = _PREFIXES.match(squeezed)
    assert prefix
    name = squeezed[prefix.end():]
    by_prefix = "amd" if prefix[3] in _AMD_PREFIXES else "intel" if prefix[3] == "ia32" else None
    for candidate in (name, re.sub(r"([0-9]+|[xn])$", "", name)):
        for register in registers().values():
            if candidate in register.names and (candidate == name or register.name in _NUMBERED):
                # Linux calls IA32_PMCx MSR_IA32_PERFCTRx.
                alias = "pmc" if (by_prefix, candidate) == ("intel", "perfctr") else candidate
                return Found(register, register.names[candidate] or by_prefix,
                             register.forms.get(alias, ""))
    if address := _ADDRESS.fullmatch(squeezed):
        msr = int(address[1], 16)
        for register in registers().values():
            if msr in register.addresses:
                return Found(register, register.addresses[msr], register.forms.get(msr, ""), msr)
    raise UserError(f"unknown register {text!r}{did_you_mean(text, registers())}; give one of "
                    f"{', '.join(registers())}, or its name in the manual, or its address in hex")
