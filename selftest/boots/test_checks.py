"""The whole suite on healthy emulated CPUs, and the catalogue of checks."""
import subprocess

import pytest

from healthy import ONLY_UNDER_KVM, QUICK, ROOT, SWEEPING, false_alarms
from pmuprobe import catalog
from pmuprobe.cpu.builtin import cpu_names
from pmuprobe.log.model import DISTURB_CHECKS

CPUS = list(cpu_names())
FOR_GUESTS = ("counter_too_wide", "counters_survive_init", "count_trapped")


def states(run):
    return {unit["name"]: unit["state"] for unit in run.select("unit")}


@pytest.mark.parametrize("cpu", CPUS)
def test_quiet_cpu_passes_with_no_finding(boot, cpu):
    done = boot("--cpu", cpu, *QUICK)
    assert done.status == 0, done.output
    assert list(done.run.results) == [check.name for check in catalog.checks()
                                      if check.name not in DISTURB_CHECKS]
    assert false_alarms(done.run) == []
    assert done.run.finding_ids == set()


@pytest.mark.parametrize("cpu", CPUS)
def test_noisy_cpu_raises_no_false_alarm(boot, cpu):
    assert false_alarms(boot("--cpu", cpu, "--noise", 1, *QUICK).run) == []


@pytest.mark.parametrize("cpu", CPUS if SWEEPING else ["zen4", "lunarlake"])
def test_noisy_cpus_together(boot, cpu):
    run = boot("--cpu", cpu, "--smp", 4, "--noise", 2, *(() if SWEEPING else QUICK)).run
    assert false_alarms(run) == []
    assert run.results["pmi_all_cpus"].verdict == "pass"
    assert run.results["count_cpu_isolation"].verdict == "pass"


@pytest.mark.parametrize("cpu", CPUS if SWEEPING else ["zen2"])
def test_longer_run_on_quiet_cpus_still_has_no_finding(boot, cpu):
    run = boot("--cpu", cpu, "--smp", 4 if SWEEPING else 1).run
    assert false_alarms(run) == []
    assert run.finding_ids == set()


def test_every_check_passes_on_some_cpu(boot):
    runs = [boot("--cpu", cpu, *QUICK).run for cpu in CPUS]
    passed = {name for run in runs for name, result in run.results.items()
              if result.verdict == "pass"}
    assert set(runs[0].results) - passed == {
        "pmi_all_cpus", "count_cpu_isolation", *FOR_GUESTS, *ONLY_UNDER_KVM}


def test_the_checks_for_guests_pass_in_one(boot):
    """The fault makes it a guest, and has nothing to do with them."""
    run = boot("--cpu", "skylake", "--smp", 3, "--fault", "guest-lacks-listed-event", "--noise", 1,
               "--only", ",".join(FOR_GUESTS)).run
    assert {result.verdict for result in run.results.values()} == {"pass"}
    assert run.first("data", "counters_survive_init").cpus == (2,)


def test_hybrid_core_types_have_their_own_records(boot):
    run = boot("--cpu", "lunarlake", "--smp", 4, "--only", "counters_exist").run
    types = {cpu.cpus: cpu["core_type"] for cpu in run.select("cpu")}
    listed = {types[row.cpus]: row["listed"] for row in run.data("counters_exist")}
    assert listed == {"performance": 0xf_0000_03ff, "efficiency": 0x77_0000_00ff}


@pytest.mark.parametrize("cpu, working", [
    ("opteron23xx", {"core", "ibs_op", "ibs_fetch"}),
    ("zen1", {"core", "df", "l3", "iommu", "msr", "power"}),
    ("zen4", {"core", "lbr", "ibs_op", "ibs_fetch", "df", "l3", "umc", "iommu", "msr", "power"}),
    ("skylake", {"core", "fixed", "pebs", "lbr", "msr", "power"}),
])
def test_units_work_or_say_why(boot, cpu, working):
    run = boot("--cpu", cpu, *QUICK).run
    assert len(states(run)) == 12
    assert {name for name, state in states(run).items() if state == "working"} == working
    assert all(run.unit(name)["reason"] for name in states(run).keys() - working)


@pytest.mark.parametrize("cpu, needed, masked", [
    ("haswell", {"unmask", "reload", "eoi"}, 1),
    ("zen2", {"reload", "eoi"}, 0),
])
def test_what_a_handler_must_do(boot, cpu, needed, masked):
    run = boot("--cpu", cpu, *QUICK).run
    assert {row["omitted"] for row in run.data("pmi_rearm", needed=1)} == needed
    assert all(row["delivered"] == 1 for row in run.data("pmi_rearm", needed=1))
    assert run.first("data", "pmi_rearm", select=0x5100c0)["delivered"] == 0
    assert run.first("data", "pmi_automask")["masked"] == masked


def test_only_with_nothing_but_skips_is_not_green(boot):
    done = boot("--cpu", "haswell", "--only", "ibs_*")
    assert done.status == 1
    assert done.run.results["core_works"].verdict == "pass"


def test_page_of_checks_is_current():
    subprocess.run(["make", "-s", "build/checks.md"], cwd=ROOT, check=True)
    assert (ROOT / "docs/checks.md").read_text() == (ROOT / "build/checks.md").read_text(), \
        "run `make docs`"
