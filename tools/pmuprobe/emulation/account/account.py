"""The account of a guest's PMU: its overflows, the fate of its PMIs, and its mistakes."""
from collections import Counter, defaultdict
from dataclasses import dataclass

from ...decode.counters import rings
from ...knowledge import mistakes
from ..machine import Outcome
from . import access
from .apic_watch import ApicWatch
from .counter_watch import OS, USR, CounterWatch
from .crash import CrashWatch, exception_words
from .delivery import Delivery, Step, is_pmi_signal
from .journal import Flag, Kind, Record, counter_name
from .screen import Screen
from .stop_watch import Why
from .suspicions import Code, Seen, Suspicion, Suspicions
from .symbols import Symbols

AMD_GLOBAL_STATUS = 0xC000_0300


@dataclass(frozen=True)
class Finding:
    mistake: mistakes.Mistake  # Its figures are those of the first of `cpus`.
    cpus: tuple[int, ...]


@dataclass(frozen=True)
class CounterUse:
    """How one counter was used, summed over all CPUs."""

    name: str
    events: tuple[str, ...]
    periods: tuple[int, ...]  # the least and the greatest, if it overflowed
    overflows: int
    silent_overflows: int  # These came while the INT bit was clear.


@dataclass(frozen=True)
class SamplingEnd:
    counter: str
    why: Why
    place: str
    sequel: int  # This many instructions ran afterwards, on the first of `cpus`.
    cpus: tuple[int, ...]


@dataclass(frozen=True)
class Account:
    cpus: int  # This many CPUs ran any code.
    last_place: str  # CPU 0 ended here.
    counters: list[CounterUse]
    delivered: int
    stopped: dict[Step, int]  # PMIs not delivered, by their fate. WAITING means at the end.
    ibs_interrupts: int
    mistakes: list[Finding]
    remarks: list[Finding]  # These work, although no manual promises it.
    doubts: list[Finding]  # The kernel may have done these on purpose.
    sampling_ends: list[SamplingEnd]
    unmodelled: list[int]  # The counts of these events mean nothing.
    first_exception: str | None  # This exception began a triple fault.
    screen: list[str]


class _Cpu:
    def __init__(self, first: Record) -> None:
        self.suspicions, self.delivery = Suspicions(), Delivery()
        self.apic = ApicWatch(self.delivery, self.suspicions)
        self.crash = CrashWatch(self.suspicions)
        self.counters: dict[int, CounterWatch] = {}
        self.last = first
        self._froze: Record | None = None

    def follow(self, record: Record) -> Step | None:
        self.last = record
        step = self.delivery.follow(record)
        self.apic.follow(record, step)
        self.crash.follow(record)
        if step:
            for counter in self.counters.values():
                counter.follow(record, step)
        elif record.kind == Kind.COUNTER:
            self._change_counter(record)
        elif record.kind == Kind.OVERFLOW:
            self._counter(record).overflow(record, self.delivery.in_handler)
            self._froze = record if record.has(Flag.FROZEN) else self._froze
        elif record.kind == Kind.MSR and access.msr_of(record) == AMD_GLOBAL_STATUS:
            self.suspicions.seen.add(Seen.STATUS_READ)
        return step

    def _counter(self, record: Record) -> CounterWatch:
        if record.number not in self.counters:
            # Before a counter's first record, no event is known to have been selected.
            unused = record._replace(values=(0, 0, 0, 0))
            self.counters[record.number] = CounterWatch(unused, self.apic, self.suspicions)
        return self.counters[record.number]

    def _change_counter(self, record: Record) -> None:
        self._counter(record).change(record, self.delivery.in_handler)
        if self._froze and record.has(Flag.GLOBALLY_ENABLED) and not record.has(Flag.FROZEN):
            self._froze = None
            self.suspicions.seen.add(Seen.THAW)

    def finish(self) -> None:
        self.apic.finish(self.last)
        for counter in self.counters.values():
            counter.finish(self.last)
        if self._froze:
            self.counters[self._froze.number].judge_freeze(self._froze)


