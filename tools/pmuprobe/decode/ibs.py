"""AMD's instruction-based sampling."""
from .layout import Reading
from .notes import Notes, Trap

LEAST_OP_PERIOD = 0x90
EXTENDED_LVT_OFFSET, EXTENDED_LVT_MSR = 0x500, 0x850
EXTENDED_LVTS = 4


def _sampling(control: Reading, period: int, unit: str) -> Notes:
    yield (f"This {'samples' if control['En'] else 'would sample'} once in {period:,} {unit}, in "
           "every ring: IBS has no ring filter.")
    if not control["En"]:
        yield Trap("En is clear, so the unit is stopped. One NMI may still follow a stop.")
    if control["Val"]:
        yield Trap("Val is set, and the count stands still until it is cleared. Any NMI handler "
                   "will take a stale Val for a sample.")
    if not period:
        yield Trap("MaxCnt is 0, which is no valid period.")


def ibs_op_ctl(control: Reading) -> Notes:
    period = control["MaxCntExt"] << 20 | control["MaxCnt"] << 4
    yield from _sampling(control, period, "dispatched ops" if control["CntCtl"] else "cycles")
    if 0 < period < LEAST_OP_PERIOD:
        yield Trap(f"The least period is {LEAST_OP_PERIOD}: the count restarts at up to 127.")
    if control["MaxCntExt"]:
        yield Trap("Bits 26:20 need bit 6 of CPUID 0x8000001B EAX.")
    if control["LdLatEn"] and not control["L3MissOnly"]:
        yield Trap("The latency filter needs L3MissOnly too (erratum 1606).")
    if control["En"] and not control["Val"]:
        yield Trap("If this was read in an NMI, op sampling does not explain it, except on Zen 2: "
                   "a count that expires as the core enters CC6 can lose Val (erratum 1215).")


def ibs_fetch_ctl(control: Reading) -> Notes:
    yield from _sampling(control, control["MaxCnt"] << 4, "fetches")
    if control["Val"]:
        yield (f"The sampled fetch {'completed' if control['Comp'] else 'was aborted'} after "
               f"{control['Lat']:,} cycles.")
    if control["En"]:
        yield Trap("On families 16h to 18h the count reloads only as En rises: to arm it again, "
                   "first write the value with En clear.")


def ibs_ctl(control: Reading) -> Notes:
    offset = control["LvtOffset"]
    if not control["LvtOffsetVal"]:
        yield Trap("The offset is not valid, so IBS cannot interrupt. On family 10h the OS must "
                   "assign one; on later ones this is a fault of the firmware.")
    elif offset >= EXTENDED_LVTS:
        yield Trap(f"The APIC has only {EXTENDED_LVTS} extended entries.")
    else:
        yield (f"IBS interrupts through extended entry {offset} of the APIC, at offset "
               f"{EXTENDED_LVT_OFFSET + 0x10 * offset:#x} or MSR {EXTENDED_LVT_MSR + offset:#x}.")
        yield Trap("LVTPC plays no part. Program that entry on every CPU, with 0x400 for an NMI.")


def ibs_op_data(data: Reading) -> Notes:
    kind = "an op that is no branch" if not data["BrnRet"] else (
        f"a {'mispredicted' if data['BrnMisp'] else 'predicted'} "
        f"{'return' if data['Return'] else 'branch'}, {'' if data['BrnTaken'] else 'not '}taken")
    yield f"This is {kind}. It retired {data['TagToRetCtr']:,} cycles after it was tagged."
    if data["RipInvalid"]:
        yield Trap("RipInvalid is set: do not use IBS_OP_RIP.")


def ibs_op_data2(data: Reading) -> Notes:
    yield (f"The data came from source {data['DataSrcHi'] << 3 | data['DataSrcLo']}, on "
           f"{'another' if data['RmtNode'] else 'this'} node.")
    yield Trap("This register has a meaning only for a load that missed the data cache.")


def ibs_op_data3(data: Reading) -> Notes:
    kinds = [kind for name, kind in (("LdOp", "load"), ("StOp", "store")) if data[name]]
    if not kinds:
        yield "This op is neither a load nor a store, so the other bits mean nothing."
        return
    yield f"This {' and '.join(kinds)} {'missed' if data['DcMiss'] else 'hit'} the data cache."
    if not data["DcLinAddrValid"]:
        yield Trap("DcLinAddrValid is clear: do not use the linear address.")
    if data["DcMissNoMabAlloc"] or data["SwPf"]:
        yield Trap("On family 19h models 0 to 0Fh, ignore L2Miss, OpenMemReqs and IBS_OP_DATA2 "
                   "for this op (erratum 1293).")
