"""Real machines' CPUID, and legal combinations that nobody has built, as emulated identities."""
import re

import pytest

from healthy import ONLY_UNDER_KVM, QUICK, ROOT, SWEEPING, false_alarms
from made_logs import flat

DUMPS = sorted(path.stem for path in (ROOT.parent / "shared/cpuid").glob("*.txt")) or ["missing"]
NO_PMU = {"intel-netburst-pentium4-640": "unsupported", "vm-kvm-intel-sapphirerapids": "absent"}

ONE_CPU = "pmi_all_cpus count_cpu_isolation counters_survive_init"
NO_KVM = " ".join((*ONLY_UNDER_KVM, "counter_too_wide", "count_trapped"))
IBS = r"ibs_\w+"
AMD_ONLY = f"{IBS} df_works l3_works umc_works iommu_works irperf_counts overcount_locks " \
           "global_status_reserved count_host_guest count_extended_event count_event_bit_8"
INTEL_ONLY = "fixed_works pmi_fixed_counters counter_sign_extension global_in_use " \
             "pmi_unmask_order overcount_pmis count_any_thread count_topdown pmi_freeze " \
             "count_clock_rates"
NOT_ON_EVERY_INTEL = "counter_aliases global_status_set global_in_use power_works " \
                     "count_any_thread count_topdown"
NO_EVENT_FOR_RR = "(count|pmi)_conditional"
NO_GLOBAL = r"global_\w+"
PEBS, LBR = r"pebs_\w+", r"lbr_\w+"


def may_skip(dump):
    """Patterns for the checks of what a CPU lacks."""
    if "amd" not in dump and "hygon" not in dump:
        unpromised = "msr_works" if dump.startswith(("vm-", "zhaoxin")) else ""
        lacks = {"core2": NO_EVENT_FOR_RR,
                 "kx": f"{NO_EVENT_FOR_RR} pmi_automask count_listed_events count_clock_rates"}
        if re.search("^vm-|zhaoxin|core2|mont|atom|bonnell", dump):
            unpromised += " pmi_freeze"
        return (f"{ONE_CPU} {NO_KVM} {AMD_ONLY} {NOT_ON_EVERY_INTEL} {unpromised} "
                + lacks.get(dump.split("-")[1], ""))
    lacks = {
        "zen4": "", "zen5": "",
        "zen2": f"{NO_GLOBAL} umc_works", "zen3": f"{NO_GLOBAL} umc_works",
        "zen1": f"{NO_GLOBAL} umc_works {IBS}", "dhyana": f"{NO_GLOBAL} umc_works {IBS}",
    }
    older = f"{NO_GLOBAL} (df|l3|umc|iommu|msr|power)_works irperf_counts counter_aliases " + (
        IBS if "k8" in dump or "vm-" in dump
        else "ibs_unknown_nmi ibs_fetch_after_sleep ibs_extended_period")
    if "vm-" not in dump:
        older += f" {NO_EVENT_FOR_RR}"
    if "k8" in dump:
        older += " count_host_guest count_event_bit_8"
    before_zen4 = "" if re.search("zen[45]", dump) else "count_extended_event ibs_l3_miss_only"
    return (f"{ONE_CPU} {NO_KVM} {INTEL_ONLY} {before_zen4} "
            + lacks.get(dump.split("-")[1], older))


def records_may_skip(dump):
    """The same for PEBS and LBR."""
    for pattern, lacks in (
            ("vm-|zhaoxin|sandybridge", f"{PEBS} {LBR}"), ("zen5", PEBS),
            ("zen4", f"{PEBS} lbr_freeze"), ("amd|hygon", f"{PEBS} {LBR}"),
            ("core2|bonnell", rf"{PEBS} lbr_\w+_filter lbr_freeze")):
        if re.search(pattern, dump):
            return lacks
    return "pebs_groups"


def cpus_for(path):
    """Three reach each core type of a hybrid, whose dump has a section for each."""
    return 3 if len(re.findall(r"^CPU\b.*:$", path.read_text(), re.M)) > 1 else 1


def skipped(run):
    return {name for name, result in run.results.items() if result.verdict == "skip"}


@pytest.mark.parametrize("seed", (1, 2, 3) if SWEEPING else (1,))
@pytest.mark.parametrize("dump", DUMPS)
def test_real_cpu_raises_no_false_alarm(boot, shared, dump, seed):
    path = shared / f"cpuid/{dump}.txt"
    run = boot("--cpu", path, "--smp", cpus_for(path) if SWEEPING else 1, "--noise", seed,
               *QUICK).run
    if dump in NO_PMU:
        assert run.unit("core")["state"] == NO_PMU[dump]
        assert [name for name, result in run.results.items() if result.not_ok] == ["core_works"]
        return
    assert false_alarms(run) == []
    allowed = "|".join(f"{may_skip(dump)} {records_may_skip(dump)}".split())
    assert {name for name in skipped(run) if not re.fullmatch(allowed, name)} == set()


