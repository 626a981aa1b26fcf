"""How the tests boot a healthy machine, and what would be a false alarm there."""
import os

from pmuprobe.paths import ROOT

ONLY_UNDER_KVM = ("count_forced_branches", "lvtpc_bits", "new_vm_is_clear")
QUICK = ("--set", "effort=quick")

# `make soak-sweeps` widens the tests' matrices beyond what CI has time for.
SWEEPING = bool(os.environ.get("PMUPROBE_SWEEP"))

# Healthy machines with a trait that no built-in CPU has.
MADE_UP_CPUS = sorted(map(str, ROOT.glob("selftest/data/cpus/*.txt")))

HARMLESS_TRAITS = {
    "amd-late-pmi", "zen-unbounded-skid", "zen-speclockmap-overcount", "haswell-early-unmask-nmi",
    "pmi-loop-at-zero", "interrupt-adds-one-instruction", "atom-far-transfer-overcount",
    "firmware-owns-counters", "global-ctrl-zero-at-boot", "smm-leaks-into-counts",
    "amd-pmu-survives-vm-reset", "amd-vmrun-counted", "xen-pmi-overcount",
    "ibs-late-nmi-after-stop", "ibs-fetch-count-not-reset",
    "watchdog-holds-counter", "perf-user-ring-only",
    "guest-lacks-listed-event", "emulated-instructions-not-counted",
}
# Every chip of its model has it, so it is in the noise, and `known` there.
CERTAIN_ERRATUM = "broadwell-upper-counters-need-os"
# Stock kernels have these, so they are `known` under a real KVM.
BUGS_OF_KVM = {"kvm-write-moves-overflow", "kvm-first-pmi-lost"}


def false_alarms(run):
    """Whatever a run says that is untrue of a healthy machine."""
    alarms = [run.damage] if run.damage else []
    certain = {CERTAIN_ERRATUM, *(BUGS_OF_KVM if run.platform.endswith("kvm") else ())}
    excused = {record.check for record in run.findings if record.text("id") in certain}
    alarms += [f"{result.name}: {result.verdict.value}" for result in run.results.values()
               if result.verdict not in ("pass", "skip", *["known"] * (result.name in excused))]
    return alarms + sorted(run.finding_ids - HARMLESS_TRAITS - certain)
