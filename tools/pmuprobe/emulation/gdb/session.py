"""One connection of GDB (its manual's appendix "Remote Serial Protocol"). A CPU is a thread."""
import re
import select
import socket
from collections.abc import Callable

from ..machine.layout import DEBUG_ADDRESSES, MAX_BREAKPOINTS
from .target import SELECTORS, WRITABLE, Ended, Reason, Target

PACKET_SIZE = 0x4000
INTERRUPT = b"\x03"
PACKET = re.compile(rb"\$([^#$]*)#([0-9a-fA-F]{2})")
OK, ERROR, UNKNOWN = "OK", "E01", ""
# These are GDB's numbers for SIGTRAP, SIGINT and SIGSEGV.
SIGNALS = {Reason.STEPPED: 5, Reason.BREAKPOINT: 5, Reason.ASKED: 2, Reason.CRASHED: 11}
# The names and sizes of the registers, in GDB's order.
NARROW = [(name, 4) for name in (*WRITABLE[:8], "rip", "rflags", *SELECTORS)]
WIDE = [*((name, 8) for name in ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp",
                                 *WRITABLE[8:17])), *NARROW[9:]]
DESCRIPTION = "<target><architecture>{}</architecture><osabi>none</osabi></target>"
STEPS_NOTE = (f"pmuprobe: with more than {DEBUG_ADDRESSES} breakpoints the guest runs one "
              "instruction at a time, which is thousands of times slower.\n")
WIDTH_NOTE = ("pmuprobe: this CPU now runs 64-bit code. To see its registers, disconnect and "
              "connect again.\n")
CRASH_NOTE = "pmuprobe: this is a triple fault. Going on ends the machine.\n"


class Left(Exception):
    """GDB has closed the connection, or has detached."""


