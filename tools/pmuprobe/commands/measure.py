import argparse
import os
from dataclasses import asdict, replace

from ..emulator.cpuid import FEATURES
from ..emulator.request import identity
from ..errors import EXIT_PASSED, UserError
from ..launch import platforms, request, session
from ..launch.progress import Progress
from ..log.model import Run
from ..measure import answer, medium, question
from ..measure.tables import Model, host_model
from ..outputs import refuse_to_overwrite
from ..view import findings, machine, measure, results, terminal, verdict, virtual
from ..view.document import Section

HELP = "count or sample events over a snippet of assembly, on the bare machine"
TAKES_QEMU_ARGS = True

# The emulator takes ten times as long as its clock says, and far longer over what it must step.
EMULATED_LIMIT_MS = 20
EMULATED_TIMEOUT = 20
AMD_GUEST_AND_HOST_ONLY = 3 << 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    question.add_arguments(parser)
    parser.add_argument("--write", metavar="FILE",
                        help="boot nothing, but write the question to an .iso, an .img for a "
                             "stick, or a .cfg; --cpu then names the machine that will boot it")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    request.add_arguments(parser)


def _named_model(cpu: str | None) -> Model:
    if not cpu:
        raise UserError("a vendor's name of an event has a code for one CPU only: name the target "
                        "with --cpu NAME|DUMP or --table, or use generic or raw events")
    cpuid = identity(cpu)[0]
    return Model(cpuid.vendor, cpuid.family, cpuid.model, cpuid.read(FEATURES).eax & 0xF)


def _write(args: argparse.Namespace) -> int:
    if args.cpu:
        _named_model(args.cpu)
    options = medium.machine_options(args) + question.boot_options(
        args, lambda: _named_model(args.cpu))
    terminal.draw([Section("", [f"Wrote {args.write}. {medium.write(options, args.write)}"])])
    return EXIT_PASSED


def _refuse_unmodelled(boot: session.Boot, log: str | None) -> None:
    """Such an event counts nothing in the emulator, and that 0 must not be shown or kept."""
    if not boot.emulation:
        return
    codes = {code & ~AMD_GUEST_AND_HOST_ONLY for code in boot.emulation.unmodelled}
    names = [record.text("event") for record in boot.run.data(answer.CHECK)
             if record.text("state") == "absent"
             or (record.number("select") or -1) & ~AMD_GUEST_AND_HOST_ONLY in codes]
    if names:
        if log and os.path.isfile(log):
            os.truncate(log, 0)
        raise UserError(f"the emulated {machine.cpu_name(boot.run)} does not model "
                        f"{', '.join(dict.fromkeys(names))}, so there is no count. Measure it on "
                        "hardware, with --platform kvm or --write.")


def _boot(args: argparse.Namespace) -> Run:
    wanted = request.from_arguments(args)
    plan = platforms.plan(wanted)
    emulated = plan.platform == "emulated"
    options = question.boot_options(
        args, lambda: _named_model(plan.cpu) if emulated else host_model(),
        EMULATED_LIMIT_MS if emulated else None)
    if emulated and not wanted.timeout and not args.only:
        wanted = replace(wanted, timeout=EMULATED_TIMEOUT + plan.smp // 2)
    if plan.why:
        Progress(False).say(f"Using {session.PLATFORM_NAMES[plan.platform]}: {plan.why}.")
    try:
        boot = session.boot(replace(wanted, options=(*wanted.options, *options)), quiet=True)
    except session.BootFailed as failure:
        if failure.run and failure.run.running == answer.CHECK:
            raise UserError("the snippet did not end, or brought the machine down:\n"
                            f"{failure}") from failure
        raise
    _refuse_unmodelled(boot, wanted.log)
    return boot.run


def main(args: argparse.Namespace) -> int:
    for flag, output in (("-o", args.output), ("--write", args.write)):
        refuse_to_overwrite(flag, output, [args.file, args.cpu])
    if args.write is not None:
        return _write(args)
    run = _boot(args)
    if args.json:
        result = run.results[answer.CHECK]
        terminal.print_json({"emulated": run.emulated, "verdict": result.verdict.value,
                             "reason": result.reason, **asdict(answer.read(run))})
    else:
        trouble = [results.failures(run), results.skipped(run), *findings.faults(run),
                   virtual.missing_pmu(run)] if run.status else []
        terminal.draw([machine.identity(run), *measure.sections(run)[1:], *trouble,
                       Section("", verdict.caveats(run))])
    return run.status