def _use(number: int, watches: list[CounterWatch]) -> CounterUse:
    events = (f"{watch.event(select)} " + (rings(select & USR, select & OS)
                                           if select & (USR | OS) else "in no ring")
              for watch in watches for select in watch.uses)
    periods = [period for watch in watches for period in watch.periods]
    return CounterUse(counter_name(number), tuple(dict.fromkeys(events)),
                      (min(periods), max(periods)) if periods else (),
                      sum(watch.overflows for watch in watches),
                      sum(watch.silent_overflows for watch in watches))


class Accountant:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._cpus: dict[int, _Cpu] = {}
        self._steps: Counter[Step | None] = Counter()
        self._ibs_interrupts = 0
        self._screen = Screen()

    def add(self, record: Record) -> None:
        if record.kind == Kind.SCREEN:
            return self._screen.add(record)
        if record.cpu not in self._cpus:
            self._cpus[record.cpu] = _Cpu(record)
        self._steps[self._cpus[record.cpu].follow(record)] += 1
        self._ibs_interrupts += record.kind == Kind.SIGNAL and not is_pmi_signal(record)

    def _findings(self, excused: bool) -> dict[str, Finding]:
        by_name: dict[str, dict[int, Suspicion]] = defaultdict(dict)
        for number, cpu in sorted(self._cpus.items()):
            for suspicion in cpu.suspicions.those(excused):
                by_name[suspicion.name].setdefault(number, suspicion)
        findings = {}
        for name, by_cpu in by_name.items():
            number, first = next(iter(by_cpu.items()))
            facts = {key: self._symbols.place(fact) if isinstance(fact, Code) else fact
                     for key, fact in (first.facts | {"code": Code(first.code)}).items()}
            findings[name] = Finding(mistakes.told(name, self._cpus[number].last.vendor, facts),
                                     tuple(by_cpu))
        return findings

    def _counters(self) -> list[CounterUse]:
        watches = defaultdict(list)
        for cpu in self._cpus.values():
            for number, watch in cpu.counters.items():
                if watch.uses or watch.overflows:
                    watches[number].append(watch)
        return [_use(number, watches[number]) for number in sorted(watches)]

    def _sampling_ends(self) -> list[SamplingEnd]:
        """CPUs on which a counter stopped for the same reason share an entry."""
        alike = defaultdict(list)
        for number, cpu in sorted(self._cpus.items()):
            for counter, watch in sorted(cpu.counters.items()):
                if watch.stop:
                    alike[counter, watch.stop.why].append((number, watch.stop))
        return [SamplingEnd(counter_name(counter), why, self._symbols.place(first.record.rip),
                            first.sequel, tuple(number for number, _ in stops))
                for (counter, why), stops in alike.items() for _, first in stops[:1]]

    def close(self, outcome: Outcome) -> Account:
        """Call this once, after the last record."""
        first_exception = None
        for number, cpu in self._cpus.items():
            cpu.finish()
            if first := cpu.crash.finish(outcome.triple_fault_on(number), outcome.status != 0):
                first_exception = f"{exception_words(first)} at {self._symbols.place(first.rip)}"
        self._steps[Step.WAITING] = sum(len(cpu.delivery.waiting) for cpu in self._cpus.values())
        sure = self._findings(excused=False)
        if outcome.approximated:  # The emulator may have missed a change of ring.
            sure.pop("wrong-ring", None)
        return Account(
            sum(cpu.last.instructions > 0 for cpu in self._cpus.values()),
            self._symbols.place(self._cpus[0].last.rip) if 0 in self._cpus else "",
            self._counters(), self._steps[Step.DELIVERED],
            {step: self._steps[step] for step in Step
             if self._steps[step] and step not in (Step.DELIVERED, Step.RETURNED)},
            self._ibs_interrupts,
            [finding for finding in sure.values() if not finding.mistake.harmless],
            [finding for finding in sure.values() if finding.mistake.harmless],
            [doubt for name, doubt in self._findings(excused=True).items() if name not in sure],
            self._sampling_ends(),
            list(dict.fromkeys(event.code for event in outcome.unmodelled + outcome.approximated)),
            first_exception, self._screen.lines())
