"""Events as users type them, turned into the kernel's measure.events."""
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..cpu.spec import AMD_VENDORS, ZEN
from ..decode import perf_syntax
from ..errors import UserError
from . import pfm
from .tables import Model

# The kernel looks these names up for the CPU that it runs on (pmu/events.c).
GENERIC = ("instructions", "branches", "cycles", "ref-cycles", "slots", "bus-cycles",
           "cache-references", "cache-misses", "branch-misses", "stalled-cycles-frontend",
           "stalled-cycles-backend")
ALIASES = {"cpu-cycles": "cycles", "branch-instructions": "branches",
           "idle-cycles-frontend": "stalled-cycles-frontend",
           "idle-cycles-backend": "stalled-cycles-backend"}
# Intel's names for its fixed counters, which most of libpfm4's tables lack, and perf's codes.
INTEL_FIXED = {"inst_retired.any": "r100", "cpu_clk_unhalted.thread": "r200",
               "cpu_clk_unhalted.core": "r200", "cpu_clk_unhalted.ref_tsc": "r300"}
MOST_EVENTS = 64
LONGEST_NAME = 110
EVTSEL_RINGS = 3 << 16
# A name at least this similar to a known one is taken for a misspelling of it.
TYPO = 0.8

INSTEAD = "use generic events such as instructions, or raw codes such as r01c4"
_EVENT = re.compile(r"([\w.:=-]+)(@(?:general(?:[12]?[0-9]|3[01])|fixed[0-7]))?", re.ASCII)
_RAW = re.compile(r"r(?:0x)?([0-9a-f]+)")
_OF_LINUX = re.compile(r"(l1-[di]cache|llc|[di]tlb|node)-.*|branch-load.*|(cpu|task)-clock|"
                       r".*-faults|context-switches|(cpu-)?migrations")


@dataclass(frozen=True)
class Event:
    name: str
    spec: str
    table: str | None = None


def _split(arguments: Sequence[str]) -> list[str]:
    names = [name for argument in arguments for name in perf_syntax.split(argument)]
    names = list(dict.fromkeys(names))
    if not 0 < len(names) <= MOST_EVENTS:
        raise UserError(f"-e: give 1 to {MOST_EVENTS} events, not {len(names)}")
    return names


def _portable_spec(name: str) -> str | None:
    """Returns the kernel's form of a generic or raw event, and None for any other name."""
    stem, _, modifiers = name.lower().partition(":")
    stem = ALIASES.get(stem, stem)
    if raw := _RAW.fullmatch(stem):
        if not 0 < int(raw[1], 16) < 1 << 64:
            raise UserError(f"-e {name}: a raw code is above 0, and has at most 64 bits")
        stem = f"r{int(raw[1], 16):x}"
    elif _OF_LINUX.fullmatch(stem):
        raise UserError(f"-e {name}: perf's cache and software events are made by Linux; give the "
                        f"vendor's name for the event, or {INSTEAD}")
    elif stem not in GENERIC:
        return None
    rings = set(modifiers) - {":"}
    if rings - {"u", "k"}:
        raise UserError(f"-e {name}: the modifiers are :u for ring 3 and :k for ring 0")
    return f"{stem}:{''.join(sorted(rings))}" if rings else stem


def _is_zen(target: Model | str) -> bool:
    if isinstance(target, str):
        return "_zen" in target
    return target.vendor in AMD_VENDORS and target.family >= ZEN


def _vendor_event(name: str, ring: int, target: Model | str) -> tuple[str, str]:
    wanted = target if isinstance(target, str) else target.table
    stem, colon, rings = name.partition(":")
    if stem in perf_syntax.ZEN_EVENTS and set(rings) <= set("uk") and _is_zen(target):
        return f"r{perf_syntax.ZEN_EVENTS[stem]:x}{colon}{rings}", wanted or ""
    with pfm.table(wanted or "no table") as table:
        if not table:
            raise UserError(f"-e {name}: libpfm4 has no table for {target}, so the vendor's names "
                            "do not work there (Debian's has none for Alder Lake and later, or "
                            f"for Zen 5); {INSTEAD}")
        if stem in INTEL_FIXED and not table.name.startswith("amd") and set(rings) <= set("uk"):
            return INTEL_FIXED[stem] + colon + rings, table.name
        select = table.encode(name, ring)
        if not select & EVTSEL_RINGS:
            raise UserError(f"-e {name}: this counts in no ring; add :u or :k")
        return f"r{select:x}", table.name


def resolve(arguments: Sequence[str], ring: int, target: Callable[[], Model | str]) -> list[Event]:
    """`target` gives the CPU, or a table's name. Only a vendor's name of an event needs it."""
    events = []
    for name in _split(arguments):
        parts = _EVENT.fullmatch(name.lower())
        if not parts or len(name) > LONGEST_NAME:
            raise UserError(f"-e {name[:LONGEST_NAME]}: expected a name or rNNNN, then :u or :k, "
                            "then a counter such as @general2 or @fixed0")
        spec, table = _portable_spec(parts[1]), None
        if not spec:
            try:
                spec, table = _vendor_event(parts[1], ring, target())
            except UserError as error:
                if close := get_close_matches(parts[1].partition(":")[0], GENERIC, 1, TYPO):
                    raise UserError(f"-e {name}: unknown event (did you mean {close[0]}?)") \
                        from error
                raise UserError(f"{error}. If it is perf's name, `perf list --details {parts[1]}` "
                                "gives its form cpu/event=.../, which works here") from error
        events.append(Event(name, spec + (parts[2] or ""), table))
    return events
