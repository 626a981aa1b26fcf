import argparse
from dataclasses import replace
from pathlib import Path

from .. import outputs
from ..errors import EXIT_PASSED, UserError
from ..launch import disturb, request
from ..launch.progress import Progress
from ..log.model import Run
from ..sequences import machine, results, steps, unit_test
from ..view import terminal
from ..view.document import Section
from ..view.summary import steps_summary

HELP = "run a file of register accesses, and say where the machine breaks the architecture"
TAKES_QEMU_ARGS = True
# The kernel repeats a short file this often, and has a few sequences of its own.
RUNS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE",
                        help=f"one step on each line, of {', '.join(steps.FORMS)}; - is standard "
                             "input")
    machine.add_arguments(parser, "a test for kvm-unit-tests to a .c file, or ")
    request.add_arguments(parser, through_perf=False)


def _boot(args: argparse.Namespace, wanted: request.BootRequest, typed: list[steps.Step]) -> Run:
    disturbances = [step for step in typed if step.kind in disturb.KINDS]
    if len({step.kind for step in disturbances}) > 1:
        raise UserError(f"{args.file} has both pause and migrate; a file can have one of them")
    if disturbances and wanted.platform not in ("kvm", "emulated-kvm"):
        raise UserError(f"{args.file}, line {disturbances[0].line}: {disturbances[0]} needs "
                        "--platform kvm or emulated-kvm")
    run = machine.boot(
        args, replace(wanted, disturb=disturbances[0].kind if disturbances else None),
        [f"steps.replay={steps.for_kernel(typed)}"], cpu=machine.cpu_for(typed),
        cpus=2 if any(step.words == ("cpu", "1") for step in typed) else 1,
        steps=RUNS * len(typed), disturbances=len(disturbances),
        instructions=sum(int(step.words[1]) for step in typed if step.kind == "run"))
    machine.require_verdict(run, "replay", {number: f"{args.file}, line {step.line}"
                                            for number, step in enumerate(typed, 1)})
    return run


def _write_unit_test(args: argparse.Namespace, typed: list[steps.Step]) -> str:
    """Takes the test's requirements from a run on the emulated PMU, which must pass."""
    wanted = request.from_arguments(args)
    if replace(wanted, cpu=None) != request.BootRequest() or args.slack is not None:
        raise UserError(f"--write {args.write} goes with no option but --cpu")
    outputs.guard({"--write": args.write}, [args.file, args.cpu])
    unit_test.check_fit(typed, args.file)
    args.quiet = True
    run = _boot(args, replace(wanted, platform="emulated"), typed)
    if run.status:
        raise UserError(f"the emulated PMU itself fails {args.file}; replay it there to see how")
    outputs.write(args.write, unit_test.source(results.replayed(run), args.write).encode())
    for step in unit_test.tight_wraps(typed):
        Progress(False).say(f"{args.file}, line {step.line}: this counter wraps near the end of a "
                            "step. In the test, compiled code may move the wrap to another step, "
                            "so a pass there does not rule the bug out.")
    return f"Wrote {args.write}. Its first lines say how to add it to kvm-unit-tests."


def main(args: argparse.Namespace) -> int:
    typed = steps.read(args.file, lambda: machine.vendor(args))
    if args.write is None:
        run = _boot(args, request.from_arguments(args, inputs=[args.file]), typed)
        terminal.draw_answer(steps_summary(run))
        return run.status
    if Path(args.write).suffix == ".c":
        done = _write_unit_test(args, typed)
    else:
        done = machine.write_medium(args, [f"steps.replay={steps.for_kernel(typed)}"], args.file)
    terminal.draw([Section("", [done])])
    return EXIT_PASSED
