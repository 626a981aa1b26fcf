"""Finds the keys on which logs differ, and groups the logs that differ on none."""
from dataclasses import dataclass

from ..text import abridged
from .fleet import Column, Fleet, Member, select
from .profile import UNIFORM, Key, Value
from .rules import Method, Rule

Signature = tuple[int | None, ...]
OUTCOME = Key("verdict", "run", "", "outcome", "")
SUBJECTS = Key("identity", "run", "", "subjects", "")


@dataclass(frozen=True)
class Row:
    """Logs whose values are alike have the same class; a log with no value has None."""

    key: Key
    method: Method
    values: Column
    classes: list[int | None]


@dataclass(frozen=True)
class Gap:
    """Subjects that could not be compared across all logs, and the logs that lack them."""

    what: str
    subjects: list[str]
    lacking: tuple[int, ...]


@dataclass(frozen=True)
class Comparison:
    members: list[Member]
    groups: list[list[int]]
    differences: list[Row]
    remarks: list[Row]
    gaps: list[Gap]
    shared: int

    def shown_remarks(self, everything: bool) -> list[Row]:
        """Incidental figures are left out, unless `everything` is wanted."""
        return [row for row in self.remarks if everything or row.method == "context"]


def _cluster(numbers: list[float], rule: Rule) -> dict[float, int]:
    """Splits sorted numbers at their widest step until each part's ends are alike."""
    def step(index: int) -> float:
        low, high = numbers[index - 1], numbers[index]
        return (high - low) / (abs(low) * (rule.factor - 1) + rule.slack or 1)

    classes: dict[float, int] = {}
    parts = [(0, len(numbers))]
    while parts:
        start, stop = parts.pop()
        if rule.alike(numbers[start], numbers[stop - 1]):
            classes.update(dict.fromkeys(numbers[start:stop], start))
        else:
            cut = max(range(start + 1, stop), key=step)
            parts += [(start, cut), (cut, stop)]
    return classes


def _row(key: Key, column: Column) -> Row | None:
    """Returns None if all the values are the same."""
    present = [value for value in column if value]
    texts = {text: index for index, text in enumerate({value.text for value in present})}
    # One log may call a figure noisy that another, of an older release, does not.
    rule = next((value.rule for value in present if not value.rule.decides), present[0].rule)
    numbers = sorted({value.number for value in present if value.number is not None})
    if len(numbers) > 1:
        clusters = _cluster(numbers, rule)
        if len(set(clusters.values())) > 1:
            return Row(key, rule.method, column,
                       [clusters[value.number or 0] if value else None for value in column])
    if len(texts) == 1:
        return None
    return Row(key, "aside" if numbers else rule.method, column,
               [texts[value.text] if value else None for value in column])


def _compatible(first: Signature, second: Signature) -> bool:
    return all(a == b or a is None or b is None for a, b in zip(first, second))


def _group(rows: list[Row], count: int) -> list[list[int]]:
    """A log that lacks some values joins the largest group that it contradicts nowhere."""
    patterns = list({tuple(row.classes) for row in rows})
    alike: dict[Signature, list[int]] = {}
    for index in range(count):
        alike.setdefault(tuple(pattern[index] for pattern in patterns), []).append(index)
    groups: list[tuple[Signature, list[int]]] = []
    for signature, members in sorted(alike.items(),
                                     key=lambda item: (item[0].count(None), -len(item[1]))):
        candidates = groups if None in signature else []
        for place, (known, group) in enumerate(candidates):
            if _compatible(signature, known):
                merged = tuple(b if a is None else a for a, b in zip(known, signature))
                groups[place] = (merged, group + members)
                break
        else:
            groups.append((signature, members))
    return sorted((sorted(group) for _, group in groups), key=lambda group: (-len(group), group))


def _gaps(fleet: Fleet) -> list[Gap]:
    """Leaves out what a difference or another gap already explains."""
    found: dict[tuple[str, tuple[int, ...]], dict[str, None]] = {}

    def note(what: str, subject: str, lacking: list[int]) -> None:
        if lacking:
            found.setdefault((what, tuple(lacking)), {})[subject] = None

    has_type = {name: [bool(member.core_types & {name, UNIFORM}) for member in fleet.members]
                for name in sorted({key.core_type for key in fleet.columns} - {""})}
    for name, has in has_type.items():
        note("cores", name, [index for index, present in enumerate(has) if not present])
    for key, column in fleet.columns.items():
        if all(column):
            continue
        missing = [index for index, value in enumerate(column) if not value]
        if key.topic == "verdict":
            note("checks", key.subject, missing)
        elif (key.topic == "measurement" and not key.setting
              and next(filter(None, column)).rule.decides):
            verdicts = fleet.columns.get(Key("verdict", key.subject, "", "", ""), column)
            note("figures", key.subject,
                 [index for index in missing if has_type[key.core_type][index]
                  and (verdict := verdicts[index]) and verdict.text != "skip"])
    return [Gap(what, list(subjects), lacking) for (what, lacking), subjects in found.items()]


def _outcomes(members: list[Member]) -> Row:
    """A failure tells two logs apart, even if only one of them ran that check."""
    outcomes = [(member.status, frozenset(member.failures)) for member in members]
    classes = {outcome: number for number, outcome in enumerate(set(outcomes))}
    texts = [f"fail: {abridged(list(member.failures), 3) or 'not measured'}" if member.status
             else "pass" for member in members]
    return Row(OUTCOME, "exact", list(map(Value, texts)), [classes[item] for item in outcomes])


def _subjects(members: list[Member]) -> Row:
    """Logs that are linked by no check or event in common have shown no likeness."""
    linked: list[frozenset[str]] = []
    for subjects in {member.subjects for member in members}:
        touched = [known for known in linked if known & subjects]
        linked = [known for known in linked if known not in touched] + [subjects.union(*touched)]
    return Row(SUBJECTS, "exact",
               [Value(abridged(sorted(member.subjects), 3)) for member in members],
               [next(number for number, known in enumerate(linked) if member.subjects <= known)
                for member in members])


def compare(everyone: Fleet, indexes: list[int] | None = None) -> Comparison:
    """Compares the logs at `indexes`, or all. The result refers to a log by its place among
    them."""
    fleet = select(everyone, indexes or list(range(len(everyone.members))))
    rows = [row for key, column in fleet.columns.items() if (row := _row(key, column))]
    differences = [row for row in rows if Rule(row.method).decides]
    remarks = [row for row in rows if not Rule(row.method).decides]
    count = len(fleet.members)
    overall = [row for row in (_outcomes(fleet.members), _subjects(fleet.members))
               if len(set(row.classes)) > 1]
    groups = _group(overall + differences, count)
    # The overall rows are added only if no other row splits the logs in the same way.
    if overall and groups != _group(differences, count):
        differences = overall + differences
    shared = sum(key.topic == "verdict" and all(column) for key, column in fleet.columns.items())
    return Comparison(fleet.members, groups, differences, remarks, _gaps(fleet), shared)
