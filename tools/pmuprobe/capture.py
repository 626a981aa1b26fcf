"""Saving a real machine's log, from a serial port or from the stick that it booted."""
import math
import os
import time
from contextlib import ExitStack
from pathlib import Path

import serial

from . import images
from .errors import UserError
from .launch.progress import Progress
from .launch.recorder import Recorder
from .log.lines import HEADER
from .log.parser import parse
from .outputs import Kind, LogFile, guard, partial_name, write
from .text import MIB, SIZE_LIMIT, abridged, clean

POLL_SECONDS = 0.2


def _choose_log(source: Path, names: list[str], wanted: str | None) -> str:
    logs = sorted(filter(images.LOG_NAME.fullmatch, names), key=str.upper)
    if not logs:
        raise UserError(f"{source} holds no log. Only a UEFI boot writes one, and only to a stick "
                        "that is writable: otherwise use a serial port or a photo of the screen")
    chosen = [name for name in logs if wanted is None or name.upper() == wanted.upper()]
    if not chosen:
        raise UserError(f"--name {wanted}: {source} has no such log, only {abridged(logs[::-1])}")
    return chosen[-1]


def _is_whole(data: bytes, name: str) -> bool:
    try:
        return not parse(clean(data), name).damage
    except UserError:
        return False


def from_stick(source: Path, wanted: str | None, output: Path, progress: Progress) -> Path:
    """Returns the path of the saved log. A log that is not whole replaces no file."""
    if source.is_dir():
        name = _choose_log(source, os.listdir(source), wanted)
        guard({"-o": str(output)}, source.iterdir(), {"-o": Kind.LOG})
        with (source / name).open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    else:
        name = _choose_log(source, images.root_names(source), wanted)
        data = images.read_file(source, name)
    if len(data) > SIZE_LIMIT:
        raise UserError(f"{name} on {source} is larger than the limit of {SIZE_LIMIT // MIB} MiB")
    if not data:
        raise UserError(f"{name} on {source} is empty: the stick is full, or the machine stopped "
                        "while starting its CPUs, which the menu's safe entry avoids")
    if output.exists() and output.stat().st_size and not _is_whole(data, name):
        output = partial_name(output)
    write(output, data)
    progress.say(f"Saved {name} as {output}.")
    return output


def _listen(port: "serial.Serial", recorder: Recorder, timeout: float | None) -> str | None:
    """Records one boot, or returns why it could not."""
    deadline = time.monotonic() + (timeout or math.inf)
    line = b""
    try:
        while not recorder.ended and not recorder.bailed_out:
            if time.monotonic() > deadline:
                return f"timed out after {timeout:g} s"
            line += port.read_until(b"\n")
            if recorder.size + len(line) > SIZE_LIMIT:
                return f"the port sent more than the limit of {SIZE_LIMIT // MIB} MiB"
            if not line.endswith(b"\n"):
                continue
            if recorder.lines and clean(line).rstrip().endswith(HEADER):
                return "the machine restarted in mid-run"
            recorder.feed(line)
            line = b""
    except serial.SerialException as error:
        return f"lost {port.name}: {error}"
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        recorder.size += len(line)
    return None


def from_serial(device: Path, baud: int, timeout: float | None, output: Path,
                progress: Progress) -> Path:
    """Returns the path of the saved log. A log that is not whole replaces no file."""
    try:
        port = serial.Serial(str(device), baud, timeout=POLL_SECONDS, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        raise UserError(f"cannot use {device} as a serial port: {error}") from error
    with port, ExitStack() as stack:
        log = LogFile(output, stack)
        recorder = Recorder(log, progress.on_line)
        progress.say(f"Listening on {device} at {baud} baud. Boot the machine now.")
        problem = _listen(port, recorder, timeout)
    progress.clear()
    if not recorder.lines:
        heard = (f"{recorder.size:,} bytes came, but no log began: check --baud, and start before "
                 "the machine boots" if recorder.size else "nothing came: check the cable")
        raise UserError(f"{problem}; {heard}")
    progress.say(f"Saved {log.so_far}." if not problem else f"Saved part of the log: {problem}.")
    return log.so_far
