import argparse

from ..log.parser import MOST_LOGS, load_each
from ..outputs import check_output, write
from ..text import plural, printable

HELP = "write one HTML file about one log or many, to attach to a bug"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", metavar="LOG", nargs="+", help=f"1 to {MOST_LOGS:,} logs")
    parser.add_argument("-o", "--output", metavar="FILE.html", required=True,
                        help="the file to write")


def main(args: argparse.Namespace) -> int:
    # Imported late: matplotlib takes a second, which `pmuprobe --help` should not.
    from ..report.page import render

    check_output("-o", args.output, args.logs)
    runs = list(load_each(args.logs, whole=False))
    write(args.output, render(runs).encode())
    passed = sum(run.status == 0 for run in runs)
    print(printable(f"Wrote {args.output}: {passed:,} of {plural(len(runs), 'run')} passed."))
    return max(run.status for run in runs)
