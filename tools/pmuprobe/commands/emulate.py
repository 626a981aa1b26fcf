"""`pmuprobe emulate`: any multiboot kernel on the emulated PMU."""
import os
import shlex
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event, Thread

from .. import qemu, scratch
from ..emulation import machine as emulator
from ..emulation.account import expectation, journal, waits
from ..emulation.account.account import Accountant
from ..emulation.account.symbols import Symbols
from ..emulation.account.trace import Trace
from ..emulation.gdb import server as gdb
from ..emulation.machine import plugin, serial_input
from ..emulation.machine.elf import MAGIC_64
from ..emulation.machine.kernel_file import read_kernel
from ..emulation.machine.multiboot import Module
from ..errors import EXIT_FAILED, EXIT_PASSED, UserError
from ..launch.request import add_emulator_arguments, seconds
from ..log.lines import HEADER
from ..log.parser import parse
from ..outputs import guard, writing
from ..text import clean
from ..view import account as account_view
from ..view import terminal

HELP = "boot any multiboot kernel on the emulated PMU, and say what became of its PMIs"
TAKES_QEMU_ARGS = True
# The emulator gets this long to stop, and to record the guest's last state.
SECONDS_TO_STOP = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = ("The guest's COM1 is standard input and output, and the account of its PMU "
                     "goes to standard error. The exit status is 0 if the guest powers off or "
                     "writes 0 to port 0xf4, 1 if it writes another value, makes a mistake or "
                     "misses --expect-pmis, and 2 if it ends in any other way.")
    parser.add_argument("kernel", metavar="KERNEL", type=Path,
                        help="a file with a Multiboot or Multiboot2 header; it may be gzipped")
    add_emulator_arguments(parser)
    parser.add_argument("--append", metavar="TEXT", default="", help="the kernel's command line")
    parser.add_argument("--module", metavar="'FILE [TEXT]'", type=_module, action="append",
                        default=[], help="a Multiboot module and its arguments; may be repeated")
    parser.add_argument("--expect-pmis", metavar="N", type=expectation.parse,
                        help="fail unless exactly N PMIs are delivered, or N..M, or N.. for at "
                             "least N; the guest may then end by halting")
    parser.add_argument("--gdb", metavar="PORT", type=gdb.port,
                        help=f"wait for GDB on this port of {gdb.LOOPBACK}; 0 takes a free one")
    parser.add_argument("--timeout", metavar="SECONDS", type=seconds,
                        help="give up after this long (default: never)")


def _module(text: str) -> Module:
    name, _, arguments = (text, "", "") if os.path.exists(text) else text.partition(" ")
    return Module(Path(name), tuple(filter(None, [arguments])))


def _is_pmuprobe(kernel: Path) -> bool:
    """Knows our own kernel by its content, since its log must say that it is emulated whatever the
    file is called."""
    data = read_kernel(kernel)
    return b"pmuprobe" in data and HEADER.encode() in data


def _own_options(append: str) -> tuple[str, ...]:
    """Adds end=exit, since pmuprobe would otherwise halt at its end, which is an error here."""
    keys = [option.partition("=")[0].lower() for option in append.split()]
    if "platform" in keys:
        raise UserError("--append platform=...: an emulated run is always labelled as that")
    return () if "end" in keys else ("end=exit",)


def _request(args: Namespace, own: bool) -> emulator.Request:
    guard({"--trace": args.trace},
          [args.kernel, args.cpu, args.qemu, *(module.path for module in args.module)])
    options = (*filter(None, [args.append]), *(_own_options(args.append) if own else ()))
    return emulator.Request(args.kernel, args.cpu, args.smp, tuple(args.fault), args.noise, options,
                            labelled=own, modules=tuple(args.module), qemu=args.qemu,
                            is_pc=not own)


def _copy_output(descriptor: int, log: bytearray | None, ended: Event) -> None:
    with suppress(OSError):
        while chunk := os.read(descriptor, qemu.READ_SIZE):
            if log is not None:
                log += chunk
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    ended.set()


def _tell_of_wait(symbols: Symbols, record: journal.Record) -> None:
    if words := waits.words(record, symbols):
        print(f"pmuprobe: {words}", file=sys.stderr, flush=True)


