"""The guest's VGA text."""
import struct

from ...text import printable
from ..machine.bios import COLUMNS
from .journal import Record


class Screen:
    def __init__(self) -> None:
        self._cells = bytearray()

    def add(self, record: Record) -> None:
        self._cells += struct.pack("<4Q", *record.values)

    def lines(self) -> list[str]:
        """Returns the rows, without the blank ones at the top and the bottom."""
        text = printable(self._cells[::2].replace(b"\0", b" ").replace(b"\n", b"?").decode("cp437"))
        rows = (text[at:at + COLUMNS].rstrip() for at in range(0, len(text), COLUMNS))
        return "\n".join(rows).strip("\n").splitlines()
