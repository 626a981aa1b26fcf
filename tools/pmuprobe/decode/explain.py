"""A reading with all that there is to say about it."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..errors import UserError
from ..text import abridged
from . import control, counters, ibs, layout, machine, records, value
from .layout import VENDORS, Field, Reading
from .machine import Core
from .notes import Notes, Trap

# Each rule is a function that is named after its register.
RULES: dict[str, Callable[[Reading], Notes]] = {rule.__name__: rule for rule in (
    counters.perfevtsel, counters.counter, control.fixed_ctr_ctrl, control.global_ctrl,
    control.global_status, control.global_inuse, control.lvtpc, control.eilvt,
    control.perf_capabilities, control.debugctl, ibs.ibs_op_ctl, ibs.ibs_fetch_ctl, ibs.ibs_ctl,
    ibs.ibs_op_data, ibs.ibs_op_data2, ibs.ibs_op_data3, records.pebs_enable,
    records.pebs_data_cfg, records.offcore_rsp, records.lbr_select, records.lbr_ctl,
    records.branch_from, records.branch_to, records.ls_cfg)}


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


def explain(register_name: str, text: str | None, vendor: str | None,
            cores: Sequence[Core] = (), of_perf: bool = False) -> Explanation:
    """`text` is the value as typed, or None for a read that faulted."""
    register, implied, form, address = layout.find(register_name)
    if vendor and implied and vendor != implied:
        raise UserError(f"--vendor {vendor}: {register_name} is {VENDORS[implied]}'s register")
    number, looks_like_hex = value.parse("0" if text is None else text)
    vendor = vendor or implied or next((core.vendor for core in cores), None)
    reading = Reading(register, vendor, number, counters.PERFS_CODE if of_perf else form, address)
    lacks = list(machine.lacking(reading, list(cores)))
    if text is None:
        return Explanation(reading, [], ["The read faulted, so this machine has no such register, "
                                         "or its hypervisor withholds it."], lacks)
    notes = [*map(Trap, lacks), *RULES[register.name](reading), *_reserved(reading)]
    if cores and not lacks and register.name in machine.A_BIT_FOR_EACH_COUNTER:
        notes.append("This machine has every counter that it names.")
    if looks_like_hex:
        notes.insert(0, Trap(f"{text} was read as decimal. If it is hex, as rdmsr and dmesg "
                             "print it, put 0x before it."))
    return Explanation(
        reading,
        [field for field in reading.fields
         if reading.vendor or not field.vendor or reading[field.name]],
        [note for note in notes if isinstance(note, str)],
        [note.text for note in notes if isinstance(note, Trap)])
