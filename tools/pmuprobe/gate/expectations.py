"""The expectation file: reading it strictly, and writing it."""
import re
import tomllib
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from ..errors import UserError, did_you_mean
from ..log.model import Verdict, to_number
from ..text import MIB, read_text

SIZE_LIMIT = MIB
# tomllib's memory grows with the square of a dotted key's length.
MOST_DOTS_IN_A_KEY = 16
KEYS = ("platform", "must_run", "forbidden_findings", "verdicts", "bounds")
BOUND_KEYS = ("check", "unit", "record", "where", "figure", "min", "max", "equals")

T = TypeVar("T")
_TYPE_NAMES: dict[type, str] = {str: "a quoted string", dict: "a table", list: "a list"}
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?|#.*""")


@dataclass(frozen=True)
class Bound:
    """Exactly one of check, unit and record says where the figure is."""

    check: str | None
    unit: str | None
    record: str | None
    where: dict[str, int | str]
    figure: str
    min: float | None
    max: float | None
    equals: int | str | None


@dataclass(frozen=True)
class Expectations:
    platform: str | None = None
    must_run: list[str] = field(default_factory=list)
    forbidden_findings: list[str] = field(default_factory=list)
    verdicts: dict[str, list[Verdict]] = field(default_factory=dict)
    bounds: list[Bound] = field(default_factory=list)


class _Invalid(Exception):
    pass


def _typed(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise _Invalid(f"{what} must be {_TYPE_NAMES[kind]}, not {value!r}")
    return value


def _word(table: dict[str, Any], key: str) -> str | None:
    return _typed(table[key], str, key).strip() if key in table else None


def _words(value: object, what: str) -> list[str]:
    return [_typed(item, str, what).strip()
            for item in (value if isinstance(value, list) else [value])]


def _only_keys(table: dict[str, Any], keys: tuple[str, ...], place: str) -> None:
    for key in table:
        if key not in keys:
            raise _Invalid(f"unknown key {key}{place}{_advice(key, keys)}")


def _advice(key: str, keys: tuple[str, ...]) -> str:
    if key in KEYS:
        return f": {key} belongs at the top, before any [table]"
    return f"{did_you_mean(key, keys)}; the keys are {', '.join(keys)}"


def _verdicts(glob: str, value: object) -> list[Verdict]:
    names = [verdict.value for verdict in Verdict]
    words = [word.lower() for word in _words(value, f"the verdict of {glob}")]
    if not words or not set(words) <= set(names):
        raise _Invalid(_advice(glob, KEYS).removeprefix(": ") if glob in KEYS else
                       f"the verdict of {glob} must be among {', '.join(names)}, not {value!r}")
    return [Verdict(word) for word in words]


def _value(value: object, what: str) -> int | str:
    """Converts the value as Record does, so that 4, "4" and "0x4" are one value."""
    if isinstance(value, int):
        return int(value)
    text = _typed(value, str, f"{what}, unless it is a whole number,")
    number = to_number(text)
    return text if number is None else number


def _limit(table: dict[str, Any], key: str) -> float | None:
    if key not in table:
        return None
    value = to_number(table[key].strip()) if isinstance(table[key], str) else table[key]
    if isinstance(value, bool) or not isinstance(value, (int, float)) or value != value:
        raise _Invalid(f"{key} must be a number, not {table[key]!r}")
    return value


def _bound(entry: object) -> Bound:
    table = _typed(entry, dict, "each of [[bounds]]")
    _only_keys(table, BOUND_KEYS, " in [[bounds]]")
    figure = _word(table, "figure")
    if not figure or sum(key in table for key in ("check", "unit", "record")) != 1:
        raise _Invalid("each of [[bounds]] needs a figure, and one of check, unit and record")
    if not any(key in table for key in ("min", "max", "equals")):
        raise _Invalid(f"the bound on {figure} needs min, max or equals")
    where = _typed(table.get("where", {}), dict, "where")
    bound = Bound(_word(table, "check"), _word(table, "unit"), _word(table, "record"),
                  {key: _value(value, key) for key, value in where.items()}, figure,
                  _limit(table, "min"), _limit(table, "max"),
                  _value(table["equals"], "equals") if "equals" in table else None)
    if bound.min is not None and bound.max is not None and bound.min > bound.max:
        raise _Invalid(f"the bound on {figure} has its min above its max")
    return bound


def _refuse_long_keys(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        bare = _STRING_OR_COMMENT.sub("", line)
        if any(part.count(".") > MOST_DOTS_IN_A_KEY for part in re.split("[=,]", bare)):
            raise _Invalid(f"line {number} has a key of more than {MOST_DOTS_IN_A_KEY} parts; no "
                           "expectation has more than three")


def load(name: str) -> Expectations:
    try:
        text = read_text(name, SIZE_LIMIT)
        _refuse_long_keys(text)
        table = tomllib.loads(text)
        _only_keys(table, KEYS, "")
        bounds = table.get("bounds", [])
        return Expectations(
            _word(table, "platform"),
            _words(table.get("must_run", []), "must_run"),
            _words(table.get("forbidden_findings", []), "forbidden_findings"),
            {glob: _verdicts(glob, value)
             for glob, value in _typed(table.get("verdicts", {}), dict, "verdicts").items()},
            [_bound(entry) for entry in (bounds if isinstance(bounds, list) else [bounds])])
    except _Invalid as error:
        raise UserError(f"{name}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid TOML: {error}. Words and globs need straight "
                        'quotes, as in "pmi_*" = "pass"') from error


def as_toml(expected: Expectations) -> str:
    import tomli_w

    table = asdict(expected) | {
        "verdicts": {name: verdicts[0].value if len(verdicts) == 1 else list(map(str, verdicts))
                     for name, verdicts in expected.verdicts.items()},
        "bounds": [{key: value for key, value in asdict(bound).items() if value not in (None, {})}
                   for bound in expected.bounds],
    }
    text: str = tomli_w.dumps({key: value for key, value in table.items() if value})
    return f"# Written by `pmuprobe check --accept`. `man pmuprobe` describes the keys.\n{text}"
