"""The guest's ACPI tables (ACPI 6.4, chapter 5; AMD's IOMMU specification, chapter 5)."""
import struct
from collections.abc import Sequence

from .layout import (IOAPIC_ADDRESS, IOMMU_ADDRESS, LAPIC_ADDRESS, PORT_PM1_CONTROL,
                     PORT_PM1_EVENTS, PORT_PM_TIMER, PORT_RESET_CONTROL)
from .topology import HIGHEST_XAPIC_ID

ADDRESS = 0xE_0000
RSDP_SIZE = 36
RSDP_V1_SIZE = 20
OEM = b"PMUPRB"
MADT_LAPIC, MADT_X2APIC, CPU_ENABLED = 0, 9, 1
FADT_SIZE, FADT_HAS_RESET, SYSTEM_IO, HARD_RESET = 244, 1 << 10, 1, 6
HEADER_SIZE = 36
# Name (_S5, Package (2) {0, 0})
DSDT = b"\x08_S5_\x12\x04\x02\x00\x00"
# Scope (_SB) {Device (PCI0) {Name (_HID, EisaId ("PNP0A03"))}}
PCI_ROOT = b"\x10\x16_SB_\x5b\x82\x0fPCI0\x08_HID\x0c\x41\xd0\x0a\x03"
MADT_IOAPIC, MADT_OVERRIDE, MADT_HAS_8259S = 1, 2, 1
TIMER_PIN, SCI_LINE, RTC_CENTURY = 2, 9, 0x32
HAS_LEGACY_DEVICES, HAS_8042 = 1 << 0, 1 << 1
FACS_SIZE = 64
IVHD_LEGACY, IVHD_WITH_FEATURES = 0x10, 0x11
IOMMU_DEVICE, IOMMU_CAPABILITY, IOMMU_FEATURES = 0x0002, 0x40, 0xF_77EF_2229_4ADA
IVRS_HAS_FEATURES = 1
ALL_DEVICES = b"\x01\0\0\0"


def checksum(data: bytes) -> bytes:
    return bytes([-sum(data) % 256])


def _table(signature: bytes, body: bytes, revision: int = 2) -> bytes:
    start = signature + struct.pack("<IB", HEADER_SIZE + len(body), revision)
    rest = OEM + b"EMULATOR" + struct.pack("<I4sI", 1, OEM, 1) + body
    return start + checksum(start + rest) + rest


def _madt(apic_ids: Sequence[int], is_pc: bool) -> bytes:
    entries = (struct.pack("<4BI", MADT_LAPIC, 8, uid, apic_id, CPU_ENABLED)
               if apic_id <= HIGHEST_XAPIC_ID
               else struct.pack("<BB2x3I", MADT_X2APIC, 16, apic_id, CPU_ENABLED, uid)
               for uid, apic_id in enumerate(apic_ids))
    ioapic = (struct.pack("<3BxII", MADT_IOAPIC, 12, 0, IOAPIC_ADDRESS, 0)
              + struct.pack("<4BIH", MADT_OVERRIDE, 10, 0, 0, TIMER_PIN, 0))
    return _table(b"APIC", struct.pack("<II", LAPIC_ADDRESS, MADT_HAS_8259S * is_pc)
                  + b"".join(entries) + ioapic * is_pc)


def _fadt(dsdt: int, facs: int | None) -> bytes:
    """Only a PC has a FACS."""
    table = bytearray(FADT_SIZE)
    if facs:
        struct.pack_into("<I6xH8xI", table, 36, facs, SCI_LINE, PORT_PM1_EVENTS)
        struct.pack_into("<B19xBH", table, 88, 4, RTC_CENTURY, HAS_LEGACY_DEVICES | HAS_8042)
    struct.pack_into("<I", table, 40, dsdt)
    struct.pack_into("<I8xI", table, 64, PORT_PM1_CONTROL, PORT_PM_TIMER)
    struct.pack_into("<BxB", table, 89, 2, 4)  # PM1_CNT_LEN and PM_TMR_LEN
    struct.pack_into("<I4BQB", table, 112, FADT_HAS_RESET, SYSTEM_IO, 8, 0, 1, PORT_RESET_CONTROL,
                     HARD_RESET)
    return _table(b"FACP", bytes(table[HEADER_SIZE:]), revision=3)


def _ivrs() -> bytes:
    """Like real firmware, this describes the one IOMMU once in each format."""
    def block(kind: int, features: bytes) -> bytes:
        return struct.pack("<BxHHHQ8x", kind, 24 + len(features) + len(ALL_DEVICES), IOMMU_DEVICE,
                           IOMMU_CAPABILITY, IOMMU_ADDRESS) + features + ALL_DEVICES

    return _table(b"IVRS", struct.pack("<I8x", IVRS_HAS_FEATURES) + block(IVHD_LEGACY, b"")
                  + block(IVHD_WITH_FEATURES, struct.pack("<Q8x", IOMMU_FEATURES)))


def _rsdp(rsdt: int, xsdt: int) -> bytes:
    start, rest = b"RSD PTR ", OEM + struct.pack("<BI", 2, rsdt)
    first = start + checksum(start + rest) + rest
    second = struct.pack("<IQ", RSDP_SIZE, xsdt)
    return first + second + checksum(second) + bytes(3)


def tables(apic_ids: Sequence[int], has_iommu: bool, is_pc: bool = False) -> bytes:
    """Returns the image to load at ADDRESS. The RSDP comes first."""
    image = bytearray(RSDP_SIZE)

    def place(table: bytes, alignment: int = 16) -> int:
        image.extend(bytes(-len(image) % alignment) + table)
        return ADDRESS + len(image) - len(table)

    facs = place(struct.pack("<4sI56x", b"FACS", FACS_SIZE), FACS_SIZE) if is_pc else None
    dsdt = place(_table(b"DSDT", DSDT + PCI_ROOT * is_pc))
    listed = [place(_fadt(dsdt, facs)), place(_madt(apic_ids, is_pc))]
    if has_iommu:
        listed.append(place(_ivrs()))
    rsdt = place(_table(b"RSDT", struct.pack(f"<{len(listed)}I", *listed), revision=1))
    xsdt = place(_table(b"XSDT", struct.pack(f"<{len(listed)}Q", *listed), revision=1))
    image[:RSDP_SIZE] = _rsdp(rsdt, xsdt)
    return bytes(image)
