import argparse
from dataclasses import asdict, replace
from pathlib import Path

from ..cpu.cpuid import FEATURES
from ..cpu.identity import identity
from ..emulation.machine import plugin
from ..errors import EXIT_FAILED, EXIT_PASSED, UserError
from ..launch import platforms, request, session
from ..launch.progress import Progress
from ..log.model import Run, Verdict
from ..measure import answer, emulated, medium, question
from ..measure.tables import Model, host_model
from ..view import findings, machine, measure, results, terminal, verdict, virtual
from ..view.document import Section

HELP = "count or sample events over a snippet of assembly, on the bare machine"
TAKES_QEMU_ARGS = True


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


def _boot(args: argparse.Namespace) -> Run:
    wanted = request.from_arguments(args, inputs=[args.file])
    plan = platforms.plan(wanted)
    is_emulated = plan.platform == "emulated"
    periods_chosen = args.periods is not None
    if is_emulated:
        emulated.shorten_defaults(args)
    options = question.boot_options(
        args, lambda: _named_model(plan.cpu) if is_emulated else host_model())
    wanted = replace(wanted, options=(*wanted.options, *options))
    if is_emulated and (slow := plugin.slow_note(wanted.qemu)):
        Progress(False).say(slow)
    if plan.why:
        Progress(False).say(f"Using {session.PLATFORM_NAMES[plan.platform]}: {plan.why}.")
    older_log = Path(wanted.log).read_bytes() if wanted.log and Path(wanted.log).is_file() else b""
    try:
        boot = (emulated.boot(wanted, plan.smp, periods_chosen) if is_emulated else
                session.boot(wanted, quiet=True))
    except session.BootFailed as failure:
        if failure.run and failure.run.running == answer.CHECK:
            slow = "sample at this period" if args.period else "measure"
            raise UserError(f"the snippet did not end in time. It is too long to {slow} here, is "
                            f"endless, or brought the machine down:\n{failure}") from failure
        raise
    return emulated.without_unmodelled(boot, wanted.log, older_log)


def main(args: argparse.Namespace) -> int:
    medium.guard_output(args, args.file)
    if args.write is not None:
        return _write(args)
    run = _boot(args)
    result = run.results[answer.CHECK]
    if result.verdict is Verdict.FAIL:
        result = replace(result, reason=answer.ledger_fault(run))
    if args.json:
        terminal.print_json({"emulated": run.emulated, "verdict": result.verdict.value,
                             "reason": result.reason, **asdict(answer.read(run))})
    else:
        trouble = [Section("", [verdict.headline(run)] * (result.verdict is Verdict.SKIP)),
                   *findings.faults(run), virtual.missing_pmu(run), results.failures(run),
                   results.skipped(run)] if run.status else []
        terminal.draw([*measure.sections(run)[1:], *trouble, machine.identity(run),
                       Section("", verdict.caveats(run))])
    return EXIT_FAILED if result.not_ok else run.status
