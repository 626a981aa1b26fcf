import argparse
import shlex
from dataclasses import replace
from itertools import count
from pathlib import Path

from .. import outputs
from ..errors import EXIT_PASSED, UserError
from ..launch import request
from ..log.model import Run
from ..sequences import machine, results
from ..sequences.results import Case
from ..sequences.steps import listing
from ..text import printable
from ..view import terminal
from ..view.document import Section
from ..view.summary import steps_summary

HELP = "judge random register accesses by the architecture, and shrink each disagreement"
TAKES_QEMU_ARGS = True
SEQUENCES, DISTURBED_SEQUENCES, MOST_SEQUENCES = 1000, 5, 100_000_000
STEPS_IN_A_SEQUENCE = 15
# Shrinking may take this many runs, if it meets every kind of disagreement.
RUNS_TO_SHRINK, DISTURBED_RUNS_TO_SHRINK = 10_000, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", metavar="N", type=request.seed, default=1,
                        help="the same seed gives the same sequences (default: %(default)s)")
    parser.add_argument("--count", metavar="N", type=request.whole_number(1, MOST_SEQUENCES),
                        help=f"how many (default: {SEQUENCES}, or {DISTURBED_SEQUENCES} with "
                             "--disturb)")
    parser.add_argument("-o", "--output", metavar="FOLDER", dest="folder",
                        help="save each disagreement there, as NAME.steps for `replay`")
    parser.add_argument("--strict", action="store_true", help="excuse no known bug")
    parser.add_argument("--disturb", choices=("pause", "migrate"),
                        help="kvm and emulated-kvm: do that to the guest in each sequence")
    machine.add_arguments(parser, "")
    request.add_arguments(parser, log_flags=("--log",), through_perf=False)


def _text(case: Case, run: Run, wanted: request.BootRequest) -> str:
    flags = {"--platform": run.platform, "--cpu": wanted.cpu, "--guest-cpu": wanted.guest_cpu,
             "--kernel": wanted.kernel, "--append": wanted.append, "--noise": wanted.noise}
    words = [*(word for flag, value in flags.items() if value is not None
               for word in (flag, str(value))),
             *(word for fault in wanted.faults for word in ("--fault", fault))]
    number, seed = case.record.number("from"), results.totals(run, "explore").text("seed")
    comments = [case.sentence, *([f"It is known: {case.known}."] if case.known else []),
                *([f"It was shrunk from sequence {number} of seed {seed}."] if number else []),
                f"To repeat it: pmuprobe replay FILE {shlex.join(words)}"]
    return "".join(f"{line}\n" for line in (
        *(f"# {printable(' '.join(comment.split()))}" for comment in comments),
        *listing(case.steps)))


def _save(case: Case, text: str, folder: Path) -> str:
    """Never replaces a file, since someone may have worked on it."""
    names = (folder / f"{case.name}{f'-{number}' * (number > 1)}.steps" for number in count(1))
    path = next(name for name in names if not name.is_symlink() and (
        not name.exists() or name.is_file() and name.read_bytes() == text.encode()))
    outputs.write(path, text.encode())
    return str(path)


def _prepare(folder: str) -> None:
    if folder in ("", "-") or Path(folder).exists() and not Path(folder).is_dir():
        raise UserError(f"-o needs a folder, and {folder!r} is none; --log saves the log")
    Path(folder).mkdir(parents=True, exist_ok=True)
    with outputs.writing(folder), outputs.draft_beside(Path(folder, "trial")):
        pass


def main(args: argparse.Namespace) -> int:
    sequences = args.count or (DISTURBED_SEQUENCES if args.disturb else SEQUENCES)
    options = [f"steps.explore={sequences}", f"steps.seed={args.seed}",
               *["steps.strict=1"] * args.strict,
               *([f"steps.disturb={args.disturb}"] if args.disturb else [])]
    if args.write is not None:
        if args.folder is not None:
            raise UserError("--write boots nothing, so it cannot go with -o")
        terminal.draw([Section("", [machine.write_medium(args, options)])])
        return EXIT_PASSED
    wanted = replace(request.from_arguments(args), disturb=args.disturb)
    if args.folder is not None:
        _prepare(args.folder)
    run = machine.boot(args, wanted, options, cpus=2,
                       steps=(sequences + RUNS_TO_SHRINK) * STEPS_IN_A_SEQUENCE,
                       disturbances=(sequences + DISTURBED_RUNS_TO_SHRINK) * bool(args.disturb))
    machine.require_verdict(run, "explore")
    saved = {case.record.text("case"): _save(case, _text(case, run, wanted), Path(args.folder))
             for case in results.cases(run) if args.folder is not None}
    terminal.draw_answer(steps_summary(run, saved))
    return run.status
