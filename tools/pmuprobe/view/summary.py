"""What `run` and `show` say about one log: the verdict, what to do, and then the evidence."""
from ..knowledge import diagnosis
from ..log.model import Run, Verdict
from . import findings, ibs, interrupts, machine, measure, results, steps, tools, virtual
from .document import Block, Section, Span
from .verdict import caveats, headline, verdict


def _trouble(run: Run) -> list[Section]:
    return [virtual.missing_pmu(run), findings.obstacles(run), results.failures(run),
            Section("What to do next", [*diagnosis.next_steps(run)])]


def _measurements(run: Run) -> list[Section]:
    return [interrupts.ledger(run), interrupts.handler(run), ibs.sweep(run), machine.units(run),
            results.skipped(run), virtual.host_causes(run)]


def details(run: Run) -> list[Section]:
    """All but the findings and the verdict, which the report puts first."""
    return [*_trouble(run), *measure.sections(run), *steps.sections(run), machine.identity(run),
            tools.section(run), *_measurements(run)]


def _interrupts_in_brief(run: Run, on_intel: Run | None) -> list[Section]:
    ledger, result = interrupts.ledger(run), run.results.get("pmi_every_n")
    if result and result.verdict is not Verdict.PASS or run.damage:
        return [ledger]
    lines: list[Block] = [ledger.title] if result and ledger.blocks else []
    return [Section("", [*lines, *interrupts.handler_rules(run, on_intel)])]


def _in_brief(run: Run, on_intel: Run | None) -> list[Section]:
    """A healthy machine takes one screen. Whatever is amiss is given in full."""
    asked = "only" in run.options
    return [
        machine.identity(run, [*machine.units_in_brief(run),
                               *([] if asked else findings.traits_in_brief(run))], brief=True),
        *([interrupts.ledger(run), interrupts.handler(run, on_intel), *findings.traits(run)]
          if asked else _interrupts_in_brief(run, on_intel)),
        tools.section(run, brief=True), ibs.sweep(run, brief=not asked),
        machine.units(run, brief=True), results.skipped(run, brief=True), virtual.host_causes(run)]


def summary(run: Run, everything: bool = False, remarks: tuple[Block, ...] = (),
            on_intel: Run | None = None, title: Span | None = None) -> list[Section]:
    """The caller may know more than the log. `remarks` go beside the verdict, `title` replaces it,
    and `on_intel` is the same handler's run on an Intel CPU."""
    lead = verdict(run, "" if everything else "`pmuprobe show --all LOG` has more.")
    start = [Section(title or lead.title, [*lead.blocks, *remarks]), *findings.faults(run),
             *_trouble(run), *measure.sections(run), *steps.sections(run)]
    if not everything:
        return [*start, *_in_brief(run, on_intel)]
    return [*start, machine.identity(run), tools.section(run), *_measurements(run),
            *findings.traits(run), *results.every_check(run)]


def steps_summary(run: Run, saved: dict[str, str] = {}) -> list[Section]:
    """The failures are left out, since the table of steps says all that they would."""
    return [Section(headline(run), [*caveats(run)] or [""]), *steps.sections(run, saved),
            *findings.faults(run), virtual.missing_pmu(run), machine.identity(run, brief=True)]
