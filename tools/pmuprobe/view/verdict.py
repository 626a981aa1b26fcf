"""The answer in a few lines."""
from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from ..knowledge import diagnosis
from ..knowledge.headline import deviations, first_figures, host_warned, what_passed, why_failed
from ..log.model import Run, Verdict
from ..text import abridged, plural
from .document import Block, Section, Span, Tone, sentence

EMULATED = "Emulated PMU: this is no evidence about the real CPU of that name."
WORDS = {EXIT_PASSED: "PASS", EXIT_FAILED: "FAIL", EXIT_NO_VERDICT: "NO VERDICT"}
TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "bad", "known": "warn",
                          "skip": "dim"}


def emulation_mark(emulated: bool) -> str:
    """The mark follows the first word of every verdict, so that the two are quoted together."""
    return " (emulated)" if emulated else ""


def tally(run: Run) -> str:
    counts = run.counts
    inconclusive = sum(result.inconclusive for result in run.results.values())
    errata = dict.fromkeys(result.reason for result in run.results.values()
                           if result.verdict is Verdict.KNOWN)
    parts = [(counts[Verdict.FAIL], "failed"), (counts[Verdict.ERROR], "could not finish"),
             (counts[Verdict.KNOWN], f"met a known erratum ({', '.join(errata)})"),
             (inconclusive, "inconclusive"),
             (counts[Verdict.SKIP] - inconclusive, "skipped")]
    return ", ".join([f"{plural(counts[Verdict.PASS], 'check')} passed",
                      *(f"{count} {what}" for count, what in parts if count)])


def headline(run: Run) -> Span:
    mark = emulation_mark(run.emulated)
    if run.host_warning:
        return Span(f"FAIL{mark}: {host_warned(run)}", "bad")
    if run.damage:
        return Span(f"NO VERDICT{mark}: {run.damage}", "bad")
    if run.status:
        return Span(f"FAIL{mark}: {why_failed(run)}", "bad")
    return Span(f"PASS{mark}: {what_passed(run)}", "warn" if deviations(run) else "good")


def not_modelled(run: Run, what: list[str]) -> Span:
    names = [name for name, result in run.results.items() if result.not_ok]
    return Span(f"FAIL (emulated): the emulator does not model {abridged(what, 4)}, and "
                f"{abridged(names, 4)} did not pass", "bad")


def caveats(run: Run) -> list[Block]:
    """What any statement about this run must carry."""
    blocks: list[Block] = []
    if run.running:
        blocks.append(Span(f"The check that was running: {run.running}", "warn"))
    blocks += [Span(note, "warn") for note in run.notes]
    if run.emulated:
        blocks.append(Span(EMULATED, "warn"))
    return blocks


def verdict(run: Run, pointer: str = "") -> Section:
    failure = [] if run.damage else [first_figures(run), diagnosis.unknown_cause(run)]
    if run.host_warning and run.damage:
        failure = [f"After that, {run.damage}."]
    elif run.host_warning and any(result.not_ok for result in run.results.values()):
        failure = [f"In the guest, {why_failed(run)}.", *failure]
    return Section(headline(run), [*filter(None, failure),
                                   f"{sentence(tally(run))} {pointer}".rstrip(), *caveats(run)])
