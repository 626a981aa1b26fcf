"""Which machine a log is from, and which units it has."""
from collections.abc import Sequence

from ..knowledge import diagnosis
from ..knowledge.hypervisors import hypervisor, hypervisor_name
from ..log import cpulist
from ..log.machine import cpu_name
from ..log.model import Record, Run
from ..text import pairs, plural
from .document import Cell, Section, Span, Tone, table

STATE_TONES: dict[str, Tone] = {"working": "good", "absent": "dim", "denied": "dim",
                                "unsupported": "dim"}


def _cpus(run: Run) -> str:
    count = run.meta.number("cpus") or 0
    found = run.meta.number("cpus_found")
    text = f"{count} of {found} CPUs" if found else plural(count, "CPU")
    types = [f"{cpu.text('core_type')} {cpu.text('cpus')}" for cpu in run.select("cpu")
             if cpu.text("core_type", "uniform") != "uniform"]
    return f"{text} ({', '.join(types)})" if types else text


def _listed(record: Record, *keys: str) -> list[str]:
    return [f"{key} {record.text(key)}" for key in keys if record.text(key)]


def identity(run: Run, more: Sequence[list[Cell]] = (), brief: bool = False) -> Section:
    rows: list[list[Cell]] = []
    if cpus := run.select("cpu"):
        models = (", ".join(_listed(cpu, "family", "model", "stepping", "microcode"))
                  for cpu in cpus)
        rows.append(["CPU", "\n".join([cpu_name(run), *dict.fromkeys(() if brief else models)])])
    if vendor := diagnosis.borrowed_vendor(run):
        rows.append(["Vendor", Span(vendor, "warn")])
    if run.meta.fields:
        guest = [f"guest of {hypervisor_name(run)}"] if hypervisor(run) else []
        platform = "EMULATED PMU" if run.emulated else f"platform {run.platform}"
        facts = [platform, *guest, _cpus(run), *_listed(run.meta, "effort")]
        rows.append(["Run", Span(", ".join(facts), "warn" if run.emulated else "plain")])
    if reason := run.meta.text("cpus_left_out"):
        rows.append(["CPUs", Span(f"The others were not tested: {reason}.", "warn")])
    if (board := run.first("board")).fields:
        keys = ("vendor", "product", "firmware_vendor", "firmware_version")
        rows.append(["Board", " ".join(filter(None, map(board.text, keys)))])
    if (host := run.first("host")).fields:
        vpmu = ["mediated vPMU"] if diagnosis.is_mediated(run) else []
        rows.append(["Host", ", ".join([host.text("cpu", "unknown CPU"),
                                        *_listed(host, "kernel", "qemu"), *vpmu])])
    if run.through_linux:
        rows.append(["Linux", run.first("linux").text("kernel")])
    for title, key in (("Rebuilt", "rebuilt"), ("Appended", "append")):
        if text := run.first("host_linux").text(key):
            rows.append([title, text])
    if (log_file := run.first("log_file", state="failed")).fields:
        rows.append(["Stick", Span(f"The log was not saved: {log_file.text('reason')}", "warn")])
    return Section("", table([*rows, *more]))


def _describe_unit(unit: Record) -> str:
    rest = {key: text for key, text in unit.payload.items() if key not in ("name", "state")}
    if reason := rest.pop("reason", None):
        return reason
    size = ""
    if (counters := unit.number("counters")) is not None:
        del rest["counters"]
        size = plural(counters, "counter")
        size += f" of {rest.pop('width')} bits" if "width" in rest else ""
    return ", ".join(filter(None, [size, pairs(rest)]))


def units_in_brief(run: Run) -> list[list[Cell]]:
    """A row for the table of the machine."""
    sizes: dict[str, dict[str, None]] = {}
    for unit in run.select("unit", state="working"):
        sizes.setdefault(unit.text("name"), {})[unit.text("counters")] = None
    names = [f"{name} ({' or '.join(counts)} counters)" if name in ("core", "fixed") else name
             for name, counts in sizes.items()]
    return [["Units", ", ".join(names)]] if names else []


def units(run: Run, brief: bool = False) -> Section:
    """`brief` leaves out the units that work, or are not there."""
    stories: dict[str, dict[tuple[str, str], int]] = {}
    for unit in run.select("unit"):
        masks = stories.setdefault(unit.text("name"), {})
        story = (unit.text("state"), _describe_unit(unit))
        masks[story] = masks.get(story, 0) | unit.cpu_mask
    rows: list[list[Cell]] = [
        [name, Span(state, STATE_TONES.get(state, "bad")),
         f"{cpulist.phrase(mask)}: {detail}" if len(masks) > 1 else detail]
        for name, masks in stories.items() for (state, detail), mask in masks.items()
        if not brief or any(other not in STATE_TONES for other, _ in masks)]
    reclaimed = [Span(f"Firmware took back counters {record.text('reclaimed')} (a mask) on "
                      f"{cpulist.phrase(record.cpu_mask)}; see firmware-owns-counters.", "warn")
                 for record in run.data("interference") if record.number("reclaimed")]
    return Section("Units", [*table(rows), *reclaimed])
