"""What `show --linux` says, with a log and without."""
from dataclasses import asdict

from .. import knowledge
from ..errors import EXIT_FAILED, EXIT_PASSED
from ..knowledge import hypervisors
from ..knowledge.diagnosis import texts
from ..knowledge.findings import explained
from ..log.model import Run
from ..messages import msr_faults, suspect
from ..messages.agreement import Agreement, bare_figure
from ..messages.messages import Message
from ..messages.reader import LinuxView, Subject
from ..messages.suspect import Suspect
from ..text import abridged, plural
from . import ibs
from .document import Block, Cell, Section, Span, Table, sentence, table
from .verdict import caveats, emulation_mark, headline

MOST_UNKNOWN_LINES = 20
MARKS = {True: Span("agree", "good"), False: Span("DIFFER", "bad"), None: Span("-", "dim")}
WHEN_THEY_DIFFER = ("Linux finds something other than what is there, if both logs are from the "
                    "same machine with the same firmware and VM settings.")
TEST_THE_MACHINE = "pmuprobe run --platform linux"
IF_RENTED = "If the VM is rented, only its provider can change the host's settings."


def _counters(linux: LinuxView, run: Run | None, unit: str) -> int | None:
    """The machine's number of counters: by the log if there is one, else by Linux's own word."""
    if run:
        return bare_figure(run, Subject(unit, "counters"))
    return next((value for subject, value in linux.figures.items()
                 if (subject.unit, subject.key) == (unit, "counters")), None)


def _meaning(message: Message, linux: LinuxView, run: Run | None) -> str:
    decoded = [msr_faults.describe(fault, _counters(linux, run, "core"),
                                   _counters(linux, run, "fixed"))
               for fault in linux.msr_faults if fault.line == message.quote]
    explained = [f"The log explains it: {name}."
                 for name in suspect.explaining_findings(message, run)]
    return " ".join([*decoded, message.entry.meaning, *explained])


def _messages(linux: LinuxView, run: Run | None) -> list[Section]:
    blocks: list[Block] = []
    for message in linux.messages:
        times = f" ({message.count:,} such lines)" if message.count > 1 else ""
        blocks += [Span(f'"{message.quote}"{times}', "strong"), _meaning(message, linux, run)]
    unknown: list[Block] = [f'"{line}"' for line in linux.unknown_lines[:MOST_UNKNOWN_LINES]]
    if rest := len(linux.unknown_lines[MOST_UNKNOWN_LINES:]):
        unknown.append(f"and {rest:,} more, which --json lists")
    return [Section("What the messages mean", blocks),
            Section("Lines about a PMU that pmuprobe does not know", unknown)]


def _offers(linux: LinuxView) -> list[Block]:
    """Lists the hypervisor's settings that would provide what the first complaint misses."""
    offers = linux.complaints[0].entry.offers if linux.complaints else ""
    if not offers or "metal" in linux.machine.facts:
        return []
    everyone, product = hypervisors.entries(), linux.machine.product
    under = product or everyone[hypervisors.UNKNOWN]
    lead = f"It is a guest of {product.name}." if product else "If it is a VM:"
    if offers == "pmu":
        return [lead, Table(list(hypervisors.settings(under).items())),
                *([IF_RENTED] if under.others else []),
                *([] if under.lacks_perf else [texts("missing_pmu")["still_works"]])]
    fitting = under.others if under.key == hypervisors.UNKNOWN else [linux.machine.hypervisor]
    rows = [[everyone[key].name, sentence(setting)] for key in fitting
            if not under.is_cloud and (setting := getattr(everyone[key], f"shows_{offers}"))]
    return [lead, *(table(rows) or [f"No setting is known that gives it {offers.upper()}."])]


def _accusation(linux: LinuxView, whom: Suspect, run: Run | None = None) -> list[Block]:
    blocks: list[Block] = [knowledge.load("linux")["suspects"][whom.name]]
    if run and whom.finding:
        fault = explained(run, whom.finding)
        return [*blocks, f"The log shows it too ({whom.finding}): {fault.title}. {fault.remedy}"]
    return blocks + (_offers(linux) if run and whom.name == "hypervisor" else [])


def _next_command(linux: LinuxView, whom: Suspect) -> str | None:
    """The one command that decides what the text leaves open."""
    entry = linux.complaints[0].entry if linux.complaints else None
    if entry and entry.ask and whom.name == entry.blames and not whom.finding:
        return entry.ask
    return TEST_THE_MACHINE if whom.name == "unknown" else None


def _next_step(linux: LinuxView, whom: Suspect) -> Section:
    command = _next_command(linux, whom)
    return Section("To decide it, run on that machine",
                   [Span(command, "strong")] if command else [])


