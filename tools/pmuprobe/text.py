"""Text from outside: read as people save it, and made harmless before it is shown."""
import re
import shlex
import sys

from .errors import UserError

MIB = 1 << 20
SIZE_LIMIT = 32 * MIB
STANDARD_INPUT = "-"

_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[78=>DEMc])")
_CONTROLS = bytes(set(range(ord(" "))) - set(b"\t\n\r\x1b")) + b"\x7f"
_UNPACK = "compressed: give `{} FILE` to the command as -"
_CAPTURE = "a disk image, in which deleted logs linger: `pmuprobe capture FILE -o LOG` gets its log"
# These marks at a file's start show that it is not text, although text may show through.
_CONTAINERS = {
    rb"\x1f\x8b\x08": _UNPACK.format("zcat"), rb"\xfd7zXZ\0": _UNPACK.format("xzcat"),
    rb"BZh[1-9]1AY&SY": _UNPACK.format("bzcat"), rb"\x28\xb5\x2f\xfd": _UNPACK.format("zstdcat"),
    rb"\x04\x22\x4d\x18": _UNPACK.format("lz4cat"),
    rb"PK\x03\x04": "a compressed zip archive: unpack it",
    rb".{257}ustar[\0 ]": "a tar archive: unpack it",
    rb"QFI\xfb": "a qcow2 disk image: `qemu-img convert` makes a raw one for `pmuprobe capture`",
    rb"(?=.{0,509}\0\0).{510}\x55\xaa": _CAPTURE, rb".{32768}\x01CD001": _CAPTURE,
}


def container_advice(data: bytes) -> str | None:
    return next((advice for mark, advice in _CONTAINERS.items() if re.match(mark, data, re.S)),
                None)


def read_text(name: str, limit: int = SIZE_LIMIT) -> str:
    return clean(read_bytes(name, limit))


def read_bytes(name: str, limit: int) -> bytes:
    """Reads a text file, or standard input for `-`, without decoding it."""
    if name == STANDARD_INPUT and (not sys.stdin or sys.stdin.buffer.closed):
        raise UserError("standard input is closed, or `-` is given more than once")
    try:
        with sys.stdin.buffer if name == STANDARD_INPUT else open(name, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    if advice := container_advice(data):
        raise UserError(f"{name} is {advice.replace('FILE', shlex.quote(name))}")
    if len(data) > limit:
        raise UserError(f"{name} is larger than the limit of {limit // MIB} MiB; "
                        "cut it down to the part that matters")
    return data


def clean(data: bytes) -> str:
    """Text with LF endings, less what terminals, serial lines and editors add to ASCII."""
    text = data.replace(b"\0", b"").decode("utf-8-sig", errors="ignore")
    text = _ESCAPE_SEQUENCE.sub("", text).encode().translate(None, _CONTROLS + b"\x1b").decode()
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")


def printable(text: str) -> str:
    """Replaces whatever could steer a terminal or is illegal in XML, except line ends."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(names: list[str], most: int = 6) -> str:
    """A list for a sentence, cut short when it is long."""
    rest = len(names) - most
    return ", ".join(names) if rest <= 1 else f"{', '.join(names[:most])} and {rest:,} more"


def pairs(fields: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in fields.items())
