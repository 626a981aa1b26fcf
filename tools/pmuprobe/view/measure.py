"""The answer to a user's own question."""
from ..log.model import Run
from ..measure import answer
from ..measure.answer import FAULTY_TERMS, Answer, Count, Problem, printed
from ..measure.causes import likely_cause
from .document import Block, Cell, Section, Span, Table, table

WITHOUT_FIGURES = {"absent": "this CPU has no such event", "refused": "that code is refused here",
                   "misplaced": "that counter is missing, or cannot count it",
                   "unmodelled": "the emulator does not model it"}
LEDGER_TERMS = ("expected", "delivered", "merged", "lost", "late", "duplicate", "spurious")


def _spread(count: Count) -> str:
    if count.least is None or count.median is None or count.most in (None, count.least):
        return "none"
    return f"median {printed(count.median)}, most {printed(count.most)}"


def _core(run: Run, count: Count) -> list[str]:
    """The core type, where there is more than one."""
    cpus = run.select("cpu")
    return [cpu.text("core_type") for cpu in cpus if cpu.text("core_type") != "uniform"
            and count.cpu.isdigit() and int(count.cpu) in cpu.cpus]


def _counts(run: Run, found: Answer) -> list[Block]:
    hybrid = any(_core(run, count) for count in found.counts)
    rows: list[list[Cell]] = []
    for count in found.counts:
        least = printed(count.least) + " (modelled)" * count.modelled
        figures: list[Cell] = [Span(least, "strong"), _spread(count), count.counter]
        if count.least is None:
            figures = ["-", Span(WITHOUT_FIGURES.get(count.state, count.state), "bad"), ""]
        rows.append([count.event, *figures, *([" ".join(_core(run, count))] if hybrid else [])])
    return table(rows, ["event", "count", "spread", "counter", *(["core"] if hybrid else [])])


def _samples(run: Run, count: Count) -> Section:
    if not count.ledger:
        return Section("", [])
    ledger = count.ledger
    figure = {key: ledger.get(key, 0) for key in (*LEDGER_TERMS, "unlisted", "outside")}
    sound = not any(figure[term] for term in FAULTY_TERMS) and \
        figure["expected"] == figure["delivered"] + figure["merged"]
    places = [(place.pmis, f"{place.offset:#x}", place.instruction) for place in count.places]
    places += [(figure[key], "", text) for key, text in (
        ("unlisted", "(elsewhere in the snippet)"), ("outside", "(between passes)")) if figure[key]]
    rows = [[str(pmis), f"{pmis / max(figure['delivered'], 1):.0%}", offset, text]
            for pmis, offset, text in places]
    title = ", ".join([f"PMIs for every {ledger['period']} of {count.event}", *_core(run, count)])
    return Section(title, [
        Span(" ".join(f"{term}={figure[term]}" for term in LEDGER_TERMS),
             "good" if sound else "bad"),
        Span(f"Passes: {ledger.get('passes')}. Largest skid: {ledger.get('max_skid')}. " + (
            "A second counter witnessed the periods." if ledger.get("witness") else
            "No second counter witnessed the periods."), "dim"),
        *table(rows, ["PMIs", "share", "offset", "next instruction"])])


def _problem(run: Run, problem: Problem) -> Section:
    title = "The snippet did not end in time" if problem.kind == "timeout" else "The snippet faults"
    rows = [["What", problem.what]]
    if problem.place:
        rows.append(["Where", f"offset {problem.place.offset:#x}: {problem.place.instruction}"])
    if cause := likely_cause(problem, run.emulated):
        rows.append(["Likely", cause])
    return Section(Span(title, "bad"), [Table(rows)])


def _wrong_table(run: Run, found: Answer) -> list[Block]:
    """Under KVM the counters are the host's, whatever model the guest is shown."""
    if not found.table or run.platform == "kvm" or answer.model(run).table == found.table:
        return []
    return [Span(f"The events' names come from libpfm4's table {found.table}, which is not that of "
                 f"this CPU ({answer.model(run)}): their codes may count something else.", "bad")]


def _ledger_fault(run: Run) -> Section:
    if not (fault := answer.ledger_fault(run)):
        return Section("", [])
    return Section(Span(fault[0].upper() + fault[1:], "bad"),
                   ["`pmuprobe run` tests the machine, and names the cause."])


def sections(run: Run) -> list[Section]:
    if not run.data(answer.CHECK):
        return []
    found = answer.read(run)
    counts = _counts(run, found)
    title = f"One pass in ring {found.ring}, least of {found.repeats} runs"
    return [Section("Snippet", [found.source] if found.source else []),
            Section(title, counts and [*counts, *_wrong_table(run, found)]),
            *(_samples(run, count) for count in found.counts),
            _ledger_fault(run), *(_problem(run, problem) for problem in found.problems)]
