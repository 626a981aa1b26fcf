"""A cause is told only on its own evidence, with a remedy that its reader can carry out."""
import re
import runpy

import pytest

from answers import assert_one_answer
from causes import ALSO_TRUE, assert_no_false_name, told
from conftest import ROOT
from healthy import QUICK
from made_logs import check, flat, make_log, read
from pmuprobe import knowledge
from pmuprobe.emulation.machine import fault_names
from pmuprobe.knowledge import diagnosis, findings, headline, signs, tools
from pmuprobe.log.parser import load
from test_one_answer import log_under

# These say no more than the state or the error that their check saw, and list its possible causes.
ONLY_WHAT_WAS_SEEN = """global-ctrl-zero-at-boot
    lbr-not-recorded advertised-pmu-faults pmu-lost-in-migration ibs-lvt-offset-bad guest-has-no-pmu
    linux-has-no-pmu-driver no-perf-event-open perf-user-ring-only counters-held-by-others
    sample-rate-collapsed locked-memory-limit ring-buffer-refused""".split()


def failing(name, *records):
    return check(name, *records, verdict="fail")


def named(finding, verdict="fail"):
    return check(findings.checks_for(finding.split()[0])[0], f"finding id={finding}",
                 verdict=verdict)


@pytest.fixture
def show(tool):
    return lambda log: flat(tool("show", "a.log", a_log=log).stdout)


def test_every_finding_that_names_one_cause_can_be_refuted():
    assert [name for name in findings.names() if not findings.evidence(name)] == ONLY_WHAT_WAS_SEEN


def test_the_hosts_remarks_ask_for_what_is_written():
    generator = runpy.run_path(str(ROOT / "tools/generators/knowledge.py"))
    refuse = generator["refuse_what_nothing_writes"]
    words = knowledge.load("diagnoses")
    wanted = [condition for when, _ in words["host"]["remarks"] + words["missing_pmu"]["causes"]
              for sign in when for condition in signs.conditions(sign.removeprefix("!"))]
    assert wanted and not any(map(refuse, wanted))