def _machine(run: Run) -> str:
    return "machine" if run.through_linux else "bare machine"


def _title(agreement: Agreement) -> Span:
    mark, machine = emulation_mark(agreement.run.emulated), _machine(agreement.run)
    if agreement.run.damage:
        return headline(agreement.run)
    if agreement.disagreements:
        topics = abridged([row.what for row in agreement.disagreements], 4)
        return Span(f"DISAGREE{mark}: Linux and the {machine} differ on {topics}", "bad")
    if not any(row.agree for row in agreement.rows):
        return Span(f"NO DISAGREEMENT{mark}: the text describes no unit to compare", "warn")
    if agreement.linux.complaints:
        return Span(f"AGREE{mark}: Linux found what the {machine} has, but complains", "warn")
    return Span(f"AGREE{mark}: Linux found what the {machine} has", "good")


def _conclusion(agreement: Agreement) -> Section:
    run, linux, whom = agreement.run, agreement.linux, suspect.beside_log(agreement)
    blocks = _accusation(linux, whom, run)
    if whom.name == "linux" and not run.through_linux:
        blocks.append("The checks pass on the bare machine.")
        blocks += [WHEN_THEY_DIFFER] if agreement.disagreements else []
    if (not whom.finding and run.unit("ibs_op").text("state") == "working"
            and any(message.name == "unknown-nmi" for message in linux.messages)):
        sweep = ibs.conclusion(run) or Span("The IBS sweep did not run.")
        blocks.append(f"That does not clear the hardware of the unknown NMIs. {sweep.text}")
    if run.selection:
        blocks.append(f"The bare run had {run.selection}.")
    blocks += [Span(note, "warn") for note in linux.notes]
    return Section(_title(agreement), [*blocks, *caveats(run)])


def sections(agreement: Agreement) -> list[Section]:
    rows: list[list[Cell]] = [[row.what, row.linux, row.bare, MARKS[row.agree]]
                              for row in agreement.rows]
    return [_conclusion(agreement), *_messages(agreement.linux, agreement.run),
            Section(f"Linux beside the {_machine(agreement.run)}",
                    table(rows, ["", "Linux", _machine(agreement.run), ""])),
            _next_step(agreement.linux, suspect.beside_log(agreement))]


def _found(linux: LinuxView) -> Section:
    figures: dict[tuple[str, str | None], list[str]] = {}
    for subject, value in linux.figures.items():
        unit, key = (("core", "fixed") if subject.unit == "fixed"
                     else (subject.unit, subject.key.replace("_", " ")))
        figures.setdefault((unit, subject.core_type), []).append(f"{key} {subject.spell(value)}")
    rows: list[list[Cell]] = []
    for unit, driven in linux.drives.items():
        layouts = [f"{core_type}: " * bool(core_type) + ", ".join(listed)
                   for (owner, core_type), listed in figures.items() if owner == unit]
        rows.append([unit, Span("\n".join(layouts) or "found", "good") if driven
                     else Span("none usable", "bad")])
    return Section("What Linux found", table(rows))


def sections_without_log(linux: LinuxView) -> list[Section]:
    whom = suspect.without_log(linux)
    if linux.complaints:
        title = Span(f"TROUBLE: {plural(len(linux.complaints), 'complaint')} in {linux.source}",
                     "bad")
    else:
        title = Span(f"NO {'KNOWN ' * bool(linux.unknown_lines)}COMPLAINT in {linux.source}",
                     "warn" if linux.unknown_lines else "good")
    blocks = [*_accusation(linux, whom), *(Span(note, "warn") for note in linux.notes)]
    if whom.name == "none":
        blocks.append(f"`{TEST_THE_MACHINE}` tests the PMU on that machine, with no reboot.")
    return [Section(title, blocks), *_messages(linux, None),
            Section("The VM's settings", _offers(linux)), _found(linux), _next_step(linux, whom)]


def status_without_log(linux: LinuxView) -> int:
    return EXIT_FAILED if linux.complaints else EXIT_PASSED


def as_json(linux: LinuxView, agreement: Agreement | None) -> dict[str, object]:
    run = agreement.run if agreement else None
    whom = suspect.beside_log(agreement) if agreement else suspect.without_log(linux)
    return {"source": linux.source, "agree": not agreement.disagreements if agreement else None,
            "suspect": whom.name, "hypervisor": linux.machine.hypervisor or None,
            "next": _next_command(linux, whom),
            "rows": [asdict(row) for row in agreement.rows] if agreement else [],
            "messages": [{
                "quote": message.quote, "count": message.count, "name": message.name,
                "meaning": _meaning(message, linux, run), "complaint": bool(message.entry.blames),
                "findings": suspect.explaining_findings(message, run)}
                for message in linux.messages],
            "unknown_lines": linux.unknown_lines}
