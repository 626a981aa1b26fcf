"""Reduces a Run to the values that can be set beside another's."""
from functools import lru_cache
from typing import Literal, NamedTuple

from ..knowledge import findings
from ..log.histogram import bin_range, quantile
from ..log.model import Record, Run, Verdict
from ..measure.answer import printed
from . import measured, rules
from .keys import UNKNOWN, Keys, keys_of

UNIFORM = "uniform"
PLACE_KEYS = ("check", "cpus", "core_type")
# These boot options have a key of their own, or no bearing on the results.
RECORDED = ("host.", "platform=", "effort=", "end=", "measure.")
# These keys count periods in which Linux gave the PMU no chance to interrupt.
WITHHELD_BY_LINUX = ("in_throttle", "preempted", "unrecorded")

Topic = Literal["identity", "unit", "verdict", "finding", "measurement"]
TOPICS: dict[str, Topic] = {
    "meta": "identity", "board": "identity", "host": "identity", "cpu": "identity", "unit": "unit",
    "linux": "identity", "host_linux": "identity",
    "data": "measurement", "histogram": "measurement", "finding": "finding",
}


class Key(NamedTuple):
    """`core_type` is empty for what belongs to the whole machine. A steady figure may follow from
    how the run was made, so it is compared only within one `setting`."""

    topic: Topic
    subject: str
    labels: str
    figure: str
    core_type: str
    setting: str = ""


class Value(NamedTuple):
    text: str
    rule: rules.Rule = rules.EXACT
    number: float | None = None


YES, NO = Value("yes"), Value("no")
VERDICTS = {verdict: Value(verdict.value) for verdict in Verdict}
# A fleet's logs have the same keys, and looking a Key up is faster than making it.
_key = lru_cache(maxsize=1 << 13)(Key)


def _value(record: Record, key: str, rule: rules.Rule) -> Value | None:
    if key == "options":
        own = [option for option in record.text(key).split() if not option.startswith(RECORDED)]
        return Value(" ".join(sorted(own)) or "none", rule)
    if rule.method not in rules.TOLERANT_METHODS:
        return Value(record.fields[key], rule)
    if rule.method == "distribution":
        if not (bins := record.bins):
            return None
        median = quantile(bins, 0.5)
        return Value(f"median {bin_range(median)}", rule, median)
    part, whole = record.number(key), record.number(rule.per) if rule.per else 1
    if whole and rule.per == "expected":
        whole -= sum(record.number(term) or 0 for term in WITHHELD_BY_LINUX)
    if part is None or not whole:
        return None
    if rule.method == "count":
        each = f" for each of {rule.per}" if rule.per not in ("", "passes") else ""
        return Value(printed(part / whole) + each, rule, part / whole)
    return Value(f"{100 * part / whole:.3g}% of {rule.per}", rule, part / whole)


@lru_cache(maxsize=1 << 12)
def _layout(kind: str, check: str, names: tuple[str, ...], keys: Keys, long_period: bool,
            everything: bool) -> tuple[list[str], list[tuple[str, rules.Rule]]]:
    """Which keys of such a record are labels, and the rule of each figure that is wanted."""
    subject = check or f"@{kind}"
    labels = [key for key in names if rules.is_label(subject, key, keys)]
    figures = [(key, rules.rule(subject, key, keys, names, long_period)) for key in names
               if key not in labels and (kind, key) != ("unit", "name")
               and (key not in PLACE_KEYS or (kind, key) == ("meta", "cpus"))]
    return labels, [(key, rule) for key, rule in figures if everything or rule.method != "aside"]


def _entries(record: Record, core_type: str, keys: Keys, setting: str | None,
             everything: bool) -> list[tuple[Key, Value]]:
    """`setting` is None for a check that did not pass: a fault is seldom steady."""
    topic, fields = TOPICS[record.kind], record.fields
    if topic == "finding":
        return [(Key(topic, record.text("id"), "", "", core_type), YES)]
    check = fields.get("check", "")
    long_period = "period" in fields and (record.number("period") or 0) >= rules.LONG_PERIOD
    label_keys, figures = _layout(record.kind, check, tuple(fields), keys, long_period, everything)
    if not figures:
        return []
    subject = check or (record.text("name") if record.kind == "unit" else record.kind)
    labels = " ".join([f"{key}={fields[key]}" for key in label_keys])
    return [(_key(topic, subject, labels, key, core_type, setting or "" if steady else ""), value)
            for key, rule in figures if (not (steady := rule is rules.STEADY) or setting)
            and (value := _value(record, key, rule))]


def _setting(run: Run) -> str:
    return " ".join([run.meta.text("version"), "keys" * bool(run.select("keys")),
                     run.meta.text("effort"), run.meta.text("cpus"), run.options.get("period", ""),
                     "linux" * run.through_linux])


def core_types(run: Run) -> dict[str, int]:
    """The mask of the CPUs of each type."""
    masks: dict[str, int] = {}
    for cpu in run.select("cpu"):
        name = cpu.text("core_type", UNIFORM)
        masks[name] = masks.get(name, 0) | cpu.cpu_mask
    return masks or {UNIFORM: -1}


def _either(first: Value, second: Value) -> Value:
    return first._replace(text=" / ".join(sorted({*first.text.split(" / "), second.text})))


def profile(run: Run, everything: bool) -> dict[Key, Value]:
    """Incidental figures are left out, unless `everything` is wanted."""
    values = {_key("verdict", name, "", "", ""): VERDICTS[result.verdict]
              for name, result in run.results.items() if not result.says_nothing
              and not (run.through_linux and result.verdict is Verdict.SKIP)}
    unjudged = set(run.results) - {key.subject for key in values}
    types = core_types(run)
    weights: dict[Key, int] = {}
    keys = {name: keys_of(run, name) for name in run.results}
    settings = dict.fromkeys((name for name, result in run.results.items()
                              if result.verdict is Verdict.PASS), _setting(run))
    told = findings.told(run)
    for record in measured.comparable(run):
        check = record.check
        if record.kind not in TOPICS or (record.text("id") not in told if record.kind == "finding"
                                         else check in unjudged):
            continue
        # What perf does not offer, or not to this user, is no trait of the machine.
        if run.through_linux and record.text("state") in ("denied", "unsupported"):
            continue
        whole_machine = record.kind in ("meta", "board", "host", "host_linux", "linux")
        mask = record.cpu_mask
        for core_type, cpus in ({"": -1} if whole_machine else types).items():
            weight = (mask & cpus).bit_count()
            if not weight and not whole_machine:
                continue
            for key, value in _entries(record, core_type, keys.get(check, UNKNOWN),
                                       settings.get(check), everything):
                # If CPUs of one type disagree, all exact values are kept; otherwise the majority's
                # is.
                earlier = values.setdefault(key, value)
                if earlier is value:
                    weights[key] = weight
                elif value.rule.method in ("exact", "steady", "context"):
                    values[key] = _either(earlier, value)
                elif weight > weights[key]:
                    values[key], weights[key] = value, weight
    return values
