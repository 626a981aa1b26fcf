"""Each expectation of a check can fail by itself, with the bound that the check promises."""
import pytest

from healthy import QUICK

# A CPU, its faults, and for each check exactly what fails: `what`, and after " | " `expected`.
CASES = [
    ("skylake", "narrow-write-takes-edx rdpmc-truncated global-registers-misreport", {
        "counter_sign_extension": ["positive value", "negative value"],
        "rdpmc_privilege": ["RDPMC in ring 3"],
        "global_status": ["status after a reload"],
        "global_in_use": ["in use with nothing selected"]}),
    ("zen2", "rdpmc-faults counter-alias-split irperf-stuck", {
        "rdpmc_reads": ["RDPMC faults"],
        "rdpmc_privilege": ["faults with CR4.PCE"],
        "counter_aliases": ["read at the older address", "read at the newer address"],
        "irperf_counts": ["busy runs in which IRPERF was off | <=1"]}),
    ("zen2", "last-counter-missing", {
        "counters_exist": ["value read back", "faults of a legal write"]}),
    ("skylake", "counters-die-later", {
        "global_control": ["count with its bit set | >=1"],
        "count_enable_bit": ["count while enabled | >=1"],
        "pmi_masked": ["the counter wrapped"],
        "count_isolation": [], "count_cpu_isolation": [], "count_repeatable": [], "pmi_late": [],
        "overcount_pmis": [], "pmi_unmask_order": [], "pmi_automask": []}),
    ("skylake", "only-first-sampler-signals", {
        "pmi_two_counters": ["overflows with no PMI of their own",
                             "overflows with no status bit"]}),
    ("zen2", "every-pmi-duplicated", {
        "pmi_two_counters": ["empty interrupts"],
        "ibs_with_pmis": ["NMIs with no source"],
        "ibs_unknown_nmi": ["NMIs with no source, core counter"]}),
    ("zen2", "ibs-duplicate-nmi", {
        "ibs_unknown_nmi": ["NMIs with no source, IBS and busy",
                            "NMIs with no source, IBS and idle"]}),
    ("zen2", "ibs-dies-later", {
        "ibs_stop_restart": ["restarts that gave no sample"],
        "ibs_with_pmis": ["samples | >=1"],
        "ibs_fetch_after_sleep": ["samples | >=1"],
        "ibs_unknown_nmi": [], "ibs_fetch_rearm": []}),
    ("zen2", "no-pmi-in-ring0 ibs-wrong-address", {
        "pmi_ring0": ["lost PMIs", "PMIs | >=2", "instructions counted"],
        "ibs_addresses": ["samples inside the work | >=12"],
        "ibs_op_data": []}),
    ("skylake", "counts-jitter", {"count_repeatable": ["runs with the least count | >=8"]}),
    ("zen2", "zen1-irperf-inaccurate ibs-interrupt-not-clearable", {
        "irperf_counts": ["sleeps after which IRPERF was off | <=1"],
        "ibs_stop_in_one_write": ["NMIs after one stop | <=1"]}),
    ("skylake", "status-not-set", {"global_status": ["status after the overflow"]}),
    ("westmere", "pmi-storm-endless", {"pmi_at_zero": ["PMIs after writing 1 | <=7"]}),
]


def assert_just_these_fail(boot, cpu, faults, failures):
    """A check with none listed has lost its control, and is inconclusive."""
    injected = [word for fault in faults.split() for word in ("--fault", fault)]
    run = boot("--cpu", cpu, "--smp", 2 if "count_cpu_isolation" in failures else 1, *injected,
               "--only", ",".join(failures), *QUICK).run

    def seen(check):
        bounded = {text.partition(" | ")[0] for text in failures[check] if " | " in text}
        return {row["what"] + f" | {row['expected']}" * (row["what"] in bounded)
                for row in run.select("failed", check)}

    assert {check: seen(check) for check in failures} == {
        check: set(texts) for check, texts in failures.items()}
    assert [check for check, texts in failures.items()
            if not texts and not run.results[check].inconclusive] == []
    return run


@pytest.mark.parametrize("cpu, faults, failures", CASES, ids=[case[1] for case in CASES])
def test_just_these_fail(boot, cpu, faults, failures):
    assert_just_these_fail(boot, cpu, faults, failures)


@pytest.mark.parametrize("cpu", ["skylake", "zen2", "zen4"])
def test_a_quiet_cpu_needs_no_retry(boot, cpu):
    run = boot("--cpu", cpu, *QUICK).run
    rows = [row for row in run.select("data") if "retries" in row]
    assert len({row.check for row in rows}) >= 12
    assert {row.check for row in rows if row["retries"]} == set()


def test_a_quick_run_does_the_work_that_it_records(boot):
    run = boot("--cpu", "zen2", *QUICK).run
    assert run.data("pmi_late", overflows=24, delivered=24, late=0)
    assert run.data("ibs_stop_in_one_write", stops=8)
    assert [row["stops"] for row in run.data("ibs_stop_restart")] == [16, 4]
    assert [row["period"] for row in run.data("pmi_every_n", delivery="nmi", lost=0)] == [
        1000, 100000]
    assert run.data("pmi_shortest_period", shortest=2)
    assert run.data("rdpmc_privilege", faults_without_pce=1, faults_with_pce=0)
    assert run.data("overcount_smis", smis=0, leaked=0, instructions=20 * 500000)
    assert run.data("overcount_interrupts", excess=0)
    assert run.data("ibs_unknown_nmi", conclusion="not_reproduced", sleeps=48, deep_state=1)
    assert {row["unit"] for row in run.data("ibs_works")} == {"ibs_op", "ibs_fetch"}


def test_smis_are_told_by_their_length_where_nothing_counts_them(boot, shared):
    machine = ("--cpu", shared / "cpuid/intel-core2-e6750.txt", "--only", "overcount_smis", *QUICK)
    assert boot(*machine).run.data("overcount_smis", smis=0, leaked=0)
    assert boot(*machine, "--fault", "smm-leaks-into-counts").run.data(
        "overcount_smis", smis=1, leaked=5000)


def test_a_quiet_counter_rests_at_zero(boot):
    assert boot("--cpu", "skylake", *QUICK).run.data("pmi_at_zero", rested_at_zero=1, interrupts=1)


def test_an_smi_shows_as_the_length_of_its_handler(boot):
    run = boot("--cpu", "westmere", "--fault", "smm-leaks-into-counts", "--only", "overcount_smis",
               *QUICK).run
    assert run.data("overcount_smis", mode="plain", smis=1, leaked=5000)
