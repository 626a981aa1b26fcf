"""How each key of a log is compared: by its rule in knowledge/figures.toml, or by default."""
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from .. import knowledge
from .keys import Keys

# "aside" is never a difference and is hidden; "context" is never one and is shown.
Method = Literal["exact", "steady", "rate", "count", "distribution", "aside", "context"]
LISTED_METHODS: tuple[Method, ...] = ("exact", "aside", "context")
TOLERANT_METHODS: tuple[Method, ...] = ("rate", "count", "distribution")
OTHER_CPUS_SUFFIXES = ("_min", "_max")
BOUND_SUFFIXES = ("_floor", "_ceiling")
# This is above any skid, so that no period merges on a healthy machine.
LONG_PERIOD = 50_000


@dataclass(frozen=True)
class Rule:
    method: Method
    per: str = ""
    factor: float = 1
    slack: float = 0
    # If this is given, it replaces `slack` below LONG_PERIOD.
    slack_at_short_periods: float | None = None

    @property
    def decides(self) -> bool:
        return self.method not in ("aside", "context")

    def alike(self, low: float, high: float) -> bool:
        return high <= max(low, low * self.factor) + self.slack


UNKNOWN = Rule("context")
EXACT, STEADY, ASIDE = Rule("exact"), Rule("steady"), Rule("aside")
# Noisy figures differ only if they are as far apart as the kernel's outliers must be.
MAGNITUDE = Rule("count", factor=8, slack=64)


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


def rule(subject: str, key: str, keys: Keys, beside: tuple[str, ...], long_period: bool) -> Rule:
    """The subject is a check's name, or @ and the kind of a record that belongs to no check.
    `beside` are the keys of this record."""
    own = _rules(subject).get(key)
    if own and own.per in ("", *beside) and not (own == EXACT and key in keys.noisy):
        if long_period or own.slack_at_short_periods is None:
            return own
        return replace(own, slack=own.slack_at_short_periods)
    if key.endswith(BOUND_SUFFIXES) or (key.endswith(OTHER_CPUS_SUFFIXES)
                                        and key.rpartition("_")[0] in beside):
        return ASIDE
    if key in keys.noisy:
        return ASIDE if keys.judged else MAGNITUDE
    return STEADY if keys.steady is None or key in keys.steady else UNKNOWN


def is_label(subject: str, key: str, keys: Keys) -> bool:
    return key in keys.labels and key not in _rules(subject)


@cache
def titles() -> dict[str, dict[str, str]]:
    """Plain words for the figures that people ask about most, by check and key, in that order."""
    return dict(_file()["titles"])


def title(subject: str, key: str) -> str | None:
    return titles().get(subject, {}).get(key)
