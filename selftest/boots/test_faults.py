"""Each documented fault is named, and each requirement can fail."""
import pytest

from causes import assert_no_false_name, told
from healthy import BUGS_OF_KVM, HARMLESS_TRAITS, QUICK, SWEEPING
from pmuprobe import catalog
from pmuprobe.knowledge import findings
from test_disturb import FAILS_UNDER_KVM

# The fault, the check that names it, that check's verdict, and CPUs to try. CI takes the first.
DOCUMENTED = [
    ("amd-late-pmi", "pmi_late", "pass", "zen1 opteron23xx zen4"),
    ("zen-unbounded-skid", "pmi_skid", "pass", "zen1 zen2 zen4"),
    ("zen-speclockmap-overcount", "overcount_locks", "pass", "zen1 zen2 zen4"),
    ("zen1-irperf-inaccurate", "irperf_counts", "known", "zen1"),
    ("zen4-reserved-status-bits", "global_status_reserved", "known", "zen4"),
    ("haswell-early-unmask-nmi", "pmi_unmask_order", "pass", "westmere haswell lunarlake"),
    ("pmi-loop-at-zero", "pmi_at_zero", "pass", "westmere haswell alderlake"),
    ("interrupt-adds-one-instruction", "overcount_interrupts", "pass", "zen1 haswell zen4"),
    ("atom-far-transfer-overcount", "overcount_iret", "pass", "westmere skylake alderlake"),
    ("firmware-owns-counters", "boot_state", "pass", "westmere lunarlake zen2 zen4"),
    ("global-ctrl-zero-at-boot", "boot_state", "pass", "westmere skylake zen4"),
    ("board-sends-nmis", "interference", "pass", "skylake zen2"),
    ("smm-leaks-into-counts", "overcount_smis", "pass", "skylake alderlake zen2"),
    ("named-model-hides-pmu", "core_works", "fail", "haswell lunarlake"),
    ("counters-read-zero", "core_works", "fail", "opteron23xx zen4 haswell"),
    ("advertised-pmu-faults", "core_works", "fail", "haswell lunarlake zen2"),
    ("event-filtered-by-host", "core_works", "fail", "haswell zen2 lunarlake"),
    ("host-holds-counters", "core_works", "fail", "zen1 skylake zen4"),
    ("dead-counters", "core_works", "fail", "skylake opteron23xx zen4"),
    ("xen-lvtpc-mask-hidden", "pmi_automask", "fail", "haswell skylake"),
    ("kvm-lvtpc-not-masked", "pmi_automask", "fail", "haswell skylake"),
    ("kvm-lvtpc-masked-on-amd", "pmi_automask", "fail", "zen1 zen4"),
    ("kvm-write-does-not-rearm", "pmi_after_reload", "fail", "zen2 opteron23xx zen4"),
    ("kvm-write-moves-overflow", "pmi_after_write", "known", "zen2 skylake zen4"),
    ("kvm-first-pmi-lost", "pmi_at_start", "known", "skylake zen2 zen4"),
    ("kvm-sign-extension-pmi-storm", "pmi_not_early", "fail", "haswell westmere lunarlake"),
    ("amd-pmu-survives-vm-reset", "boot_state", "pass", "zen1 opteron23xx zen4"),
    ("vpmu-drops-events", "count_instructions", "fail", "haswell zen2 zen4"),
    ("guest-lacks-branch-event", "count_conditional", "skip", "skylake zen2"),
    ("guest-lacks-listed-event", "count_listed_events", "pass", "skylake zen2 lunarlake"),
    ("kvm-host-only-faults", "count_host_guest", "fail", "zen1 zen4"),
    ("kvm-fixed-counter-runs-on", "count_enable_bit", "fail", "haswell skylake lunarlake"),
    ("kvm-fixed-write-truncated", "counter_full_width", "fail", "westmere skylake"),
    ("kvm-event-high-bits-dropped", "count_event_bit_8", "pass", "zen1 opteron23xx zen2"),
    ("emulated-instructions-not-counted", "count_emulated", "pass", "haswell zen2"),
    ("amd-vmrun-counted", "count_emulated", "pass", "zen1 opteron23xx zen4"),
    ("xen-pmi-overcount", "overcount_pmis", "pass", "haswell westmere skylake"),
    ("vmware-loses-branches", "count_emulated", "fail", "haswell zen2"),
    ("pebs-not-recorded", "pebs_works", "fail", "haswell icelake lunarlake"),
    ("pebs-records-lost", "pebs_every_n", "fail", "icelake westmere skylake"),
    ("lbr-not-recorded", "lbr_works", "fail", "skylake alderlake zen5"),
    ("ibs-valid-lost-in-cc6", "ibs_unknown_nmi", "known", "zen2"),
    ("ibs-late-nmi-after-stop", "ibs_stop_restart", "pass", "opteron23xx zen2 zen4"),
    ("ibs-interrupt-not-clearable", "ibs_stop_in_one_write", "known", "opteron23xx"),
    ("ibs-fetch-count-not-reset", "ibs_fetch_rearm", "pass", "zen2 opteron23xx zen4"),
    ("ibs-stalls-after-lost-nmi", "ibs_op_sampling", "fail", "zen2 opteron23xx zen4"),
    ("ibs-fetch-zero-address", "ibs_fetch_after_sleep", "fail", "zen2 zen4"),
    ("ibs-lvt-offset-bad", "ibs_works", "fail", "zen2 zen4"),
]

