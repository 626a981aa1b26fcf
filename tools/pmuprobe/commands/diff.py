import argparse

from ..compare.comparison import compare
from ..compare.fleet import gather
from ..errors import EXIT_FAILED, EXIT_PASSED, UserError
from ..log.parser import MOST_LOGS, load_each
from ..view import comparison as view
from ..view import export, terminal

HELP = "compare logs, and group the machines that behave alike"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", metavar="LOG", nargs="+", help=f"2 to {MOST_LOGS:,} logs")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
    parser.add_argument("--all", action="store_true",
                        help="also list incidental figures, such as retries")


def main(args: argparse.Namespace) -> int:
    if len(args.logs) < 2:
        raise UserError("diff needs at least two logs; `show` explains one")
    comparison = compare(gather(load_each(args.logs, whole=True), len(args.logs), args.all))
    if args.json:
        terminal.print_json(export.comparison_as_json(comparison, args.all))
    else:
        terminal.draw([*view.details(comparison, args.all), view.conclusion(comparison)])
    return EXIT_PASSED if len(comparison.groups) == 1 else EXIT_FAILED
