"""Is it the CPU or Linux? Logs of one machine, taken at several depths, name the layer at fault."""
from dataclasses import dataclass

from ..knowledge.diagnosis import texts
from ..text import abridged
from .fleet import Fleet, Member
from .profile import Key

REGISTERS, VIRTUAL_REGISTERS, PERF = range(3)


@dataclass(frozen=True)
class Layer:
    """`name` is a key of [layer] in diagnoses.toml, and `checks` are the failures that show it."""

    name: str
    checks: list[str]

    @property
    def explanation(self) -> str:
        return str(texts("layer")[self.name]).format(checks=abridged(self.checks, 4))


def _depth(member: Member) -> int:
    if member.depth.through_linux:
        return PERF
    return VIRTUAL_REGISTERS if member.depth.is_guest else REGISTERS


def _cleared(fleet: Fleet, index: int, check: str) -> bool:
    """Whether the log at `index` passes `check`. Linux's own checks have no twin in the kernel, so
    a whole run of the kernel stands in for them."""
    verdict = fleet.columns[Key("verdict", check, "", "", "")][index]
    return verdict.text in ("pass", "known") if verdict else not fleet.members[index].depth.partial


def _above(fleet: Fleet, lower: int, upper: int) -> Layer:
    """Names the layer at fault when the log `upper` fails and none below it does."""
    depth, failures = fleet.members[upper].depth, list(fleet.members[upper].failures)
    if depth.core_state == "denied":
        return Layer("settings", failures)
    shown = [check for check in failures if _cleared(fleet, lower, check)]
    if not shown:
        return Layer("unknown", failures)
    if not depth.is_guest or fleet.members[lower].depth.is_guest:
        return Layer("linux", shown)
    two_layers = depth.through_linux and depth.core_state not in ("absent", "stuck")
    return Layer("hypervisor-or-linux" if two_layers else "hypervisor", shown)


def _one_machine(members: list[Member]) -> bool:
    """A guest may be shown another model than its host's, but not another vendor."""
    models = [{member.model for member in members if member.depth.is_guest == guests}
              for guests in (False, True)]
    return (len({(member.emulated, member.model[0]) for member in members}) == 1
            and all(len(seen) <= 1 for seen in models))


def layer_at_fault(fleet: Fleet) -> Layer | None:
    """Returns None unless the logs all differ in depth, and one went through Linux."""
    members = fleet.members
    order = sorted(range(len(members)), key=lambda index: _depth(members[index]))
    depths = set(map(_depth, members))
    if len(depths) != len(members) or PERF not in depths:
        return None
    if not _one_machine(members):
        return Layer("other-machine", [])
    failing = [place for place, index in enumerate(order) if members[index].failures]
    if not failing:
        return Layer("unknown" if any(member.status for member in members) else "none", [])
    if failing[0]:
        return _above(fleet, order[failing[0] - 1], order[failing[0]])
    lowest = members[order[0]]
    if len(failing) == 1:
        return Layer("beneath-linux", [*lowest.failures])
    return Layer("hypervisor-or-machine" if lowest.depth.is_guest else "machine",
                 [*lowest.failures])
