"""The ISO under a real Linux's KVM, on the emulator's nested SVM and VMX."""
import re
import shutil

import pytest

from conftest import run_pmuprobe
from healthy import ONLY_UNDER_KVM, QUICK, false_alarms
from kernels import kernel_flag
from made_logs import flat
from pmuprobe.emulation.linux import kernel
from soak_kvm import CPUS, KERNELS, MEDIATED, RATES

DEFAULTS = ("--platform", "emulated-kvm", "-q", *QUICK)
KVM = (*DEFAULTS, "--smp", 1)
LEDGER = ("--only", "pmi_every_n")
both_vendors = pytest.mark.parametrize("cpu", ("zen2", "skylake"))


def hosts_release(run, of):
    """The first three numbers of the host's `kernel` or `qemu`."""
    return tuple(map(int, re.findall(r"\d+", run.first("host").text(of))[:3]))


@both_vendors
def test_every_pmi_comes_through_kvm(boot, cpu):
    done = boot(*KVM, "--cpu", cpu, *LEDGER, "--append", "nmi_watchdog=0")
    run = done.run
    assert (done.status, run.results["pmi_every_n"].verdict) == (0, "pass")
    assert "PASS (emulated)" in done.output and run.platform == "emulated-kvm"
    assert (run.first("cpu")["hypervisor"], run.meta["loader"]) == ("kvm", "multiboot2")
    host = run.first("host")
    assert [host.text(key) for key in ("kernel", "nmi_watchdog", "enable_pmu", "mediated_pmu")
            ] == [kernel.find(None).release, "0", "1", "0"]


@pytest.mark.parametrize("flag", ("--kernel", "--append", "--guest-cpu"))
@pytest.mark.parametrize("platform", ("auto", "emulated", "tcg"))
def test_its_flags_are_errors_elsewhere(tool, flag, platform):
    done = tool("run", "--platform", platform, flag, "x")
    assert done.returncode == 2 and f"{flag} needs --platform emulated-kvm" in done.stderr


def test_a_host_with_no_virtualisation_is_refused(tool, shared):
    done = tool("run", *KVM, "--cpu", shared / "cpuid/amd-k8-athlon64-x2.txt")
    assert done.returncode == 2 and "no hardware virtualisation" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("linux", KERNELS)
@pytest.mark.parametrize("cpu", CPUS)
def test_the_whole_suite_passes(boot, cpu, linux):
    run = boot(*KVM, "--cpu", cpu, *kernel_flag(linux)).run
    assert (run.status, false_alarms(run)) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize("cpu, across, units", [("icelake", "migrate", "working"),
                                                ("zen4", "pause", "absent")])
def test_the_command_for_a_patch_tries_everything_and_passes(boot, cpu, across, units):
    run = boot(*DEFAULTS, "--cpu", cpu, "--disturb", "auto").run
    assert (run.status, run.meta["cpus"]) == (0, 2)
    assert run.results[f"disturb_{across}"].verdict == "pass"
    assert {run.results[name].verdict for name in ONLY_UNDER_KVM} == {"pass"}
    assert run.data("count_forced_branches", branches_counted=1)
    assert [run.unit(name)["state"] for name in ("pebs", "lbr")] == [units, units]


@pytest.mark.slow
@pytest.mark.parametrize("linux", KERNELS)
def test_perfmon_v2_is_tested_or_the_run_says_why_not(boot, linux):
    done = boot(*KVM, "--cpu", "zen4", *kernel_flag(linux))
    old_kvm = hosts_release(done.run, "kernel") < (6, 5)
    old_qemu = hosts_release(done.run, "qemu") < (9, 2)
    said = [words in flat(done.output) for words in ("KVM passes it on", "QEMU passes it on")]
    assert said == [old_kvm, old_qemu]
    assert {done.run.results[name].verdict for name in ("global_control", "global_status")} == {
        "skip" if old_kvm or old_qemu else "pass"}


@pytest.mark.slow
@pytest.mark.parametrize("cpu", MEDIATED)
def test_the_mediated_vpmu_passes(boot, cpu):
    done = boot(*KVM, "--cpu", cpu, *kernel_flag("newest"), "--append", MEDIATED[cpu],
                "--guest-cpu", "host,migratable=no", "--noise", 1)
    run = done.run
    assert (run.status, false_alarms(run), run.first("host")["mediated_pmu"]) == (0, [], 1)
    assert [run.unit(name)["state"] for name in ("pebs", "lbr")] == ["absent", "absent"]
    assert ("no guest PEBS or LBR" in flat(done.output)) == (cpu != "zen4")


