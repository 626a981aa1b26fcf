"""The records of `measure`, put in terms that hold from one log to another."""
from collections.abc import Sequence
from urllib.parse import unquote_plus

from ..log.model import Record, Run
from ..measure.answer import CHECK, per_pass, printed

# Retired instructions and branches, as event and unit mask; 0x100 is Intel's fixed counter 0.
EXACT_EVENTS = {"GenuineIntel": (0xC0, 0xC4, 0x100), "AuthenticAMD": (0xC0, 0xC2),
                "HygonGenuine": (0xC0, 0xC2)}
EXACT_ELSEWHERE = (0xC0,)
# These are an event select's USR, OS, INT and EN bits.
MODE_BITS = 0x530000


def comparable(run: Run) -> Sequence[Record]:
    """Returns the run's records, with those of `measure` restated. They name their event instead of
    its index. For an event that need not repeat exactly, `about`, the count for one pass, replaces
    `least`."""
    if CHECK not in run.results:
        return run.records
    own = run.data(CHECK)
    events = {record.text("index"): record.text("event") for record in own if "event" in record}
    exact = EXACT_EVENTS.get(run.first("cpu").text("vendor"), EXACT_ELSEWHERE)

    def restate(record: Record) -> Record:
        fields = dict(record.fields)
        if "index" in fields:
            fields["event"] = events.get(fields.pop("index"), "")
        if "source" in fields:
            fields["source"] = unquote_plus(fields["source"])
        count = per_pass(record, "least")
        if count is not None and (record.number("select") or 0) & ~MODE_BITS not in exact:
            del fields["least"]
            fields["about"] = printed(count)
        return Record(record.kind, fields)

    restated = {record: restate(record) for record in own}
    return [restated.get(record, record) for record in run.records]
