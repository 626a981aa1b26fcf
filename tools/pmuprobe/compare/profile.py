"""Reduces a Run to the values that can be set beside another's."""
from functools import lru_cache
from typing import Literal, NamedTuple

from ..log.histogram import quantile
from ..log.model import Record, Run, Verdict
from . import rules

UNIFORM = "uniform"

Topic = Literal["identity", "unit", "verdict", "finding", "measurement"]
TOPICS: dict[str, Topic] = {
    "meta": "identity", "board": "identity", "host": "identity", "cpu": "identity", "unit": "unit",
    "data": "measurement", "histogram": "measurement", "finding": "finding",
}


class Key(NamedTuple):
    """`core_type` is empty for what belongs to the whole machine."""

    topic: Topic
    subject: str
    labels: str
    figure: str
    core_type: str


class Value(NamedTuple):
    text: str
    rule: rules.Rule = rules.EXACT
    number: float | None = None


YES, NO = Value("yes"), Value("no")


def _value(record: Record, key: str, rule: rules.Rule) -> Value | None:
    if rule.method not in rules.TOLERANT_METHODS:
        return Value(record.text(key), rule)
    if rule.method == "distribution":
        if not (bins := record.bins):
            return None
        median = quantile(bins, 0.5)
        return Value(f"median {record.text('median', f'about {median}')}", rule, median)
    number = record.number(key)
    if number is None:
        return None
    if rule.method == "magnitude":
        return Value(record.text(key), rule, number)
    whole = record.number(rule.per)
    return Value(f"{number} per {whole} {rule.per}", rule, number / whole) if whole else None


@lru_cache(maxsize=1 << 14)
def _entries(record: Record, core_type: str) -> list[tuple[Key, Value]]:
    topic = TOPICS[record.kind]
    if topic == "finding":
        return [(Key(topic, record.text("id"), "", "", core_type), YES)]
    fields = dict(record.fields) if record.kind == "meta" else record.payload
    if topic == "measurement":
        ruled_by = subject = record.check
    else:
        ruled_by = f"@{record.kind}"
        subject = fields.pop("name", record.kind)
        fields.pop("core_type", None)
    if "options" in fields:
        # The host's labels have their own record.
        record = Record(record.kind, fields | {"options": " ".join(
            option for option in sorted(fields["options"].split())
            if not option.startswith(("host.", "platform=", "effort=", "end="))) or "none"})
    label_keys = [key for key in fields if topic == "measurement" and rules.is_label(subject, key)]
    labels = " ".join(f"{key}={fields.pop(key)}" for key in label_keys)
    return [(Key(topic, subject, labels, key, core_type), value) for key in fields
            if (value := _value(record, key, rules.rule(ruled_by, key)))]


def core_types(run: Run) -> dict[str, int]:
    """The mask of the CPUs of each type."""
    masks: dict[str, int] = {}
    for cpu in run.select("cpu"):
        name = cpu.text("core_type", UNIFORM)
        masks[name] = masks.get(name, 0) | cpu.cpu_mask
    return masks or {UNIFORM: -1}


def _either(first: Value, second: Value) -> Value:
    return first._replace(text=" / ".join(sorted({*first.text.split(" / "), second.text})))


def profile(run: Run) -> dict[Key, Value]:
    values = {Key("verdict", name, "", "", ""): Value(result.verdict.value)
              for name, result in run.results.items()
              if result.verdict is not Verdict.SKIP or not rules.says_nothing(result.reason)}
    unjudged = set(run.results) - {key.subject for key in values}
    types = core_types(run)
    weights: dict[Key, int] = {}
    for record in run.records:
        if record.kind not in TOPICS or record.check in unjudged and record.kind != "finding":
            continue
        whole_machine = record.kind in ("meta", "board", "host")
        mask = record.cpu_mask
        for core_type, cpus in ({"": -1} if whole_machine else types).items():
            weight = (mask & cpus).bit_count()
            if not weight and not whole_machine:
                continue
            for key, value in _entries(record, core_type):
                # Where CPUs of one type disagree, exact values all count; else most CPUs' does.
                earlier = values.setdefault(key, value)
                if earlier is value:
                    weights[key] = weight
                elif value.rule.method in ("exact", "context"):
                    values[key] = _either(earlier, value)
                elif weight > weights[key]:
                    values[key], weights[key] = value, weight
    return values
