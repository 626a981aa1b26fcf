import argparse

from ..linux import agreement, reader
from ..log.parser import load
from ..view import export, findings, linux, machine, results, terminal
from ..view.summary import summary

HELP = "explain a log: what works, what does not, why, and what to do"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a saved log or capture; - is standard input")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")
    parser.add_argument("--all", action="store_true", help="list every check with its figures")
    parser.add_argument("--linux", metavar="FILE",
                        help="compare with dmesg, journalctl -k or perf report --header-only; the "
                             "exit status then says whether the two agree")


def main(args: argparse.Namespace) -> int:
    run = load(args.log)
    compared = None if args.linux is None else agreement.compare(run, reader.load(args.linux))
    if args.json:
        terminal.print_json(
            export.as_json(run) | ({"linux": linux.as_json(compared)} if compared else {}))
    else:
        sections = summary(run) if not compared else [
            machine.identity(run), results.failures(run), *findings.faults(run),
            *linux.sections(compared)]
        terminal.draw([*(results.every_check(run) if args.all else []), *sections])
    return compared.status if compared else run.status
