"""The profiles of many logs as one table: a column of values for each key."""
from collections.abc import Iterable
from dataclasses import dataclass

from ..knowledge.hypervisors import hypervisor
from ..log.machine import cpu_name
from ..log.model import Run, Unreadable, Verdict
from ..measure.answer import CHECK as MEASURE
from .profile import NO, UNIFORM, Key, Value, core_types, profile

Column = list[Value | None]


@dataclass(frozen=True)
class Depth:
    """What lay between the checks and the hardware, and how far they got."""

    through_linux: bool
    is_guest: bool
    core_state: str
    partial: bool


@dataclass(frozen=True)
class Member:
    """The little that is kept of each log, so that a thousand fit in memory."""

    source: str
    cpu: str
    platform: str
    emulated: bool
    status: int
    core_types: frozenset[str]
    notes: tuple[str, ...]
    # Machines of one model should behave alike.
    model: tuple[str, ...]
    failures: tuple[str, ...]
    # These are the checks that were asked for, or the events of `measure`.
    subjects: frozenset[str]
    depth: Depth


@dataclass(frozen=True)
class Fleet:
    members: list[Member]
    columns: dict[Key, Column]
    # For each finding, the checks that made it in any log.
    makers: dict[str, set[str]]


def _spread_uniform_cores(columns: dict[Key, Column], types: set[str]) -> None:
    """Copies a uniform CPU's values to each core type of a hybrid one, so that they compare."""
    for key in [key for key in columns if key.core_type == UNIFORM]:
        uniform = columns.pop(key)
        for name in sorted(types):
            typed = key._replace(core_type=name)
            columns[typed] = [own or common for own, common
                              in zip(columns.get(typed, uniform), uniform)]


def _deny_findings(fleet: Fleet) -> None:
    """A log lacks a finding only if it ran a check that could have made it."""
    for key, column in fleet.columns.items():
        if key.topic != "finding":
            continue
        verdicts = [fleet.columns.get(Key("verdict", check, "", "", ""))
                    for check in fleet.makers[key.subject]]
        for index, member in enumerate(fleet.members):
            if (not column[index] and member.core_types & {key.core_type, UNIFORM}
                    and any(verdict and verdict[index] for verdict in verdicts)):
                column[index] = NO


def select(fleet: Fleet, indexes: list[int]) -> Fleet:
    """Returns the fleet of just these logs, ready to be compared with each other."""
    columns = {key: part for key, column in fleet.columns.items()
               if any(part := [column[index] for index in indexes])}
    chosen = Fleet([fleet.members[index] for index in indexes], columns, fleet.makers)
    if types := {name for member in chosen.members for name in member.core_types} - {UNIFORM}:
        _spread_uniform_cores(columns, types)
    _deny_findings(chosen)
    return chosen


def _member(run: Run) -> Member:
    cpu = run.first("cpu")
    events = {record.text("event") for record in run.data(MEASURE) if "event" in record}
    return Member(
        run.source, cpu_name(run), run.platform, run.emulated, run.status,
        frozenset(core_types(run)), run.notes,
        tuple(map(cpu.text, ("vendor", "family", "model"))),
        (*(name for name, result in run.results.items() if result.not_ok),
         *["the host's kernel"] * bool(run.host_warning)),
        frozenset(events or {result.name for result in run.asked
                             if result.verdict is not Verdict.SKIP} or run.results),
        Depth(run.through_linux, bool(hypervisor(run)), run.unit("core").text("state"),
              run.partial))


def gather(logs: Iterable[Run | Unreadable], most: int,
           everything: bool = False) -> tuple[Fleet, list[Unreadable]]:
    """Takes up to `most` logs, one at a time. Those with no verdict are set aside."""
    fleet = Fleet([], {}, {})
    left_out = []
    for run in logs:
        if isinstance(run, Unreadable) or run.damage:
            left_out.append(run if isinstance(run, Unreadable) else
                            Unreadable(run.source, f"{run.source} has no verdict: {run.damage}"))
            continue
        index = len(fleet.members)
        fleet.members.append(_member(run))
        for finding in run.findings:
            fleet.makers.setdefault(finding.text("id"), set()).add(finding.check)
        for key, value in profile(run, everything).items():
            column = fleet.columns.get(key)
            if column is None:
                column = fleet.columns[key] = [None] * most
            # Most values equal the last log's, and sharing them saves most of the memory.
            column[index] = column[index - 1] if column[index - 1] == value else value
    return fleet, left_out
