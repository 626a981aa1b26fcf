"""A file of steps as people type it, and the same steps as the kernel has them."""
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..decode.layout import VENDORS
from ..errors import UserError, did_you_mean
from ..text import MIB, read_text
from . import registers
from .registers import Msr

MOST_STEPS = 64
MOST_SHOWN = 40
HALT_MICROSECONDS = 2000
NARROW_REACH = 1 << 31
WIDEST_COUNT = 1 << 47
# These bits are LBR and the three freezes. The others trace branches, into memory or by a trap.
HARMLESS_DEBUGCTL = 0x5801

# Capitals stand for a number, and brackets for what may be left out.
FORMS = {
    "wrmsr": "REGISTER VALUE", "rdmsr": "REGISTER", "rdpmc": "INDEX [ring0|ring3]",
    "lvtpc": "nmi|fixed|masked|read", "run": "N ring0|ring3", "cpuid": "[ring0|ring3]",
    "halt": "[MICROSECONDS]", "forced": "nop|branch [ring0|ring3]", "pce": "on|off",
    "handler": "LENGTH", "cpu": "0|1", "init": "", "pause": "", "migrate": "",
    "lbr": "on|off|read", "pebs": "read"}
_RANGES = {"N": (1, 1_000_000_000), "MICROSECONDS": (100, 1_000_000), "LENGTH": (0, 100_000),
           "INDEX": (0, (1 << 32) - 1)}
_DEFAULTS = {"ring0|ring3": "ring0", "MICROSECONDS": str(HALT_MICROSECONDS)}
_GROUPED = re.compile(r"(?<!\w)[0-9]{1,3}(?:[,' \u202f][0-9]{3})+(?!\w)")


@dataclass(frozen=True)
class Step:
    """`words` are in the kernel's form. While `choices` has two MSRs, the vendor is undecided."""

    words: tuple[str, ...]
    line: int = 0
    choices: tuple[Msr, ...] = ()

    @property
    def kind(self) -> str:
        return self.words[0]

    @property
    def msr(self) -> Msr | None:
        is_access = self.kind in ("wrmsr", "rdmsr") and len(self.words) > 1
        return next((msr for msr in registers.by_address().values()
                     if is_access and hex(msr.address) == self.words[1]), None)

    def __str__(self) -> str:
        is_plain = self.words[-1] == "ring0" and self.kind != "run"
        return " ".join(self.words[:-1] if is_plain else self.words)


def from_kernel(text: str) -> list[Step]:
    return [Step(tuple(step.split(":"))) for step in text.split(",") if step]


def for_kernel(steps: list[Step]) -> str:
    return ",".join(":".join(step.words) for step in steps)


def _number(text: str) -> int:
    plain = text.replace("_", "")
    if re.fullmatch("-?[0-9]{1,20}", plain):
        return int(plain)
    if digits := re.fullmatch("(-?)(?:0x([0-9a-f]{1,16})(?:ull|ul|u)?|([0-9a-f]{1,16})h)", plain):
        return int(digits[1] + (digits[2] or digits[3]), 16)
    raise UserError(f"{text[:MOST_SHOWN]!r} is no number; write it in decimal, or in hex with 0x")


def _value(text: str, msr: Msr) -> str:
    value = _number(text)
    if msr.kind != "counter" and value < 0:
        raise UserError(f"only a counter takes a negative value, and {msr.name} is none")
    if msr.kind == "perfevtsel" and value > 9 and text.isdecimal():
        raise UserError(f"{text} may be hex or decimal: write an event select with 0x")
    if -value > (NARROW_REACH if msr.is_narrow else WIDEST_COUNT) or value >> 64 > 0:
        raise UserError(f"{text} does not fit {msr.name}"
                        + ", which takes 32 bits with their sign" * msr.is_narrow)
    if msr.kind == "debugctl" and value & ~HARMLESS_DEBUGCTL:
        raise UserError(f"only bits 0, 11, 12 and 14 of {msr.name} are safe to set")
    return str(value) if value < 0 else hex(value)


