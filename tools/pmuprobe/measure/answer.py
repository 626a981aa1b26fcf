"""What the records of the check `measure` say. docs/measure.md describes them."""
import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from ..log.model import Record, Run
from . import binutils
from .tables import Model

CHECK = "measure"
END_OF_SNIPPET = "(end of the snippet)"
MOST_PLACES = 1000
# Cycles, reference cycles and slots: on Intel's general and fixed counters, and on AMD.
EVENTS_OF_TIME = (0x3C, 0x13C, 0x1A4, 0x200, 0x300, 0x400, 0x76)
EVENT_AND_UNIT_MASK = 0xFFFF
FAULTY_TERMS = ("lost", "duplicate", "spurious")


@dataclass(frozen=True)
class Place:
    offset: int
    instruction: str
    pmis: int


@dataclass(frozen=True)
class Count:
    """The figures are for one pass. `state` is `counted`, or says why there are none."""

    event: str
    cpu: str
    state: str
    counter: str
    select: int | None
    least: float | None
    median: float | None
    most: float | None
    ledger: dict[str, int] | None
    places: list[Place]
    # The emulator counts instructions and branches, but only makes up the time that they take.
    modelled: bool


@dataclass(frozen=True)
class Problem:
    kind: str
    what: str
    place: Place | None


@dataclass(frozen=True)
class Answer:
    source: str
    ring: int | None
    repeats: int | None
    table: str
    counts: list[Count]
    problems: list[Problem]


def _places(records: list[Record]) -> dict[Record, Place]:
    pieces = {record: (record.number("offset") or 0, bytes.fromhex(record.text("code")))
              for record in records[:MOST_PLACES]
              if "offset" in record and re.fullmatch("([0-9a-f]{2})*", record.text("code"))}
    texts = binutils.disassemble(list(pieces.values())) if pieces else []
    return {record: Place(offset, text if code else END_OF_SNIPPET, record.number("pmis") or 0)
            for (record, (offset, code)), text in zip(pieces.items(), texts)}


def per_pass(record: Record, key: str) -> float | None:
    total, passes = record.number(key), record.number("passes")
    if total is None or not passes:
        return None
    return total / passes if total % passes else total // passes


def printed(count: float | None) -> str:
    return f"{count:.2f}".rstrip("0").rstrip(".") if isinstance(count, float) else str(count)


def ledger_fault(run: Run) -> str:
    """What is wrong with the PMIs of all the ledgers, if anything."""
    totals = {term: sum(record.number(term) or 0 for record in run.data(CHECK))
              for term in FAULTY_TERMS}
    faults = [f"{total:,} {term}" for term, total in totals.items() if total]
    return f"the PMIs are not as they should be: {', '.join(faults)}" if faults else ""


def _count(record: Record, related: list[Record], places: dict[Record, Place],
           emulated: bool) -> Count:
    ledger = next((item for item in related if "period" in item), None)
    return Count(
        record.text("event"), record.text("cpus"), record.text("state"), record.text("counter"),
        record.number("select"), per_pass(record, "least"), per_pass(record, "median"),
        per_pass(record, "most"),
        {key: ledger.number(key) or 0 for key in ledger.payload if key != "index"}
        if ledger else None,
        sorted((places[item] for item in related if item in places and "pmis" in item),
               key=lambda place: place.offset),
        emulated and (record.number("select") or 0) & EVENT_AND_UNIT_MASK in EVENTS_OF_TIME)


def read(run: Run) -> Answer:
    records = run.data(CHECK)
    places = _places(records)
    question = next((record for record in records if "source" in record), Record("data", {}))
    by_event: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        by_event.setdefault((record.text("index"), record.text("cpus")), []).append(record)
    counts = [_count(record, by_event[record.text("index"), record.text("cpus")], places,
                     run.emulated)
              for record in records if "event" in record]
    return Answer(unquote_plus(question.text("source")), question.number("ring"),
                  question.number("repeats"), question.text("table"), counts,
                  [Problem(record.text("problem"), record.text("what"), places.get(record))
                   for record in records if "problem" in record])


def model(run: Run) -> Model:
    cpu = run.first("cpu")
    return Model(cpu.text("vendor"),
                 *(cpu.number(key) or 0 for key in ("family", "model", "stepping")))
