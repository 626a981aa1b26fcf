"""A Run for scripts: the JSON of `show --json`."""
from dataclasses import asdict

from .. import knowledge
from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from ..log.model import Record, Run
from .interrupts import handler_duties
from .results import grouped_findings, severity

VERDICTS = {EXIT_PASSED: "pass", EXIT_FAILED: "fail", EXIT_NO_VERDICT: "none"}
# These stay text even when they happen to look like numbers.
TEXT_KEYS = {"cpus", "outliers", "commit", "brand", "vendor", "product", "firmware_vendor",
             "firmware_version", "firmware_date", "kernel", "qemu", "options", "reason", "what"}


def _fields(record: Record) -> dict[str, object]:
    fields: dict[str, object] = {key: record.text(key) if key in TEXT_KEYS else record[key]
                                 for key in record.fields if key != "check"}
    if record.kind == "meta" and "cpus" in record:
        fields["cpus"] = record["cpus"]
    if record.kind == "histogram":
        fields["bins"] = [[low, count] for low, count in record.bins.items()]
    return fields


def as_json(run: Run) -> dict[str, object]:
    def listed(kind: str, check: str | None = None) -> list[dict[str, object]]:
        return [_fields(record) for record in run.select(kind, check)]

    return {
        "source": run.source,
        "verdict": VERDICTS[run.status],
        "emulated": run.emulated,
        "damage": run.damage,
        "running": run.running,
        "notes": run.notes,
        **{kind: _fields(run.first(kind)) for kind in ("meta", "board", "host")},
        "cpus": listed("cpu"),
        "units": listed("unit"),
        "checks": [{"name": name, "verdict": result.verdict.value, "reason": result.reason,
                    "data": listed("data", name), "histograms": listed("histogram", name),
                    "failed": listed("failed", name)} for name, result in run.results.items()],
        "findings": [{"id": name, "severity": severity(run, records),
                      **asdict(knowledge.fault(name)),
                      "evidence": [{"check": item.check, **_fields(item)} for item in records]}
                     for name, records in grouped_findings(run).items()],
        "handler_needs": handler_duties(run),
    }
