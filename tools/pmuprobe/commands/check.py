import argparse
from pathlib import Path

from ..errors import EXIT_PASSED, UserError
from ..gate import expectations, junit
from ..gate.expectations import Expectations
from ..gate.judge import Case, judge, status
from ..log.model import Run
from ..log.parser import load
from ..outputs import check_output, write
from ..view import gate, terminal
from ..view.document import Section

HELP = "the CI gate: pass or fail a log, against expectations if there are any"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a saved log or capture; - is standard input")
    parser.add_argument("--expect", metavar="FILE",
                        help="TOML: the platform, verdicts, checks that must run, and bounds")
    parser.add_argument("--accept", action="store_true",
                        help="write the --expect file from this log, which must pass")
    parser.add_argument("--strict", action="store_true",
                        help="fail known errata and inconclusive checks too")
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")


def _expectations(name: str | None, accepting: bool) -> Expectations:
    if name is None or accepting and not Path(name).exists():
        return Expectations()
    expected = expectations.load(name)
    if expected == Expectations() and not accepting:
        raise UserError(f"{name} expects nothing; --accept writes it from a good log")
    return expected


def _accept(run: Run, earlier: Expectations, path: Path) -> str:
    text = expectations.from_run(run, earlier)
    kept = ""
    if path.exists() and path.read_bytes() != text.encode():
        backup = path.with_name(f"{path.name}.bak")
        write(backup, path.read_bytes())
        kept = f"; the earlier one is now {backup}"
    write(path, text.encode())
    return f"Wrote {path}{kept}."


def main(args: argparse.Namespace) -> int:
    if args.accept and args.expect is None:
        raise UserError("--accept needs --expect FILE, the file to write")
    if args.accept:
        check_output("--expect", args.expect, [args.log])
    check_output("--junit", args.junit, [args.log, args.expect])
    try:
        run = load(args.log)
        expected = _expectations(args.expect, args.accept)
    except UserError as error:
        # A CI page with no test report, or with an old one, would hide this.
        if args.junit is not None:
            write(args.junit,
                  junit.render(None, [Case("log", "readable input", "invalid", str(error))]))
        raise

    cases = judge(run, Expectations() if args.accept else expected, args.strict)
    if args.junit is not None:
        write(args.junit, junit.render(run, cases))
    sections = gate.sections(run, cases, args.expect is not None and not args.accept)
    if args.accept:
        sections.append(Section("", [
            _accept(run, expected, Path(args.expect)) if status(cases) == EXIT_PASSED else
            f"{args.expect} was not written: --accept needs a log that passes."]))
    terminal.draw(sections)
    return status(cases)
