"""The likely cause when a snippet of `measure` does not finish."""
import re

from ..knowledge.diagnosis import texts
from . import binutils
from .answer import Problem

PAGE = 0x1000


def likely_cause(problem: Problem, emulated: bool) -> str:
    """Returns an empty string if no cause is known."""
    causes: dict[str, str] = texts("snippet")
    if problem.kind == "timeout":
        return causes["timeout"]
    address = re.search("address (0x[0-9a-f]+)", problem.what)
    at = int(address[1], 16) if address else 0
    if 0 < binutils.STACK_TOP - binutils.STACK_SIZE - at <= PAGE:
        return causes["stack"]
    if 0 <= at - binutils.SCRATCH < 1 << 30:
        return causes["scratch"].format(offset=at - binutils.SCRATCH)
    exception = problem.what[:3]
    return causes.get(exception, "") + (causes["not_emulated"] if emulated and exception == "#UD"
                                        else "")