def _argument(form: str, text: str) -> str:
    if form in _RANGES:
        least, most = _RANGES[form]
        if not least <= (number := _number(text)) <= most:
            raise UserError(f"{text} is not from {least:,} to {most:,}")
        return hex(number) if form == "INDEX" else str(number)
    if text not in form.split("|") and form not in ("REGISTER", "VALUE"):
        raise UserError(f"{text[:MOST_SHOWN]!r} is not {' or '.join(form.split('|'))}")
    return text


def _words(line: str) -> list[str]:
    code = re.split("#|//", line.lower(), maxsplit=1)[0].translate(str.maketrans("−–", "--"))
    code = re.sub(r"\bring[ _-]?(?=[03]\b)", "ring", code)
    if not re.match(r"\W*wrmsr\W+[0-9]{1,3}\W+[0-9]{3}\W*$", code):
        code = _GROUPED.sub(lambda number: re.sub("[^0-9]", "", number[0]), code)
    return re.findall(r"[^\s,;()=]+", code)


def _step(words: list[str], line: int) -> Step:
    kind, *given = words
    if kind not in FORMS:
        raise UserError(f"{kind[:MOST_SHOWN]!r} is no step{did_you_mean(kind[:MOST_SHOWN], FORMS)};"
                        f" the steps are {', '.join(FORMS)}")
    forms = FORMS[kind].split()
    if len(given) == len(forms) - 1 and forms[-1].startswith("["):
        given.append(_DEFAULTS[forms[-1].strip("[]")])
    if len(given) != len(forms):
        raise UserError(f"expected `{f'{kind} {FORMS[kind]}'.strip()}`")
    arguments = [_argument(form.strip("[]"), text) for form, text in zip(forms, given)]
    choices = registers.candidates(given[0][:MOST_SHOWN]) if "REGISTER" in forms else []
    return Step((kind, *arguments), line, tuple(choices))


def _for_vendor(step: Step, vendor: str) -> Step:
    msr = next((msr for msr in step.choices if msr.vendor == vendor), None)
    if not msr:
        raise UserError(f"{step.choices[0].name} is {VENDORS[step.choices[0].vendor]}'s, and an "
                        f"earlier register is {VENDORS[vendor]}'s")
    values = [_value(text, msr) for text in step.words[2:]]
    return replace(step, words=(step.kind, hex(msr.address), *values), choices=(msr,))


def _at(name: str, line: int, make: Callable[[], Step]) -> Step:
    try:
        return make()
    except UserError as error:
        raise UserError(f"{name}, line {line}: {error}") from error


def vendor_of(steps: list[Step]) -> str | None:
    return next((step.choices[0].vendor for step in steps if len(step.choices) == 1), None)


def read(name: str, vendor_of_machine: Callable[[], str]) -> list[Step]:
    """The machine is asked for its vendor only if no register tells it."""
    steps: list[Step] = []
    for line, text in enumerate(read_text(name, MIB).split("\n"), 1):
        if words := _words(text):
            steps.append(_at(name, line, lambda: _step(words, line)))
        if len(steps) > MOST_STEPS:
            raise UserError(f"{name}, line {line}: there are more than {MOST_STEPS} steps")
    if not steps:
        raise UserError(f"{name} has no steps; docs/sequences.md lists them")
    if not any(step.choices for step in steps):
        return steps
    vendor = vendor_of(steps) or vendor_of_machine()
    return [_at(name, step.line, lambda: _for_vendor(step, vendor)) if step.choices else step
            for step in steps]


def listing(steps: list[Step]) -> list[str]:
    """The lines of a file, with each register's name beside its address."""
    width = max((len(str(step)) for step in steps), default=0)
    return [f"{step!s:{width}}  # {step.msr.name}" if step.msr else str(step) for step in steps]
