"""A reading with all that there is to say about it."""
from collections.abc import Callable
from dataclasses import dataclass

from ..errors import UserError
from ..text import abridged
from . import control, counters, ibs, layout, value
from .layout import VENDORS, Field, Reading
from .notes import Notes, Trap

# Each is named after its register.
RULES: dict[str, Callable[[Reading], Notes]] = {rule.__name__: rule for rule in (
    counters.perfevtsel, counters.counter, control.fixed_ctr_ctrl, control.global_ctrl,
    control.global_status, control.global_inuse, control.lvtpc, control.eilvt,
    control.perf_capabilities, control.debugctl, ibs.ibs_op_ctl, ibs.ibs_fetch_ctl, ibs.ibs_ctl,
    ibs.ibs_op_data, ibs.ibs_op_data2, ibs.ibs_op_data3)}


@dataclass(frozen=True)
class Explanation:
    reading: Reading
    fields: list[Field]
    meaning: list[str]
    traps: list[str]


def _reserved(reading: Reading) -> Notes:
    if bits := layout.set_bits(reading.reserved):
        yield Trap(f"Reserved bits are set: {abridged(list(map(str, bits)))}." + (
            " On Intel, writing them can raise #GP." if reading.may_be("intel") else ""))


def explain(register_name: str, text: str, vendor: str | None) -> Explanation:
    register, implied = layout.find(register_name)
    if vendor and implied and vendor != implied:
        raise UserError(f"--vendor {vendor}: {register_name} is {VENDORS[implied]}'s register")
    number, looks_like_hex = value.parse(text)
    reading = Reading(register, vendor or implied, number)
    notes = [*RULES[register.name](reading), *_reserved(reading)]
    if looks_like_hex:
        notes.insert(0, Trap(f"{text} was read as decimal. If it is hex, as rdmsr and dmesg "
                             "print it, put 0x before it."))
    return Explanation(
        reading,
        [field for field in reading.fields
         if reading.vendor or not field.vendor or reading[field.name]],
        [note for note in notes if isinstance(note, str)],
        [note.text for note in notes if isinstance(note, Trap)])
