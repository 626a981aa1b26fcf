"""Gives the records of an older release's log what today's have. Its lines stay as they are."""
import tomllib
from functools import cache
from pathlib import Path

from .histogram import bin_of
from .model import Record

MARKS = {"labels": "@", "noisy": "~", "steady": ""}


@cache
def _keys_of_first_release() -> dict[str, Record]:
    """Makes up the `keys` records that 0.1.0 lacked. Unlike real ones, they list steady keys."""
    def marked(words: str, mark: str) -> str:
        return ",".join(word.lstrip("@~") for word in words.split()
                        if word.removesuffix(word.lstrip("@~")) == mark)

    table = tomllib.loads((Path(__file__).parent / "keys_of_0_1_0.toml").read_text())
    return {check: Record("keys", {"check": check, "judged": str(int(kind == "judged")),
                                   **{key: marked(words, mark) for key, mark in MARKS.items()}})
            for kind, checks in table.items() for check, words in checks.items()}


def _with_quantile_bounds(record: Record) -> Record:
    """0.1.0 printed one CPU's bins and no quantiles. Those of the other CPUs lie between the least
    median and the largest value."""
    if record.kind != "histogram" or "p99" in record or not any(
            key.endswith("_max") for key in record.fields):
        return record
    least = record.number("median_min" if "median_min" in record else "median") or 0
    most = record.number("largest_max") or record.number("largest") or 0
    return Record(record.kind, {**record.fields, **{
        f"{key}_{side}": str(bin_of(value)) for key in ("p90", "p99")
        for side, value in (("floor", least), ("ceiling", most))}})


def migrated(records: list[Record]) -> tuple[Record, ...]:
    stated = {record.check for record in records if record.kind == "keys"}
    unstated = dict.fromkeys(record.check for record in records
                             if record.kind in ("data", "histogram") and record.check not in stated)
    keys = [_keys_of_first_release().get(check) for check in unstated]
    return (*map(_with_quantile_bounds, records), *filter(None, keys))
