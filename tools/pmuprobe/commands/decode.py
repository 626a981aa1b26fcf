import argparse

from ..decode import layout
from ..decode.explain import Explanation, explain
from ..errors import EXIT_PASSED
from ..view import terminal
from ..view.document import Cell, Section, Span, Table, table

HELP = "explain the bits of a PMU register, and warn of the usual traps"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("register", metavar="REGISTER",
                        help=f"{', '.join(layout.registers())}; or the name in the manual; or "
                             "the address in hex")
    parser.add_argument("value", metavar="VALUE", help="such as 0x005100C0")
    parser.add_argument("--vendor", choices=layout.VENDORS, type=str.lower,
                        help="whose layout to use (default: what REGISTER implies, else both)")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")


def _sections(explanation: Explanation) -> list[Section]:
    reading = explanation.reading
    rows: list[list[Cell]] = []
    for field in explanation.fields:
        value = reading[field.name]
        whose = f"{layout.VENDORS[field.vendor]}: " if field.vendor and not reading.vendor else ""
        cells = (field.bits, field.name, hex(value) if ":" in field.bits else str(value),
                 whose + field.meaning)
        rows.append([Span(cell, "plain" if value else "dim") for cell in cells])
    vendor = f" ({layout.VENDORS[reading.vendor]})" if reading.vendor else ""
    title = f"{reading.register.name} {reading.value:#010x}: {reading.register.title}{vendor}"
    return [Section(title, [Table(rows, ["bits", "field", "value", "meaning"])]),
            Section("What it does", explanation.meaning),
            Section(Span("Take care", "warn"), table([["-", trap] for trap in explanation.traps]))]


def main(args: argparse.Namespace) -> int:
    explanation = explain(args.register, args.value, args.vendor)
    reading = explanation.reading
    if args.json:
        terminal.print_json({
            "register": reading.register.name, "vendor": reading.vendor, "value": reading.value,
            "fields": {field.name: reading[field.name] for field in explanation.fields},
            "reserved": reading.reserved, "meaning": explanation.meaning,
            "traps": explanation.traps})
    else:
        terminal.draw(_sections(explanation))
    return EXIT_PASSED
