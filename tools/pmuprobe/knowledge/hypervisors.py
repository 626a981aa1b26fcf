"""What a guest runs under, by hypervisors.toml."""
from dataclasses import dataclass, field
from functools import cache

from ..log.model import Run
from . import load
from .conditions import condition

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Hypervisor:
    key: str
    name: str
    turn_on: str = ""
    signatures: list[str] = field(default_factory=list)
    shown_by: list[str] = field(default_factory=list)
    pasted: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    look_alike: str = ""
    is_cloud: bool = False
    lacks_perf: bool = False
    shows_pebs: str = ""
    shows_lbr: str = ""


@cache
def entries() -> dict[str, Hypervisor]:
    usual = load("hypervisors")[UNKNOWN]["turn_on"]
    return {key: Hypervisor(key, **{"turn_on": usual} | entry)
            for key, entry in load("hypervisors").items()}


def settings(entry: Hypervisor) -> dict[str, str]:
    """Returns each way to turn the PMU on that may apply, by the name of its product."""
    others = {entries()[key].name: entries()[key].turn_on for key in entry.others}
    return ({} if entry.key == UNKNOWN else {entry.name: entry.turn_on}) | entry.settings | others


def _fitting(run: Run) -> list[Hypervisor]:
    """Returns the entries that fit, the most specific first. An unknown signature gets UNKNOWN."""
    key = run.first("cpu").text("hypervisor", "none")
    shown = [entry for entry in entries().values() if any(
        wanted.met_by(run.select(wanted.kind)) for wanted in map(condition, entry.shown_by))]
    return [] if key == "none" else [*shown, entries().get(key, entries()[UNKNOWN])]


def product(run: Run) -> Hypervisor | None:
    """What the user would name: Firecracker, where the hypervisor is KVM."""
    return next(iter(_fitting(run)), None)


def hypervisor(run: Run) -> str | None:
    if not (fitting := _fitting(run)):
        return None
    return next((entry.key for entry in fitting if entry.signatures), UNKNOWN)


def hypervisor_name(run: Run) -> str:
    return (product(run) or entries()[UNKNOWN]).name


def spoken_name(run: Run) -> str:
    """Returns the hypervisor's name as it reads in the middle of a sentence."""
    under = product(run)
    return under.name if under and under.key != UNKNOWN else "the hypervisor"