# An erratum is known only on the models that have it.
ON_OTHER_MODELS = [
    ("broadwell-upper-counters-need-os", "count_ring_filters", "fail", "lunarlake"),
    ("zen1-irperf-inaccurate", "irperf_counts", "fail", "zen2"),
    ("ibs-valid-lost-in-cc6", "ibs_unknown_nmi", "fail", "zen4"),
    ("ibs-interrupt-not-clearable", "ibs_stop_in_one_write", "fail", "zen2"),
    ("ibs-lvt-offset-bad", "ibs_works", "skip", "opteron23xx"),
]

# For each requirement that no documented fault fails: a plain one that does, and where.
SYNTHETIC = {
    "fixed_works": ("no-pmi-from-fixed", "skylake"),
    "counters_exist": ("last-counter-missing", "zen2"),
    "counter_width": ("counter-too-narrow", "skylake"),
    "counter_sign_extension": ("no-sign-extension", "skylake"),
    "counter_full_width": ("full-width-write-truncated", "skylake"),
    "counter_aliases": ("counter-alias-split", "zen2"),
    "rdpmc_reads": ("rdpmc-truncated", "zen2"),
    "rdpmc_privilege": ("rdpmc-ignores-pce", "skylake"),
    "global_control": ("global-ctrl-ignored", "zen4"),
    "global_status": ("status-not-cleared", "skylake"),
    "global_status_set": ("status-set-ignored", "zen4"),
    "global_in_use": ("inuse-reads-zero", "skylake"),
    "count_branches": ("branches-undercount", "zen2"),
    "count_conditional": ("conditionals-undercount", "alderlake"),
    "count_listed_events": ("branch-misses-stuck", "zen2"),
    "count_extended_event": ("event-high-bits-ignored", "zen4"),
    "count_thresholds": ("counter-mask-ignored", "skylake"),
    "count_any_thread": ("any-thread-stops-count", "skylake"),
    "count_topdown": ("topdown-share-missing", "alderlake"),
    "count_halted": ("cycles-count-in-sleep", "skylake"),
    "count_survives_sleep": ("cc6-clears-counts", "zen2"),
    "counter_too_wide": ("too-wide-write-accepted", "skylake"),
    "counters_survive_init": ("init-clears-counts", "zen2"),
    "counter_write_running": ("write-adds-to-count", "skylake"),
    "global_status_idle": ("idle-counter-flagged", "zen4"),
    "rdpmc_absent": ("rdpmc-never-faults", "zen2"),
    "defined_bits": ("event-high-bits-fault", "zen2"),
    "reserved_bits": ("global-ctrl-keeps-reserved", "skylake"),
    "unlisted_registers": ("one-counter-too-many", "skylake"),
    "global_status_each": ("status-reset-clears-all", "zen4"),
    "count_clock_rates": ("fixed2-counts-core-cycles", "icelake"),
    "count_trapped": ("emulated-in-any-ring", "zen2"),
    "pmi_around_trapped": ("every-pmi-duplicated", "zen2"),
    "pmi_on_emulated": ("emulated-overflow-lost", "skylake"),
    "pmi_after_write": ("kvm-write-does-not-rearm", "zen2"),
    "pmi_at_start": ("pmi-without-int", "zen2"),
    "pmi_between_exits": ("exit-disarms-counter", "zen2"),
    "pmi_wakes_halt": ("pmi-lost-in-sleep", "zen2"),
    "pmi_freeze": ("freeze-on-pmi-ignored", "skylake"),
    "count_cycles": ("cycles-stuck", "skylake"),
    "count_repeatable": ("counts-jitter", "skylake"),
    "count_ring_filters": ("ring-filter-ignored", "zen2"),
    "count_enable_bit": ("enable-bit-ignored", "skylake"),
    "count_isolation": ("counter-crosstalk", "zen2"),
    "count_together": ("instructions-overcount", "skylake"),
    "count_cpu_isolation": ("counters-shared-between-cpus", "zen2"),
    "pmi_every_n": ("no-fixed-vector-pmi", "zen2"),
    "pmi_each_counter": ("no-pmi-from-last-counter", "zen4"),
    "pmi_cycles": ("no-pmi-from-cycles", "zen2"),
    "pmi_conditional": ("no-pmi-from-conditionals", "zen2"),
    "pmi_fixed_counters": ("pmi-dropped", "skylake"),
    "pmi_ring0": ("no-pmi-in-ring0", "skylake"),
    "pmi_all_cpus": ("pmi-wrong-cpu", "zen2"),
    "pmi_needs_int_bit": ("pmi-without-int", "zen2"),
    "pmi_masked": ("pmi-through-mask", "skylake"),
    "pmi_two_counters": ("second-overflow-lost", "skylake"),
    "pmi_inside_handler": ("overflow-in-handler-lost", "zen2"),
    "pmi_late": ("pmi-duplicated", "zen2"),
    "pmi_at_zero": ("pmi-storm-endless", "westmere"),
    "df_works": ("df-faults", "zen2"),
    "l3_works": ("l3-stuck", "zen2"),
    "umc_works": ("umc-stuck", "zen4"),
    "msr_works": ("aperf-stuck", "skylake"),
    "power_works": ("rapl-faults", "zen2"),
    "pebs_contents": ("pebs-wrong-address", "skylake"),
    "pebs_threshold": ("pebs-no-interrupt", "icelake"),
    "pebs_full_buffer": ("pebs-overruns-buffer", "westmere"),
    "pebs_groups": ("pebs-always-adaptive", "icelake"),
    "pebs_each_counter": ("pebs-wrong-counter", "skylake"),
    "pebs_on_emulated": ("pebs-flags-empty-buffer", "icelake"),
    "lbr_order": ("lbr-drops-branches", "zen5"),
    "lbr_kind_filter": ("lbr-kind-filter-ignored", "alderlake"),
    "lbr_ring_filter": ("lbr-ring-filter-ignored", "skylake"),
    "lbr_freeze": ("lbr-never-freezes", "haswell"),
    "ibs_fetch_sampling": ("ibs-duplicate-nmi", "zen2"),
    "ibs_fetch_random": ("ibs-fetch-random-stalls", "zen2"),
    "ibs_shortest_period": ("ibs-short-period-stalls", "zen2"),
    "ibs_extended_period": ("ibs-extended-period-ignored", "zen2"),
    "ibs_with_pmis": ("ibs-swallows-pmi", "zen2"),
    "ibs_addresses": ("ibs-wrong-address", "zen2"),
    "ibs_op_data": ("ibs-wrong-op-flags", "zen2"),
    "ibs_memory_data": ("ibs-wrong-memory-data", "zen2"),
    "ibs_l3_miss_only": ("ibs-l3-filter-ignored", "zen4"),
    "ibs_stop_restart": ("ibs-does-not-stop", "zen2"),
}

