"""What a loader puts into the guest's memory, and how the guest starts."""
from dataclasses import dataclass
from pathlib import Path

LOW_MEMORY = 636 * 1024
AVAILABLE, RESERVED = 1, 2  # in a memory map


@dataclass(frozen=True)
class Loaded:
    memory: dict[int, bytes | Path]
    ram_size: int
    entry: int
    rax: int = 0
    rbx: int = 0
    rsi: int = 0
    cr3: int = 0  # If cr3 is not 0, the guest starts in long mode.
