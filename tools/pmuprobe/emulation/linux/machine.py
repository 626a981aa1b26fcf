"""One boot of an emulated Linux: QEMU's command line, and afterwards how it ended."""
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ... import qemu
from ...cpu.identity import identity
from ...cpu.spec import AMD_VENDORS, clocks
from ...errors import UserError
from ...outputs import guard, write, writing
from ...text import abridged, clean
from .. import machine as emulator
from ..account.trace import tracing
from ..machine import plugin
from ..machine.linux_boot import Linux
from . import cache, initramfs, kernel_warnings, mediated_pmu, modules
from .job import Job, records
from .rebuilt import module_name
from .results import Results
from .saved import SAVED_MARK, SavedMachine
from .service import ERRORS, INPUT, OUTPUT, Service

QUESTIONS, SAVED = 0, 3  # as in tools/emulator/init/hypercall.h and plugin/mailbox.h

BOOT_OPTIONS = (
    f"rdinit={initramfs.INIT}",
    "pmuprobe.platform=emulated-linux",  # the label of pmuprobe-linux's log
    # The kernel's messages go to COM2, by polling: there is no I/O APIC, and so no tty.
    "earlyprintk=serial,0x2f8,115200,keep", "8250.nr_uarts=0",
    # A crash resets the machine at once, which ends the run.
    "oops=panic", "panic=-1", "reboot=pci",
    # The CPUs take turns, so one can see that another's clock is ahead.
    "tsc=reliable",
    # A dump may name a hypervisor, but only its PMU is modelled.
    "nopv",
    # HLT is the model's way into Zen's deep sleep.
    "idle=halt",
    # Debian's default of 3 makes some libraries give up, even for root.
    "sysctl.kernel.perf_event_paranoid=-1",
    # These only save time.
    "mitigations=off", "init_on_alloc=0", "cryptomgr.notests",
)

_CRASH = re.compile(r"Kernel panic - not syncing|PANIC: early exception|BUG: |Oops: |"
                    r"general protection fault|invalid opcode: |Initramfs unpacking failed")
_WHERE = re.compile(r"\bRIP: |\] RIP ")
_TIME = re.compile(r"^\[[ 0-9.]+\] ")


