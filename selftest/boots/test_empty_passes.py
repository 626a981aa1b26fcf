"""No check passes when its precondition or its control did not hold."""
import subprocess

import pytest

from healthy import QUICK, ROOT
from made_logs import check, flat, ledger, make_log


def run_of(boot, cpu, only, *faults, smp=1):
    injected = [word for fault in faults for word in ("--fault", fault)]
    return boot("--cpu", cpu, "--smp", smp, "--only", only, *injected, *QUICK).run


@pytest.mark.parametrize("cpu", ["zen1", "zen2"])
def test_nothing_that_needs_a_second_pmi_passes_when_only_one_comes(boot, cpu):
    run = run_of(boot, cpu, "pmi_*", "kvm-write-does-not-rearm")
    passed = {name for name, result in run.results.items() if result.verdict in ("pass", "known")}
    # Each of these wants only the first PMI after the select was written.
    assert passed == {"core_works", "pmi_needs_int_bit", "pmi_masked", "pmi_automask",
                      "pmi_not_early", "pmi_inside_handler", "pmi_late", "pmi_at_zero",
                      "pmi_wakes_halt", "pmi_on_emulated", "pmi_at_start", "pmi_around_trapped"}
    assert run.results["pmi_rearm"].inconclusive and not run.data("pmi_rearm", needed=1)
    assert run.results["pmi_shortest_period"].inconclusive
    assert run.first("finding", id="kvm-write-does-not-rearm")["with_restart"] == 4


def test_no_step_is_blamed_by_a_log_whose_whole_handler_failed(tool):
    log = make_log(check("pmi_rearm", "data omitted=nothing delivery=nmi delivered=1 needed=0",
                         "data omitted=unmask delivery=nmi delivered=1 needed=1"))
    assert "a handler must" in tool("show", "a.log", a_log=make_log()).stdout
    assert "a handler must" not in tool("show", "a.log", a_log=log).stdout


@pytest.mark.parametrize("cpu, counters", [("skylake", 7), ("zen2", 6)])
def test_a_guest_with_most_counters_stuck_fails(boot, cpu, counters):
    run = run_of(boot, cpu, "count_together", "most-counters-stuck")
    assert run.results["count_together"].verdict == "fail"
    assert run.data("count_together", counters=counters, stuck=counters - 2)
    assert run.finding_ids == {"host-holds-counters"}


@pytest.mark.parametrize("fault, checks, counters", [
    ("fixed-counters-ignore-control", "count_ring_filters,count_enable_bit,global_status",
     {"fixed1", "fixed2"}),
    ("reference-counter-miswired", "global_control,pmi_fixed_counters,pmi_needs_int_bit",
     {"fixed2"}),
])
def test_each_fixed_counter_is_tried_with_its_own_event(boot, fault, checks, counters):
    run = run_of(boot, "skylake", checks, fault)
    for name in checks.split(","):
        assert {row["counter"] for row in run.select("failed", name)} == counters, name


@pytest.mark.parametrize("cpu, faults, checks", [
    ("zen2", "cc6-disabled zen1-irperf-inaccurate ibs-fetch-zero-address ibs-valid-lost-in-cc6",
     "irperf_counts,ibs_fetch_after_sleep,ibs_unknown_nmi"),
    ("skylake", "no-pmi-in-ring0", "pmi_not_early,pmi_late"),
    ("zen4", "no-pmi-from-last-counter", "pmi_needs_int_bit"),
    ("skylake", "xen-pmi-overcount", "pmi_at_zero"),
    ("zen2", "no-fixed-vector-pmi", "pmi_rearm"),
    ("zen2", "no-pmi-from-cycles", "pmi_latency"),
])
def test_a_check_whose_control_failed_is_inconclusive(boot, cpu, faults, checks):
    run = run_of(boot, cpu, checks, *faults.split())
    assert [name for name in checks.split(",") if not run.results[name].inconclusive] == []


def test_counters_that_interrupt_early_are_told_from_mute_ones_and_not_run(boot):
    early, mute = (run_of(boot, "skylake", "core_works,count_instructions", fault)
                   for fault in ("pmi-ignores-period", "no-pmi-from-fixed"))
    assert "before they overflow" in early.select("unit", name="fixed")[0]["reason"]
    assert "no overflow brings" in mute.select("unit", name="fixed")[0]["reason"]
    assert early.results["core_works"].not_ok and not early.data("count_instructions")
    assert mute.data("count_instructions")


def test_a_leak_from_ring_0_is_not_blamed_on_other_cpus(boot):
    run = run_of(boot, "skylake", "count_cpu_isolation,count_ring_filters",
                 "first-counter-counts-ring0", smp=2)
    assert run.results["count_cpu_isolation"].inconclusive
    assert run.results["count_ring_filters"].not_ok


def test_a_sweep_that_loses_its_nmis_fails(boot):
    run = run_of(boot, "zen2", "ibs_unknown_nmi", "ibs-nmi-lost-in-sleep")
    assert [row["what"] for row in run.select("failed")] == ["samples with no NMI"]
    assert run.data("ibs_unknown_nmi", conclusion="inconclusive")


