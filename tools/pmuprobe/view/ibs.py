"""The hunt for NMIs that no source claims, as a table and a sentence."""
from ..log.model import Record, Run
from ..text import plural
from .document import Block, Cell, Section, Span, Table

CHECK = "ibs_unknown_nmi"
SOURCE_NAMES = {"ibs": "IBS", "core": "core counter"}
IDLE_NAMES = {"busy": "busy", "hlt": "HLT", "deep": "deep sleep"}


def sweep_rows(run: Run) -> list[Record]:
    return [record for record in run.data(CHECK) if "source" in record]


def unknown_on_all_cpus(record: Record) -> int:
    """Estimates the total from one typical CPU's count, and the number of CPUs that had any."""
    typical, affected = record.number("unknown") or 0, record.number("affected_cpus") or 0
    return max(typical, affected, typical * affected)


def _cell(records: list[Record]) -> Span:
    if not records:
        return Span("-", "dim")
    worst = max(records, key=unknown_on_all_cpus)
    unknown = unknown_on_all_cpus(worst)
    samples = (worst.number("samples") or 0) * (worst.number("active_cpus") or 1)
    return Span(f"{unknown:,} ({samples:,})", "bad" if unknown else "plain")


def _table(records: list[Record]) -> Table:
    modes = list(dict.fromkeys(record.text("idle") for record in records))
    grid: dict[tuple[str, str, str], dict[str, list[Record]]] = {}
    for record in records:
        source = record.text("source")
        key = (SOURCE_NAMES.get(source, source), record.text("period"), record.text("active_cpus"))
        grid.setdefault(key, {mode: [] for mode in modes})[record.text("idle")].append(record)
    rows: list[list[Cell]] = [[*key, *map(_cell, row.values())] for key, row in grid.items()]
    return Table(rows, ["source", "period", "CPUs", *(IDLE_NAMES.get(m, m) for m in modes)])


def conclusion(run: Run) -> Span | None:
    """This never says "not affected": the race is rare, so a clean sweep proves little."""
    record = next((record for record in run.data(CHECK) if "conclusion" in record), None)
    if record is None:
        return None
    sleeps = plural(record.number("sleeps") or 0, "sleep")
    if record.text("conclusion") == "reproduced":
        unknown = plural(record.number("unknown") or 0, "NMI")
        hit = {row.text("source") for row in sweep_rows(run) if unknown_on_all_cpus(row)}
        busy = any(map(unknown_on_all_cpus, run.data(CHECK, idle="busy")))
        only = " None came when busy, and none from the core counters." \
            if hit == {"ibs"} and not busy else ""
        return Span(f"Reproduced: {unknown} with no source in {sleeps} of one CPU.{only}", "bad")
    if record.text("conclusion") == "not_reproduced":
        return Span(f"Unknown NMIs from IBS were not reproduced in {sleeps}.")
    return Span(f"The IBS sweep is inconclusive: no unknown NMI came in {sleeps}, but there is no "
                "sign that a core reached the deep sleep state.", "warn")


def sweep(run: Run, brief: bool = False) -> Section:
    records = sweep_rows(run)
    if brief and not any(map(unknown_on_all_cpus, records)):
        return Section("", [])
    blocks: list[Block] = [_table(records)] if records else []
    if ending := conclusion(run):
        blocks.append(ending)
    return Section("IBS sweep: unknown NMIs (and good samples), scaled from a typical CPU to all",
                   blocks)
