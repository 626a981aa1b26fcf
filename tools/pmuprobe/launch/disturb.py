"""Pauses, migrates or resets a guest through QMP, once its log says that it is ready.

QMP runs over two pipes, which reach a QEMU inside an emulated Linux as well as one on this machine.
"""
import json
import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from .. import qemu
from ..log.lines import HEADER

KINDS = ("pause", "migrate", "reset")
PAUSE_SECONDS = 0.5
WINDOW = "# window check="

# Each QEMU starts when the one before has ended, so that all can have the same serial port, QMP
# channel and disks. Its vCPUs are new, and have only what the stream brings.
_SCRIPT = """\
ln -s /dev/fd/{commands} {channel}.in && ln -s /dev/fd/{replies} {channel}.out || exit
"$@" || exit
while test -e {stream}; do
  mv {stream} {stream}.old && "$@" -incoming {incoming} || exit
done
"""

Message = dict[str, Any]


class Refused(Exception):
    """QEMU did not disturb the guest. The text says why."""


class Disturber:
    """`folder` is a scratch folder as QEMU sees it. QEMU's ends of the pipes are `commands` and
    `replies`: the process inherits them, and started() then closes them here."""

    def __init__(self, kind: str, folder: Path, stack: ExitStack) -> None:
        self._kind, self._folder = kind, folder
        self._stream = shlex.quote(str(folder / "migration"))
        self._their_ends = stack.enter_context(ExitStack())
        self.commands, self._to_qemu = os.pipe()
        from_qemu, self.replies = os.pipe()
        for owner, descriptor in ((self._their_ends, self.commands), (stack, self._to_qemu),
                                  (self._their_ends, self.replies), (stack, from_qemu)):
            owner.callback(os.close, descriptor)
        self._from_qemu = qemu.Output(from_qemu)
        self._events: list[Message] = []
        self._deadline = 0.0
        self._done = False

    def wrapped(self, command: Sequence[str], commands: int, replies: int) -> list[str]:
        """QEMU's command with QMP on these descriptors, and its successor after a migration."""
        channel = self._folder / "qmp"
        script = _SCRIPT.format(commands=commands, replies=replies, stream=self._stream,
                                channel=shlex.quote(str(channel)),
                                incoming=shlex.quote(f"exec:cat {self._stream}.old"))
        return ["/bin/sh", "-c", script, "sh", *command,
                "-chardev", f"pipe,id=disturb,path={qemu.escaped(channel)}",
                "-qmp", "chardev:disturb"]

    def started(self, deadline: float) -> None:
        self._their_ends.close()
        self._deadline = deadline
        self._greet()

    def _greet(self) -> None:
        """Greets QEMU before the window opens, as each answer from an emulated Linux is slow."""
        self._send("qmp_capabilities")
        self._send("migrate-set-capabilities",
                   capabilities=[{"capability": "events", "state": True}])

    def _greet_successor(self) -> None:
        """Greets the QEMU that took over, and drops the events of the migration that brought it."""
        self._greet()
        self._execute("query-status")
        self._events.clear()

    def on_line(self, line: str) -> None:
        """Call this for each line of the log. Raises Refused, or TimeoutError at the deadline."""
        if line.startswith(WINDOW) and not (self._done and self._kind == "reset"):
            if self._done and self._kind == "migrate":
                self._greet_successor()
            self._done = True
            {"pause": self._pause, "migrate": self._migrate, "reset": self._reset}[self._kind]()
        elif line == HEADER and self._done:
            # This waits for the log's header, as firmware may answer a reset with one of its own.
            self._send("set-action", reboot="shutdown")

    def _pause(self) -> None:
        self._execute("stop")
        time.sleep(PAUSE_SECONDS)
        self._execute("cont")

    def _migrate(self) -> None:
        self._execute("migrate", uri=f"exec:cat >{self._stream}")
        self._await(lambda event: event["event"] == "MIGRATION"
                    and event["data"]["status"] in ("completed", "failed", "cancelled"))
        outcome = self._execute("query-migrate")
        if outcome["status"] != "completed":
            raise Refused(f"the migration failed: {outcome.get('error-desc', outcome['status'])}")
        self._send("quit")

    def _reset(self) -> None:
        # Under -no-reboot a reset would end QEMU.
        self._send("set-action", reboot="reset")
        self._execute("system_reset")

    def _send(self, command: str, **arguments: object) -> None:
        """Does not wait: the next _execute() sees the answer, or that QEMU is gone."""
        message = {"execute": command, "arguments": arguments, "id": command}
        with suppress(BrokenPipeError):
            os.write(self._to_qemu, json.dumps(message).encode() + b"\n")

    def _receive(self) -> Message:
        line = self._from_qemu.read_line(self._deadline)
        if not line:
            raise Refused("QEMU ended")
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict):
                return message
        raise Refused(f"QEMU's answer is not QMP: {line[:80]!r}")

    def _execute(self, command: str, **arguments: object) -> Message:
        self._send(command, **arguments)
        while True:
            message = self._receive()
            if "error" in message:
                raise Refused(f"QEMU refused `{message.get('id')}`: {message['error']['desc']}")
            if message.get("id") == command:
                return dict(message["return"])
            self._events.append(message)

    def _await(self, wanted: Callable[[Message], bool]) -> None:
        while not any("event" in message and wanted(message) for message in self._events):
            self._events.append(self._receive())
