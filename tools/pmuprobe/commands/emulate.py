"""`pmuprobe emulate`: any multiboot kernel on the emulated PMU."""
import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from .. import emulator
from ..emulator.elf import read_elf
from ..errors import EXIT_FAILED, EXIT_PASSED, UserError
from ..launch import qemu

HELP = "boot any multiboot kernel on the emulated PMU"
TAKES_QEMU_ARGS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = ("The guest's serial output goes to standard output. The exit status is 0 if "
                     "the guest powers off or writes 0 to port 0xf4, 1 if it writes another value, "
                     "and 2 if it ends in any other way.")
    parser.add_argument("kernel", metavar="KERNEL", type=Path,
                        help="an ELF file with a Multiboot or Multiboot2 header")
    parser.add_argument("--cpu", metavar="NAME|DUMP", default="skylake",
                        help="a built-in CPU or the output of `cpuid -r` (default: %(default)s)")
    parser.add_argument("--smp", metavar="N", type=int, default=1, help="number of CPUs")
    parser.add_argument("--fault", metavar="NAME", action="append", default=[],
                        help="inject a fault; may be repeated")
    parser.add_argument("--noise", metavar="SEED", type=int,
                        help="add the skid and harmless traits of real hardware")
    parser.add_argument("--append", metavar="TEXT", default="", help="the kernel's command line")
    parser.add_argument("--qemu", metavar="PATH", help="the QEMU to use")
    parser.add_argument("--timeout", metavar="SECONDS", type=float,
                        help="give up after this long (default: never)")


def _is_pmuprobe(kernel: Path) -> bool:
    """Its log must say that it is emulated, whatever the file is called."""
    return kernel.is_file() and b"pmuprobe" in read_elf(kernel).data


def _emulate(args: Namespace, workdir: Path) -> emulator.Outcome:
    request = emulator.Request(args.kernel, args.cpu, args.smp, tuple(args.fault), args.noise,
                               (args.append,) if args.append else (),
                               labelled=_is_pmuprobe(args.kernel))
    command = [qemu.find_program(args.qemu), *emulator.prepare(request, workdir), *args.qemu_args]
    with qemu.running(command, subprocess.PIPE) as process:
        assert process.stdout
        # Through a pipe, since QEMU would leave our own standard output non-blocking.
        copier = Thread(target=_copy_output, args=(process.stdout.fileno(),), daemon=True)
        copier.start()
        copier.join(args.timeout)
        if copier.is_alive():
            raise UserError(f"{args.kernel} did not end within --timeout {args.timeout:g}")
    outcome = emulator.outcome(workdir)
    if outcome.fatal:
        raise UserError(f"the emulated machine stopped: {outcome.fatal}")
    if outcome.status is None:
        raise UserError(f"QEMU ended before the guest did, with exit status {process.returncode}")
    return outcome


def _copy_output(descriptor: int) -> None:
    with suppress(OSError):
        while chunk := os.read(descriptor, qemu.READ_SIZE):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


def main(args: Namespace) -> int:
    with TemporaryDirectory(prefix="pmuprobe-") as workdir:
        outcome = _emulate(args, Path(workdir))
    note = f"pmuprobe: emulated {args.cpu}, which says nothing about the real CPU"
    if outcome.unmodelled:
        note += "; these events are not modelled and counted nothing: "
        note += ", ".join(f"r{code:x}" for code in outcome.unmodelled)
    print(note, file=sys.stderr)
    return EXIT_FAILED if outcome.status else EXIT_PASSED
