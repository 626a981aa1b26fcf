"""The account of a guest's PMU, with which `emulate` ends."""
from ..emulation.account.account import Account, CounterUse, Finding, SamplingEnd
from ..emulation.account.delivery import Step
from ..emulation.account.expectation import Expectation
from ..emulation.account.stop_watch import Why
from ..text import abridged, plural
from .document import Block, Cell, Section, Span, sentence, table
from .verdict import emulation_mark

MOST_EVENTS = 2
STOPPED = {
    Step.WAITING: "still waiting at the end",
    Step.MERGED: "merged with one that was waiting",
    Step.MASKED: "lost to the mask of LVTPC",
    Step.MASKED_IN_HANDLER: "lost to the mask of LVTPC while the handler ran",
    Step.APIC_DISABLED: "lost in a disabled APIC",
    Step.ILLEGAL: "lost to an illegal vector or mode",
    Step.DROPPED: "dropped by an injected fault",
    Step.NO_GATE: "sent to a vector with no gate",
}
ENDS = {
    Why.TURNED_OFF: "where the kernel turned it off",
    Why.NOT_NEGATIVE: "where it was loaded with a count that is not negative",
    Why.NOT_RELOADED: "the handler that did not reload it",
    Why.NO_PMI: "where it overflowed and no PMI was delivered",
    Why.NO_OVERFLOW: "where its last PMI came, and after which it never overflowed",
}


def _verdict(account: Account, expected: Expectation | None, has_count: bool) -> Span:
    mark = emulation_mark(True)
    delivered = f"{plural(account.delivered, 'PMI')} delivered"
    titles = ", ".join(finding.mistake.title for finding in account.mistakes)
    if account.first_exception:
        return Span(f"TRIPLE FAULT{mark}: it began with {account.first_exception}", "bad")
    if expected and has_count and not expected.met_by(account.delivered):
        why = f": {titles}" if titles else ""
        return Span(f"FAIL{mark}: {delivered}, not {expected}{why}", "bad")
    if expected and has_count:
        delivered += ", as expected"
    if titles:
        return Span(f"{'MISTAKES' if account.mistakes[1:] else 'MISTAKE'}{mark}: {titles}; "
                    f"{delivered}", "bad")
    if not account.counters and not account.delivered and not account.ibs_interrupts:
        return Span(f"NOTHING COUNTED{mark}: the kernel enabled no counter", "warn")
    stopped = any(end.why is not Why.TURNED_OFF for end in account.sampling_ends)
    word = "NOT MODELLED" if account.unmodelled else "NO MISTAKE FOUND"
    return Span(f"{word}{mark}: {delivered}" + ", and then sampling stopped" * stopped,
                "warn" if stopped or account.unmodelled or not account.delivered else "good")


def _headline(account: Account, expected: Expectation | None, has_count: bool) -> Span:
    verdict, events = _verdict(account, expected, has_count), account.unmodelled
    if not events:
        return verdict
    names = abridged([f"r{code:x}" for code in events])
    lack = (f"events {names} are not modelled, so their counts mean nothing" if events[1:]
            else f"event {names} is not modelled, so its count means nothing")
    return Span(f"{verdict.text}; {lack}", verdict.tone)


def _on_cpus(finding: Finding | SamplingEnd, account: Account) -> str:
    if account.cpus == 1:
        return ""
    return f" (CPU{'s' * (len(finding.cpus) > 1)} {abridged(list(map(str, finding.cpus)))})"


def _explained(finding: Finding, account: Account, prefix: str = "") -> Section:
    mistake = finding.mistake
    title = sentence(prefix + mistake.title).removesuffix(".") + _on_cpus(finding, account)
    return Section(Span(title, "warn" if prefix else "bad"),
                   table([["Cause", mistake.cause], ["Cure", mistake.cure]]))


def _counter_row(use: CounterUse) -> list[Cell]:
    events = use.events if len(use.events) <= MOST_EVENTS else [f"{len(use.events)} in turn"]
    silent = f" ({use.silent_overflows:,} without INT)" if use.silent_overflows else ""
    return [use.name, "\n".join(events),
            " to ".join(f"{period:,}" for period in dict.fromkeys(use.periods)) or "-",
            f"{use.overflows:,}{silent}"]


def _figures(account: Account) -> list[Block]:
    if not account.counters and not account.stopped and not account.ibs_interrupts:
        return []
    fates = [f"{account.delivered:,} delivered",
             *(f"{count:,} {STOPPED[step]}" for step, count in account.stopped.items())]
    ibs = f" IBS raised {plural(account.ibs_interrupts, 'interrupt')}."
    return [*table(list(map(_counter_row, account.counters)), ["", "event", "period", "overflows"]),
            f"PMIs: {', '.join(fates)}." + ibs * bool(account.ibs_interrupts),
            *(f"Sampling on {end.counter}{_on_cpus(end, account)} stopped for good at {end.place}, "
              f"{ENDS[end.why]}. The kernel ran on for {plural(end.sequel, 'instruction')}."
              for end in account.sampling_ends)]


def _asides(account: Account) -> list[Block]:
    return [text + _on_cpus(doubt, account) for doubt in account.doubts
            if (text := doubt.mistake.aside or doubt.mistake.hint * (not account.delivered))]


def sections(account: Account, expected: Expectation | None, has_count: bool,
             faults: list[str]) -> list[Section]:
    """The first section is the verdict alone. `has_count` says that the run ended by itself."""
    # With too few PMIs, even what the kernel may have done on purpose is explained in full.
    explains_doubts = bool(expected and account.delivered < expected.least and not account.mistakes)
    blame = (f"With --fault {', '.join(faults)}, the machine may be to blame and not the kernel."
             if faults and account.mistakes else None)
    stuck = not has_count and not account.first_exception and account.last_place
    place = f"CPU 0 was last seen at {account.last_place}." if stuck else None
    return [
        Section("", [_headline(account, expected, has_count), *filter(None, [place, blame])]),
        *(_explained(finding, account) for finding in account.mistakes),
        *(_explained(doubt, account, "perhaps: ") for doubt in account.doubts if explains_doubts),
        *(_explained(remark, account, "remark: ") for remark in account.remarks),
        Section("The PMU" + f" of {account.cpus:,} CPUs" * (account.cpus > 1), _figures(account)),
        Section("Perhaps on purpose",
                [] if explains_doubts or account.mistakes else _asides(account)),
    ]


def screen(account: Account) -> list[Section]:
    """The section has no title, since the indent below one would fold the screen's lines."""
    return [Section("", [Span("The screen", "strong"), *account.screen])] if account.screen else []
