"""`replay` and `explore` on the emulated PMU."""
from pathlib import Path

import pytest

from pmuprobe.log.parser import load
from pmuprobe.paths import ROOT
from pmuprobe.sequences import results

STEPS = ROOT / "selftest/data/steps"
LATE, AT_MINUS_ONE = STEPS / "late-overflow.steps", STEPS / "start-at-minus-one.steps"
SAMPLER = "lvtpc nmi\nwrmsr 0x38f 1\nwrmsr 0xc1 -500\nwrmsr 0x186 0x5100c0\n"


def flat(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def replay(tool):
    return lambda text, *options: tool("replay", "a.steps", "-o", "a.log", *options, a_steps=text)


def readings():
    return [row.record.number("read") for row in results.replayed(load("a.log"))
            if row.record.number("read") is not None]


def test_each_step_is_shown_with_what_it_read_and_had_to(tool):
    done = tool("replay", LATE, "-o", "a.log")
    assert done.returncode == 0
    for shown in (flat(done), flat(tool("show", "a.log"))):
        assert "PASS (emulated): the steps did what the architecture requires" in shown
        assert "6 run 6000 ring3 1 PMI after 3,000 1 PMI 7 rdmsr 0x38e 0x1 0x1" in shown


@pytest.mark.parametrize("steps, fault", [(LATE, "kvm-write-moves-overflow"),
                                          (AT_MINUS_ONE, "kvm-first-pmi-lost")])
def test_a_known_bug_fails_a_replay_and_is_named(tool, steps, fault):
    done = tool("replay", steps, "--fault", fault)
    assert done.returncode == 1 and f"Fault: {fault}" in done.stdout
    assert "wrapped and no PMI came" in flat(done)


@pytest.mark.parametrize("steps, fault", [(LATE, "kvm-first-pmi-lost"),
                                          (AT_MINUS_ONE, "kvm-write-moves-overflow")])
def test_a_known_bug_is_not_blamed_for_another_with_its_symptom(tool, steps, fault):
    """The first fault makes the machine a guest of KVM."""
    done = tool("replay", steps, "--fault", fault, "--fault", "pmi-dropped")
    assert done.returncode == 1 and "Fault:" not in done.stdout
    assert "It strikes now and then" in flat(done)


def test_every_instruction_is_known_in_ring_0_too(replay):
    text = "wrmsr 0x38f 1\nwrmsr 0x186 0x4200c0\nrdpmc 0\nrun 1000 ring0\ncpuid\nrdpmc 0"
    assert replay(text).returncode == 0
    first, second = readings()
    assert second - first == 1000 + 2 + 3 * 10
    least, most = results.replayed(load("a.log"))[-1].bounds
    assert most - least <= 2


def test_a_freeze_keeps_what_the_other_counters_had_counted(replay):
    text = ("wrmsr debugctl 0x1000\nwrmsr 0x187 0x4100c0\nwrmsr 0xc1 -500\nwrmsr 0x186 0x5100c0\n"
            "lvtpc nmi\nwrmsr 0x38f 3\nrun 2000 ring3\nrdmsr 0xc1\nrdmsr 0xc2")
    assert replay(text).returncode == 0 and readings() == [0, 500]


@pytest.mark.parametrize("text, cpu, fault, seen", [
    ("cpu 1\nwrmsr 0xc4 77\ninit\nrdmsr 0xc4", "skylake", "init-clears-counts",
     "counter 3 holds less"),
    ("cpu 1\nwrmsr 0xc4 77\ncpu 0\nrdmsr 0xc4", "skylake", "counters-shared-between-cpus",
     "counter 3 holds more"),
    ("wrmsr 0x38f 1\nwrmsr 0x186 0x42003c\nhalt\nrdpmc 0", "skylake", "cycles-count-in-sleep",
     "counter 0 holds more"),
    (SAMPLER + "wrmsr 0x38f 3\nwrmsr 0xc2 -2000\nwrmsr 0x187 0x5200c0\nhandler 4000\n"
     "run 600 ring3", "skylake", "overflow-in-handler-lost", "counter 1 wrapped and no PMI"),
    (SAMPLER + "run 600 ring3\nlvtpc read", "skylake", "xen-lvtpc-mask-hidden", "wrong mask bit"),
    ("pce off\nrdpmc 0 ring3", "zen2", "rdpmc-ignores-pce", "must raise #GP"),
    ("lbr on\nrun 100 ring3\nrun 100 ring0\nlbr read", "zen5", "lbr-drops-branches", "LBR holds"),
    ("wrmsr 0x38d 2\nwrmsr 0x309 -300\nwrmsr 0x3f1 0x100000000\nwrmsr 0x38f 0x100000000\n"
     "run 1000 ring3\npebs read", "icelake", "pebs-not-recorded", "PEBS wrote")],
    ids=lambda value: value if "-" in value and "\n" not in value else "")
def test_each_kind_of_step_can_fail(replay, text, cpu, fault, seen):
    assert replay(text, "--cpu", cpu).returncode == 0
    done = replay(text, "--cpu", cpu, "--fault", fault)
    assert done.returncode == 1 and seen in flat(done)


def test_skid_is_allowed_only_with_slack(replay):
    late = ("wrmsr PERF_CTR0 -500\nwrmsr PERF_CTL0 0x5100c0\nlvtpc nmi\nrun 1000 ring3", "--fault",
            "amd-late-pmi")
    assert (replay(*late).returncode, replay(*late, "--slack", "300").returncode) == (1, 0)


@pytest.mark.parametrize("text, options, reason", [
    ("cpuid\n\nrdmsr 0x186", ("--cpu", "zen2"), "a.steps, line 3: that is no register of this"),
    ("cpu 1", ("--smp", "1"), "line 1: this machine has one CPU"), ("init", (), "is for CPU 1"),
    ("cpuid", ("--cpu", "haswell", "--fault", "named-model-hides-pmu"), "no verdict")])
def test_steps_that_cannot_run_have_no_verdict(replay, text, options, reason):
    done = replay(text, *options)
    assert done.returncode == 2 and reason in flat(done)


@pytest.mark.parametrize("options", [("--cpu", "lunarlake"), ("--cpu", "zen4"),
                                     ("--cpu", "haswell", "--noise", 1),
                                     ("--cpu", "zen1", "--noise", 1)], ids=str)
def test_a_healthy_machine_agrees_with_the_model(tool, options):
    assert tool("explore", "--count", 300, "--log", "a.log", *options).returncode == 0
    totals = results.totals(load("a.log"), "explore")
    assert totals["pmis_due"] > 30 and totals["readings"] > 300
    assert all(case.known for case in results.cases(load("a.log")))


def test_a_disagreement_is_shrunk_to_a_file_that_replays(tool):
    machine = ("--cpu", "skylake", "--fault", "write-adds-to-count")
    arguments = ("explore", "--count", 60, "--seed", 7, "-o", "found", *machine)
    assert tool(*arguments).returncode == 1
    files = {path: path.read_text() for path in Path("found").iterdir()}
    first = min(files)
    assert len([line for line in files[first].splitlines() if line[0] != "#"]) <= 6
    assert [tool("replay", first, *machine[:end]).returncode for end in (4, 2)] == [1, 0]

    first.write_text("# my notes\n")
    tool(*arguments)
    again = {path: path.read_text() for path in Path("found").iterdir()}
    beside = first.with_stem(f"{first.stem}-2")
    assert again == {**files, first: "# my notes\n", beside: files[first]}


def test_a_fault_that_strikes_now_and_then_has_its_rate(tool):
    done = tool("explore", "--count", 100, "--fault", "pmi-dropped")
    assert done.returncode == 1 and "It strikes now and then: in 5 of 100 runs" in flat(done)


def test_a_known_bug_is_listed_and_hides_no_other(tool):
    known = ("explore", "--count", 200, "--cpu", "skylake", "--fault", "kvm-write-moves-overflow")
    done = tool(*known, "-o", "found")
    assert done.returncode == 0 and "apart from kvm-write-moves-overflow" in flat(done)
    assert [path.name for path in Path("found").iterdir()] == ["kvm-write-moves-overflow.steps"]
    strict = tool(*known, "--strict")
    assert strict.returncode == 1 and "Fault: kvm-write-moves-overflow" in strict.stdout
    beside = tool(*known, "--fault", "write-adds-to-count")
    assert beside.returncode == 1 and "Fault:" not in beside.stdout


def test_uncounted_traps_are_known_with_the_slack_of_silicon_too(tool):
    done = tool("explore", "--count", 300, "--smp", 1, "--slack", 5000,
                "--fault", "emulated-instructions-not-counted")
    assert done.returncode == 0 and "apart from emulated-instructions-not-counted" in flat(done)


def test_a_test_for_kvm_unit_tests_has_the_steps_and_what_they_require(tool):
    done = tool("replay", LATE, "--write", "pmu_late.c")
    assert done.returncode == 0 and "wraps near" not in done.stderr
    source = Path("pmu_late.c").read_text()
    for part in ("x86/pmu_late.c", "wrmsr_safe(0xc1, 0xfffffffff448ull); /* IA32_PMC0 */",
                 "in_ring3(run, 6000, &faulted[6]);", "pmis >= 1 && pmis <= 1", "== 0x1ull"):
        assert part in source


def test_a_test_for_kvm_unit_tests_that_may_miss_its_wrap_is_called_so(tool):
    Path("tight.steps").write_text("wrmsr IA32_PMC0 -3000\nwrmsr IA32_FIXED_CTR0 -1\n"
                                   "wrmsr IA32_PMC1 -9000\nwrmsr IA32_PMC2 0\nrun 2990 ring3\n")
    done = tool("replay", "tight.steps", "--write", "tight.c")
    assert done.returncode == 0
    assert [f"line {line}:" in done.stderr for line in (1, 2, 3, 4)] == [True, True, False, False]


def test_the_options_for_a_stick_ask_the_same(tool):
    assert tool("replay", LATE, "--write", "a.cfg", "--slack", 0).returncode == 0
    options = [word for line in Path("a.cfg").read_text().split() for word in ("--set", line)]
    assert tool("run", "--cpu", "skylake", "-o", "a.log", *options).returncode == 0
    assert readings() == [1]
