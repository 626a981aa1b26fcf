"""A condition on one record of a log, such as `unit name=core state=absent,stuck`.

signs.toml describes them. harness/answer/signs.c must read them in the same way.
"""
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from ..log.model import Record, to_number

_COMPARISON = re.compile(r' ([a-z0-9_]+)(=|!=|>=|<=)(?:"([^"]*)"|([^\s"]+))')
_RELEASE = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})")


def release(version: str) -> int | None:
    """Returns a version's first two numbers as one integer that sorts as they do."""
    match = _RELEASE.match(version)
    return int(match[1]) << 16 | int(match[2]) if match else None


@dataclass(frozen=True)
class Comparison:
    key: str
    operator: str
    value: str

    def holds(self, record: Record) -> bool:
        if self.key not in record:
            return False
        text = record.text(self.key)
        if self.operator in ("=", "!="):
            listed = any(fnmatchcase(text, item) for item in self.value.split(","))
            return listed == (self.operator == "=")
        seen, limit = (release(item) if "." in self.value else to_number(item)
                       for item in (text, self.value))
        if seen is None or limit is None:
            return False
        return seen >= limit if self.operator == ">=" else seen <= limit


@dataclass(frozen=True)
class Condition:
    kind: str
    comparisons: tuple[Comparison, ...]

    def met_by(self, records: Iterable[Record]) -> bool:
        return any(all(comparison.holds(record) for comparison in self.comparisons)
                   for record in records)


@cache
def condition(text: str) -> Condition:
    kind = _COMPARISON.sub("", text)
    if not kind.isidentifier():
        raise ValueError(f"{text!r} is no sign, and no condition on a record")
    return Condition(kind, tuple(Comparison(key, operator, quoted or bare)
                                 for key, operator, quoted, bare in _COMPARISON.findall(text)))