# The state of `core`, and the exit status.
ODD_DUMPS = {
    "intel-arrowlake-h": ("working", 0), "intel-merom": ("working", 0),
    "intel-pantherlake": ("working", 0), "kvm-alderlake": ("working", 0),
    "kvm-zen1": ("working", 0), "vmware-vpmc-on": ("working", 0),
    "skylake-no-instructions": ("working", 1), "vmware-vpmc-off": ("absent", 1),
    "virtualbox-haswell": ("absent", 1), "virtualbox-kvm-paravirt": ("absent", 1),
    "wsl2-meteorlake": ("absent", 1),
}


@pytest.mark.parametrize("dump, seed", [(dump, seed) for dump in ODD_DUMPS for seed in (1, 2, 3)]
                         if SWEEPING else [("intel-arrowlake-h", 1), ("intel-merom", 1)])
def test_odd_cpu_gets_the_right_verdict(boot, shared, dump, seed):
    path = shared / f"defects/cpuid/{dump}.txt"
    done = boot("--cpu", path, "--smp", cpus_for(path), "--noise", seed, *QUICK)
    state = done.run.unit("core")["state"]
    assert (state, done.status) == ODD_DUMPS[dump]
    assert false_alarms(done.run) == ([] if state == "working" else
                                      ["core_works: fail", "named-model-hides-pmu"])
    if dump == "intel-merom":
        assert done.run.select("unit", name="fixed", state="working", counters=3, width=40)
    if dump == "intel-pantherlake":
        assert done.run.results["count_conditional"].verdict == "pass"
    if dump == "intel-arrowlake-h":
        assert [cpu["core_type"] for cpu in done.run.select("cpu")] == [
            "performance", "efficiency", "low-power"]


def test_the_only_other_odd_dump_is_refused_by_its_form(shared, tool):
    (other,) = (path for path in (shared / "defects/cpuid").glob("*.txt")
                if path.stem not in ODD_DUMPS)
    done = tool("run", "--cpu", other)
    assert done.returncode == 2 and "AIDA64's form" in flat(done.stderr)


def write_dump(path, vendor, signature, leaves):
    words = [int.from_bytes(vendor[at:at + 4].encode(), "little") for at in (0, 8, 4)]
    leaves = {0: (0x23, *words), 1: (signature, 0, 0x0020a001, 0x078bfbff),
              0x80000000: (0x80000022, 0, 0, 0), 0x80000001: (0, 0, 1, 0x20100800),
              0x80000008: (0x3028, 0, 0, 0), **leaves}
    lines = [f"   {leaf:#010x} 0x00: eax={a:#010x} ebx={b:#010x} ecx={c:#010x} edx={d:#010x}\n"
             for leaf, (a, b, c, d) in sorted(leaves.items())]
    path.write_text("CPU:\n" + "".join(lines))
    return path


def intel(version, counters, width, fixed=3, fixed_width=48, missing=0, fixed_mask=0):
    return "GenuineIntel", 0x00400f10, {
        0xa: (8 << 24 | width << 16 | counters << 8 | version, missing, fixed_mask,
              fixed_width << 5 | fixed)}


def amd(signature, counters):
    return "AuthenticAMD", signature, {0x80000001: (0, 0, 1 << 23 | 1, 0x20100800),
                                       0x80000022: (1, counters, 0, 0)}


UNBUILT = {
    "version 1": (intel(1, 2, 40, fixed=0), 2, "pmi_every_n"),
    "one counter of 32 bits": (intel(2, 1, 32, fixed=0), 1, "pmi_every_n"),
    "64 bits, holes in the fixed": (intel(5, 5, 64, 1, 57, fixed_mask=0x5), 5, "count_cycles"),
    "version 7, 12 counters": (intel(7, 12, 56), 12, "pmi_each_counter"),
    "instructions only on fixed 0": (intel(3, 4, 48, missing=0x22), 4, "pmi_every_n"),
    "cycles alone": (intel(2, 2, 48, fixed=0, missing=0xfe), 2, "pmi_cycles"),
    "family 0x1f, 12 counters": (amd(0x01000f00, 12), 12, "pmi_each_counter"),
    "PerfMonV2 with 2 counters": (amd(0x00b00f00, 2), 2, "pmi_two_counters"),
}


