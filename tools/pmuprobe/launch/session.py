"""One boot, from the request to its Run, and the cause when it does not get that far."""
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass

from .. import qemu, scratch
from ..emulation import machine as emulator
from ..emulation.linux import mediated_pmu
from ..emulation.linux.machine import Machine
from ..emulation.machine import plugin
from ..errors import Failure, UserError
from ..knowledge.headline import host_warned
from ..log.model import Run
from ..log.parser import parse
from ..outputs import LogFile, writing
from ..text import MIB, SIZE_LIMIT, plural
from . import host, host_linux, platforms
from .disturb import Disturber, Refused
from .platforms import EMULATED, Plan
from .progress import Progress
from .recorder import Recorder
from .request import THROUGH_PERF, BootRequest
from .this_machine import PROGRAM

# With end=halt, QEMU outlives the log.
SECONDS_AFTER_THE_LOG = 3
# KVM may still warn as it takes the VM apart, which is slow in an emulated Linux.
SECONDS_FOR_KVM_TO_END = 60
TIMED_OUT = "timed out"
PLATFORM_NAMES = {"kvm": "KVM", "tcg": "plain QEMU, which has no PMU",
                  "emulated": "the emulated PMU",
                  "emulated-kvm": "KVM, in a Linux on the emulated PMU",
                  "emulated-linux": "Linux, on the emulated PMU"}


@dataclass(frozen=True)
class Boot:
    run: Run
    emulation: emulator.Outcome | None


class BootFailed(UserError):
    """The boot gave no whole log. `run` is what there is of it, if anything."""

    def __init__(self, message: str, run: Run | None, timed_out: bool) -> None:
        super().__init__(message)
        self.run = run
        self.timed_out = timed_out


def _watch(process: "subprocess.Popen[bytes]", recorder: Recorder, timeout: float,
           disturber: Disturber | None, seconds_to_end: float) -> str | None:
    """Records until QEMU ends by itself, or returns why it has to be stopped."""
    output = qemu.Output.of(process)
    deadline = time.monotonic() + timeout
    if disturber:
        disturber.started(deadline)
    try:
        while line := output.read_line(deadline):
            recorder.feed(line)
            if recorder.size > SIZE_LIMIT:
                return f"the guest printed more than the limit of {SIZE_LIMIT // MIB} MiB"
            if recorder.ended or recorder.bailed_out:
                deadline = min(deadline, time.monotonic() + seconds_to_end)
        process.wait(max(deadline - time.monotonic(), 0))
    except (TimeoutError, subprocess.TimeoutExpired):
        return f"{TIMED_OUT} after {timeout:g} s: the guest hangs, or needs a longer --timeout"
    except KeyboardInterrupt:
        return "interrupted"
    except Refused as refusal:
        return f"--disturb: {refusal}"
    return None


def why_qemu_ended(status: int, emulation: emulator.Outcome | None) -> str:
    if emulation and emulation.fatal:
        return f"the emulated machine stopped: {emulation.fatal}"
    if status < 0:
        return f"QEMU was ended by signal {-status} ({signal.strsignal(-status)})"
    if status == 0:
        # Under -no-reboot, a reset is a clean exit.
        return "the guest reset itself before the log ended, as a triple fault does"
    return f"QEMU ended with exit status {status}"


def _why_linux_ended(linux: Machine, chosen: Plan, stopped: str | None,
                     emulation: emulator.Outcome | None) -> str | None:
    if cause := linux.why_it_stopped():
        return cause
    reported = linux.results()
    if reported.status is None:
        cause = stopped or (emulation.fatal if emulation else None)
        return f"{cause}\n{linux.progress()}" if cause else None
    if chosen.platform in THROUGH_PERF:
        return f"{PROGRAM} ended with status {reported.status}"
    return why_qemu_ended(reported.status, None) if reported.has_kvm else linux.why_no_kvm()


def _circumstances(run: Run | None, recorder: Recorder, chosen: Plan) -> list[str]:
    if run:
        return [f"The check that was running: {run.running}"] if run.running else []
    lines = ["The kernel printed no log."]
    if recorder.last_other_line:
        lines.append(f"The last serial output: {recorder.last_other_line[:200]}")
    if chosen.platform == "kvm":
        obstacle = host.inspect().hardware_obstacle or host.kvm_device_obstacle()
        if obstacle:
            lines.append(f"Note that {obstacle}. --platform emulated works without KVM.")
    return lines


def _cure_for_a_busy_pmu(request: BootRequest, chosen: Plan, messages: list[str]) -> list[str]:
    if not host.refused_as_busy(messages):
        return []
    if mediated_pmu.is_asked_for(request.append or ""):
        return [host.cure_for_busy(f"--append {shlex.quote(f'{request.append} nmi_watchdog=0')}")]
    if chosen.platform == "kvm" and host.inspect().settings["mediated_pmu"] == "1":
        return [host.cure_for_busy("sudo sysctl kernel.nmi_watchdog=0")]
    return []


def _check_took_effect(request: BootRequest, run: Run) -> None:
    """mediated_pmu.check() cannot foresee every obstacle, so see what Linux really did."""
    if run.select("host", mediated_pmu=0) and mediated_pmu.is_asked_for(request.append or ""):
        raise mediated_pmu.in_vain(mediated_pmu.LEFT_OFF)


