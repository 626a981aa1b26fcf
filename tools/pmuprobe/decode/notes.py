"""What a register's rules have to say about a value."""
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Trap:
    """A likely cause of trouble. A plain string says what the value means."""

    text: str


Notes = Iterator[str | Trap]
