"""`pmuprobe exec`: a command in a real Linux, on the emulated PMU."""
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from .. import outputs, qemu, scratch
from ..cpu.identity import identity
from ..emulation import machine as emulator
from ..emulation.linux import kernel
from ..emulation.linux.fetch import Fetch
from ..emulation.linux.job import Job, check_is_the_hosts, to_preload
from ..emulation.linux.machine import Machine
from ..emulation.linux.service import ERRORS, INPUT, OUTPUT
from ..emulation.linux.used_events import ALLOWING, used_events
from ..errors import UserError
from ..launch import request
from ..launch.session import why_qemu_ended
from ..text import abridged, printable

HELP = "run a command as root in a real Linux, on the emulated PMU"
TAKES_QEMU_ARGS = True  # Here, what follows `--` is the command.
EXIT_ERROR = 125
DEFAULT_TIMEOUT = 600
# Skylake has 8 counters with Hyper-Threading off, so `perf stat -d` needs no multiplexing.
DEFAULT_CPU, DEFAULT_COUNTERS = "skylake", 8
DEFAULT = f"{DEFAULT_CPU} with {DEFAULT_COUNTERS} counters"
# The guest gets this long to say what is running. It asks every 0.1 s by its own clock, which can
# be slow.
SECONDS_TO_STOP = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... -- COMMAND [ARGUMENT]..."
    parser.epilog = ("The command sees this machine's files, and what it writes stays in the "
                     "guest's memory. The standard streams and the exit status are its own; the "
                     f"status is {EXIT_ERROR} if it could not be run to its end, or counted an "
                     "event that is not modelled.")
    request.add_emulator_arguments(parser)
    parser.set_defaults(cpu=DEFAULT)
    request.add_linux_arguments(parser.add_argument)
    parser.add_argument("--file", metavar="PATH", action="append", default=[],
                        help="a file, directory or program to read into the guest's memory before "
                             "the command starts; may be repeated")
    parser.add_argument("--fetch", metavar="PATH", action="append", default=[],
                        help="bring back what the command wrote at or below it; may be repeated")
    parser.add_argument(ALLOWING, action="store_true",
                        help="keep the command's status even if it counts an event that is not "
                             "modelled")
    parser.add_argument("--timeout", metavar="SECONDS", type=request.seconds,
                        default=DEFAULT_TIMEOUT,
                        help="give up after this long (default: %(default)s)")
    parser.add_argument("command", metavar="COMMAND", nargs="*", help="what to run")


def _say(text: str) -> None:
    print(f"pmuprobe: {printable(text)}", file=sys.stderr)


def _command(args: Namespace) -> tuple[str, ...]:
    command = (*args.command, *args.qemu_args)
    if not command:
        raise UserError("exec needs a command, as in: pmuprobe exec -- perf stat true")
    if shutil.which(program := command[0]):
        return command
    if "/" not in program:
        raise UserError(f"{program}: no such program on this machine's PATH")
    raise UserError(f"{program}: {'not a program' if os.path.exists(program) else 'no such file'}")


def _own_streams() -> dict[int, int]:
    """Standard input is not passed on from a terminal, since the guest has no terminal."""
    has_input = (sys.stdin and not sys.stdin.isatty()
                 and not os.path.samestat(os.fstat(INPUT), os.stat(os.devnull)))
    return {number: number for number in (*[INPUT] * bool(has_input), OUTPUT, ERRORS)}


def _run(args: Namespace, machine: Machine, workdir: Path) -> None:
    with open(workdir / "qemu-errors", "wb") as errors, qemu.running(
            machine.command, subprocess.DEVNULL, errors, machine.descriptors) as process:
        try:
            process.wait(args.timeout)
        except subprocess.TimeoutExpired:
            machine.service.time_is_up = True
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_STOP * machine.results().started)
    if machine.results().status is not None:
        return
    if cause := machine.why_it_stopped():
        raise UserError(cause)
    if machine.service.time_is_up:
        raise UserError(f"timed out after {args.timeout:g} s: it hangs, or needs a longer "
                        f"--timeout. {machine.progress()}")
    raise UserError("\n".join([why_qemu_ended(process.returncode, emulator.outcome(workdir)),
                               *qemu.messages(workdir / "qemu-errors"), machine.progress()]))


def _remarks(job: Job, machine: Machine) -> list[str]:
    reported, remarks = machine.results(), []
    if reported.status and not reported.has_kvm and any("kvm" in word for word in job.command):
        remarks.append(machine.why_no_kvm())
    if changed := sorted(set(machine.service.files.changed_under_it)):
        remarks.append("the command could not read what changed here after it had looked: "
                       + abridged(changed))
    return remarks


def _lost_output(machine: Machine) -> list[str]:
    return [f"cannot write to standard {name}: {failure}"
            for number, name in ((OUTPUT, "output"), (ERRORS, "error"))
            if (failure := machine.service.outputs[number].failure)]


def main(args: Namespace) -> int:
    command, fetch = _command(args), Fetch(args.fetch)
    check_is_the_hosts("the working directory", Path.cwd())
    outputs.guard({"--kernel-log": args.kernel_log, "--trace": args.trace},
                  [args.kernel, args.cpu, args.qemu, *command, *args.file])
    cpu, counters = (DEFAULT_CPU, DEFAULT_COUNTERS) if args.cpu == DEFAULT else (args.cpu, None)
    job = Job(command, kernel.find(args.kernel), cpu, args.smp, tuple(args.fault), args.noise,
              args.append or "", preloaded=to_preload(args.file), fetch=fetch.roots, is_users=True,
              trace=args.trace, qemu=args.qemu, counters=counters)
    cpuid = identity(job.cpu)[0]
    with ExitStack() as stack:
        workdir = stack.enter_context(scratch.folder())
        machine = Machine(job, workdir, stack, _own_streams())
        if sys.stderr.isatty():
            _say(f"Linux {job.kernel.release} on an emulated {job.cpu}, which says nothing about "
                 "the real CPU")
        try:
            _run(args, machine, workdir)
        finally:
            problems = [*machine.save_messages(args.kernel_log), *_lost_output(machine)]
            used = used_events(cpuid, emulator.outcome(workdir), args.allow_unmodelled)
            for text in (*problems, *_remarks(job, machine), *used.remarks):
                _say(text)
    fetched = fetch.save(machine.results())
    for text in (*fetched.notes, *fetched.problems):
        _say(text)
    if used.refused:
        return EXIT_ERROR
    return machine.results().status or (EXIT_ERROR if problems or fetched.problems else 0)
