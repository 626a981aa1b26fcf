"""What `replay` and `explore` found."""
from ..log.model import Record, Run
from ..sequences import results
from ..sequences.results import Case, Replayed
from ..sequences.steps import listing
from ..text import plural
from .document import Block, Cell, Section, Span, Table, sentence, table

# A count this close to its wrap is shown as the events that are left, as a file of steps has it.
NEAR_WRAP = 1 << 32
COUNTER_BITS = (1 << 40) - 1
WIDTHS = (48, 40, 64)
OUTCOMES = {"fault": "#GP", "done": "", "any": ""}


def _count(value: int) -> str:
    left = next((left for width in WIDTHS if 0 < (left := (1 << width) - value) <= NEAR_WRAP), 0)
    return f"-{left:,}" if left else f"{value:,}" if value < NEAR_WRAP else hex(value)


def _read(row: Replayed) -> str:
    value = row.record.number("read")
    if value is None:
        return OUTCOMES.get(row.record.text("read"), "")
    return _count(value) if row.bounds else hex(value)


def _required(row: Replayed) -> str:
    if row.bounds:
        return " to ".join(dict.fromkeys(map(_count, row.bounds)))
    if row.bits:
        value, mask = row.bits
        is_status = row.step.msr and row.step.msr.kind == "global_status"
        free = ((row.record.number("read") or 0) | (COUNTER_BITS if is_status else 0)) & ~mask
        return hex(value) + f", or with {free:#x}" * bool(free)
    if row.record.text("required") == "done":
        return "no #GP" if row.record.text("read") == "fault" else ""
    return "#GP" if row.record.text("required") == "fault" else "nothing" * bool(_read(row))


def _pmis(row: Replayed) -> tuple[str, str]:
    """Returns the PMIs that came, and the PMIs that were required, in words."""
    came, due, allowed, after = (row.record.number(key) or 0 for key in (
        "pmis", "pmis_due", "pmis_allowed", "first_pmi_at"))
    is_in_run = row.step.kind == "run" and 0 < after <= int(row.step.words[1] or 0)
    return (plural(came, "PMI") + f" after {after:,}" * is_in_run if came else "no PMI" * bool(due),
            plural(due, "PMI") if due else "a PMI or none" if allowed else "no PMI" * (
                bool(came) and "PMI" in row.record.text("wrong")))


def _row(number: int, row: Replayed) -> list[Cell]:
    came, due = _pmis(row)
    seen, required = (", ".join(filter(None, parts))
                      for parts in ((_read(row), came), (_required(row), due)))
    if not row.record.text("wrong"):
        return [str(number), str(row.step), seen, required]
    return [Span(f"{number} !", "bad"), *(Span(text, "bad")
                                          for text in (str(row.step), seen, required))]


def _slack(totals: Record) -> str:
    slack = totals.number("slack") or 0
    return (f"A PMI could be up to {slack:,} instructions late." if slack else
            "There was no slack: the machine was taken to be exact.")


def _replay(run: Run) -> Section:
    rows, totals = results.replayed(run), results.totals(run, "replay")
    if not rows:
        return Section("", [])
    wrong = [Span(f"! Step {number}: {text}.", "bad") for number, row in enumerate(rows, 1)
             if (text := row.record.text("wrong"))]
    runs = plural(totals.number("runs") or 0, "time")
    notes = [results.rate(totals) if wrong else f"It ran {runs}.", _slack(totals)]
    if any(row.step.kind == "forced" for row in rows) and not totals.number("forces"):
        notes.append("Nothing was forced: that takes KVM with force_emulation_prefix=1.")
    return Section("Steps", [
        *table([_row(*pair) for pair in enumerate(rows, 1)], ["", "step", "seen", "required"]),
        *wrong, Span(" ".join(notes).strip(), "dim")])


def _case(case: Case, saved_as: str | None) -> Section:
    title = Span(f"Known: {case.known}", "warn") if case.known else Span(
        sentence(case.record.text("wrong")).removesuffix("."), "bad")
    seen = plural(case.record.number("sequences") or 0, "sequence")
    return Section(title, [f"{case.sentence} {sentence(f'{seen} showed it')}",
                           Table([["", "\n".join(listing(case.steps))]]),
                           *([f"Saved as {saved_as}"] if saved_as else [])])


def _explored(run: Run) -> list[Block]:
    totals = results.totals(run, "explore")
    sequences, steps, readings, pmis, unrepeated = (totals.number(key) or 0 for key in (
        "sequences", "steps", "readings", "pmis_due", "unrepeated"))
    return [f"{plural(sequences, 'sequence')} from seed {totals.text('seed')}: "
            f"{plural(steps, 'step')}, {plural(readings, 'reading')} judged and "
            f"{plural(pmis, 'PMI')} required. {_slack(totals)}"
            + f" {unrepeated:,} disagreed once and never again, and are not counted."
            * bool(unrepeated)] if sequences else []


def sections(run: Run, saved: dict[str, str] = {}) -> list[Section]:
    """`saved` has the file of each case, by its number."""
    return [_replay(run), Section("", _explored(run)),
            *(_case(case, saved.get(case.record.text("case"))) for case in results.cases(run))]
