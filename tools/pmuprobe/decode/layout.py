"""The registers of registers.toml, and finding one by a name or an address."""
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import UserError, did_you_mean

VENDORS = {"intel": "Intel", "amd": "AMD"}

# As the manuals, Linux and other kernels put them before a name.
_PREFIXES = re.compile(r"^(msr)?(x86)?(ia32|core|amd64|amd|k7|k8|f15h)?"
                       r"(x2apic|apic|perf(?=global|fixed|cntr))?")
_AMD_PREFIXES = ("amd64", "amd", "k7", "k8", "f15h")
_NUMBERED = ("perfevtsel", "counter", "eilvt")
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
    # Each maps to the vendor that it implies, if any.
    names: dict[str, str | None]
    addresses: dict[int, str | None]


@dataclass(frozen=True)
class Reading:
    """A register's value. With no vendor, both vendors' fields apply."""

    register: Register
    vendor: str | None
    value: int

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
        unexplained = self.value
        for field in self.fields:
            unexplained &= ~field.mask
        return unexplained


def set_bits(value: int) -> list[int]:
    return [bit for bit in range(value.bit_length()) if value >> bit & 1]


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_:.()\[\]-]", "", name.lower())


def _register(name: str, entry: dict[str, Any]) -> Register:
    names: dict[str, str | None] = {_squeezed(name): None}
    addresses: dict[int, str | None] = {}
    for vendor, aliases in entry["names"].items():
        names |= dict.fromkeys(map(_squeezed, aliases), vendor if vendor in VENDORS else None)
    for vendor, msrs in entry["msrs"].items():
        for msr in msrs:
            first, count, stride = msr if isinstance(msr, list) else (msr, 1, 1)
            addresses |= dict.fromkeys(range(first, first + count * stride, stride),
                                       vendor if vendor in VENDORS else None)
    fields = tuple(Field(*field) for field in entry["fields"])
    return Register(name, entry["title"], fields, names, addresses)


@cache
def registers() -> dict[str, Register]:
    entries = tomllib.loads(Path(__file__).with_name("registers.toml").read_text())
    return {name: _register(name, entry) for name, entry in entries.items()}


def find(text: str) -> tuple[Register, str | None]:
    """The register, and the vendor that this way of naming it implies."""
    squeezed = _squeezed(text)
    prefix = _PREFIXES.match(squeezed)
    assert prefix
    name = squeezed[prefix.end():]
    by_prefix = "amd" if prefix[3] in _AMD_PREFIXES else "intel" if prefix[3] == "ia32" else None
    for candidate in (name, re.sub(r"([0-9]+|[xn])$", "", name)):
        for register in registers().values():
            if candidate in register.names and (candidate == name or register.name in _NUMBERED):
                return register, register.names[candidate] or by_prefix
    if address := _ADDRESS.fullmatch(squeezed):
        for register in registers().values():
            if int(address[1], 16) in register.addresses:
                return register, register.addresses[int(address[1], 16)]
    raise UserError(f"unknown register {text!r}{did_you_mean(text, registers())}; give one of "
                    f"{', '.join(registers())}, or its name in the manual, or its address in hex")
