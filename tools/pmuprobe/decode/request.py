"""What is to be decoded: a register and its value, one of perf's events, or a line of dmesg."""
import re
from typing import NamedTuple

from ..errors import UserError
from . import perf_syntax

_HEX = "(0x[0-9a-f]{1,16})"
# This matches Linux's message that an access faulted, and KVM's that it lacks the register.
_ACCESS = re.compile(
    rf"(?:(?:rd|wr)msr (?:from|to) |(?:unhandled|ignored) (?:rd|wr)msr(?:: |\()){_HEX}\)?"
    rf"(?: (?:\(tried to write|data|=) {_HEX})?")
_RAW = re.compile(r"r(?:0x)?([0-9a-f]{1,16})(?::([uk]{1,2}))?")
RINGS = {"u": 1 << 16, "k": 1 << 17}
EVTSEL_INT_AND_EN = 1 << 20 | 1 << 22


class Request(NamedTuple):
    """`value` is None for a read that faulted. A code from perf may lack the enable bits."""

    register: str
    value: str | None
    of_perf: bool = False


def _of_perf(text: str) -> Request | None:
    if not (raw := _RAW.fullmatch(perf_syntax.plain(text).lower())):
        return None
    code = int(raw[1], 16)
    if raw[2]:
        code = code & ~sum(RINGS.values()) | sum(map(RINGS.__getitem__, set(raw[2])))
        code |= EVTSEL_INT_AND_EN
    return Request("perfevtsel", hex(code), not code & (EVTSEL_INT_AND_EN | sum(RINGS.values())))


def parse(words: list[str]) -> Request:
    if access := _ACCESS.search(" ".join(" ".join(words).lower().split())):
        return Request(access[1], access[2])
    if len(words) <= 2 and (event := _of_perf(words[-1].strip())):
        return event._replace(register=words[0]) if len(words) == 2 else event
    if len(words) != 2:
        raise UserError("decode needs a REGISTER and its VALUE, or a raw event such as r5101c4, or "
                        "a line such as `unchecked MSR access error: WRMSR to 0x38f ...`")
    return Request(words[0], words[1])
