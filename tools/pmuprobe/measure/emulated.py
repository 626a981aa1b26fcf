"""What a question needs when the emulated PMU answers it."""
import argparse
import os
from dataclasses import replace

from ..errors import UserError
from ..launch import session
from ..launch.progress import Progress
from ..launch.request import BootRequest
from ..launch.session import Boot
from ..log.machine import cpu_name
from ..log.model import Record, Run
from ..outputs import write
from ..text import plural
from .answer import CHECK
from .binutils import WINDOW

# The emulator takes ten times as long as its clock says, and far longer over what it must step.
LIMIT_MS = 20
TIMEOUT = 20
SAMPLED_EVENTS = 10_000_000
FEWEST_PERIODS, MOST_PERIODS = 10, 300
# Whether the emulator must step through a snippet shows only when it is tried.
FIRST_TRY_TIMEOUT = 6
STEPPED_EVENTS = 50_000

AMD_GUEST_AND_HOST_ONLY = 3 << 40


def shorten_defaults(args: argparse.Namespace) -> None:
    args.limit = args.limit or LIMIT_MS
    if args.period and not args.periods:
        args.periods = min(max(SAMPLED_EVENTS // args.period, FEWEST_PERIODS), MOST_PERIODS)


def _adapted(request: BootRequest, smp: int) -> BootRequest:
    default_timeout = None if request.option("only") else TIMEOUT + smp // 2
    return replace(request, measured_from=WINDOW, timeout=request.timeout or default_timeout)


def _with_periods(request: BootRequest, periods: int) -> BootRequest:
    others = [option for option in request.options if not option.startswith("measure.periods=")]
    return replace(request, options=(*others, f"measure.periods={periods}"))


def boot(request: BootRequest, smp: int, periods_chosen: bool) -> Boot:
    """If sampling proves slow, samples fewer periods, unless the user gave a number or a
    timeout."""
    period = int(request.option("measure.period") or 0)
    may_shorten = period and not (periods_chosen or request.timeout or request.option("only"))
    request = _adapted(request, smp)
    if may_shorten:
        try:
            return session.boot(replace(request, timeout=FIRST_TRY_TIMEOUT + smp // 2), quiet=True,
                                will_retry=True)
        except session.BootFailed as failure:
            if not failure.timed_out:
                raise
        periods = min(max(STEPPED_EVENTS // period, 1), MOST_PERIODS)
        Progress(False).say(f"This is slow to emulate; sampling {plural(periods, 'period')} only.")
        request = _with_periods(request, periods)
    return session.boot(request, quiet=True)


def without_unmodelled(boot: Boot, log: str | None, older_log: bytes) -> Run:
    """Drops the counts of unmodelled events, which are 0 or made up and must be neither shown nor
    saved. On a hybrid CPU, the answer comes from the core types that did count the event."""
    if not boot.emulation:
        return boot.run
    ended = boot.emulation
    silent, made_up, simulated = ({code & ~AMD_GUEST_AND_HOST_ONLY for code, *_ in events}
                                  for events in (ended.unmodelled, ended.approximated,
                                                 ended.simulated))
    counts = [record for record in boot.run.data(CHECK) if "event" in record]
    false = [record for record in counts
             if (record.number("select") or -1) & ~AMD_GUEST_AND_HOST_ONLY
             in (made_up if record.number("most") else made_up | silent)]
    answered = {record.text("event") for record in counts
                if record not in false and record.text("state") != "absent"}
    names = [record.text("event") for record in counts if record.text("event") not in answered]
    if (names or false) and log and os.path.isfile(log):
        write(log, older_log)
    if names:
        raise UserError(f"the emulated {cpu_name(boot.run)} does not model "
                        f"{', '.join(dict.fromkeys(names))}, so there is no count. Measure it on "
                        "hardware, with --platform kvm or --write.")
    place = ("check", "cpus", "index", "event")
    unmodelled = {record: Record("data", {key: record.text(key) for key in place}
                                 | {"state": "unmodelled"}) for record in false}
    note = f"{log} was not written: it would give a count of what is not modelled."
    guessed = ", ".join(dict.fromkeys(
        record.text("event") for record in counts if record not in false
        and (record.number("select") or -1) & ~AMD_GUEST_AND_HOST_ONLY in simulated))
    notes = [*[note] * bool(false and log),
             *[f"Simulated from the snippet's addresses and branches: {guessed}."] * bool(guessed)]
    return replace(boot.run, notes=(*boot.run.notes, *notes),
                   records=tuple(unmodelled.get(record, record) for record in boot.run.records))