# Other ways in which the same requirements break.
MORE_SYNTHETIC = [
    ("global_status", "status-not-set", "skylake"),
    ("count_instructions", "instructions-overcount", "zen2"),
    ("count_thresholds", "invert-ignored", "zen2"),
    ("count_thresholds", "edge-ignored", "zen2"),
    ("count_host_guest", "guest-only-ignored", "zen2"),
    ("pmi_freeze", "freeze-on-pmi-ignored", "haswell"),
    ("ibs_op_sampling", "ibs-op-no-samples-by-ops", "zen2"),
    ("ibs_op_data", "ibs-wrong-data-address", "zen2"),
]


def documented_cases():
    for fault, check, verdict, cpus in DOCUMENTED:
        for cpu in cpus.split()[:None if SWEEPING else 1]:
            for seed in (None, 1, 2, 3) if SWEEPING else (None, 1):
                yield fault, check, verdict, cpu, seed


@pytest.mark.parametrize("fault, check, verdict, cpu, seed", documented_cases())
def test_documented_fault_is_named(boot, fault, check, verdict, cpu, seed):
    noise = () if seed is None else ("--noise", seed)
    done = boot("--cpu", cpu, "--fault", fault, *noise, *QUICK)
    run = done.run
    assert run.select("finding", check, id=fault), done.output
    assert check in findings.checks_for(fault)
    assert run.results[check].verdict == verdict
    assert run.finding_ids - {fault} <= (HARMLESS_TRAITS if noise else set())
    assert not run.counts["error"]
    assert done.status == (verdict == "fail"), done.output
    assert fault in done.output and fault in told(run)
    assert_no_false_name(run, fault, HARMLESS_TRAITS if noise else ())


