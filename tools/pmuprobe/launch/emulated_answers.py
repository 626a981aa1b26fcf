"""What a run on the emulated PMU must add to its log, so as not to mislead."""
from dataclasses import replace

from ..knowledge.diagnosis import handler_duties
from ..log.model import Run
from . import session
from .request import BootRequest
from .session import Boot

INTEL = "skylake"
# pmuprobe's own workarounds and probes select these events, and need no count of them.
NEVER_READ = (0xB1, 0xB5, 0xD2, 0x825, 0x1_0000_00C0, 0x1_0000_00C2)


def cpu_is_unchosen(request: BootRequest, run: Run) -> bool:
    return run.platform == "emulated" and request.cpu is None and not request.faults


def handler_on_intel(request: BootRequest, run: Run) -> Run | None:
    """Tests the handler's duties on Intel too, since the default CPU is AMD's. The vendors differ
    in the very step that is most often forgotten."""
    if not cpu_is_unchosen(request, run) or not handler_duties(run):
        return None
    return session.boot(replace(request, platform="emulated", cpu=INTEL, smp=1, log=None,
                                trace=None, options=("only=pmi_rearm", "effort=quick")),
                        quiet=True).run


def unmodelled(request: BootRequest, boot: Boot) -> list[str]:
    """Names the unmodelled events and MSRs used by a run that failed with no fault injected."""
    run = boot.run
    if (run.platform != "emulated" or not boot.emulation or request.faults
            or not any(result.not_ok for result in run.results.values())):
        return []
    msrs = dict.fromkeys(record.text("msr") for record in run.select("failed") if "msr" in record)
    return [*(f"event r{code:x}" for code, *_ in boot.emulation.unmodelled
              if code not in NEVER_READ),
            *(f"MSR {msr}" for msr in msrs)]
