"""The command line of `measure`, and the boot options that carry it to the kernel."""
import argparse
import os
import re
import sys
from collections.abc import Callable
from urllib.parse import quote

from ..errors import UserError
from ..text import MIB, printable, read_bytes
from . import binutils, events, source
from .tables import Model

DEFAULT_SNIPPET = "mov $1000, %ecx; 1: dec %ecx; jnz 1b"
MOST_SAMPLED_EVENTS = 8
# The kernel's record has room for this many characters of the snippet.
MOST_SOURCE_IN_LOG = 150
MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}

_AMOUNT = re.compile(r"(0x[0-9a-f]{1,16}|[0-9]{1,20}|[0-9]{1,3}(?:[,_][0-9]{3}){1,6})"
                     r"(?: ?([km])(?:i?b)?)?")


def _amount(least: int, most: int, in_bytes: bool = False) -> Callable[[str], int]:
    def convert(text: str) -> int:
        found = _AMOUNT.fullmatch(text.strip().lower())
        if found and (in_bytes or not found[2]):
            digits = found[1].replace(",", "")
            number = int(digits, 16 if "x" in digits else 10) * MULTIPLES[found[2] or ""]
            if least <= number <= most:
                return number
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
    return convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the question")
    add = group.add_argument
    add("-e", "--event", metavar="EVENT", action="extend", nargs="+", required=True,
        help="perf's generic name, a raw rNNNN or the vendor's name, then :u or :k, then a "
             "counter such as @general2; repeat it or use commas")
    add("-c", "--period", metavar="PERIOD", type=_amount(128, 2_000_000_000),
        help="also sample each event, with one PMI in this many")
    add("--periods", metavar="N", type=_amount(1, 50_000),
        help="sample for about this many periods, or until --limit (default: 300)")
    snippet = group.add_mutually_exclusive_group().add_argument
    snippet("--asm", metavar="TEXT", action="append",
            help="the snippet, for GNU as; each pass starts with all general registers zero "
                 "(default: a loop of 1000 rounds)")
    snippet("--file", metavar="FILE", help="read the snippet from a file; - is standard input")
    add("--intel", action="store_true", help="the snippet is in Intel's syntax")
    add("--ring", type=int, choices=(0, 3), default=3, help="where it runs (default: 3)")
    add("--repeats", metavar="N", type=_amount(1, 1000), help="runs of each event (default: 9)")
    add("--limit", metavar="MS", type=_amount(1, 10_000),
        help="the longest that a pass may take (default: 1000; emulated, 20)")
    add("--scratch", metavar="BYTES", type=_amount(1, 512 * MIB, in_bytes=True),
        help="size of the buffer at the symbol `scratch` (default: 1M)")
    add("--table", metavar="NAME", type=str.lower,
        help="libpfm4's table of names, such as skl (default: the target CPU's)")


def _source(args: argparse.Namespace) -> str:
    if args.file is None:
        return source.checked(os.fsencode("\n".join(args.asm or [DEFAULT_SNIPPET])))
    if not (text := source.checked(read_bytes(args.file, MIB))).strip():
        raise UserError(f"--file {args.file} is empty")
    return text


def _assemble(text: str, intel_syntax: bool) -> binutils.Snippet:
    doubts = list(source.doubts(text, intel_syntax))
    try:
        snippet = binutils.assemble(text, intel_syntax)
    except UserError as error:
        raise UserError("\n  ".join([str(error), *doubts])) from error
    empty = ["Warning: the snippet has no instructions, and counts as 0"] * (not snippet.code)
    for warning in (*snippet.warnings, *doubts, *empty):
        print(printable(warning), file=sys.stderr)
    return snippet


def _for_the_log(snippet: str) -> str:
    lines = (" ".join(line.partition("#")[0].split()) for line in snippet.splitlines())
    text = quote("; ".join(filter(None, lines)), safe="$,;:()[]*-").replace("%20", "+")
    if len(text) > MOST_SOURCE_IN_LOG:
        return re.sub("%.?$", "", text[:MOST_SOURCE_IN_LOG - 3]) + "..."
    return text


def boot_options(args: argparse.Namespace, target: Callable[[], Model]) -> list[str]:
    if args.periods and not args.period:
        raise UserError("--periods needs -c")
    for setting in args.set:
        if setting.lower().startswith("measure."):
            raise UserError(f"--set {setting}: measure sets these options from its own flags")
    chosen = events.resolve(args.event, args.ring, lambda: args.table or target())
    if args.period and len(chosen) > MOST_SAMPLED_EVENTS:
        raise UserError(f"-c samples at most {MOST_SAMPLED_EVENTS} events, not {len(chosen)}")
    text = _source(args)
    snippet = _assemble(text, args.intel)
    values = {
        "events": ",".join(event.spec for event in chosen),
        "names": ",".join(event.name for event in chosen),
        "table": next((event.table for event in chosen if event.table), None),
        "source": _for_the_log(text), "code": snippet.code.hex(), "data": snippet.data.hex(),
        "ring": str(args.ring), "period": args.period, "repeats": args.repeats,
        "periods": args.periods, "limit": args.limit, "scratch": args.scratch}
    return [f"measure.{key}={value}" for key, value in values.items() if value]