class Machine:
    """The machine's files are in `workdir`, and `stack` closes its descriptors.

    `streams` has the command's standard streams, as descriptors. A missing input is empty, and a
    missing output is kept in `kept_output`."""

    def __init__(self, job: Job, workdir: Path, stack: ExitStack, streams: dict[int, int]) -> None:
        self._job, self._workdir, self.kernel = job, workdir, job.kernel
        self.modules: list[modules.Module] = []
        self._console, self.kept_output = workdir / "linux-console", workdir / "command-output"
        self._console.touch()
        kept = stack.enter_context(open(self.kept_output, "wb")).fileno()
        streams = {OUTPUT: kept, ERRORS: kept} | streams
        self.service = Service(records(job, INPUT in streams), streams, stack)
        self.saved = SavedMachine(self._console, stack)
        inherited = {QUESTIONS: self.service.descriptor, SAVED: self.saved.descriptor,
                     **{number: streams[number] for number in (OUTPUT, ERRORS) if not job.is_users}}
        self._tap = stack.enter_context(tracing(job.trace))
        self.descriptors = (*{number for number in inherited.values() if number > ERRORS},
                            *(self._tap.descriptors if self._tap else ()))
        others = set(workdir.iterdir())
        with writing(workdir):
            self.command = self._prepare(inherited)
        # A trace must cover the boot, so a traced machine is neither saved nor restored.
        if not job.trace:
            self.saved.choose(self._what_boots(sorted(set(workdir.iterdir()) - others)))

    def _what_boots(self, prepared: list[Path]) -> Iterator[bytes]:
        """Yields all that decides a boot: QEMU, its command line and every file that it is given.
        Names and descriptors that differ from run to run are left out."""
        program = self.command[0]
        for word in self.command:
            for own in (qemu.escaped(self._workdir), str(self._workdir)):
                word = word.replace(own, "")
            yield os.fsencode(re.sub(r",stream\d=\d+", "", word))
        yield qemu.version(program).encode()
        yield from (cache.version_of(path).encode()
                    for path in (Path(program), self._job.kernel.image))
        yield from (path.read_bytes() for path in (plugin.loading(program).file, *prepared)
                    if path and path.is_file())

    def _prepare(self, streams: dict[int, int]) -> list[str]:
        job, archive = self._job, self._workdir / "initramfs"
        types = identity(job.cpu)
        loaded = modules.in_order(job.kernel, types[0].vendor in AMD_VENDORS, job.append,
                                  modules.FOR_HOST_FILES if job.packed is None else ())
        self.modules = loaded
        self._check_a_rebuilt_module_is_loaded()
        mediated_pmu.check(types, job.kernel, loaded, job.append)
        archive.write_bytes(initramfs.archive(loaded, job.packed or ()))
        linux = Linux(job.kernel.setup, job.kernel.address, job.kernel.entry, archive,
                      self._console, streams, job.com1_is_nested)
        # There is no PIT to measure the TSC by.
        options = (*BOOT_OPTIONS, f"tsc_early_khz={clocks(types[0])[0] // 1000}", job.append)
        return emulator.prepare(emulator.Request(job.kernel.image, job.cpu, job.smp, job.faults,
                                                 job.noise, options, labelled=False, linux=linux,
                                                 hides_invented=job.is_users, tap=self._tap,
                                                 qemu=job.qemu, counters=job.counters),
                                self._workdir)

    def _check_a_rebuilt_module_is_loaded(self) -> None:
        if self.kernel.rebuilt_files and not self.rebuilt_modules():
            raise UserError(
                f"--kernel has {abridged([path.name for path in self.kernel.rebuilt_files])}, and "
                f"so nothing that Linux loads on {self._job.cpu}, which is "
                f"{', '.join(module.name for module in self.modules)}")

    def rebuilt_modules(self) -> list[str]:
        """Names the loaded modules that came from a folder of modules, or were built out of
        tree."""
        given = set(map(module_name, self.kernel.rebuilt_files))
        return [module.name for module in self.modules
                if module.name in given or b"intree=Y\0" not in module.content]

    def results(self) -> Results:
        return self.service.results

    def _raw_console(self) -> bytes:
        return self.saved.boot_messages + self._console.read_bytes()

    def console(self) -> str:
        return clean(self._raw_console())

    def save_messages(self, name: str | None) -> list[str]:
        """Writes --kernel-log. A problem is returned, so that the run keeps its other results."""
        if name is None:
            return []
        try:
            guard({"--kernel-log": name}, [name] * self.service.files.was_read(name))
            write(name, self.console().encode())
        except UserError as error:
            return [str(error)]
        return []

    def first_warning(self) -> str | None:
        """The first line of a warning, BUG or oops that may be KVM's doing."""
        boot, _, later = map(clean, self._raw_console().partition(SAVED_MARK))
        return kernel_warnings.while_booting(boot) or kernel_warnings.after_booting(later)

    def _messages(self) -> list[str]:
        return [_TIME.sub("", line) for line in self.console().splitlines() if line.strip()]

    def why_no_kvm(self) -> str:
        release, refused = self._job.kernel.release, self.results().refused_modules
        if reasons := [reason for reason in refused if reason.startswith("kvm")]:
            said = [line for line in self._messages() if re.match("kvm|SVM|VMX", line)][-2:]
            return "\n".join([f"Linux {release} could not load the module {reasons[0]}", *said])
        return (f"Linux {release} has no /dev/kvm: KVM is not built in, and the module kvm-amd or "
                "kvm-intel was not found. A built tree must have it. If it is in the package "
                f"linux-modules-{release}, put that beside the .deb that --kernel names")

    def _why_it_lacks(self, option: str) -> str:
        module = {"CONFIG_FUSE_FS": "fuse", "CONFIG_OVERLAY_FS": "overlay"}.get(option)
        release = self._job.kernel.release
        for reason in self.results().refused_modules:
            if reason.startswith(f"{module}:"):
                return f"Linux {release} could not load the module {reason}"
        return (f"Linux {release} needs {option} for this: turn that on"
                + f", and if it is a module, give --kernel the tree or package with {module}.ko"
                * bool(module))

    def why_it_stopped(self) -> str | None:
        """The cause, if Linux or its first program ended the run before the command had ended."""
        messages, reported = self._messages(), self.results()
        if reported.lacking_option:
            return self._why_it_lacks(reported.lacking_option)
        crashes = [line for line in messages if _CRASH.search(line)]
        if crashes and reported.status is None and not reported.failure:
            where = [line for line in messages[messages.index(crashes[0]):] if _WHERE.search(line)]
            return "\n".join([f"Linux {self._job.kernel.release} crashed:",
                              *dict.fromkeys([crashes[0], *where[:1], crashes[-1]])])
        return reported.failure

    def progress(self) -> str:
        """Says how far the machine had come."""
        busy = self.results().busy_programs or [os.path.basename(self._job.command[0])]
        stage = (f"{abridged(busy)} {'were' if busy[1:] else 'was'} running"
                 if self.results().started else "Linux was still booting")
        last = self._messages()[-1:]
        return f"{stage}. " + (f"The kernel's last message: {last[0]}" if last
                               else "The kernel printed nothing.")
