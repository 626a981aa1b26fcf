"""A register's value, as C, rdmsr, dmesg, debuggers and the manuals write it."""
import re

from ..errors import UserError

WIDTH = 64
# The first form that fits decides. rdmsr prints hex with no prefix, and no decimal has leading
# zeros.
_FORMS = ((r"0x([0-9a-f]+)(?:ul{0,2}|l{1,2})?", 16), (r"0b([01]+)", 2), (r"(0|[1-9][0-9]*)", 10),
          (r"([0-9a-f]+)h?", 16))


def parse(text: str) -> tuple[int, bool]:
    """The value, and whether its digits would have meant another one in hex."""
    digits = re.sub(r"[\s_`']", "", text.lower())
    negative = digits.startswith("-")
    for form, base in _FORMS:
        if found := re.fullmatch(form, digits.removeprefix("-")):
            if len(found[1]) > 2 * WIDTH or int(found[1], base) >> WIDTH:
                raise UserError(f"the value {text[:WIDTH]} does not fit in {WIDTH} bits")
            value = int(found[1], base)
            ambiguous = base == 10 and value > 9 and not negative
            return (-value if negative else value) % (1 << WIDTH), ambiguous
    raise UserError(f"the value {text!r} is not a number; write it as in 0x005100C0")
