"""The main question: one PMI for every N instructions, and what a handler must do to get them."""
from .. import knowledge
from ..knowledge.diagnosis import handler_duties, handler_mistakes
from ..log import cpulist
from ..log.histogram import bin_range
from ..log.model import Record, Run, Verdict
from .document import Block, Cell, Section, Span, Table

LEDGER_TERMS = ("merged", "lost", "late", "duplicate", "spurious", "in_throttle", "preempted",
                "unrecorded")
DELIVERY_NAMES = {"nmi": "as NMI", "fixed": "as a fixed vector"}


def _grouped(record: Record, key: str) -> str:
    number = record.number(key)
    return record.text(key) if number is None else f"{number:,}"


def _ledger_cell(record: Record, several: bool) -> str:
    terms = [f"{_grouped(record, term)} {term}" for term in LEDGER_TERMS if record.number(term)]
    text = ", ".join([f"{_grouped(record, 'delivered')} of {_grouped(record, 'expected')}", *terms])
    return f"{text} on {cpulist.phrase(record.cpu_mask)}" if several else text


def _is_exact(record: Record) -> bool:
    return record.text("delivered") == record.text("expected") and not record.number("merged_max")


def _some_period_is_exact(records: list[Record]) -> bool:
    """Whether each CPU got exactly the expected PMIs at one period or more."""
    exact = {cpu for record in filter(_is_exact, records) for cpu in record.cpus}
    return all(exact.issuperset(record.cpus) for record in records)


def _ledger_table(records: list[Record]) -> Table:
    deliveries = list(dict.fromkeys(record.text("delivery") for record in records))
    cells: dict[str, dict[str, list[Record]]] = {}
    for record in records:
        row = cells.setdefault(_grouped(record, "period"), {name: [] for name in deliveries})
        row[record.text("delivery")].append(record)
    rows: list[list[Cell]] = []
    for period, row in cells.items():
        rows.append([period])
        for group in row.values():
            several = len({_ledger_cell(record, False) for record in group}) > 1
            texts = dict.fromkeys(_ledger_cell(record, several) for record in group)
            exact = all(map(_is_exact, group))
            rows[-1].append(Span("\n".join(texts), "plain" if exact else "warn"))
    return Table(rows, ["N", *(f"PMIs {DELIVERY_NAMES.get(name, name)}" for name in deliveries)])


def _worst(records: list[Record], key: str) -> int:
    return max(record.number(f"{key}_max") or record.number(key) or 0 for record in records)


def _spread(records: list[Record]) -> str:
    largest = _worst(records, "largest")
    return f"median {bin_range(_worst(records, 'median'), largest)}, largest {largest:,}"


def _spreads(run: Run) -> list[Block]:
    def unit(record: Record) -> str:
        name = record.text("unit")
        return f"modelled {name}" if run.emulated and name == "cycles" else name

    return [f"{name} in {unit(records[0])}: {_spread(records)}."
            for check, name in (("pmi_skid", "Skid"), ("pmi_latency", "Latency"))
            if (records := [item for item in run.select("histogram", check) if "median" in item])]


def ledger(run: Run) -> Section:
    records = [record for record in run.data("pmi_every_n") if "period" in record]
    result = run.results.get("pmi_every_n")
    if not records or not result:
        return Section("Interrupts", _spreads(run))
    if result.verdict is not Verdict.PASS:
        answer = Span("One PMI for every N instructions: NO" if result.verdict is Verdict.FAIL else
                      f"One PMI for every N instructions: undecided ({result.verdict.value})",
                      "bad" if result.not_ok else "warn")
    elif any(record.number("in_throttle") for record in records):
        answer = Span("One PMI for every N instructions: yes, until Linux throttles them", "good")
    elif not _some_period_is_exact(records):
        answer = Span("One PMI for every N instructions: not shown, since N is below the skid "
                      f"(up to {_worst(records, 'max_skid'):,}); try a longer period", "warn")
    elif not all(map(_is_exact, records)):
        answer = Span("One PMI for every N instructions: yes, where N is well above the skid",
                      "good")
    else:
        some_left_out = "cpus_found" in run.meta
        answer = Span("One PMI for every N instructions: yes, on every CPU"
                      + " that was tested" * some_left_out, "good")
    return Section(answer, [_ledger_table(records), *_spreads(run)])


def _rule(run: Run, where: str) -> list[str]:
    """What a handler must do, and then what it need not."""
    duties, steps = handler_duties(run), knowledge.handler_steps()
    must, need_not, advice = [], [], []
    for name in dict.fromkeys([*filter(duties.__contains__, steps), *duties]):
        step = steps.get(name, knowledge.HandlerStep(name, ""))
        if duties[name] == ["fixed"]:
            must.append(f"{step.duty} (for a fixed vector)")
        elif duties[name]:
            must.append(step.duty)
        elif step.anyway:
            advice.append(step.anyway)
        else:
            need_not.append(f"It need not: {step.duty}. {step.elsewhere}".strip())
    return [f"{where} a handler must: {', '.join(must) or 'do none of the usual steps'}.",
            *need_not, *advice]


def handler_rules(run: Run, on_intel: Run | None = None) -> list[Block]:
    """`on_intel` is given if `run` is of the default AMD CPU, which the user did not choose."""
    if not handler_duties(run):
        return []
    if on_intel:
        return [_rule(run, "On AMD")[0], _rule(on_intel, "On Intel")[0]]
    return [" ".join(_rule(run, "On this CPU"))]


def handler(run: Run, on_intel: Run | None = None) -> Section:
    blocks = handler_rules(run, on_intel)
    if blocks and run.status == 0:
        hints = dict.fromkeys([*(handler_mistakes(on_intel) if on_intel else []),
                               *handler_mistakes(run)])
        blocks += ["If your own PMI fires once or never, look for:",
                   *(Span(f"- {hint}", "dim") for hint in hints)]
    return Section("Writing a handler", blocks)
