"""Which build of the emulator's plugin a QEMU loads, if any (tools/emulator/plugin/qemu.h)."""
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ... import qemu
from ...paths import artifact
from ...text import clean

BUILDS = ("emulator-plugin.so", "emulator-plugin-7.so")
# QEMU loads its plugins before it makes devices, so one that does not exist ends the trial.
TRIAL = ("-nodefaults", "-no-user-config", "-display", "none", "-machine", "none", "-accel", "tcg",
         "-device", "pmuprobe-trial", "-monitor", "file:/dev/stdout")
# The monitor's greeting has QEMU's version, which saves starting QEMU once more.
GREETING = re.compile(r"QEMU (\S+) monitor")
CURE = ("Name a QEMU from 7.2 to 11.1 that was built with --enable-plugins, such as Debian's, "
        "with --qemu.")


@dataclass(frozen=True)
class Loading:
    file: Path | None
    refusal: str = ""


@cache
def _trial(program: str, file: Path) -> list[str]:
    command, lines = [program, *TRIAL, "-plugin", f"file={qemu.escaped(file)}"], []
    deadline = time.monotonic() + qemu.VERSION_TIMEOUT
    with qemu.running(command, subprocess.PIPE, subprocess.STDOUT) as process:
        output = qemu.Output.of(process)
        with suppress(TimeoutError):
            while line := output.read_line(deadline):
                lines.append(clean(line).strip().removeprefix("(qemu) "))
    return lines


def _refusal(program: str, file: Path) -> str | None:
    """Returns QEMU's complaint about the plugin. Any other is left for the real run to meet."""
    return next((line for line in _trial(program, file)
                 if "plugin" in line.replace(Path(program).name, "").lower()), None)


def cpu_model(program: str) -> str:
    """QEMU 7 gets CMPXCHG8B and CMPXCHG16B wrong. Without them in its CPU they trap, and the
    emulator carries them out (tools/emulator/machine/flaws.c)."""
    greeting = GREETING.search("\n".join(_trial(program, artifact(BUILDS[0]))))
    version = greeting[1] if greeting else qemu.version(program)
    return "max,-cx8,-cx16" if version.startswith("7.") else "max"


@cache
def loading(program: str) -> Loading:
    refusal = ""
    for file in map(artifact, BUILDS):
        if not (refusal := _refusal(program, file) or ""):
            return Loading(file)
    return Loading(None, refusal)


def slow_note(given: str | None) -> str | None:
    """What to tell the user of the QEMU that --qemu names, if it refuses the plugin."""
    if not (refusal := loading(qemu.find_program(given)).refusal):
        return None
    return ("This QEMU refuses pmuprobe's plugin. Counts are the same without it, but code that is "
            f"counted runs far slower.\n{refusal}\n{CURE}")