def _add_what_linux_said(request: BootRequest, linux: Machine, messages: list[str],
                         recorder: Recorder) -> None:
    failure = {}
    if request.platform == "emulated-kvm":
        failure = {"warning": linux.first_warning(), "kvm_error": host_linux.kvm_error(messages)}
    if any(failure.values()):
        recorder.begin_for(request.platform)
    recorder.close(host_linux.record(request, linux, failure))


def _announce(chosen: Plan, progress: Progress) -> None:
    if chosen.platform == "linux":
        progress.say(f"Testing {plural(chosen.smp, 'CPU')} of this machine through Linux's perf.")
        return
    name = PLATFORM_NAMES[chosen.platform]
    if chosen.why:
        progress.say(f"Using {name}: {chosen.why}.")
    progress.say(f"Booting {plural(chosen.smp, 'CPU')} ({chosen.cpu}) on {name}.")
    # A /dev/kvm that works in software may accept the guest, and then never get it started.
    if chosen.platform == "kvm" and not host.inspect().virtualisation:
        progress.say("This host has no vmx or svm, so the boot may last until the timeout of "
                     f"{chosen.timeout:g} s.")
    # This is no error, as the module may have been loaded again on purpose.
    if chosen.platform == "kvm" and host.asked_for_mediated_pmu_in_vain():
        progress.say(f"This host was booted with {mediated_pmu.PARAMETER}, but its usual vPMU is "
                     f"what gets tested: {mediated_pmu.LEFT_OFF}.")


def _keep_log(recorder: Recorder) -> str:
    with tempfile.NamedTemporaryFile("w", prefix="pmuprobe-", suffix=".log", delete=False) as file:
        file.write(recorder.text)
    return file.name


def boot(request: BootRequest, quiet: bool = False, will_retry: bool = False) -> Boot:
    """Boots and returns a whole log, or raises UserError. Progress goes to standard error.

    A caller that will retry after a timeout has no use for the log of this try.
    """
    chosen = platforms.plan(request)
    progress = Progress(quiet)
    with ExitStack() as stack:
        workdir = stack.enter_context(scratch.folder())
        with writing(workdir):
            launch = platforms.launch(request, chosen, workdir, stack)
        file = LogFile(request.log, stack) if request.log else None
        recorder = Recorder(file, progress.on_line,
                            *([launch.disturber.on_line] if launch.disturber else []),
                            holds_end=bool(launch.linux))
        _announce(chosen, progress)
        if chosen.platform == "emulated" and (note := plugin.slow_note(request.qemu)):
            progress.say(note)
        errors = stack.enter_context(open(workdir / "qemu-errors", "wb"))
        kvm_ends = chosen.platform == "emulated-kvm" and not request.option("end")
        with qemu.running(launch.command, subprocess.PIPE, errors, launch.descriptors) as process:
            stopped = _watch(process, recorder, chosen.timeout, launch.disturber,
                             SECONDS_FOR_KVM_TO_END if kvm_ends else SECONDS_AFTER_THE_LOG)
        progress.clear()
        messages = qemu.messages(workdir / "qemu-errors")
        emulation = emulator.outcome(workdir) if chosen.platform in EMULATED else None
        unsaved = []
        if launch.linux:
            messages += qemu.messages(launch.linux.kept_output)
            _add_what_linux_said(request, launch.linux, messages, recorder)
            unsaved = launch.linux.save_messages(request.kernel_log)
            stopped = _why_linux_ended(launch.linux, chosen, stopped, emulation)
    if chosen.platform == "linux":
        stopped = stopped or f"{PROGRAM} ended with status {process.returncode}"
    if chosen.platform in THROUGH_PERF and (recorder.ended or recorder.bailed_out):
        messages = []  # They are only pmuprobe-linux's own short verdict.

    run = parse(recorder.text, request.log or "this run") if recorder.lines else None
    if run and not run.damage:
        _check_took_effect(request, run)
        if launch.linux:
            host_linux.check_modules_loaded(launch.linux)
        for message in messages:
            progress.say(message)
        if unsaved:
            raise UserError(*unsaved)
        return Boot(run, emulation)

    if run and run.damage and (recorder.ended or recorder.bailed_out):
        cause = run.damage
    else:
        cause = stopped or why_qemu_ended(process.returncode, emulation)
    lines = [cause, *messages, *unsaved, *_circumstances(run, recorder, chosen),
             *_cure_for_a_busy_pmu(request, chosen, messages)]
    timed_out = cause.startswith(TIMED_OUT)
    if file and file.older_file_kept:
        lines.append(f"{request.log} is left as it was, and is not from this run.")
    if run and (run.host_warning or run.planned is not None and not (timed_out and will_retry)):
        lines.append(f"The log so far is in {file.so_far if file else _keep_log(recorder)}")
    elif file:
        file.discard()
    if run and run.host_warning:
        raise Failure("\n".join([f"FAIL (emulated): {host_warned(run)}", *lines]))
    raise BootFailed("\n".join(lines), run, timed_out)
