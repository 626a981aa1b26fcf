"""What a failed expectation shows, in the plain words of symptoms.toml."""
import re

from ..log.model import Record, to_number
from . import load

COUNTERS = {"general": "counter ", "fixed": "fixed counter "}


def _is_low(failure: Record) -> bool:
    expected = failure.text("expected")
    least = to_number(expected.removeprefix(">=").partition("..")[0])
    return least is not None and (failure.number("observed") or 0) < least


def template(failure: Record) -> str:
    """Failures with the same template show the same thing. An unknown failure, from a newer kernel,
    gets a template that quotes its own words."""
    what, table = failure.text("what"), load("symptoms")
    entry = table.get(failure.check, {}).get(what) or table["any"].get(what)
    if isinstance(entry, dict):
        return str(entry["low" if _is_low(failure) else "high"])
    return str(entry or "an expectation was not met: {what}")


def _label(failure: Record, key: str) -> str:
    text = failure.text(key)
    if key != "counter":
        return text
    return next((words + text.removeprefix(kind) for kind, words in COUNTERS.items()
                 if text.startswith(kind)), f"counter {text}" if text else "a counter")


def seen(failure: Record) -> str:
    return re.sub(r"\{(\w+)\}", lambda key: _label(failure, key[1]), template(failure))
