"""Event selects and counts."""
from .layout import VENDORS, Reading
from .notes import Notes, Trap

COUNTER_WIDTH = 48
PERFS_CODE = "perf"
INSTRUCTIONS = "retired instructions"
BRANCHES = "retired branches"
CYCLES = "unhalted core cycles"

# These are the architectural events, by unit mask and event number.
INTEL_EVENTS = {
    0x003C: CYCLES, 0x00C0: INSTRUCTIONS, 0x013C: "reference cycles", 0x00C4: BRANCHES,
    0x4F2E: "last-level cache references", 0x412E: "last-level cache misses",
    0x00C5: "mispredicted branches", 0x01A4: "top-down slots", 0x02A4: "back-end bound slots",
    0x0073: "slots lost to bad speculation", 0x019C: "front-end bound slots",
    0x02C2: "retiring slots", 0x01E4: "branch records inserted",
}
# These go by the event number alone.
AMD_EVENTS = {
    0x076: CYCLES, 0x0C0: INSTRUCTIONS, 0x0C1: "retired ops", 0x0C2: BRANCHES,
    0x0C3: "mispredicted branches", 0x0C4: "retired taken branches",
    0x0C5: "mispredicted taken branches", 0x0C6: "retired far transfers", 0x02B: "SMIs",
    0xFFF: "nothing itself, but widens the counter before it (Merge)",
}


def rings(user: int, kernel: int) -> str:
    return "in every ring" if user and kernel else "in ring 3 only" if user else "in ring 0 only"


def _event_names(select: Reading) -> dict[str, str]:
    event, umask = select["Event"], select["UMask"]
    amd_event = select["EventHigh"] << 8 | event
    names = {
        "intel": INTEL_EVENTS.get(select["UMask2"] << 16 | umask << 8 | event,
                                  f"the model's event {event:#04x} with unit mask {umask:#04x}"),
        "amd": (not umask and AMD_EVENTS.get(amd_event))
        or f"the model's event {amd_event:#04x} with unit mask {umask:#04x}"}
    return {vendor: name for vendor, name in names.items() if select.may_be(vendor)}


def counted(select: Reading) -> str:
    names = _event_names(select)
    what = next(iter(names.values())) if len(set(names.values())) == 1 else \
        " or ".join(f"{name} ({VENDORS[vendor]})" for vendor, name in names.items())
    if select["CMask"]:
        relation = (("at least", "fewer than"), ("exactly", "other than"))
        what = f"cycles with {relation[select['EQ']][select['INV']]} {select['CMask']} of {what}"
    return f"each start of a run of {what}" if select["Edge"] else what


def _gate_traps(select: Reading) -> Notes:
    if not select["EN"]:
        yield Trap("EN is clear, so the counter is stopped.")
    if not select["USR"] and not select["OS"]:
        yield Trap("Neither USR nor OS is set, so nothing is counted in any ring.")
    elif not select["OS"]:
        yield Trap(f"OS is clear, so code in ring 0 {_unseen(select)}. For a kernel or a boot "
                   f"loader use {select.value | 1 << 17:#010x}.")
    elif not select["USR"]:
        yield Trap(f"USR is clear, so code in ring 3 {_unseen(select)}.")
    if select["OS"] and select["INT"]:
        yield Trap("The PMI handler runs in ring 0 and is counted too. With a period near its "
                   "length, it interrupts itself for ever.")
    if not select["INT"]:
        yield Trap("INT is clear, so an overflow raises no PMI.")


def _unseen(select: Reading) -> str:
    return "will never see a PMI" if select["INT"] else "is not counted"


def _event_traps(select: Reading) -> Notes:
    code = select["UMask"] << 8 | select["Event"]
    if select.may_be("intel") and not select["Event"] and select["UMask"]:
        yield Trap("On Intel, event 0 with a unit mask is perf's name for a fixed counter. "
                   "A general counter does not count it.")
    if select.vendor == "amd" and code == 0x003C:
        yield Trap("0x3c is Intel's event for cycles; AMD's is 0x76.")
    if select.vendor == "intel" and code == 0x0076:
        yield Trap("0x76 is AMD's event for cycles; Intel's is 0x3c.")
    if select["INV"] and not select["CMask"]:
        yield Trap("INV has no effect while CMask is 0.")
    if select["AnyThread"]:
        yield Trap("AnyThread is deprecated from version 5, and raises #GP under KVM.")
    if select["IN_TXCP"]:
        yield Trap("On Intel, IN_TXCP works on counter 2 only.")
    if select["GuestOnly"] != select["HostOnly"]:
        yield Trap("On AMD, GuestOnly or HostOnly alone stops the count while EFER.SVME is 0. "
                   "KVM drops both bits.")


def perfevtsel(select: Reading) -> Notes:
    if select.form == PERFS_CODE:
        yield f"This selects {counted(select)}."
        yield "perf adds EN, INT and the ring bits to such a code."
        yield from _event_traps(select)
        return
    if select["USR"] or select["OS"]:
        verb = "counts" if select["EN"] else "would count"
        yield (f"This {verb} {counted(select)} {rings(select['USR'], select['OS'])}"
               f"{', with a PMI on overflow' if select['INT'] else ''}.")
    else:
        yield f"This selects {counted(select)}."
    if select["EN"]:
        yield "Where there is a global control register, the counter needs its bit there too."
    yield from _gate_traps(select)
    yield from _event_traps(select)


def counter(count: Reading) -> Notes:
    value, span = count["Count"], 1 << COUNTER_WIDTH
    extended = ((value & 0xFFFFFFFF ^ 1 << 31) - (1 << 31)) % span
    negative_in_32_bits = value >> 31 == 1
    if count.form == "narrow" and negative_in_32_bits:
        yield (f"Written here, it overflows after {span - extended:,} more events: the write "
               f"extends the sign of bit 31, which gives {extended:#x}.")
        value = extended
    else:
        yield f"It overflows after {span - value:,} more events."
    if negative_in_32_bits and count.form != "narrow":
        yield Trap(f"Only Intel's IA32_PMCx (0xc1 on) extends the sign of 32 bits. Elsewhere, for "
                   f"a PMI after {span - extended:,} events, write {extended:#x}.")
    elif not value >> COUNTER_WIDTH - 1:
        yield Trap(f"Counters count up. For a PMI after {value or 1000:,} events, write "
                   f"{-(value or 1000) % span:#x}. If this was read from an "
                   "armed counter, it has wrapped and was not reloaded.")
    elif span - value < 128:
        yield Trap("Some cores and KVM hosts lose an overflow that is under 128 events away.")
    if count.may_be("intel") and count.form != "wide" and extended != value \
            and not negative_in_32_bits:
        yield Trap(f"Intel's IA32_PMCx takes 32 bits and extends their sign, which gives "
                   f"{extended:#x}. IA32_A_PMCx and the fixed counters take the full width.")
