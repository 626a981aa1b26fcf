"""The answer to "my VM has no hardware events", and what the host has to do with it."""
from .. import knowledge
from ..log.model import Run
from .document import Block, Section, Span, Table
from .machine import hypervisor, hypervisor_name

STATES = {
    "absent": "hidden: CPUID announces no counters, so perf lists no hardware events",
    "stuck": "stuck: its registers do not fault, but nothing counts",
    "faulting": "faulting: CPUID announces counters, but using them raises an exception",
    "no_interrupt": "counting, but its interrupts do not arrive, so sampling cannot work",
}
WHY_MODELS_DIFFER = (
    "With no PMU behind it, a named Intel model (Haswell, Westmere) lists no events, because Intel "
    "announces its counters in CPUID leaf 0xA and the hypervisor empties that leaf. An Opteron or "
    "EPYC model lists them and may count nothing, because AMD's four legacy counters have no CPUID "
    "bit that could be cleared.")


def _broken_state(run: Run) -> str | None:
    return next((state for unit in run.select("unit", name="core")
                 if (state := unit.text("state")) in STATES), None)


def missing_pmu(run: Run) -> Section:
    state, name = _broken_state(run), hypervisor(run)
    if not state:
        return Section("", [])
    if not name:
        return Section("Why there are no hardware events", [
            f"The PMU is {STATES[state]}. CPUID shows no hypervisor, but an emulator, or a "
            "hypervisor that is told to hide, looks the same. On a real machine, look for a "
            "performance counter setting in the firmware, and update it."])
    # Guests can be shown another hypervisor's signature, so the others are listed too.
    products = sorted(knowledge.products(), key=lambda product: name not in product.hypervisors)
    blocks: list[Block] = [
        f"This is a guest of {hypervisor_name(run)}, and its PMU is {STATES[state]}. "
        "To turn it on:",
        Table([[product.name, Span(product.setting,
                                   "plain" if name in product.hypervisors else "dim")]
               for product in products if product.always or name in product.hypervisors])]
    if state in ("absent", "stuck"):
        blocks.append(WHY_MODELS_DIFFER)
    return Section("Why this VM has no hardware events", blocks)


def _signs_of_the_host(run: Run) -> list[Block]:
    """Oddities that are normal in a guest, and so fail no check."""
    blocks: list[Block] = []
    stuck = max((record.number("stuck") or 0 for record in run.data("count_together")), default=0)
    if stuck and hypervisor(run):
        blocks.append(f"With all counters on at once, {stuck} stood still: the host is using the "
                      "real ones. Stop perf there, and set kernel.nmi_watchdog=0.")
    if run.select("data", throttled=1):
        blocks.append("PMIs went missing at a short period and not at a long one: the host "
                      "throttles them. Raise kernel.perf_event_max_sample_rate there.")
    if run.select("data", "count_emulated", cpuid_counted=0):
        blocks.append("The hypervisor does not count the instructions that it emulates, such as "
                      "CPUID. That is usual for Xen, and for KVM before Linux 5.17.")
    if any(record.number("needing_int") for record in run.data("global_status")):
        blocks.append("An overflow sets its status bit only if the counter's interrupt is enabled. "
                      "Set the INT bit even when polling.")
    return blocks


def host_causes(run: Run) -> Section:
    host = run.first("host")
    blocks = _signs_of_the_host(run)
    if host.text("hybrid") == "1":
        blocks.append(Span(
            "The host has a hybrid CPU. KVM gives its guests no PMU, because a virtual CPU would "
            "move between unlike cores. Boot the image on the machine itself, or turn the "
            "efficiency cores off in its firmware.", "warn"))
    elif host.text("enable_pmu") in ("0", "N"):
        blocks.append(Span(
            "KVM runs with enable_pmu=0, so no guest gets a PMU. Load the kvm module with "
            "enable_pmu=1. If it still reads N, the host has no PMU of its own.", "warn"))
    if host.text("nmi_watchdog") == "1" and not _broken_state(run):
        blocks.append(
            "The host's NMI watchdog holds one real counter, so a guest that uses all of its "
            "counters at once can lose events. `sysctl kernel.nmi_watchdog=0` frees it.")
    return Section("On the host", blocks)