def _await_end(args: Namespace, ended: Event) -> str | None:
    """Returns why the guest has to be stopped, if it does."""
    try:
        if not ended.wait(args.timeout):
            return f"{args.kernel} did not end within --timeout {args.timeout:g}"
    except KeyboardInterrupt:
        return "interrupted"
    return None


def _serve_gdb(args: Namespace, ask_to_stop: int, stack: ExitStack) -> gdb.Server:
    program = qemu.find_program(args.qemu)
    if refusal := plugin.loading(program).refusal:
        raise UserError(f"--gdb needs pmuprobe's plugin, which {program} refuses:\n{refusal}\n"
                        f"{plugin.CURE}")
    is_64_bit = read_kernel(args.kernel).startswith(MAGIC_64)
    return stack.enter_context(gdb.serving(args.gdb, ask_to_stop, args.smp, is_64_bit))


def _emulate(args: Namespace, request: emulator.Request, readers: list[journal.Reader],
             log: bytearray | None) -> tuple[emulator.Outcome, str | None]:
    """Returns the outcome, and why the guest was stopped. `log`, if given, gets the output."""
    with ExitStack() as stack:
        workdir = stack.enter_context(scratch.folder())
        stop, ask_to_stop = os.pipe()
        stack.callback(os.close, stop)
        stack.callback(os.close, ask_to_stop)
        tap = stack.enter_context(journal.tapped(readers, stop))
        if request.is_pc:
            lacks_plugin = not plugin.loading(qemu.find_program(args.qemu)).file
            tap = replace(tap, input=stack.enter_context(serial_input.opened(lacks_plugin)))
        server = None if args.gdb is None else _serve_gdb(args, ask_to_stop, stack)
        tap = replace(tap, debugger=server.descriptor if server else None)
        with writing(workdir):
            command = [*emulator.prepare(replace(request, tap=tap), workdir), *args.qemu_args]
        with qemu.running(command, subprocess.PIPE, inherited=tap.descriptors) as process:
            assert process.stdout
            if server:
                print(f"pmuprobe: waiting for GDB: gdb {shlex.quote(str(args.kernel))} "
                      f"-ex 'target remote {server.address}'", file=sys.stderr, flush=True)
            # Output goes through a pipe, or QEMU would leave our standard output non-blocking.
            ended = Event()
            Thread(target=_copy_output, args=(process.stdout.fileno(), log, ended),
                   daemon=True).start()
            if stopped := _await_end(args, ended):
                os.write(ask_to_stop, b"!")
                if server:
                    server.let_go()
                ended.wait(SECONDS_TO_STOP)
        outcome = emulator.outcome(workdir)
        if server and outcome.status is not None:
            server.target.exit_status = EXIT_FAILED if outcome.status else EXIT_PASSED
    if not stopped and not outcome.fatal and outcome.status is None:
        raise UserError(f"QEMU ended before the guest did, with exit status {process.returncode}")
    return outcome, stopped


def main(args: Namespace) -> int:
    log = bytearray() if _is_pmuprobe(args.kernel) else None
    request, symbols = _request(args, log is not None), Symbols(args.kernel)
    accountant, expected = Accountant(symbols), args.expect_pmis
    with ExitStack() as stack:
        traces = [Trace(args.trace, symbols, stack).add] if args.trace else []
        outcome, stopped = _emulate(
            args, request, [accountant.add, partial(_tell_of_wait, symbols), *traces], log)
    error = stopped or (outcome.fatal and f"the emulated machine stopped: {outcome.fatal}")
    if expected and outcome.halted and not stopped:
        error = None
    account = accountant.close(outcome)
    with redirect_stdout(sys.stderr):
        terminal.draw([*account_view.sections(account, expected, not error, args.fault),
                       *(account_view.screen(account) if log is None else [])])
    note = f"pmuprobe: emulated {args.cpu}, which says nothing about the real CPU"
    print("\n" + "; ".join(filter(None, [note, outcome.unmodelled_note])), file=sys.stderr)
    if slow := plugin.slow_note(args.qemu):
        print(slow, file=sys.stderr)
    if error:
        raise UserError(error)
    status = (parse(clean(bytes(log)), str(args.kernel)).status if log is not None
              else EXIT_FAILED if outcome.status or account.mistakes else EXIT_PASSED)
    return status or (EXIT_FAILED if expected and not expected.met_by(account.delivered) else 0)