def test_cores_share_out_the_sweep_so_that_a_narrow_window_is_hit(boot):
    alone, together = (run_of(boot, "zen2", "ibs_unknown_nmi", "ibs-valid-lost-narrowly", smp=smp)
                       for smp in (1, 8))
    assert (alone.finding_ids, together.finding_ids) == (set(), {"ibs-valid-lost-in-cc6"})


def test_each_counter_of_a_shared_unit_is_tried(boot):
    run = run_of(boot, "zen4", "df_works,l3_works,umc_works", "uncore-counters-dead")
    assert [run.results[f"{unit}_works"].verdict for unit in ("df", "l3", "umc")] == ["fail"] * 3
    assert run.unit("l3")["reason"].startswith("5 of its 6 counters")


def test_each_instance_of_a_shared_unit_is_tried_once(boot):
    run = run_of(boot, "zen2", "df_works,l3_works", "later-l3-stuck", smp=6)
    assert {row.cpus: row["state"] for row in run.select("unit", name="l3")} == {
        (0,): "working", (2, 4): "stuck"}
    assert [row.cpus for row in run.select("unit", name="df")] == [(0,)]
    assert [run.results[name].verdict for name in ("df_works", "l3_works")] == ["pass", "fail"]


def test_the_boards_nmis_are_heard_once_and_disturb_no_check(boot):
    run = boot("--cpu", "skylake", "--fault", "board-sends-nmis", *QUICK).run
    assert run.first("data", "interference")["stray_nmis"] == run.first("finding")["nmis"] > 0
    assert not run.counts["fail"]


def test_a_missing_cpu_fails_whatever_only_says(boot):
    done = boot("--cpu", "zen2", "--smp", 2, "--fault", "cpu-does-not-start",
                "--only", "pmi_every_n", *QUICK)
    assert done.status == 1 and done.run.results["selftest_smp"].verdict == "fail"
    assert "on every CPU" not in flat(done.output).replace("on every CPU that was tested", "")


@pytest.mark.parametrize("name", ["count_instructions", "pmi_every_n"])
def test_no_pass_without_the_essential_checks(tool, name):
    log = make_log(check(name, verdict="skip", reason="no counter offers the event"))
    shown = tool("show", "a.log", a_log=log)
    assert shown.returncode == 1 and f"not shown to work: {name} skipped" in flat(shown.stdout)
    assert tool("check", "a.log").returncode == 1
    assert tool("check", "a.log", "--expect", "e.toml",
                e_toml=f'[verdicts]\n{name} = "skip"').returncode == 0


@pytest.mark.parametrize("rows, answer", [
    ([ledger(128, 40, more="max_skid=900")], "not shown, since N is below the skid (up to 900)"),
    ([ledger(128, 40), ledger(50000)], "yes, where N is well above the skid"),
    ([ledger(128, more="merged_min=0 merged_max=3")], "not shown"),
])
def test_the_answer_speaks_only_of_periods_that_were_tried(tool, rows, answer):
    shown = tool("show", "a.log", a_log=make_log(check("pmi_every_n", *rows)))
    assert f"N instructions: {answer}" in flat(shown.stdout)


def test_a_measured_ledger_that_lost_pmis_fails_in_the_log(pmuprobe, tool, tmp_path):
    pmuprobe("measure", "--cpu", "zen2", "--fault", "pmi-dropped", "-e", "instructions",
             "-c", 1000, "--asm", "nop", "-o", tmp_path / "a.log")
    assert 'what="lost PMIs"' in (tmp_path / "a.log").read_text()
    assert [tool(command, "a.log").returncode for command in ("check", "show")] == [1, 1]


@pytest.mark.parametrize("needs, name, complaint", [
    ("NEEDS_PMI | NEEDS_UNIT(L3)", "amd-late-pmi", None),
    ("NEEDS_PMI", "amd-late-pm", "has no [amd-late-pm]"),
    ("BIT(NEED_KINDS)", "amd-late-pmi", "planted has an unknown need"),
    ("BIT(FIRST_UNIT_NEED + UNIT_KINDS)", "amd-late-pmi", "planted has an unknown need"),
])
def test_a_misspelt_finding_or_an_unknown_need_does_not_build(tmp_path, needs, name, complaint):
    (tmp_path / "planted.c").write_text(f"""#include "harness/check.h"
        static void planted(struct check *check) {{ finding(check, "{name}", "seen=1"); }}
        OBSERVATION(planted, core, {needs}, "Planted");""")
    rule = f"{tmp_path}/%.o: {tmp_path}/%.c; $(CC) $(KERNEL_FLAGS) -c -o $@ $< && $(CHECK_FINDINGS)"
    done = subprocess.run(["make", "-s", "--eval", rule, tmp_path / "planted.o"], cwd=ROOT,
                          capture_output=True, text=True)
    assert complaint in done.stderr if complaint else done.stderr == ""
    assert bool(done.returncode) == bool(complaint)
