"""How each key of a log is compared. knowledge/figures.toml holds the rules."""
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from .. import knowledge

# "aside" is never a difference and is hidden; "context" is never one and is shown.
Method = Literal["exact", "rate", "count", "distribution", "aside", "context"]
LISTED_METHODS: tuple[Method, ...] = ("exact", "aside", "context")
TOLERANT_METHODS: tuple[Method, ...] = ("rate", "count", "distribution")
OTHER_CPUS_SUFFIXES = ("_min", "_max")


@dataclass(frozen=True)
class Rule:
    method: Method
    per: str = ""
    factor: float = 1
    slack: float = 0

    @property
    def decides(self) -> bool:
        return self.method not in ("aside", "context")

    def alike(self, low: float, high: float) -> bool:
        return high <= max(low, low * self.factor) + self.slack


UNKNOWN = Rule("context")
EXACT = Rule("exact")


@cache
def _file() -> dict[str, Any]:
    return knowledge.load("figures")


@cache
def _rules(subject: str) -> dict[str, Rule]:
    rules = {}
    for glob, table in _file()["rules"].items():
        if fnmatchcase(subject, glob):
            for method in LISTED_METHODS:
                rules.update({key: Rule(method) for key in table.get(method, ())})
            for method in TOLERANT_METHODS:
                rules.update({key: Rule(method, **tolerance)
                              for key, tolerance in table.get(method, {}).items()})
    return rules


def rule(subject: str, key: str) -> Rule:
    """The subject is a check's name, or @ and the kind of a record that belongs to no check."""
    rules = _rules(subject)
    if key not in rules and key.endswith(OTHER_CPUS_SUFFIXES):
        return Rule("aside")
    return rules.get(key, UNKNOWN)


def is_label(subject: str, key: str) -> bool:
    return key in _file()["labels"] and key not in _rules(subject)


def says_nothing(skip_reason: str) -> bool:
    """Whether a skip is due to the run and not to the machine."""
    return any(fnmatchcase(skip_reason, glob) for glob in _file()["skips_that_say_nothing"])


@cache
def titles() -> dict[str, dict[str, str]]:
    """Plain words for the figures that people ask about most, by check and key, in that order."""
    return dict(_file()["titles"])


def title(subject: str, key: str) -> str | None:
    return titles().get(subject, {}).get(key)
