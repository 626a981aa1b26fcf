"""What `show --linux` adds."""
from dataclasses import asdict

from ..linux.agreement import Agreement
from ..text import abridged
from . import ibs
from .document import Block, Cell, Section, Span, table
from .verdict import caveats, emulation_mark, headline

MARKS = {True: Span("agree", "good"), False: Span("DIFFER", "bad"), None: Span("-", "dim")}
SUSPECTS = {
    "unknown": "The bare run gave no verdict on the hardware, so neither side is cleared.",
    "other-machine": "The two logs name different CPUs. Take both on the same machine.",
    "hardware": "Suspect the hardware, its firmware or the hypervisor: checks fail with no "
                "operating system in the way.",
    "erratum": "Suspect the hardware: Linux's unknown NMIs also come with no operating system, "
               "from a documented erratum (ibs-valid-lost-in-cc6).",
    "linux": "Suspect the Linux kernel or perf: the checks pass on the bare machine.",
}
WHEN_THEY_DIFFER = ("Linux finds something other than what is there, if both logs are from the "
                    "same machine with the same firmware and VM settings.")


def _messages(agreement: Agreement) -> Section:
    blocks: list[Block] = []
    for message in agreement.linux.messages:
        times = f" ({message.count:,} such lines)" if message.count > 1 else ""
        blocks += [Span(f'"{message.quote}"{times}', "strong"), message.meaning]
    return Section("What Linux's messages mean", blocks)


def _conclusion(agreement: Agreement) -> Section:
    mark = emulation_mark(agreement.run.emulated)
    if agreement.run.damage:
        title = headline(agreement.run)
    elif agreement.disagreements:
        topics = abridged([row.what for row in agreement.disagreements], 4)
        title = Span(f"DISAGREE{mark}: Linux and the bare machine differ on {topics}", "bad")
    elif any(row.agree for row in agreement.rows):
        title = Span(f"AGREE{mark}: Linux found what the bare machine has", "good")
    else:
        title = Span(f"NO DISAGREEMENT{mark}: Linux's log describes no unit to compare", "warn")
    blocks: list[Block] = [SUSPECTS[agreement.suspect]]
    if agreement.suspect == "linux" and agreement.disagreements:
        blocks.append(WHEN_THEY_DIFFER)
    if agreement.suspect == "linux" and agreement.unknown_nmis and agreement.run.unit(
            "ibs_op").text("state") == "working":
        sweep = ibs.conclusion(agreement.run) or Span("The IBS sweep did not run.")
        blocks.append(f"That does not clear the hardware of the unknown NMIs. {sweep.text}")
    if only := agreement.run.options.get("only"):
        blocks.append(f"The bare run covered only={only}.")
    blocks += [Span(note, "warn") for note in agreement.linux.notes]
    return Section(title, [*blocks, *caveats(agreement.run)])


def sections(agreement: Agreement) -> list[Section]:
    rows: list[list[Cell]] = [[row.what, row.linux, row.bare, MARKS[row.agree]]
                              for row in agreement.rows]
    return [Section("Linux beside the bare machine",
                    table(rows, ["", "Linux", "bare machine", ""])),
            _messages(agreement), _conclusion(agreement)]


def as_json(agreement: Agreement) -> dict[str, object]:
    return {"source": agreement.linux.source, "agree": not agreement.disagreements,
            "suspect": agreement.suspect, "rows": [asdict(row) for row in agreement.rows],
            "messages": [asdict(message) for message in agreement.linux.messages]}
