"""Holds a recorded figure against its bound."""
from fnmatch import fnmatchcase

from ..log import cpulist
from ..log.histogram import summarise
from ..log.model import Record, Run
from ..text import pairs
from .expectations import Bound

MACHINE_KINDS = ("meta", "board", "host", "end")


def describe(bound: Bound) -> str:
    limits = [f"{sign} {limit}" for sign, limit in
              ((">=", bound.min), ("<=", bound.max), ("=", bound.equals)) if limit is not None]
    where = f" ({pairs({key: str(value) for key, value in bound.where.items()})})"
    return (f"{bound.check or bound.unit or bound.record}{where if bound.where else ''}: "
            f"{bound.figure} {' and '.join(limits)}")


def _with_histogram_figures(record: Record) -> Record:
    if record.kind != "histogram":
        return record
    return Record(record.kind, {key: str(value) for key, value in summarise(record.bins).items()}
                  | dict(record.fields))


def candidates(run: Run, bound: Bound) -> list[Record]:
    """The records that the bound speaks of, whether or not they have its figure."""
    if bound.check is not None:
        records = [record for record in run.figures() if fnmatchcase(record.check, bound.check)]
    elif bound.unit is not None:
        records = [unit for unit in run.select("unit")
                   if fnmatchcase(unit.text("name"), bound.unit)]
    else:
        records = run.select(bound.record or "")
    return [_with_histogram_figures(record) for record in records
            if all(key in record and record[key] == value for key, value in bound.where.items())]


def _holds(bound: Bound, value: int | str) -> bool:
    if bound.equals is not None and value != bound.equals:
        return False
    if isinstance(value, str):
        return bound.min is None and bound.max is None
    return (bound.min is None or value >= bound.min) and (bound.max is None or value <= bound.max)


def breaches(bound: Bound, records: list[Record]) -> list[str]:
    """A record shared by CPUs has one CPU's figure; its _min and _max stand for the others."""
    claims = {f"{bound.figure}{suffix}": f"{bound.figure}{words}" for suffix, words in (
        ("", " is"), ("_min", "_min is"), ("_max", "_max is"), ("_floor", " may be as low as"),
        ("_ceiling", " may be as high as"))}
    return list(dict.fromkeys(
        f"{claim} {record.text(key)}"
        + ("" if record.kind in MACHINE_KINDS else f" on {cpulist.phrase(record.cpu_mask)}")
        for record in records for key, claim in claims.items()
        if key in record and not _holds(bound, record[key])))