@pytest.mark.parametrize("name", UNBUILT)
def test_unbuilt_cpu_is_tested_by_what_it_enumerates(boot, tmp_path, name):
    identity, counters, must_pass = UNBUILT[name]
    run = boot("--cpu", write_dump(tmp_path / "cpu.txt", *identity), "--noise", 1, *QUICK).run
    assert false_alarms(run) == []
    assert run.unit("core")["counters"] == counters
    assert run.results[must_pass].verdict == "pass"


def test_a_zen_whose_firmware_hides_ibs_is_told_where_to_look(boot, shared):
    run = boot("--cpu", shared / "cpuid/amd-zen1-ryzen-1800x.txt", "--only", "ibs_works").run
    assert "Enable IBS" in run.unit("ibs_op").text("reason")


def test_erratum_1215_shows_the_symptoms_reported_on_a_3950x(boot, shared):
    done = boot("--cpu", shared / "cpuid/amd-zen2-ryzen-3950x.txt", "--smp", 4,
                "--fault", "ibs-valid-lost-in-cc6", "--only", "ibs_unknown_nmi")

    def unknown(**labels):
        rows = done.run.data("ibs_unknown_nmi", **labels)
        assert rows
        return sum(row["unknown"] * len(row.cpus) for row in rows)

    assert done.run.results["ibs_unknown_nmi"].verdict == "known"
    assert unknown(idle="busy") == unknown(source="core") == 0
    by_rate = [unknown(source="ibs", period=period) for period in (0x10000, 0x2000, 0x800)]
    assert by_rate[0] < by_rate[1] < by_rate[2]
    assert 0 < unknown(source="ibs", active_cpus=1) < unknown(source="ibs", active_cpus=2)


@pytest.mark.parametrize("cpu, conclusion", [("zen2", "not_reproduced"),
                                             ("opteron23xx", "inconclusive")])
def test_clean_sweep_says_only_what_it_saw(boot, cpu, conclusion):
    run = boot("--cpu", cpu, *QUICK).run
    assert run.first("data", "ibs_unknown_nmi", conclusion=conclusion)["sleeps"] > 0
    assert run.results["ibs_unknown_nmi"].inconclusive == (conclusion == "inconclusive")


@pytest.mark.parametrize("identity, fault, check, verdict", [
    (("amd-zen3-ryzen-5950x", None), "ibs-fetch-zero-address", "ibs_fetch_after_sleep", "known"),
    # Mendocino, and a Zen 2 of the 40h range; then Zen+ and Hygon.
    (("amd-zen2-ryzen-3950x", 0x008a0f00), "ibs-valid-lost-in-cc6", "ibs_unknown_nmi", "known"),
    (("amd-zen2-ryzen-3950x", 0x00840f70), "ibs-valid-lost-in-cc6", "ibs_unknown_nmi", "known"),
    (("amd-zen1-ryzen-1800x", 0x00800f82), "zen1-irperf-inaccurate", "irperf_counts", "known"),
    (("hygon-dhyana", None), "zen1-irperf-inaccurate", "irperf_counts", "known"),
    (("amd-zen3-ryzen-5950x", 0x00a00f11), "ibs-fetch-zero-address", "ibs_fetch_after_sleep",
     "known"),
    (("intel-core2-e6750", None), "smm-leaks-into-counts", "overcount_smis", "pass"),
    (("intel-goldmont-j3455", 0x000506f1), "atom-far-transfer-overcount", "overcount_iret",
     "known"),
])
def test_fault_is_named_on_other_models(boot, shared, tmp_path, identity, fault, check, verdict):
    dump, signature = identity
    text = (shared / f"cpuid/{dump}.txt").read_text()
    if signature:
        text = re.sub(r"(0x00000001 0x00: eax=)\w+", rf"\g<1>{signature:#010x}", text)
    (tmp_path / "cpu.txt").write_text(text)
    run = boot("--cpu", tmp_path / "cpu.txt", "--fault", fault, "--only", check, *QUICK).run
    assert run.finding_ids == {fault}
    assert run.results[check].verdict == verdict


def test_a_counter_that_sees_another_cpus_work_fails(boot, tmp_path):
    """The fault is in the last counter and the check counts on the first, so this CPU has one."""
    dump = write_dump(tmp_path / "cpu.txt", *intel(2, 1, 48, fixed=0))
    run = boot("--cpu", dump, "--smp", 2, "--fault", "counters-shared-between-cpus", "--only",
               "count_cpu_isolation", *QUICK).run
    assert run.select("failed", "count_cpu_isolation", what="count while only other CPUs worked")
