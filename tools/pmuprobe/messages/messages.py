"""Finds the messages of knowledge/linux.toml, and judges each by the facts of the machine."""
import re
from bisect import bisect
from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from typing import Any

from .. import knowledge
from . import failures

LONGEST_QUOTE = 120
# The events that every PMU has, under their own name or that of a core type.
BASIC_EVENT = r"(?<![\w./-])(?:cpu(?:_\w+)?/)?(?:cpu-)?(?:cycles|instructions)(?![\w.-])"


@dataclass(frozen=True)
class Entry:
    """One message of knowledge/linux.toml, which describes the fields."""

    meaning: str
    patterns: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    given: str = ""
    blames: str = ""
    cleared: str = "linux"
    ask: str = ""
    offers: str = ""
    findings: dict[str, str] = field(default_factory=dict)
    refuses: list[str] = field(default_factory=list)
    when: dict[str, dict[str, Any]] = field(default_factory=dict)

    def judged(self, facts: Set[str]) -> "Entry":
        entry = self
        for condition, changes in self.when.items():
            entry = replace(entry, **changes) if holds(condition, facts) else entry
        return entry


@dataclass(frozen=True)
class Message:
    """`entry` has been adapted to the machine's facts by Entry.judged()."""

    quote: str
    count: int
    name: str
    entry: Entry


@cache
def entries() -> dict[str, Entry]:
    return {name: Entry(**entry) for name, entry in knowledge.load("linux").items()
            if name not in ("signs", "suspects")}


def holds(condition: str, facts: Set[str]) -> bool:
    return all(facts.isdisjoint(word.lstrip("!").split("|")) == word.startswith("!")
               for word in condition.split())


@cache
def _patterns(name: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern.replace("{basic}", BASIC_EVENT))
            for pattern in entries()[name].patterns]


def is_known(text: str) -> bool:
    return any(pattern.search(text) for name in entries() for pattern in _patterns(name))


def _matches(lines: list[str]) -> dict[str, dict[int, int]]:
    """For each entry, the numbers of the lines that it matches, and at which column."""
    text, starts = "\n".join(lines), [0, *accumulate(len(line) + 1 for line in lines)]
    found: dict[str, dict[int, int]] = {name: {} for name in entries()}
    for name, places in found.items():
        for match in (match for pattern in _patterns(name) for match in pattern.finditer(text)):
            number = bisect(starts, match.start()) - 1
            places.setdefault(number, match.start() - starts[number])
    return found


def find(lines: list[str], facts: Set[str]) -> tuple[list[Message], Set[str], set[int]]:
    """Returns the messages, the facts including theirs, and the numbers of the explained lines."""
    found = _matches(lines)
    explained = {number for places in found.values() for number in places}
    facts = facts | {name for name, places in found.items() if places}
    for number, failure in failures.find(lines).items():
        if number not in explained:
            name = next(name for name, entry in entries().items() if holds(entry.given, facts)
                        and not {failure, failure.split()[0]}.isdisjoint(entry.errors))
            found[name][number] = 0
    facts = facts | {name for name, places in found.items() if places}
    messages = []
    for name, entry in entries().items():
        explained |= found[name].keys()
        if found[name] and holds(entry.given, facts):
            number, column = min(found[name].items())
            quote = lines[number][column * (len(lines[number]) > LONGEST_QUOTE):]
            messages.append(Message(quote[:LONGEST_QUOTE], len(found[name]), name,
                                    entry.judged(facts)))
    return messages, facts, explained
