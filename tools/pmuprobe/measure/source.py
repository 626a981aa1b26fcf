"""A snippet's text, and the slips in it that GNU as would turn into some other program."""
import codecs
import re
import unicodedata
from collections.abc import Iterator

from ..errors import UserError
from ..text import clean

_STRING_OR_COMMENT = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"|'.'|/\*.*?(?:\*/|\Z)|#[^\n]*|^[ \t]*//[^\n]*""", re.S | re.M)
_DIRECTIVE = re.compile(
    r"^[ \t]*(#(?:if|ifdef|ifndef|elif|else|define|undef|include)\b|#[ \t]*endif)", re.M)
_FOREIGN = re.compile("[^\0-\x7f\N{NO-BREAK SPACE}]")
SEMICOLON = "`;` separates instructions in GNU as, so what follows is code; comments start with #"


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _code(text: str) -> str:
    """Masks comments and strings with underscores, and keeps every line in its place."""
    return _STRING_OR_COMMENT.sub(lambda match: re.sub("[^\n]", "_", match[0]), text)


def checked(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = re.sub("\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig", errors="replace"))
    if foreign := _FOREIGN.search(_code(text)):
        name = unicodedata.name(foreign[0], "character that is not ASCII").lower()
        raise UserError(f"line {_line(text, foreign.start())} of the snippet has " + (
            "a byte that is not ASCII" if foreign[0] == "\N{REPLACEMENT CHARACTER}" else
            f"the {name} (U+{ord(foreign[0]):04X})")
            + ", which the assembler would not read as you mean it; retype it in plain ASCII")
    if directive := _DIRECTIVE.search(text):
        raise UserError(f"line {_line(text, directive.start(1))} of the snippet has "
                        f"{directive[1]}, which GNU as takes for a comment. Use .if, .endif and "
                        ".set, or run the file through `cpp -P`")
    return clean(text.encode())


def doubts(source: str, intel_syntax: bool) -> Iterator[str]:
    """Warns of a `;` that looks like a NASM comment. As a separator it is written `a; b`, while a
    comment stands apart from the code."""
    code = _code(source)
    in_lines = intel_syntax and "\n" in source.strip()
    if found := re.search(r"(?:^|[ \t]);[ \t]*[^\s_]" + r"|;[ \t]*[^\s_]" * in_lines, code, re.M):
        yield f"line {_line(source, found.end())}: Warning: {SEMICOLON}"
