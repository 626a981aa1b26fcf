"""Turns a request for an emulated machine into files and arguments for QEMU."""
import os
from dataclasses import dataclass
from pathlib import Path

from ...cpu.cpuid import PERFMON, Cpuid
from ...cpu.identity import identity
from ...cpu.spec import Has, Spec, hide_unmodelled_events, spec_of
from ...errors import UserError
from ...paths import artifact
from ...qemu import escaped, find_program
from ...text import MIB
from . import (acpi, config, invented, layout, linux_boot, mp_table, multiboot, plugin,
               simulated_caches, topology)
from .elf import Elf, read_elf
from .faults import find_faults
from .outcome import REPORT

PLATFORM_LABEL = "platform=emulated"
QEMU_MACHINE = (
    "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
    "-machine", "microvm,acpi=off,pic=off,pit=off,rtc=off,x-option-roms=off",
    "-accel", "tcg,tb-size=512", "-icount", "shift=0,sleep=off", "-seed", "1",
    "-m", str(layout.MAILBOX_END // MIB), "-serial", "stdio",
    "-device", f"isa-debug-exit,iobase={layout.PORT_DEBUG_EXIT:#x}",
    "-device", f"isa-debugcon,iobase={layout.PORT_DEBUG_CONSOLE:#x},chardev=report",
)


@dataclass(frozen=True)
class Tap:
    """Descriptors that QEMU inherits for the journal (tools/emulator/machine/journal.h)."""

    records: int
    # With `stop`, the journal has every exception and IRET, and a byte written to it ends the run.
    stop: int | None = None
    input: int | None = None  # for the PC's COM1
    debugger: int | None = None  # for tools/emulator/machine/debugger.c

    @property
    def mode(self) -> int:
        return layout.JOURNAL_TRACE if self.stop is None else layout.JOURNAL_ACCOUNT

    @property
    def streams(self) -> dict[int, int]:
        streams = {layout.STREAM_JOURNAL: self.records, layout.STREAM_STOP: self.stop,
                   layout.STREAM_INPUT: self.input, layout.STREAM_DEBUGGER: self.debugger}
        return {key: number for key, number in streams.items() if number is not None}

    @property
    def descriptors(self) -> tuple[int, ...]:
        return tuple(self.streams.values())


@dataclass(frozen=True)
class Request:
    kernel: Path
    cpu: str  # a built-in CPU's name, or the path of a dump
    smp: int = 1
    faults: tuple[str, ...] = ()
    noise: int | None = None
    options: tuple[str, ...] = ()
    # The code from this address up is a user's snippet, in which no loop is taken for a wait.
    measured_from: int = 0
    # Only our own kernel gets PLATFORM_LABEL: no other would know the option.
    labelled: bool = True
    linux: linux_boot.Linux | None = None  # With this, `kernel` is Linux's flat image.
    hides_invented: bool = False  # This hides energy, top-down and the uncore.
    modules: tuple[multiboot.Module, ...] = ()
    tap: Tap | None = None
    is_pc: bool = False  # This adds a PC's devices, which need a tap with `stop`.
    qemu: str | None = None  # as --qemu gives it
    counters: int | None = None  # An Intel CPU gets this many general counters.


def _check_size(cpu: str, types: tuple[Cpuid, ...]) -> None:
    if len(types) > layout.MAX_CORE_TYPES:
        raise UserError(f"{cpu} has more than {layout.MAX_CORE_TYPES} core types")
    if any(len(cpuid.leaves) >= layout.MAX_LEAVES - 1 for cpuid in types):
        raise UserError(f"{cpu} has more than {layout.MAX_LEAVES - 2} leaves for one CPU")


def _check_widths(cpu: str, spec: Spec) -> None:
    for counters, width in ((spec.general_mask, spec.general_width),
                            (spec.fixed_mask, spec.fixed_width)):
        if counters and not 1 <= width <= 64:
            raise UserError(f"{cpu}: leaf 0xa says that counters are {width} bits wide")


def _with_counters(cpuid: Cpuid, count: int) -> Cpuid:
    old = cpuid.read(PERFMON)
    return cpuid.with_leaf(PERFMON, 0, old._replace(eax=old.eax & ~0xFF00 | count << 8))


def _machine(request: Request, emulator: Elf) -> config.Machine:
    if not 1 <= request.smp <= layout.MAX_CPUS:
        raise UserError(f"--smp {request.smp}: the emulator has 1 to {layout.MAX_CPUS} CPUs")
    _check_size(request.cpu, identity(request.cpu))
    types = [hide_unmodelled_events(cpuid) for cpuid in identity(request.cpu)]
    if request.counters:
        types = [_with_counters(cpuid, request.counters) for cpuid in types]
    if request.hides_invented:
        types = [simulated_caches.listed_in(invented.hidden_in_cpuid(cpuid)) for cpuid in types]
    guest_identity = types[0].has("hypervisor")
    faults = find_faults(emulator, request.faults)
    for fault in faults:
        types = list(map(fault.applied_to, types))
    specs = [spec_of(cpuid, request.smp, guest_identity) for cpuid in types]
    if request.hides_invented:
        specs = list(map(invented.hidden_in_spec, specs))
    for spec in specs:
        _check_widths(request.cpu, spec)
    machine = config.Machine(types, specs, topology.places(types, request.smp), faults)
    for fault in faults:
        fault.check_fit(request.cpu, [specs[place.core_type].features for place in machine.places])
    if machine.needs_x2apic and Has.X2APIC not in specs[0].features:
        most = sum(place.apic_id <= topology.HIGHEST_XAPIC_ID for place in machine.places)
        raise UserError(f"--smp {request.smp}: {request.cpu} has no x2APIC, so at most {most} CPUs")
    return machine


def _linux_arguments(linux: linux_boot.Linux) -> list[str]:
    return ["-chardev", f"file,id=console,path={escaped(linux.console)}",
            "-device", "isa-serial,index=1,chardev=console"]


def _journal_ports(tap: Tap) -> list[str]:
    """Returns the devices that carry the tap's streams without a plugin (machine/mailbox.c)."""
    uarts = [word for index, number in ((2, tap.input), (3, tap.stop)) if number is not None
             for word in ("-chardev", f"pipe,id=uart{index},path=/dev/fd/{number}",
                          "-device", f"isa-serial,index={index},chardev=uart{index}")]
    return ["-chardev", f"file,id=journal,path=/dev/fd/{tap.records}",
            "-device", f"isa-debugcon,iobase={layout.PORT_JOURNAL:#x},chardev=journal",
            *uarts]


def _plugin_arguments(request: Request, program: str, workdir: Path) -> list[str]:
    loading, linux, tap = plugin.loading(program), request.linux, request.tap
    if loading.file:
        streams = [f"stream{key}={number}" for owner in (linux, tap) if owner
                   for key, number in owner.streams.items()]
        # The plugin stops the guest through QEMU's monitor (tools/emulator/plugin/monitor.c).
        monitor = workdir / "plugin-monitor"
        for fifo in map(monitor.with_suffix, (".in", ".out")):
            fifo.unlink(missing_ok=True)
            os.mkfifo(fifo)
        return ["-chardev", f"pipe,id=plugin,path={escaped(monitor)}", "-qmp", "chardev:plugin",
                "-plugin", ",".join([f"file={escaped(loading.file)}",
                                     f"monitor={escaped(monitor)}", *streams])]
    if linux:
        raise UserError(f"an emulated Linux needs pmuprobe's plugin, which {program} refuses:\n"
                        f"{loading.refusal}\n{plugin.CURE}")
    return _journal_ports(tap) if tap else []


def prepare(request: Request, workdir: Path) -> list[str]:
    """QEMU's command line. The guest's COM1 is QEMU's standard output."""
    emulator, linux, tap = read_elf(artifact("emulator.elf")), request.linux, request.tap
    machine = _machine(request, emulator)
    apic_ids, is_pc = [place.apic_id for place in machine.places], request.is_pc
    # Only the IOMMU's counters are modelled, and a real IOMMU driver would not survive that.
    tables = acpi.tables(apic_ids, Has.IOMMU in machine.specs[0].features and not (linux or is_pc),
                         is_pc)
    options = (*request.options, PLATFORM_LABEL) if request.labelled else request.options
    loaded = (linux_boot.load(request.kernel, linux, options, tables) if linux
              else multiboot.load(request.kernel, options, request.modules, tables, is_pc))
    image, rom = emulator.segments
    memory: dict[int, bytes | Path] = {
        image.address: image.data,
        layout.CONFIG_ADDRESS: config.pack(machine, loaded, request.noise,
                                           request.measured_from, linux,
                                           linux.com1_is_nested if linux else request.labelled,
                                           tap.mode if tap else layout.JOURNAL_OFF, is_pc,
                                           bool(tap and tap.debugger is not None)),
        **loaded.memory,
    }
    (workdir / "emulator.rom").write_bytes(
        mp_table.added_to(rom.data, apic_ids, machine.types[0]) if is_pc else rom.data)
    program = find_program(request.qemu)
    arguments = [program, *QEMU_MACHINE, "-bios", str(workdir / "emulator.rom"),
                 "-cpu", plugin.cpu_model(program), *_plugin_arguments(request, program, workdir),
                 "-chardev", f"file,id=report,path={escaped(workdir / REPORT)}",
                 *(_linux_arguments(linux) if linux else []), *(["-device", "i8042"] * is_pc)]
    for address, content in memory.items():
        path = content if isinstance(content, Path) else workdir / f"memory-{address:x}"
        if isinstance(content, bytes):
            path.write_bytes(content)
        arguments += ["-device", f"loader,force-raw=on,addr={address:#x},file={escaped(path)}"]
    return arguments