@pytest.mark.parametrize("fault, check, verdict, cpu", ON_OTHER_MODELS)
def test_verdict_depends_on_the_model(boot, fault, check, verdict, cpu):
    run = boot("--cpu", cpu, "--fault", fault, "--only", check, *QUICK).run
    assert run.finding_ids == told(run) == {fault}
    assert run.results[check].verdict == verdict


@pytest.mark.parametrize("check, fault, cpu",
                         [(check, *case) for check, case in SYNTHETIC.items()] + MORE_SYNTHETIC)
def test_requirement_can_fail(boot, check, fault, cpu):
    smp = 2 if check in ("count_cpu_isolation", "pmi_all_cpus", "counters_survive_init") else 1
    run = boot("--cpu", cpu, "--smp", smp, "--fault", fault, "--only", check, *QUICK).run
    assert run.results["core_works"].verdict == "pass"
    assert run.results[check].verdict == "fail"
    assert run.select("failed", check)
    assert_no_false_name(run, fault)


@pytest.mark.parametrize("cpu, verdict", [("skylake", "known"), ("vmware-vpmc-on", "fail")])
def test_kvms_own_bugs_are_known_under_kvm_alone(boot, shared, cpu, verdict):
    identity = cpu if verdict == "known" else shared / f"defects/cpuid/{cpu}.txt"
    run = boot("--cpu", identity, *(word for bug in BUGS_OF_KVM for word in ("--fault", bug)),
               "--only", "pmi_after_write,pmi_at_start").run
    assert told(run) == BUGS_OF_KVM
    assert [run.results[name].verdict for name in ("pmi_after_write", "pmi_at_start")] == [
        verdict, verdict]


