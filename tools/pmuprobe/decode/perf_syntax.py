"""Events as perf spells them, put into the plain form: a name or rNNNN, and then :u or :k."""
import re
from collections.abc import Iterator

from ..errors import UserError

# The terms of perf's `cpu` PMU, as the places of their bits in an event select, lowest first.
TERMS = {"event": [*range(8), *range(32, 36)], "umask": [*range(8, 16), *range(40, 48)],
         "edge": [18], "pc": [19], "any": [21], "inv": [23], "cmask": list(range(24, 32)),
         "in_tx": [32], "in_tx_cp": [33], "eq": [36], "config": list(range(64))}
REFUSED_TERMS = {
    **dict.fromkeys(("period", "freq"), "give the period with -c"),
    **dict.fromkeys(("offcore_rsp", "frontend", "ldlat", "config1", "config2"),
                    "it needs a second register, which measure does not program")}
# perf's names for the events that every Zen has at one code. libpfm4 has other names for them.
ZEN_EVENTS = {
    "ex_ret_instr": 0xC0, "ex_ret_cops": 0xC1, "ex_ret_ops": 0xC1, "ex_ret_brn": 0xC2,
    "ex_ret_brn_misp": 0xC3, "ex_ret_brn_tkn": 0xC4, "ex_ret_brn_tkn_misp": 0xC5,
    "ex_ret_brn_far": 0xC6, "ex_ret_near_ret": 0xC8, "ex_ret_near_ret_mispred": 0xC9,
    "ex_ret_brn_ind_misp": 0xCA, "ex_ret_cond": 0xD1, "ls_not_halted_cyc": 0x76}

_GROUP = re.compile(r"\{([^{}]*)\}(?::(\w+))?")
_WORD = re.compile(r"\w+/[^/]*/[^,\s]*|[^,\s]+")
_OF_PMU = re.compile(r"(\w+)/([^/]*)/:?(\w*)(@\w+)?")
_NUMBER = re.compile(r"0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,19}")


def _term(event: str, key: str, text: str) -> int:
    if key not in TERMS:
        raise UserError(f"{event}: {key}: "
                        f"{REFUSED_TERMS.get(key, 'the terms are ' + ', '.join(TERMS))}")
    if not _NUMBER.fullmatch(text) or int(text, 0) >> len(TERMS[key]):
        raise UserError(f"{event}: {key} takes a number of up to {len(TERMS[key])} bits")
    return sum((int(text, 0) >> bit & 1) << place for bit, place in enumerate(TERMS[key]))


def plain(event: str) -> str:
    """Returns one event in the plain form. Only the form pmu/terms/ changes."""
    if not (parts := _OF_PMU.fullmatch(event.lower())):
        return event
    terms = [term.partition("=") for term in parts[2].replace(" ", "").split(",")
             if not term.startswith("name=")]
    if len(terms) == 1 and not terms[0][1] and terms[0][0] not in TERMS:
        stem = terms[0][0]
    else:
        code = 0
        for key, equals, text in terms:
            code |= _term(event, key, text if equals else "1")
        stem = f"r{code:x}"
    equivalent = stem + (f":{parts[3]}" if parts[3] else "") + (parts[4] or "")
    if parts[1] in ("cpu_core", "cpu_atom"):
        raise UserError(f"{event}: give {equivalent}. A hybrid CPU answers for each core type "
                        "that has the event")
    if parts[1] != "cpu":
        raise UserError(f"{event}: only the core's counters (cpu/.../) can be used, not {parts[1]}")
    return equivalent


def _words(text: str, modifiers: str = "") -> Iterator[str]:
    for word in _WORD.findall(text):
        name, at, counter = plain(word).partition("@")
        yield name + (f":{modifiers}" if modifiers else "") + at + counter


def split(text: str) -> Iterator[str]:
    """Yields each event of a list. Groups are taken apart: each event has runs of its own."""
    pieces = _GROUP.split(text)
    yield from _words(pieces[0])
    for members, modifiers, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3]):
        yield from _words(members, modifiers or "")
        yield from _words(rest)