@pytest.mark.slow
def test_the_mediated_vpmu_leaves_skylakes_counter_3_to_tsx(boot):
    """Here the guest has as many counters as the host, and so the global registers themselves."""
    done = boot(*KVM, "--cpu", "skylake", *kernel_flag("newest"), "--append", MEDIATED["icelake"],
                "--noise", 1)
    assert false_alarms(done.run) == ["core_works: fail", "dead-counters"]
    assert done.run.select("finding", dead=1 << 3) and "TSX" in flat(done.output)


@pytest.mark.slow
@pytest.mark.parametrize("linux, words", [("newest", "enable_mediated_pmu=1 nmi_watchdog=0"),
                                          ("6.12", "has no KVM with a mediated vPMU")])
def test_what_is_in_the_way_of_a_mediated_vpmu_is_named(tool, linux, words):
    done = tool("run", *KVM, "--cpu", "zen4", *kernel_flag(linux),
                "--append", "kvm_amd.enable_mediated_pmu=1")
    assert done.returncode == 2 and words in flat(done.stderr)


@pytest.mark.slow
def test_a_named_amd_model_is_told_of_pmu_on(boot):
    """Before version 11, QEMU leaves AMD's PMU on whatever the model says."""
    done = boot(*KVM, "--guest-cpu", "EPYC-Rome", "--only", "core_works")
    if hosts_release(done.run, "qemu") < (11, 0):
        assert done.status == 0
        return
    assert (done.status, done.run.unit("core")["state"]) == (1, "faulting")
    assert "Remedy Give QEMU -cpu host, or add ,pmu=on" in flat(done.output)
    assert boot(*KVM, "--guest-cpu", "EPYC-Rome,pmu=on", "--only", "core_works").status == 0


@pytest.mark.slow
@both_vendors
def test_uefi_and_two_cpus(boot, cpu):
    run = boot(*KVM, "--cpu", cpu, "--firmware", "uefi", "--smp", 2, *LEDGER).run
    assert (run.status, run.meta["firmware"], run.meta["cpus"]) == (0, "uefi", 2)


@pytest.mark.slow
@pytest.mark.parametrize("options, words", [
    (("--guest-cpu", "Haswell-noTSX"), "pmu=on"), (("--append", "kvm.enable_pmu=0"), "enable_pmu")])
def test_a_guest_with_no_pmu_is_told_why(boot, options, words):
    done = boot(*KVM, "--cpu", "skylake", *options)
    assert (done.status, done.run.unit("core")["state"]) == (1, "absent")
    assert words in flat(done.output)


@pytest.mark.slow
@both_vendors
def test_a_fault_beneath_kvm_fails(boot, cpu):
    done = boot(*KVM, "--cpu", cpu, "--fault", "pmi-dropped", *LEDGER)
    assert (done.status, done.run.results["pmi_every_n"].verdict) == (1, "fail")


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ("zen4", "icelake"))
@pytest.mark.parametrize("host", (*RATES, "mediated"))
def test_no_host_hides_dropped_pmis(boot, cpu, host):
    done = boot(*KVM, "--cpu", cpu, *kernel_flag("newest"), "--fault", "pmi-dropped", "--noise", 1,
                "--append", RATES.get(host, MEDIATED[cpu]), *LEDGER)
    assert (done.status, done.run.results["pmi_every_n"].verdict) == (1, "fail")


@pytest.mark.slow
@both_vendors
def test_kvm_counts_the_branches_it_emulates_and_keeps_counts_over_init(boot, cpu):
    run = boot(*KVM, "--cpu", cpu, "--smp", 2,
               "--only", "count_forced_branches,counters_survive_init,counter_too_wide").run
    assert run.status == 0 and run.data("count_forced_branches", branches_counted=1)
    assert run.results["counters_survive_init"].verdict == "pass"


@pytest.mark.slow
def test_a_run_repeats_to_the_instruction(tmp_path):
    for name in "ab":
        run_pmuprobe("run", *KVM, "--noise", 3, "--only", "pmi_*", "-o", tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() != ""


@pytest.mark.slow
def test_a_missing_module_and_qemus_own_error_are_named(tool):
    shutil.copy(kernel.find(None).vmlinuz, "vmlinuz")
    for options, words in ((("--kernel", "vmlinuz"), "kvm-amd or kvm-intel was not found"),
                           (("--guest-cpu", "Nonsense"), "unable to find CPU model 'Nonsense'")):
        done = tool("run", *KVM, *options)
        assert done.returncode == 2 and words in done.stderr
