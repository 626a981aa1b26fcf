"""Chooses and boots the machine for `replay` and `explore`."""
import argparse
import re
from dataclasses import replace

from ..cpu.identity import identity
from ..cpu.spec import AMD_VENDORS
from ..errors import UserError
from ..launch import host, platforms, request, session
from ..launch.request import BootRequest
from ..log.model import Run, Verdict
from ..measure import medium
from .steps import Step

MOST_SLACK = 100_000_000
EXACT_PLATFORMS = ("emulated", "emulated-kvm")
# These make up the timeout, and are several times what a run needs.
SECONDS_PER_DISTURBANCE = 120
SECONDS_PER_STEP = {"emulated-kvm": 0.05}
SECONDS_PER_STEP_ELSEWHERE = 0.005
SECONDS_PER_BILLION_INSTRUCTIONS = 200


def add_arguments(parser: argparse.ArgumentParser, writes: str) -> None:
    parser.add_argument("--slack", metavar="N", type=request.whole_number(0, MOST_SLACK),
                        help="the instructions by which a PMI may be late (default: 0 on the "
                             "emulated PMU without --noise, else 5,000, and 300,000 on AMD)")
    parser.add_argument("--write", metavar="FILE",
                        help=f"write {writes}an .iso, an .img for a stick, or a .cfg, for another "
                             "machine")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def slack_option(args: argparse.Namespace) -> list[str]:
    return [] if args.slack is None else [f"steps.slack={args.slack}"]


def write_medium(args: argparse.Namespace, options: list[str], source: str | None = None) -> str:
    medium.guard_output(args, source)
    every = [*medium.machine_options(args), *options, *slack_option(args)]
    return f"Wrote {args.write}. {medium.write(every, args.write)}"


def vendor(args: argparse.Namespace) -> str:
    """Returns the target machine's vendor, which decides a name that both vendors have."""
    if args.write and not args.cpu:
        raise UserError("both vendors have registers of these names: say which with --cpu, or "
                        "give their addresses")
    plan = platforms.plan(BootRequest(args.platform, args.cpu, faults=tuple(args.fault),
                                      noise=args.noise))
    if plan.platform in platforms.EMULATED:
        return "amd" if identity(plan.cpu)[0].vendor in AMD_VENDORS else "intel"
    return "amd" if re.search("AMD|Hygon", host.inspect().cpu) else "intel"


def cpu_for(steps: list[Step]) -> str | None:
    """Returns a built-in CPU that has all that the steps use, or None if the default will do."""
    names = [step.msr.name for step in steps if step.msr]
    if any(re.match("IA32_PMC_(GP|FX)", name) for name in names):
        return "lunarlake"
    if any(re.fullmatch("IA32_(PERFEVTSEL|PMC|A_PMC)[4-7]|IA32_FIXED_CTR3", name)
           for name in names):
        return "icelake"
    if any(name.startswith("IA32") for name in names):
        return "skylake"
    if any(step.kind == "lbr" for step in steps):
        return "zen5"
    return "zen4" if any(name.startswith("PerfCntr") for name in names) else None


def boot(args: argparse.Namespace, wanted: BootRequest, options: list[str], *, cpus: int,
         steps: int, instructions: int = 0, disturbances: int = 0, cpu: str | None = None) -> Run:
    """`steps`, `instructions` and `disturbances` size the timeout. `cpus` and `cpu` are the
    defaults for an emulated machine."""
    if wanted.platform in request.THROUGH_PERF:
        raise UserError(f"steps need the registers, which --platform {wanted.platform} leaves to "
                        "Linux")
    platform = platforms.plan(wanted).platform
    if platform in platforms.EMULATED:
        wanted = replace(wanted, cpu=wanted.cpu or cpu, smp=wanted.smp or cpus,
                         platform=platform)
    is_exact = platform in EXACT_PLATFORMS and wanted.noise is None
    seconds = (steps * SECONDS_PER_STEP.get(platform, SECONDS_PER_STEP_ELSEWHERE)
               + instructions * SECONDS_PER_BILLION_INSTRUCTIONS / 1e9
               + disturbances * SECONDS_PER_DISTURBANCE)
    options = [*options, *(slack_option(args) or ["steps.slack=0"] * is_exact)]
    return session.boot(replace(
        wanted, options=(*wanted.options, *options),
        timeout=wanted.timeout or platforms.plan(wanted).timeout + seconds), args.quiet).run


def require_verdict(run: Run, check: str, where: dict[int, str] = {}) -> None:
    """`where` has the place of each step in the user's file, by its number."""
    result = run.results[check]
    if result.verdict in (Verdict.SKIP, Verdict.ERROR) and not run.host_warning:
        reason = re.sub(r"^step ([0-9]+)", lambda step: where.get(int(step[1]), step[0]),
                        result.reason.removeprefix("inconclusive: "))
        raise UserError(f"no verdict: {reason}")
