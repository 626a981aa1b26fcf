"""Mistakes with one counter: how it is set up, and what the handler does for it."""
from collections import Counter
from collections.abc import Hashable

from ...decode.control import FIXED_EVENTS
from . import access
from .apic_watch import ApicWatch
from .delivery import Step
from .journal import FIRST_FIXED, Flag, Record, counter_name
from .stop_watch import Stop, StopWatch, Why
from .suspicions import Code, Seen, Suspicions

USR, OS, INT, EN = (1 << bit for bit in (16, 17, 20, 22))
EVENT_AND_MASK = 0xFFFF
OTHER_VENDORS_CYCLES = {"amd": 0x3C, "intel": 0x76}
# These are in instructions. Fewer may pass between two steps of a setup, or while a kernel stops a
# counter.
MOMENT = 100
WHILE = 1000
# A counter is in the wrong ring if the other one runs this many times as much.
LOPSIDED = 10


class CounterWatch:
    def __init__(self, first: Record, apic: ApicWatch, suspicions: Suspicions) -> None:
        self._number, self._apic, self._suspicions = first.number, apic, suspicions
        self._state = first  # This is the latest record of the counter's controls.
        self._select_write = first
        self._load: Record | None = None
        self._loaded_in_handler = False
        self._period = 0  # This is 0 unless the counter was loaded with a negative count.
        # Instructions that ran while the counter was kept from counting, by reason, and while it
        # was not.
        self._idle: Counter[str] = Counter()
        self._idle_since: dict[str, tuple[Record, int]] = {}
        self._busy = 0
        self._enabled_until = 0
        # These describe an overflow after which the counter has not been reloaded yet.
        self._overflow: Record | None = None
        self._fate: Step | None = None
        self._handler = 0
        self._returned: Record | None = None
        self._was_served = False
        self._stale_status: Counter[bool] = Counter()
        self._served_select = self._quiet_select = 0
        # A write that stopped the counter with a PMI on its way, and the handler's restart of it.
        self._raced_stop: Record | None = None
        self._restart: Record | None = None
        self._stop_watch = StopWatch()
        self.stop: Stop | None = None  # finish() sets this.
        self.overflows = self.silent_overflows = 0
        self.uses: dict[int, None] = {}  # The keys are the event selects used, in order.
        self.periods: list[int] = []  # the least and the greatest

    def _own(self, seen: Seen) -> Hashable:
        return seen, self._number

    def _suspect(self, name: str, excuse: Hashable, code: int, **facts: object) -> None:
        self._suspicions.add(name, excuse, code, counter=counter_name(self._number),
                             bit=self._number, **facts)

    def event(self, select: int) -> str:
        if self._number >= FIRST_FIXED:
            return dict(enumerate(FIXED_EVENTS)).get(self._number - FIRST_FIXED, "its own event")
        return access.event_words(select, self._state.vendor)

    def change(self, record: Record, in_handler: bool) -> None:
        """Call this when a write has changed the count or the controls, and at the end."""
        before, count, select, largest = record.values
        self._account_for_time(record)
        starved = self._judge_reload(record)
        self._follow_stop_race(record, in_handler)
        if record.has(Flag.WRITE):
            if (self._overflow and self._overflow.has(Flag.RAISES) and not self._fate
                    and before < self._period):
                self._suspicions.seen.add(Seen.POLLING)
            self._period = largest + 1 - count if count > largest // 2 else 0
            goes_on = in_handler or self._runs(record)
            if self._fate is Step.DELIVERED and self._period and goes_on and not starved:
                self._suspicions.seen.add(self._own(Seen.RELOAD))
            self._load, self._loaded_in_handler = record, in_handler
            self._overflow = self._fate = self._returned = None
        if select != self._state.values[2]:
            self._select_write = record
        if select & (EN | INT):
            self.uses[select | EN] = None
        self._state = record
        self._stop_watch.change(
            record, self._runs(record) and bool(select & INT and select & (USR | OS)), self._period)

    def _follow_stop_race(self, record: Record, in_handler: bool) -> None:
        ran, runs = self._runs(self._state), self._runs(record)
        if in_handler:
            if self._raced_stop and runs and not ran:
                self._restart = record
        elif runs or ran:
            overflow = self._overflow
            on_its_way = (overflow and overflow.has(Flag.RAISES) and not overflow.has(Flag.FROZEN)
                          and not self._fate)
            self._raced_stop, self._restart = record if on_its_way and not runs else None, None

    @staticmethod
    def _runs(state: Record) -> bool:
        return bool(state.values[2] & EN and state.has(Flag.GLOBALLY_ENABLED))

    def _idled(self, reason: str, instructions: int, cause: Record) -> None:
        self._idle[reason] += instructions
        samples = self._state.values[2] & INT
        if instructions and self._idle[reason] >= (
                max(self._period, MOMENT) if samples and self._period else WHILE):
            self._idle_since.setdefault(reason, (cause, self._period if samples else 0))

    def _account_for_time(self, now: Record) -> None:
        state, select = self._state, self._state.values[2]
        passed = now.instructions - state.instructions
        in_user = now.user_instructions - state.user_instructions
        if not select or not passed:
            return
        if not select & (USR | OS):
            return self._idled("no-ring", passed, self._select_write)
        if not select & EN:
            return self._idled("enable-missing", passed, self._select_write)
        self._enabled_until = now.instructions
        if not state.has(Flag.GLOBALLY_ENABLED):
            return self._idled("global-enable-missing", passed, state)
        inside = in_user * bool(select & USR) + (passed - in_user) * bool(select & OS)
        self._idled("wrong-ring", passed - inside, self._select_write)
        self._busy += inside
        if inside:
            self._suspicions.seen.add(Seen.COUNTING)
        if self._busy >= MOMENT:
            self._suspicions.seen.add(self._own(Seen.COUNTING))
        if select & INT and inside >= MOMENT and not self._overflow:
            self._judge_quiet_run(now)

    def _judge_quiet_run(self, now: Record) -> None:
        """Judges a counter that was set to interrupt, but has run without an overflow."""
        select, load = self._select_write, self._load
        self._quiet_select = select.values[2]
        if select.values[2] & EVENT_AND_MASK == OTHER_VENDORS_CYCLES[now.vendor]:
            self._suspect("other-vendors-event", self._own(Seen.OVERFLOW), select.rip,
                          event=select.values[2] & EVENT_AND_MASK)
        elif load and self._period:
            if not self.overflows:
                self._suspect("period-not-reached", Seen.ALWAYS, load.rip, period=self._period,
                              events=now.values[0] - load.values[1])
        elif Seen.OPEN_LVTPC in self._suspicions.seen:
            # A kernel that only counts may start at 0, and want a PMI when the counter wraps.
            meant_a_period = load and (load.values[1] or self._loaded_in_handler)
            count = load.values[1] if load else self._state.values[1]
            self._suspect("far-from-overflow",
                          self._own(Seen.RELOAD) if meant_a_period else Seen.ALWAYS,
                          (load or select).rip, count=count, events=now.values[3] + 1 - count)

    def overflow(self, record: Record, in_handler: bool) -> None:
        self.overflows += 1
        self._suspicions.seen |= {self._own(Seen.OVERFLOW), self._own(Seen.COUNTING), Seen.COUNTING}
        self._stop_watch.overflow(record)
        if record.has(Flag.PRECISE):
            return
        if self._restart and self._raced_stop:
            self._suspect("handler-restarts-counter", Seen.NEVER, self._restart.rip,
                          stop=Code(self._raced_stop.rip))
        if self._period:
            periods = [self._period, *self.periods]
            self.periods = [min(periods), max(periods)]
        if self._was_served and record.has(Flag.HAS_STATUS) and not in_handler:
            self._stale_status[bool(record.values[0] >> self._number & 1)] += 1
        self._overflow, self._fate, self._returned, self._was_served = record, None, None, False
        if not self._state.values[2] & INT:
            self.silent_overflows += 1
            wants_pmis = Seen.OPEN_LVTPC in self._suspicions.seen
            self._suspect("int-missing", Seen.RAISED_PMI if wants_pmis else Seen.ALWAYS,
                          self._select_write.rip)

    def follow(self, record: Record, step: Step) -> None:
        """Any PMI's handler can serve a counter that has overflowed."""
        if not self._overflow or not self._overflow.has(Flag.RAISES):
            return
        if step is Step.DELIVERED and self._fate is not Step.DELIVERED:
            self._fate, self._returned, self._was_served = step, None, True
            self._handler, self._served_select = record.values[2], self._state.values[2]
            self._stop_watch.serve(record)
        elif step is Step.MASKED_IN_HANDLER and not self._fate:
            self._fate = step
        elif step is Step.RETURNED and self._fate and not self._returned:
            self._returned = record

    def _judge_reload(self, now: Record) -> bool:
        """Whether the counter has run on past its overflow for so long that another PMI was due."""
        if not self._overflow:
            return False
        since, events = self._returned or self._overflow, now.values[0]
        if not (self._fate and self._period and self._state.values[2] & INT
                and self._runs(self._state) and events >= self._period
                and now.instructions - since.instructions >= max(min(self._period, WHILE), MOMENT)):
            return False
        if self._fate is Step.MASKED_IN_HANDLER:
            if not self._apic.blame_handler() and self._returned:
                self._suspect("overflow-in-handler", Seen.NEVER, self._overflow.rip,
                              period=self._period)
        elif self._returned:
            self._apic.blame_handler()
            self._suspect("not-reloaded", self._own(Seen.RELOAD), self._handler,
                          period=self._period, events=events)
        return bool(self._returned)

    def judge_freeze(self, overflow: Record) -> None:
        """Call this when the counter's overflow froze all counters, and they have stayed frozen."""
        if self._enabled_until - overflow.instructions >= max(self._period, MOMENT):
            self._suspect("left-frozen", Seen.ALWAYS if self._overflow else Seen.THAW,
                          self._handler or overflow.rip)

    def _judge_stop(self, stop: Stop) -> None:
        """Suspects a reload far from overflow, unless the kernel parked the counter at 0 or gave it
        to another event, which it only counts."""
        _, count, _, largest = stop.record.values
        if stop.why is Why.NOT_NEGATIVE and count and self._quiet_select == self._served_select:
            self._suspect("far-from-overflow", Seen.NEVER, stop.record.rip, count=count,
                          events=largest + 1 - count)

    def finish(self, last: Record) -> None:
        self.stop = self._stop_watch.finish(last)
        if self.stop:
            self._judge_stop(self.stop)
        for reason, (cause, period) in self._idle_since.items():
            if reason == "wrong-ring" and self._idle[reason] < LOPSIDED * self._busy:
                continue
            proof = Seen.OVERFLOW if reason == "wrong-ring" else Seen.COUNTING
            user = bool(cause.values[2] & USR)
            self._suspect(reason, self._own(proof) if period else Seen.COUNTING, cause.rip,
                          instructions=self._idle[reason], inside=self._busy,
                          ring=3 if user else 0, other_ring=0 if user else 3)
        stale = self._stale_status[True]
        if stale > self._stale_status[False] and (
                self._state.vendor == "intel" or Seen.STATUS_READ in self._suspicions.seen):
            self._suspect("status-not-cleared", Seen.NEVER, self._handler, times=stale)
