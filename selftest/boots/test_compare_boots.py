"""`diff` and `show --linux` on logs that the kernel printed on the emulated PMU."""
import json
import re
from collections import defaultdict
from fnmatch import fnmatchcase

import pytest

from conftest import ROOT
from made_logs import flat, read, seal
from pmuprobe import catalog
from pmuprobe.compare.comparison import compare
from pmuprobe.compare.fleet import gather
from pmuprobe.compare.keys import keys_of
from pmuprobe.compare.profile import profile
from pmuprobe.compare.rules import rule
from pmuprobe.log.parser import load

RELEASED = ROOT / "selftest/released/0.1.0/zen2.log"
SEEDS = range(1, 5)


@pytest.fixture
def quick(boot):
    return lambda cpu, *more: boot("--cpu", cpu, "--set", "effort=quick", *more)


@pytest.mark.parametrize("cpu, fault, stranger", [
    ("zen2", "kvm-lvtpc-masked-on-amd", "haswell"), ("skylake", "pmi-loop-at-zero", "zen2")])
def test_noise_is_no_difference_but_a_fault_or_a_vendor_is(tool, quick, cpu, fault, stranger):
    healthy = [quick(cpu, "--noise", seed).log for seed in SEEDS]
    done = tool("diff", *healthy)
    assert done.returncode == 0, done.stdout
    odd = [quick(cpu, "--noise", 1, "--fault", fault).log, quick(stranger, "--noise", 1).log]
    assert json.loads(tool("diff", "--json", *healthy, *odd).stdout)["groups"] == \
        [[0, 1, 2, 3], [4], [5]]


# Why real machines vary in figures that `diff` sets aside, although the emulator's noise does not.
BEYOND_THE_NOISE = {
    "time passes unevenly": "selftest_timer.* count_clock_rates.tsc msr_works.* l3_works.*",
    "an interrupt or an SMI adds to one run, which is not repeated":
        "*_works.counted count_repeatable.* counter_write_running.after_work pmi_rearm.counted "
        "count_survives_sleep.gained_asleep irperf_counts.* pmi_every_n.handler_instructions",
    "each_exit has the steady part": "count_emulated.*",
    "caches, predictors and traffic differ": "count_listed_events.counted df_works.counting",
    "over-counting lengthens the work, and a retry may go without the witness":
        "pmi_*.instructions pmi_*.expected pmi_*.excess pmi_*.witness",
    "skid decides on which side of a stop or a second overflow a PMI falls":
        "*_works.interrupts pmi_*.late pmi_two_counters.* pmi_wakes_halt.* pmi_at_zero.*",
    "firmware leaves what it leaves": "boot_state.status",
    "an interrupt takes a record's place": "lbr_*.* pebs_contents.* pebs_threshold.* "
                                           "pebs_each_counter.records",
    "no two moments take the same energy": "power_works.*",
    "which op is tagged is chance": "ibs_*.*",
}


def test_a_figure_is_set_aside_as_noisy_only_if_it_varies_or_has_a_cause_to(quick):
    series = defaultdict(set)
    for cpu in ("zen2", "skylake"):
        for run in [quick(cpu).run, *(quick(cpu, "--noise", seed).run for seed in SEEDS)]:
            for name in run.results:
                keys = keys_of(run, name)
                for key in keys.noisy - {"retries"}:
                    rows = [row for row in run.figures(name) if key in row]
                    if rows and not rule(name, key, keys, tuple(rows[0].payload), True).decides:
                        series[f"{name}.{key}", cpu].add(tuple(row.text(key) for row in rows))
    varying = {figure for (figure, _), values in series.items() if len(values) > 1}
    excuses = " ".join(BEYOND_THE_NOISE.values()).split()
    assert varying and [figure for figure, _ in series if figure not in varying
                        and not any(fnmatchcase(figure, glob) for glob in excuses)] == []


def test_only_haswell_masks_lvtpc(tool, quick):
    assert "masks LVTPC on delivery no yes" in \
        flat(tool("diff", quick("zen2").log, quick("haswell").log).stdout)


def test_other_options_are_no_difference(tool, boot, quick):
    other = boot("--cpu", "haswell", "--smp", 2, "--only", "pmi_*", "--set", "period=7000")
    done = tool("diff", quick("haswell").log, other.log)
    assert done.returncode == 0 and "Not compared" in done.stdout, done.stdout


def inflated(run, check, key):
    """The run with one figure of one check a thousand times as large."""
    def inflate(line):
        if not line.startswith((f"# data check={check} ", f"# histogram check={check} ")):
            return line
        return re.sub(rf"(?<= {key}=)\S+", lambda values: re.sub(
            r"(?<![:\w])\w+", lambda number: str(int(number[0], 0) * 1000 + 1000), values[0]), line)

    return read(seal(list(map(inflate, run.lines[:-1]))))


@pytest.mark.parametrize("cpu", ["zen2", "skylake", "released"])
def test_each_observation_has_a_figure_that_can_differ(quick, cpu):
    run = load(str(RELEASED)) if cpu == "released" else quick(cpu, "--noise", 1).run
    figures = {(key.subject, key.figure) for key, value in profile(run, False).items()
               if value.rule.decides and key.topic == "measurement"}
    observations = [check.name for check in catalog.checks()
                    if check.kind == "observation" and run.figures(check.name)]
    assert len(observations) > 8
    for name in observations:
        key = min(figure for subject, figure in figures if subject == name)
        assert len(compare(gather([run, inflated(run, name, key)], 2)[0]).groups) == 2, name


@pytest.mark.parametrize("old, new", [
    ("interrupts=12 excess=12\n#", "interrupts=12 excess=12000\n#"),
    ("expected=20 delivered=20 merged=0", "expected=20 delivered=13 merged=7")])
def test_a_figure_of_a_released_log_can_differ(tool, old, new):
    assert old in RELEASED.read_text()
    changed = seal(RELEASED.read_text().replace(old, new).splitlines()[:-1])
    assert tool("diff", RELEASED, "a.log", a_log=changed).returncode == 1


def test_a_released_log_is_like_todays_of_that_machine(tool, quick):
    today = quick("zen2", "--smp", 4, "--noise", 1, "--fault", "ibs-valid-lost-in-cc6")
    shown = json.loads(tool("diff", "--json", RELEASED, today.log).stdout)
    assert [row for row in shown["differences"] if row["topic"] == "measurement"] == []


def test_the_1600x_agrees_with_zen1_until_its_counters_change(tool, quick, shared):
    dmesg = (shared / "linux-logs/ryzen-1600x-linux-4.19.txt").read_text()
    fewer = dmesg.replace("generic registers:      6", "generic registers:      4")
    same, changed = (tool("show", quick("zen1").log, "--linux", "l.txt", l_txt=text)
                     for text in (dmesg, fewer))
    assert same.returncode == 0 and "iommu banks 2 2 agree" in flat(same.stdout)
    assert changed.returncode == 1 and "differ on core counters" in flat(changed.stdout)
