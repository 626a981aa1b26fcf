"""What perf calls the events that a guest has used."""
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ... import scratch
from ...cpu import cpuid as leaf
from ...cpu.cpuid import Cpuid
from ...cpu.spec import AMD_VENDORS, ZEN
from ...text import clean
from .outcome import Event

Codes = dict[str, tuple[int, ...]]

# Linux's codes for perf's generic events, on any model (arch/x86/events/*/core.c).
INTEL: Codes = {
    "cache-references": (0x4F2E,), "cache-misses": (0x412E,), "branch-misses": (0xC5,),
    "stalled-cycles-frontend": (0x180010E,), "stalled-cycles-backend": (0x18001B1, 0x1803FB1),
    "L1-dcache-load-misses": (0x151, 0xE124), "L1-icache-loads": (0x380,),
    "L1-icache-load-misses": (0x280, 0x283, 0xE424),
    "dTLB-load-misses": (0x108, 0xE08, 0x8108, 0xE12), "dTLB-store-misses": (0x149, 0xE49, 0xE13),
    "iTLB-loads": (0x1085, 0x2085, 0x6085), "iTLB-load-misses": (0x185, 0x285, 0xE85, 0xE11),
    "mem-loads": (0x1CD, 0x100B, 0x5D0), "mem-stores": (0x2CD, 0x6D0),
    "topdown-retiring": (0x8000,),
}
ON_ZEN: Codes = {
    "cache-references": (0xFF60,), "cache-misses": (0x964,), "branch-misses": (0xC3,),
    "stalled-cycles-frontend": (0x287, 0xA9), "stalled-cycles-backend": (0x187,),
    "L1-dcache-load-misses": (0xC860,), "L1-dcache-prefetches": (0xFF5A,),
    "L1-icache-loads": (0x80,), "L1-icache-load-misses": (0x81,),
    "dTLB-loads": (0xFF45,), "dTLB-load-misses": (0xF045,),
    "iTLB-loads": (0x84,), "iTLB-load-misses": (0xFF85,),
}
BEFORE_ZEN: Codes = {
    "cache-references": (0x77D,), "cache-misses": (0x77E,), "branch-misses": (0xC3,),
    "stalled-cycles-frontend": (0xD0,), "stalled-cycles-backend": (0xD1,),
    "L1-dcache-load-misses": (0x141,), "L1-dcache-prefetches": (0x267,),
    "L1-dcache-prefetch-misses": (0x167,), "L1-icache-loads": (0x80,),
    "L1-icache-load-misses": (0x81,), "L1-icache-prefetches": (0x14B,),
    "LLC-loads": (0x37D,), "LLC-load-misses": (0x37E,), "LLC-stores": (0x17F,),
    "dTLB-load-misses": (0x746,), "iTLB-load-misses": (0x385,),
}
# A simulated offcore event is named by the details that it counts.
SIMULATED = {0x1: "LLC-loads", 0x2: "LLC-stores", 0x8: "LLC-load-misses", 0x10: "LLC-store-misses"}
# Any other is named by its response, without the two bits that ask for loads and stores.
REQUESTS = {1: "load", 2: "store"}
REQUEST_BITS, KINDRED_REQUEST_BITS = 0b11, 0x188
RESPONSES = {
    "node-{}s": (0x1FC4000000, 0x1F80400000, 0x10C000000),
    "node-{}-misses": (0x1FF8000000, 0x1FB8000000, 0x3FB3000000),
}

# Where each of perf's terms begins in an event select.
TERMS = {"umask": 8, "edge": 18, "any": 21, "inv": 23, "cmask": 24}
AMD_EVENT_HIGH = 32
_LISTED = re.compile(r"^  (\S+) *\n(?: {7}.*\n)*? {8}\w+/(\S+)/", re.M)
SECONDS_TO_LIST = 20


def _generic(cpuid: Cpuid, event: Event) -> str | None:
    if event.details:
        return SIMULATED.get(event.details)
    if event.response:
        request = REQUESTS.get(event.response & REQUEST_BITS)
        suppliers = event.response & ~(REQUEST_BITS | KINDRED_REQUEST_BITS)
        return next((name.format(request) for name, values in RESPONSES.items()
                     if request and suppliers in values), None)
    amd = ON_ZEN if cpuid.family >= ZEN else BEFORE_ZEN
    table = amd if cpuid.vendor in AMD_VENDORS else INTEL
    return next((name for name, codes in table.items() if event.code in codes), None)


def _event_of(terms: str) -> Event:
    values = {term: int(value, 0) for term, value
              in re.findall(r"(\w+)=(0x[0-9a-fA-F]+|[1-9]\d*)", terms)}
    high, low = divmod(values.get("event", 0), 1 << TERMS["umask"])
    return Event(high << AMD_EVENT_HIGH | low
                 | sum(values.get(term, 0) << at for term, at in TERMS.items()),
                 values.get("offcore_rsp", 0))


def _fake_pmu(sysfs: Path) -> None:
    pmu = sysfs / "bus/event_source/devices/cpu"
    (pmu / "format").mkdir(parents=True)
    (pmu / "type").write_text("4\n")


@cache
def _listed(model: str) -> dict[Event, str]:
    """Asks the host's perf, which the guest ran too. It lists any model's events if it finds a
    PMU."""
    if not (perf := shutil.which("perf")):
        return {}
    with scratch.folder() as sysfs:
        _fake_pmu(sysfs)
        try:
            listing = subprocess.run(
                [perf, "list", "--details", "pmu"], stdin=subprocess.DEVNULL, capture_output=True,
                env=os.environ | {"PERF_CPUID": model, "SYSFS_PATH": str(sysfs)},
                timeout=SECONDS_TO_LIST).stdout
        except (OSError, subprocess.TimeoutExpired):
            return {}
    return {_event_of(terms): name for name, terms in reversed(_LISTED.findall(clean(listing)))}


def _name(cpuid: Cpuid, event: Event) -> str:
    if generic := _generic(cpuid, event):
        return generic
    stepping = leaf.bits(cpuid.read(leaf.FEATURES).eax, 3, 0)
    raw = (f"cpu/config={event.code:#x},offcore_rsp={event.response:#x}/" if event.response
           else f"r{event.code:x}")
    model = f"{cpuid.vendor}-{cpuid.family}-{cpuid.model:X}-{stepping:X}"
    listed = _listed(model).get(Event(event.code, event.response))
    return f"{listed} ({raw})" if listed else raw


def perf_names(cpuid: Cpuid, events: Iterable[Event]) -> Sequence[str]:
    return list(dict.fromkeys(_name(cpuid, event) for event in events))
