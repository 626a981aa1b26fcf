import argparse

from ..errors import EXIT_NO_VERDICT, UserError
from ..log.model import Run, Unreadable
from ..log.parser import MOST_LOGS, load_each
from ..outputs import guard, write
from ..view import terminal
from ..view.document import Section

HELP = "write one HTML file about one log or many, to attach to a bug"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", metavar="LOG", nargs="+", help=f"1 to {MOST_LOGS:,} logs")
    parser.add_argument("-o", "--output", metavar="FILE.html", required=True,
                        help="the file to write")


def main(args: argparse.Namespace) -> int:
    # The import is late: matplotlib takes a second, which `pmuprobe --help` should not.
    from ..report.page import fleet_headline, render

    guard({"-o": args.output}, args.logs)
    logs = list(load_each(args.logs))
    runs = [log for log in logs if isinstance(log, Run)]
    unreadable = [log for log in logs if isinstance(log, Unreadable)]
    if not runs:
        raise UserError("\n".join(log.problem for log in unreadable))
    write(args.output, render(runs, unreadable).encode())
    terminal.draw([Section(fleet_headline(runs, unreadable),
                           [f"Wrote {args.output}.", *(log.problem for log in unreadable)])])
    return EXIT_NO_VERDICT if unreadable else max(run.status for run in runs)
