import argparse
from pathlib import Path

from ..errors import EXIT_PASSED, UserError
from ..gate import accept, expectations, junit
from ..gate.expectations import Expectations
from ..gate.judge import Judged, judge, status, unreadable
from ..log.model import Run, Unreadable
from ..log.parser import MOST_LOGS, load_each
from ..outputs import Kind, guard, write
from ..view import gate, terminal

HELP = "the CI gate: pass or fail logs, against expectations if there are any"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", metavar="LOG", nargs="+",
        help=f"up to {MOST_LOGS:,} saved logs or captures; - is standard input")
    add("--every-boot", action="store_true", help="judge each boot in a file, not only the last")
    add("--expect", metavar="FILE",
        help="TOML: the platform, verdicts, checks that must run, and bounds")
    add("--accept", action="store_true",
        help="write the --expect file from these logs, which must pass")
    add("--known-failure", metavar="CHECK", action="append", default=[],
        help="with --accept: record that this check fails; repeat it, or use commas or globs")
    add("--strict", action="store_true",
        help="fail known errata, KVM's known bugs, deviations and inconclusive checks too")
    add("--junit", metavar="FILE", help="write the results as JUnit XML")


def _expectations(name: str | None, accepting: bool) -> Expectations:
    if name is None or accepting and not Path(name).exists():
        return Expectations()
    expected = expectations.load(name)
    if expected == Expectations() and not accepting:
        raise UserError(f"{name} expects nothing; --accept writes it from a good log")
    return expected


def _judge(args: argparse.Namespace) -> tuple[list[Judged], Expectations]:
    logs = list(load_each(args.logs, args.every_boot))
    runs = [log for log in logs if isinstance(log, Run)]
    if not runs:
        raise UserError("\n".join(log.problem for log in logs if isinstance(log, Unreadable)))
    expected = _expectations(args.expect, args.accept)
    if args.accept:
        globs = [glob.strip() for argument in args.known_failure for glob in argument.split(",")]
        expected = accept.from_runs(runs, expected, globs)
    return [Judged(log.source, log, judge(log, expected, args.strict)) if isinstance(log, Run)
            else unreadable(log.source, log.problem) for log in logs], expected


def main(args: argparse.Namespace) -> int:
    if args.accept and args.expect is None:
        raise UserError("--accept needs --expect FILE, the file to write")
    if args.known_failure and not args.accept:
        raise UserError("--known-failure goes with --accept, which records it in the --expect file")
    guard({"--expect": args.expect if args.accept else None, "--junit": args.junit},
          [*args.logs, None if args.accept else args.expect], {"--expect": Kind.EXPECTATIONS})
    try:
        logs, expected = _judge(args)
    except UserError as error:
        # A CI page with no test report, or with an old one, would hide this error.
        if args.junit is not None:
            write(args.junit, junit.render([unreadable("", str(error))]))
        raise

    if args.junit is not None:
        write(args.junit, junit.render(logs))
    outcome = status([case for log in logs for case in log.cases])
    note = ""
    if args.accept and outcome == EXIT_PASSED:
        backup = accept.save(expected, Path(args.expect))
        note = f"Wrote {args.expect}{f'; the earlier one is now {backup}' if backup else ''}."
    elif args.accept:
        note = gate.why_not_accepted(args.expect, logs)
    terminal.draw_answer(gate.sections(logs, args.expect is not None and not args.accept, note,
                                       "boot" if args.every_boot else "log"))
    return outcome