def test_every_requirement_has_a_fault():
    failing = {check for _, check, verdict, _ in DOCUMENTED + ON_OTHER_MODELS if verdict == "fail"}
    requirements = {check.name for check in catalog.checks() if check.kind == "requirement"}
    # The next test fails the first of these, and units/test_lvtpc_check.c the second.
    failed_elsewhere = {"new_vm_is_clear", "lvtpc_bits"}
    assert {*failing, *SYNTHETIC, *FAILS_UNDER_KVM, *failed_elsewhere} == requirements


@pytest.mark.parametrize("fault, label, verdict", [
    ("amd-pmu-survives-vm-reset", "qemu", "fail"), ("amd-pmu-survives-vm-reset", "kernel", "skip"),
    ("amd-vmrun-counted", "qemu", "pass")])
def test_only_a_vm_that_we_started_must_be_clear(boot, fault, label, verdict):
    run = boot("--cpu", "zen2", "--fault", fault, "--set", f"host.{label}=7.2",
               "--only", "new_vm_is_clear").run
    assert run.results["new_vm_is_clear"].verdict == verdict


def test_cpu_that_does_not_start_is_named_and_the_rest_go_on(boot):
    run = boot("--cpu", "zen2", "--smp", 4, "--fault", "cpu-does-not-start",
               "--only", "selftest_smp").run
    assert run.results["selftest_smp"].verdict == "fail"
    assert run.first("failed", "selftest_smp")["apic_id"] == 3
    assert run.unit("core").cpus == (0, 1, 2)
    assert run.results["core_works"].verdict == "pass"


def test_uncounted_cpuid_is_an_observation(boot):
    run = boot("--cpu", "skylake", "--fault", "emulated-instructions-not-counted",
               "--only", "count_emulated", *QUICK).run
    assert run.results["count_emulated"].verdict == "pass"
    assert run.data("count_emulated", cpuid_counted=0)
    assert run.first("data", "count_emulated", event="instructions")["excess"] == -24


@pytest.mark.parametrize("cpu, reclaimed", [("skylake", 0x6_0000_0000), ("zen1", 0x1)])
def test_counters_that_firmware_takes_back_are_left_alone(boot, cpu, reclaimed):
    done = boot("--cpu", cpu, "--fault", "firmware-reclaims-counters", *QUICK)
    assert done.status == 0, done.output
    assert done.run.finding_ids == {"firmware-owns-counters"}
    assert done.run.first("data", "interference")["reclaimed"] == reclaimed
    assert done.run.first("data", "interference", register="firmware_counters")["running"] == \
        reclaimed


def test_no_sleep_is_tried_where_c1e_would_stop_the_timer(boot):
    done = boot("--cpu", "opteron23xx", "--smp", 2, "--fault", "c1e-enabled",
                "--only", "ibs_unknown_nmi,ibs_fetch_after_sleep", *QUICK)
    assert {row["idle"] for row in done.run.data("ibs_unknown_nmi", source="ibs")} == {"busy"}
    assert done.run.results["ibs_unknown_nmi"].inconclusive
    assert "C1E" in done.run.results["ibs_fetch_after_sleep"].reason


@pytest.mark.parametrize("fault, check, cpu", [
    ("event-high-bits-ignored", "count_event_bit_8", "zen2"),
    ("enable-bit-ignored", "count_enable_bit", "haswell"),
    ("full-width-write-truncated", "counter_full_width", "haswell")])
def test_a_near_miss_of_a_kvm_bug_is_not_given_its_name(boot, fault, check, cpu):
    """The first is on bare metal. The others are in a guest, but on a general counter."""
    guest = ("--fault", "emulated-instructions-not-counted") if cpu == "haswell" else ()
    run = boot("--cpu", cpu, "--fault", fault, *guest, "--only", check, *QUICK).run
    assert run.select("failed", check) or len(run.data(check, same_event=1)) == 2
    assert not run.finding_ids
