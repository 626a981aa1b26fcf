"""The command line: finds the command, runs it, and turns errors into messages."""
import argparse
import importlib
import pkgutil
import signal
import sys
import traceback

from . import commands, paths, streams
from .errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED, Failure, UserError
from .text import printable

DESCRIPTION = "Tells whether a machine's performance counters and their interrupts work."
EPILOG = "Exit status: 0 passed or same, 1 failed or different, 2 no verdict."


def command_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def build_parser(names: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pmuprobe", description=DESCRIPTION, epilog=EPILOG)
    parser.add_argument("--version", action="version", version=f"pmuprobe {paths.version()}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        subparser = subparsers.add_parser(
            name, help=module.HELP, description=module.HELP, epilog=EPILOG, allow_abbrev=False)
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    return parser


def _declared(argv: list[str], name: str, default: int) -> int:
    """Returns a constant of the chosen command's module, or `default` if it has none."""
    return getattr(sys.modules.get(f"{commands.__name__}.{''.join(argv[:1])}"), name, default)


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    # Only the chosen command is imported, so none pays for the libraries of another.
    names = command_names()
    parser = build_parser(argv[:1] if argv and argv[0] in names else names)
    if not argv:
        parser.exit(EXIT_NO_VERDICT, parser.format_help())
    if "--" in argv and _declared(argv, "TAKES_QEMU_ARGS", False):
        split = argv.index("--")
        args = parser.parse_args(argv[:split])
        args.qemu_args = argv[split + 1:]
        return args
    return parser.parse_args(argv, argparse.Namespace(qemu_args=[]))


@streams.lenient_standard_error()
def main(argv: list[str]) -> int:
    def fail(message: str | None) -> int:
        if message:
            print(f"pmuprobe: {printable(message)}", file=sys.stderr)
        return _declared(argv, "EXIT_ERROR", EXIT_NO_VERDICT)

    # Both signals unwind as Ctrl-C does, so that QEMU is stopped and the log is kept.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if not sys.stdout:
        return fail("standard output is closed; redirect it to /dev/null instead")
    try:
        args = parse_arguments(argv)
        status: int = args.main(args)
        sys.stdout.flush()
        return status
    except Failure as failure:
        fail(str(failure))
        return EXIT_FAILED
    except UserError as error:
        return fail(str(error))
    except KeyboardInterrupt:
        return fail("interrupted")
    except BrokenPipeError:
        streams.discard(sys.stdout.fileno())
        return fail(None)
    except SystemExit as usage:
        return fail(None) if usage.code else EXIT_PASSED
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            streams.discard(sys.stdout.fileno())
            return fail(f"cannot write to standard output: {error.strerror}")
        return fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        return fail(f"the Python module {error.name} is missing; `make deps` installs it")
    except Exception as error:
        # Python's own exit status, 1, would read as a verdict on the machine.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return fail(f"internal error at {place.filename}:{place.lineno}: {error!r}. "
                    "Please report it, with the command and its input")
