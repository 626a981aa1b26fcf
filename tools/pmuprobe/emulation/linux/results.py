"""What the emulated Linux's first program reported (tools/emulator/init/)."""
import os
from dataclasses import dataclass, field
from pathlib import Path

from .fuse import NANOSECONDS

PF_KTHREAD = 0x0020_0000


@dataclass
class Written:
    """A file, link or directory, as the command left it."""

    mode: int
    modified_ns: int
    content: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class Process:
    number: int
    parent: int
    name: str
    runs: bool


@dataclass
class Results:
    started: bool = False
    has_kvm: bool = False
    status: int | None = None
    failure: str | None = None
    lacking_option: str | None = None
    refused_modules: list[str] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)  # These were alive when the time was up.
    # These two cover the paths that --fetch named.
    written: dict[Path, Written] = field(default_factory=dict)
    untouched: set[Path] = field(default_factory=set)

    def _add_process(self, line: str) -> None:
        """`line` is the content of /proc/PID/stat."""
        number, _, rest = line.partition(" (")
        name, _, rest = rest.rpartition(") ")
        state, parent, _, _, _, _, flags = rest.split()[:7]
        if int(parent) and not int(flags) & PF_KTHREAD and state != "Z":
            self.processes.append(Process(int(number), int(parent), name, state == "R"))

    def add(self, record: bytes) -> None:
        kind, _, data = record.partition(b" ")
        if kind == b"content":
            next(reversed(self.written.values())).content += data
            return
        text = os.fsdecode(data)
        match kind:
            case b"started":
                self.started = True
            case b"kvm":
                self.has_kvm = True
            case b"status":
                self.status = int(text)
            case b"failed":
                self.failure = text
            case b"lacks":
                self.lacking_option = text
            case b"refused":
                self.refused_modules = text.splitlines()
            case b"process":
                self._add_process(text)
            case b"untouched":
                self.untouched.add(Path(text))
            case b"entry":
                mode, seconds, rest, name = text.split(" ", 3)
                modified = int(seconds) * NANOSECONDS + int(rest)
                self.written[Path(name)] = Written(int(mode), modified)

    @property
    def busy_programs(self) -> list[str]:
        """Names the programs that were running when the time was up, or else those with no
        child."""
        parents = {process.parent for process in self.processes}
        busy = ([process for process in self.processes if process.runs]
                or [process for process in self.processes if process.number not in parents])
        return list(dict.fromkeys(process.name for process in busy))
