"""Assembles the page: the verdict, the findings, the comparison, the plots, then each machine."""
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..compare.fleet import gather
from ..compare.models import MOST_COLUMNS, Model, Survey, survey
from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from ..knowledge.findings import explained
from ..log.machine import cpu_name
from ..log.model import Run, Unreadable
from ..paths import version
from ..text import abridged, plural, printable
from ..view import comparison as comparison_view
from ..view import findings, results, summary
from ..view.document import Block, Cell, Section, Span, Table, sentence, span
from ..view.verdict import EMULATED, WORDS, emulation_mark, headline, tally, verdict
from .plots import plots

MOST_PASSING_IN_FULL = 12
ORDER = {EXIT_FAILED: 0, EXIT_NO_VERDICT: 1, EXIT_PASSED: 2}


@dataclass(frozen=True)
class Machine:
    name: str
    alike: list[str]
    run: Run

    @property
    def title(self) -> str:
        return self.name + (f" and {len(self.alike):,} like it" if self.alike else "")


@dataclass(frozen=True)
class Card:
    """What is wrong in one log, and what is only worth knowing."""

    machine: Machine
    trouble: list[Section]
    traits: list[Section]


def _machines(runs: list[Run], compared: Survey | None) -> list[Machine]:
    """A few logs all appear. Of many, one stands for each group. The worst come first."""
    names = comparison_view.short_names([run.source for run in runs])
    whole = [index for index, run in enumerate(runs) if not run.damage]
    groups = [[index] for index in range(len(runs))]
    if compared and len(runs) > MOST_COLUMNS:
        models = compared.models or [Model(list(range(len(whole))), compared.whole)]
        groups = [[whole[model.logs[place]] for place in group]
                  for model in models for group in model.comparison.groups]
        groups += [[index] for index, run in enumerate(runs) if run.damage]
    return sorted((Machine(names[first], [names[index] for index in rest], runs[first])
                   for first, *rest in groups), key=lambda machine: ORDER[machine.run.status])


def fleet_headline(runs: list[Run], unreadable: list[Unreadable]) -> Span:
    statuses = [run.status for run in runs] + [EXIT_NO_VERDICT] * len(unreadable)
    start = WORDS[max(statuses)] + emulation_mark(any(run.emulated for run in runs))
    bad, count = len(statuses) - statuses.count(EXIT_PASSED), plural(len(statuses), "run")
    return Span(f"{start}: {bad:,} of {count} did not pass", "bad") if bad else \
        Span(f"{start}: {len(statuses):,} of {count} passed", "good")


def _fleet_verdict(runs: list[Run], unreadable: list[Unreadable], machines: list[Machine],
                   compared: Survey | None) -> Section:
    rows: list[list[Cell]] = [[machine.title, cpu_name(machine.run), headline(machine.run)]
                              for machine in machines]
    blocks: list[Block] = [*(Span(log.problem, "bad") for log in unreadable), Table(rows)]
    if compared:
        blocks.append(sentence(comparison_view.headline(compared).text))
    blocks += [Span(note, "warn") for run in runs for note in run.notes]
    if any(run.emulated for run in runs):
        blocks.append(Span(EMULATED, "warn"))
    return Section(fleet_headline(runs, unreadable), blocks)


def _findings(run: Run) -> list[Section]:
    return [findings.finding(name, explained(run, name), findings.severity(run, records),
                             [findings.evidence(record) for record in records])
            for name, records in findings.grouped_findings(run).items()]


def _card(machine: Machine) -> Card:
    found = _findings(machine.run)
    traits = [section for section in found if span(section.title).tone == "plain"]
    trouble = [results.failures(machine.run), *found]
    return Card(machine, [section for section in trouble
                          if section.blocks and section not in traits], traits)


def _details(run: Run) -> list[Section]:
    """Leaves the failures out, because the log's card has them."""
    failures = results.failures(run)
    return [section for section in summary.details(run) if section != failures]


def render(runs: list[Run], unreadable: list[Unreadable]) -> str:
    whole = [run for run in runs if not run.damage]
    comparison = survey(gather(whole, len(whole))[0]) if len(whole) > 1 else None
    machines = _machines(runs, comparison)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value)
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.filters.update(span=span, abridged=abridged, headline=headline, tally=tally,
                               details=_details, every_check=results.every_check)
    in_full = machines[:sum(bool(item.run.status) for item in machines) + MOST_PASSING_IN_FULL]
    return environment.get_template("page.html").render(
        subject=cpu_name(runs[0]) if len(runs) == 1 else plural(len(runs), "log"),
        version=version(),
        verdict=verdict(runs[0]) if len(runs) == 1 and not unreadable else
        _fleet_verdict(runs, unreadable, machines, comparison),
        cards=[card for card in map(_card, machines) if card.trouble or card.traits],
        several=len(runs) + len(unreadable) > 1,
        comparison=comparison_view.details(comparison) if comparison else [],
        plots=plots([(machine.name if len(runs) > 1 else "", machine.run) for machine in machines]),
        emulated=any(run.emulated for run in runs),
        machines=in_full, left_out=len(machines) - len(in_full))