class Session:
    def __init__(self, connection: socket.socket, target: Target, is_64_bit: bool) -> None:
        self._connection, self._target = connection, target
        self._cpu = target.await_stop().cpu
        self._is_wide = is_64_bit or bool(target.registers(self._cpu)["in_long_mode"])
        self._layout = WIDE if self._is_wide else NARROW
        self._breakpoints: dict[int, str] = {}  # GDB's word for each, by its address
        self._received = b""
        self._notes: set[str] = set()
        hexadecimal = "([0-9a-f]{1,16})"
        self._answers: dict[str, Callable[..., str]] = {
            "qSupported.*": lambda: (f"PacketSize={PACKET_SIZE:x};qXfer:features:read+;"
                                     "swbreak+;hwbreak+"),
            "qXfer:features:read:target.xml:0,.*":
                lambda: "l" + DESCRIPTION.format("i386:x86-64" if self._is_wide else "i386"),
            "qAttached.*": lambda: "1",
            "qC": lambda: f"QC{self._cpu + 1:x}",
            "qfThreadInfo": lambda: "m" + ",".join(f"{cpu + 1:x}" for cpu in range(target.cpus)),
            "qsThreadInfo": lambda: "l",
            f"qThreadExtraInfo,{hexadecimal}":
                lambda thread: f"CPU {int(thread, 16) - 1}".encode().hex(),
            f"Hg{hexadecimal}": self._choose,
            "[HT].*": lambda: OK,
            r"\?": self._stop_reply,
            "g": self._read_registers,
            f"P{hexadecimal}=((?:[0-9a-f]{{2}})+)": self._write_register,
            f"m{hexadecimal},{hexadecimal}": self._read_memory,
            f"M{hexadecimal},[0-9a-f]+:((?:[0-9a-f]{{2}})*)": self._write_memory,
            f"([Zz])([01]),{hexadecimal},.*": self._change_breakpoint,
            r"vCont\?": lambda: "vCont;c;C;s;S",
            "vCont(;.*)": self._resume,
            "D.*": self._detach,
            "k|vKill.*": self._kill,
        }

    def _receive(self) -> None:
        if not (data := self._connection.recv(PACKET_SIZE)):
            raise Left
        self._received = self._received[-2 * PACKET_SIZE:] + data

    def _send(self, text: str) -> None:
        self._connection.sendall(f"${text}#{sum(text.encode()) % 256:02x}".encode())

    def _note(self, text: str) -> None:
        """Has GDB print the text, once. GDB accepts such output only while the guest runs."""
        if text not in self._notes:
            self._send("O" + text.encode().hex())
        self._notes.add(text)

    def _is_ready(self) -> bool:
        """Waits for GDB or the machine, and returns whether GDB has sent something."""
        return self._target.link not in select.select([self._connection, self._target.link],
                                                      [], [])[0]

    def _next_packet(self) -> str:
        while True:
            while not (packet := PACKET.search(self._received)):
                if not self._is_ready():
                    raise Ended  # A stopped machine sends nothing else unasked.
                self._receive()
            self._received = self._received[packet.end():]
            is_whole = sum(packet[1]) % 256 == int(packet[2], 16)
            self._connection.sendall(b"+" if is_whole else b"-")
            if is_whole:
                return packet[1].decode(errors="replace")

    def serve(self) -> None:
        """Answers packets until it raises Left or Ended."""
        while True:
            packet = self._next_packet()
            answers = (answer(*found.groups()) for pattern, answer in self._answers.items()
                       if (found := re.fullmatch(pattern, packet)))
            self._send(next(answers, UNKNOWN))

    def tell_of_end(self) -> None:
        self._send(f"W{self._target.exit_status:02x}")

    def _choose(self, thread: str) -> str:
        if int(thread, 16) > self._target.cpus:
            return ERROR
        self._cpu = int(thread, 16) - 1 if int(thread, 16) else self._cpu
        return OK

    def _stop_reply(self) -> str:
        reason, self._cpu = self._target.await_stop()
        hit = ""
        if reason == Reason.BREAKPOINT:
            rip = self._target.registers(self._cpu)["rip"]
            hit = f"{self._breakpoints[rip]}:;" if rip in self._breakpoints else ""
        return f"T{SIGNALS[Reason(reason)]:02x}thread:{self._cpu + 1:x};{hit}"

    def _read_registers(self) -> str:
        values = self._target.registers(self._cpu)
        return "".join(values[name].to_bytes(8, "little")[:size].hex()
                       for name, size in self._layout)

    def _write_register(self, number: str, value: str) -> str:
        name, _ = dict(enumerate(self._layout)).get(int(number, 16), ("", 0))
        if name not in WRITABLE:
            return ERROR
        self._target.set_register(self._cpu, name, int.from_bytes(bytes.fromhex(value), "little"))
        return OK

    def _read_memory(self, address: str, size: str) -> str:
        return self._target.read(self._cpu, int(address, 16),
                                 min(int(size, 16), PACKET_SIZE)).hex() or ERROR

    def _write_memory(self, address: str, data: str) -> str:
        return OK if self._target.write(self._cpu, int(address, 16), bytes.fromhex(data)) else ERROR

    def _change_breakpoint(self, verb: str, is_hard: str, address: str) -> str:
        self._breakpoints.pop(int(address, 16), None)
        if verb == "Z":
            if len(self._breakpoints) == MAX_BREAKPOINTS:
                return ERROR
            self._breakpoints[int(address, 16)] = "hwbreak" if int(is_hard) else "swbreak"
        return OK

    def _resume(self, actions: str) -> str:
        """The other CPUs always go on too: holding them back would change the run."""
        step = re.search(r";(?:s|S..)(?::([0-9a-f]+))?", actions)
        stepped = None if not step else int(step[1], 16) - 1 if step[1] else self._cpu
        if len(self._breakpoints) > DEBUG_ADDRESSES:
            self._note(STEPS_NOTE)
        self._target.resume(self._breakpoints, stepped)
        while INTERRUPT not in self._received and self._is_ready():
            self._receive()
        if INTERRUPT in self._received and not select.select([self._target.link], [], [], 0)[0]:
            self._target.interrupt()
        self._received = self._received.replace(INTERRUPT, b"")
        reason, cpu = self._target.await_stop()
        if reason == Reason.CRASHED:
            self._note(CRASH_NOTE)
        if not self._is_wide and self._target.registers(cpu)["in_long_mode"]:
            self._note(WIDTH_NOTE)
        return self._stop_reply()

    def _detach(self) -> str:
        self._target.resume()
        self._send(OK)
        raise Left

    def _kill(self) -> str:
        self._send(OK)
        self._target.link.shutdown(socket.SHUT_RDWR)
        raise Ended
