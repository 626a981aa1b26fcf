"""Tells the user, while the guest still runs, that it waits for what will not come."""
from .journal import Kind, Record
from .symbols import Symbols

NO_KEYS = "the keyboard, on which no key is ever pressed: standard input goes to COM1"
PRESENT = {0x60: NO_KEYS, 0x64: NO_KEYS, 0x3FD: "COM1, whose input has ended"}
# By the first port or address: how many there are, and what a PC has there.
ABSENT_PORTS = {
    0x170: (8, "IDE disk"), 0x1F0: (8, "IDE disk"), 0x376: (1, "IDE disk"), 0x3F6: (1, "IDE disk"),
    0x2F8: (8, "COM2"), 0x3E8: (8, "COM3"), 0x2E8: (8, "COM4"), 0x378: (3, "parallel port"),
    0x3F0: (6, "floppy drive"), 0x220: (16, "sound card"),
}
ABSENT_MEMORY = {0xFED0_0000: (0x400, "HPET"), 0xFED4_0000: (0x5000, "TPM"),
                 0xFEE0_0000: (0x1000, "APIC in xAPIC mode")}


def words(record: Record, symbols: Symbols) -> str | None:
    """Returns the message for a WAIT record, and None for any other."""
    if record.kind != Kind.WAIT:
        return None
    address, is_memory = record.values[:2]
    absent = next((name for first, (count, name)
                   in (ABSENT_MEMORY if is_memory else ABSENT_PORTS).items()
                   if 0 <= address - first < count), "device")
    what = (f"That is {PRESENT[address]}" if address in PRESENT and not is_memory
            else f"This machine has no {absent} there")
    return (f"CPU {record.cpu} keeps reading {'address' if is_memory else 'port'} {address:#x}, at "
            f"{symbols.place(record.rip)}. {what}.")