@pytest.mark.parametrize("log", sorted(ROOT.glob("selftest/released/*/*.log")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_logs_keep_their_findings(log):
    run = load(str(log))
    assert told(run) == run.finding_ids


@pytest.mark.slow
@pytest.mark.parametrize("fault", fault_names())
def test_no_fault_gets_a_false_name(boot, fault):
    """On the first Intel and the first AMD CPU that the fault fits."""
    runs = []
    for cpus in ("skylake icelake alderlake lunarlake haswell westmere",
                 "zen2 zen4 zen5 opteron23xx"):
        boots = (boot("--cpu", cpu, "--smp", 2, "--fault", fault, *QUICK) for cpu in cpus.split())
        fitting = (done for done in boots if f"--fault {fault} does not fit" not in done.output)
        if done := next(fitting, None):
            runs.append(done.run)
    assert runs
    for run in runs:
        assert_no_false_name(run, fault)


def test_every_allowed_name_is_of_a_fault_and_a_finding():
    faults = fault_names()
    assert all(fault in faults and name in findings.names() for fault, name in ALSO_TRUE)


@pytest.mark.parametrize("fault, cpu, checks, name", [
    ("first-counter-counts-ring0", "skylake", "overcount_interrupts",
     "interrupt-adds-one-instruction"),
    ("ibs-duplicate-nmi", "zen2", "ibs_*", "ibs-late-nmi-after-stop"),
    ("cc6-clears-counts", "zen2", "count_survives_sleep,irperf_counts", "zen1-irperf-inaccurate"),
    ("cycles-stuck", "skylake", "fixed_works,count_cycles", "dead-counters")])
def test_a_fault_with_anothers_signature_is_not_given_its_name(boot, fault, cpu, checks, name):
    done = boot("--cpu", cpu, "--fault", fault, "--only", checks, *QUICK)
    assert name in done.run.finding_ids and name not in done.output
    assert_no_false_name(done.run, fault)


@pytest.mark.parametrize("finding, against", [
    ("zen-unbounded-skid", failing("pmi_all_cpus")),
    ("amd-late-pmi", failing("pmi_every_n", 'failed what="duplicate PMIs" expected=0 observed=3')),
    ("atom-far-transfer-overcount", failing("count_ring_filters")),
    ("vpmu-drops-events", failing("counter_width")),
    ("host-holds-counters", failing("count_cycles")),
    ("kvm-fixed-write-truncated", failing("counters_exist")),
    ("xen-lvtpc-mask-hidden", failing("pmi_after_reload")),
    ("xen-pmi-overcount", failing("counter_write_running")),
    ("kvm-fixed-counter-runs-on", failing("global_control", "failed counter=fixed2")),
    ("kvm-event-high-bits-dropped", check("count_extended_event")),
    ("vmware-loses-branches", failing("count_branches")),
    ("guest-lacks-branch-event", failing("count_branches")),
    ("pebs-records-lost", failing("count_instructions")),
    ("ibs-valid-lost-in-cc6", failing("ibs_op_sampling", 'failed what="NMIs with no source"')),
    ("ibs-fetch-zero-address", failing("ibs_addresses", "failed unit=fetch")),
], ids=lambda value: value if isinstance(value, str) else "")
def test_another_check_refutes_a_finding(finding, against):
    alone, refuted = (read(make_log(named(finding), more, hypervisor="kvm"))
                      for more in ({}, against))
    assert told(alone) == {finding} and not told(refuted)
    assert_one_answer(refuted)


@pytest.mark.parametrize("finding, fits", [
    *((f"interrupt-adds-one-instruction interrupts=12 excess={excess}", excess in (12, 13))
      for excess in (6, 12, 13, 24, 30)),
    ("amd-vmrun-counted exits=24 extra_branches=25", True),
    ("amd-vmrun-counted exits=24 extra_branches=48", False),
    ("vpmu-drops-events counted=0", False), ("xen-lvtpc-mask-hidden interrupts=0", False)])
def test_a_findings_own_figures_must_fit_it(show, finding, fits):
    assert (finding.split()[0] in show(make_log(named(finding), hypervisor="kvm"))) == fits


@pytest.mark.parametrize("verdict", ["pass", "fail"])
def test_no_tools_answer_rests_on_a_refuted_finding(verdict):
    run = read(make_log(named("xen-pmi-overcount", "pass"), check("count_instructions"),
                        check("counter_write_running", verdict=verdict), hypervisor="xen"))
    assert ("each PMI adds" in tools.answers(run)["rr"].reason) == (verdict == "pass")
    assert_one_answer(run)


@pytest.mark.parametrize("holds_value", [0, 1])
def test_nor_does_one_that_asks_for_a_findings_figures(holds_value):
    run = read(make_log(named("event-filtered-by-host events=cycles "
                              f"holds_value={holds_value}"), hypervisor="kvm"))
    answers = tools.answers(run)
    assert ["pass cycles on" in answers["perf-record"].reason,
            "stay at 0" in answers["perf-stat"].reason] == [holds_value, holds_value]
    assert_one_answer(run)


@pytest.mark.parametrize("excess, status", [(12, 1), (30, 0)])
def test_a_refuted_finding_is_not_a_forbidden_one(tool, excess, status):
    log = make_log(named(f"interrupt-adds-one-instruction interrupts=12 excess={excess}", "pass"))
    assert tool("check", "a.log", "--expect", "e.toml", a_log=log,
                e_toml='forbidden_findings = ["interrupt-adds-*"]').returncode == status


def test_diff_names_no_refuted_finding(tool):
    log = make_log(named("interrupt-adds-one-instruction interrupts=12 excess=30", "pass"))
    other = make_log(check("overcount_interrupts"))
    fitting = make_log(named("interrupt-adds-one-instruction interrupts=12 excess=12", "pass"))
    assert ["interrupt-adds" in tool("diff", "a.log", "b.log", a_log=first, b_log=other).stdout
            for first in (fitting, log)] == [True, False]


@pytest.mark.parametrize("change", [check("count_together", "data counters=7 stuck=1"),
                                    named("vpmu-drops-events counted=450000")],
                         ids=["stuck", "drops"])
def test_a_watchdog_that_is_off_is_not_blamed(show, change):
    off, on = (show(log_under("kvm", change, host=f"nmi_watchdog={value}")) for value in (0, 1))
    assert "kernel.nmi_watchdog=0" in on and "kernel.nmi_watchdog" not in off
    assert "the host is using the real" not in off


def test_a_counter_that_miscounts_alone_is_not_one_that_the_host_holds():
    run = read(log_under("kvm", check("count_together", "data stuck=1"), failing("count_cycles"),
                         check("count_emulated", "data cpuid_counted=0")))
    assert diagnosis.signs_of_the_host(run) == []


@pytest.mark.parametrize("figures, in_use", [
    ("holds_value=0", False), ("holds_value=1 faulting=0x0 mute=0x1", False),
    ("holds_value=1", True)])
def test_only_a_counter_that_stands_still_may_be_in_use(show, figures, in_use):
    text = show(log_under("kvm", failing("counters_exist", f"finding id=dead-counters {figures}")))
    assert "dead-counters" in text and ("Stop whatever" in text) == in_use


@pytest.mark.parametrize("fault, cpu, name", [("last-enable-faults", "skylake", "dead-counters"),
                                              ("enable-faults", "zen2", "advertised-pmu-faults")])
def test_a_counter_that_faults_as_it_starts_is_not_in_use(boot, fault, cpu, name):
    done = boot("--cpu", cpu, "--fault", fault, "--only", "core_works", *QUICK)
    assert told(done.run) == {name} and not re.search("Stop (whatever|perf)", flat(done.output))
    assert_no_false_name(done.run, fault)


def test_a_counter_that_reads_as_ones_is_not_said_to_read_zero(boot):
    run = boot("--cpu", "zen2", "--fault", "counters-read-ones", "--only", "core_works", *QUICK).run
    assert (run.status, run.unit("core")["state"], run.finding_ids) == (1, "stuck", set())


@pytest.mark.parametrize("cpuid_counted", [0, 1])
def test_uncounted_branches_are_not_blamed_on_a_cpuid_that_counts(show, cpuid_counted):
    log = log_under("kvm", check("count_emulated", f"data cpuid_counted={cpuid_counted}"), check(
        "count_forced_branches",
        "finding id=emulated-instructions-not-counted missing_branches=24"))
    text = show(log)
    assert ("Branches that KVM emulates" in text) == ("CPUID" not in text) == cpuid_counted
    assert_one_answer(read(log))


def test_a_pmu_that_kvm_lists_on_intel_is_turned_on(show):
    text = show(log_under("kvm", failing("core_works", "unit name=core state=stuck",
                                         "finding id=counters-read-zero holds_value=0"),
                          state="stuck", vendor="intel"))
    assert "does not read back" in text and "pmu=on" not in text


@pytest.mark.parametrize("verdict, apart", [("pass", "zen4-reserved-status-bits"),
                                            ("known", "early Zen 4 microcode")])
def test_reserved_status_bits_are_told_once_on_any_model(verdict, apart):
    run = read(make_log(check("global_status_reserved", "finding id=zen4-reserved-status-bits",
                              verdict=verdict, reason=apart)))
    assert headline.deviations(run) == [apart]
    assert_one_answer(run)


def wordings_under(product):
    """Of the findings that a guest's checks can name and its log can bear out."""
    for vendor in ("amd", "intel"):
        for name in findings.names():
            run = read(log_under(product, named(name), vendor=vendor))
            if told(run) and name not in ("zen1-irperf-inaccurate", "linux-has-no-pmu-driver"):
                yield name, findings.explained(run, name)


@pytest.mark.parametrize("cloud", ["aws", "azure"])
def test_a_clouds_guest_is_sent_to_no_host(cloud):
    refusal = "You cannot change the host at "
    remedies = {name: fault.remedy for name, fault in wordings_under(cloud)}
    assert [name for name, remedy in remedies.items() if re.search(
        r"the host|hypervisor hide|QEMU|VMM|microcode|firmware|\.vmx|Update the",
        remedy.removeprefix(refusal))] == []
    assert remedies["kvm-fixed-counter-runs-on"].startswith(refusal) == (cloud == "aws")
    assert "bit 34" in remedies["kvm-fixed-counter-runs-on"]
    assert re.match(f"{refusal}.*cpu-clock", remedies["host-holds-counters"])


def test_a_clouds_guest_is_not_told_to_test_or_tune_its_host(show):
    text = show(log_under("aws", check("count_together", "data stuck=1"), failing("pmi_cycles")))
    assert "another instance type" in text and "on the host" not in text and "sysctl" not in text


@pytest.mark.parametrize("product", ["firecracker", "cloud-hypervisor"])
def test_another_vmm_is_not_taken_for_qemu(product):
    assert [name for name, fault in wordings_under(product) if re.search(
        "QEMU|pmu=on|perfctr-core=",
        (fault.cause + fault.remedy).replace("use QEMU, or", ""))] == []
