"""`pmuprobe measure` on real boots of the emulated PMU."""
import json
import subprocess

import pytest

from made_logs import flat
from pmuprobe import images
from pmuprobe.paths import artifact

BOTH = ("-e", "instructions:u,branches:u")
# Each with its instructions and branches, counted by reading it.
SNIPPETS = {
    "jump": ("nop; jmp 1f; ud2; 1: nop", 3, 1),
    "nested loops": ("mov $7, %edx; 1: mov $11, %ecx; 2: dec %ecx; jnz 2b; dec %edx; jnz 1b",
                     1 + 7 * (1 + 22 + 2), 7 * (11 + 1)),
    "calls": ("mov $50, %ebx; 1: call f; dec %ebx; jnz 1b; jmp 2f; f: push %rax; pop %rax; ret; 2:",
              2 + 50 * 6, 1 + 50 * 3),
    "recursion": ("mov $5, %edi; call f; ret; f: dec %edi; jz 1f; call f; 1: ret",
                  3 + 5 * 3 + 4, 2 + 5 * 2 + 4),
    "like a timed wait": ("mov $50, %ebx; 1: pause; rdtsc; dec %ebx; jnz 1b", 1 + 50 * 4, 50),
    "jump table": ("lea t(%rip), %rax; jmp *8(%rax); a: ud2; b: incq n(%rip)\n"
                   ".section .rodata; t: .quad a, b; .lcomm n, 8", 3, 1),
}
CLOBBER = "; ".join(f"mov $-1, %{name}" for name in (
    "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15").split()) + "; std; stc"


@pytest.fixture
def measure(pmuprobe):
    def run(*arguments, status=0):
        done = pmuprobe("measure", "--platform", "emulated", "--json", *arguments)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)
    return run


def least(answer):
    return [count["least"] for count in answer["counts"]]


def test_a_raw_code_that_needs_a_second_register_is_refused(pmuprobe):
    done = pmuprobe("measure", "--platform", "emulated", "--cpu", "skylake", "--asm", "nop",
                    "-e", "r01b7")
    assert done.returncode == 1 and "r01b7 needs a second register" in done.stdout + done.stderr


def test_one_event_a_line(pmuprobe):
    done = pmuprobe("measure", "--cpu", "zen2", *BOTH, "cycles", "--asm", "nop; jmp 1f; 1: nop")
    assert done.stdout.startswith("One pass") and done.stdout.count("(modelled)") == 1
    rows = [line.split()[:3] for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "EMULATED" in done.stdout
    assert ["instructions:u", "3", "none"] in rows and ["branches:u", "1", "none"] in rows


@pytest.mark.parametrize("cpu", ["zen2", "zen4", "skylake"])
@pytest.mark.parametrize("name", SNIPPETS)
def test_exact_counts(measure, cpu, name):
    source, instructions, branches = SNIPPETS[name]
    counts = measure("--cpu", cpu, *BOTH, "--asm", source, "--repeats", 3)["counts"]
    assert [(count["least"], count["most"]) for count in counts] == [
        (instructions, instructions), (branches, branches)]


@pytest.mark.parametrize("source, arguments, expected", [
    ("", [], [0, 0]),
    (CLOBBER, [], [18, 0]),
    (CLOBBER + "; mov %cr3, %rax", ["--ring", 0], [19, 0]),
    ("1: inc %eax; cmp $10, %eax; jne 1b", [], [30, 10]),
    ("lea scratch+0x2fff00(%rip), %rdi; mov $256, %ecx; rep stosb", ["--scratch", "3M"], [3, 0]),
    ("xorb $1, scratch(%rip); jz 1f; nop; 1:", [], [2.5, 1]),
    ("mov $50, %ecx; 1: pause; loop 1b", ["--smp", 3], [101, 50]),
    ("movl $50, scratch(%rip); 1: pause; decl scratch(%rip); jnz 1b", [], [151, 50]),
    ("mov ecx, 5; again: dec ecx; jnz again", ["--intel"], [11, 5]),
    ("mov $1000000, %ecx; 1: dec %ecx; jnz 1b", ["--noise", 1], [2000001, 1000000]),
], ids=["empty", "clobbers", "ring 0", "zeroed", "scratch", "varying", "pause on 3 CPUs",
        "laps in memory", "intel", "long"])
def test_what_a_snippet_may_do(measure, source, arguments, expected):
    answer = measure("--cpu", "skylake", "-e", "instructions,branches", "--asm", source, *arguments)
    assert least(answer) == pytest.approx(expected, rel=1e-4 if "--noise" in arguments else 0)


def test_more_events_than_counters_by_every_kind_of_name(measure):
    expected = {
        "instructions": (2001, "general0"), "instructions:k": (0, "general0"),
        "Branch-Instructions:ku": (1000, "general0"), "rc0:u@general3": (2001, "general3"),
        "r5100c0": (2001, "general0"), "r5200c0": (0, "general0"), "r0100": (2001, "fixed0"),
        "ref-cycles": (2001, "fixed2"), "INST_RETIRED.ANY": (2001, "fixed0"),
        "br_inst_retired:conditional:u": (1000, "general0"), "inst_retired:k": (0, "general0")}
    answer = measure("--cpu", "skylake", "-e", *expected, "--repeats", 1)
    assert {count["event"]: (count["least"], count["counter"])
            for count in answer["counts"]} == expected


def test_the_table_is_the_targets_and_the_kernels_own_dummy_events_are_no_error(measure):
    assert least(measure("--cpu", "zen4", "-e", "retired_taken_branch_instructions")) == [999]
    assert least(measure("--cpu", "westmere", "-e", "instruction_retired,branches")) == [2001, 1000]


def test_each_core_type_answers(measure):
    counts = measure("--cpu", "alderlake", "--smp", 4, "-e", "instructions")["counts"]
    assert [count["least"] for count in counts] == [2001, 2001]
    assert len({count["cpu"] for count in counts}) == 2


@pytest.mark.parametrize("cpu, event, count, state", [
    ("alderlake", "r5111c4", 1000, "unmodelled"), ("lunarlake", "rc0@general9", 2001, "misplaced")])
def test_a_hybrid_answers_for_the_cores_that_have_the_event(measure, tmp_path, cpu, event, count,
                                                            state):
    answer = measure("--cpu", cpu, "--smp", 4, "-e", event, "-o", tmp_path / "log")
    assert [(row["state"], row["least"]) for row in answer["counts"]] == \
        [("counted", count), (state, None)]
    assert bool((tmp_path / "log").read_text()) == (state != "unmodelled")


@pytest.mark.parametrize("cpu, event", [("zen2", "r1234:u"), ("zen2", "rc1"),
                                        ("skylake", "r10800c0"),
                                        ("skylake", "uops_issued.any")])
def test_an_unmodelled_event_has_no_number_anywhere(pmuprobe, tmp_path, cpu, event):
    done = pmuprobe("measure", "--cpu", cpu, "-e", "instructions", event, "-o", tmp_path / "log")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"does not model {event}," in done.stderr
    assert (tmp_path / "log").read_text() == ""


def test_a_simulated_event_is_called_so(pmuprobe):
    done = pmuprobe("measure", "--cpu", "zen2", "-e", "instructions", "branch-misses")
    assert done.returncode == 0
    assert "addresses and branches: branch-misses." in " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("cpu", ["zen2", "skylake"])
def test_pmis_land_all_over_a_short_snippet(measure, cpu):
    count = measure("--cpu", cpu, "-e", "instructions", "-c", 1000,
                    "--asm", "nop; jmp 1f; ud2; 1: inc %eax; nop; nop")["counts"][0]
    ledger = count["ledger"]
    assert ledger["expected"] == ledger["delivered"] >= 100 and ledger["witness"]
    assert [(place["offset"], place["instruction"]) for place in count["places"]] == [
        (0, "nop"), (1, "jmp 0x5"), (5, "inc %eax"), (7, "nop"), (8, "nop"),
        (9, "(end of the snippet)")]
    pmis = [place["pmis"] for place in count["places"]]
    assert max(pmis) - min(pmis) <= 1 and sum(pmis) + ledger["outside"] == ledger["delivered"]


def test_sampled_branches_land_at_the_target(measure):
    count = measure("--cpu", "zen4", "-e", "branches", "-c", 997, "--periods", 100)["counts"][0]
    hottest = max(count["places"], key=lambda place: place["pmis"])
    assert hottest["instruction"] == "dec %ecx" and 98 <= hottest["pmis"] <= 100


def test_one_pass_may_hold_thousands_of_periods(measure):
    ledger = measure("--cpu", "zen2", "-e", "instructions", "-c", 1000, "--repeats", 1, "--asm",
                     "mov $1000000, %ecx; 1: dec %ecx; jnz 1b")["counts"][0]["ledger"]
    assert (ledger["passes"], ledger["expected"], ledger["delivered"]) == (1, 2000, 2000)


def test_the_ledger_shows_lost_pmis(measure):
    answer = measure("--cpu", "zen2", "--fault", "pmi-dropped", "-e", "instructions", "-c", 1000,
                     status=1)
    ledger = answer["counts"][0]["ledger"]
    assert ledger["lost"] and ledger["expected"] == ledger["delivered"] + ledger["lost"]
    assert answer["verdict"] == "fail" and f"{ledger['lost']} lost" in answer["reason"]


def test_a_snippet_that_the_emulator_must_step_through_is_still_sampled(measure):
    ledger = measure("-e", "branches", "-c", 100000, "--asm", "nop; ret")["counts"][0]["ledger"]
    assert ledger["expected"] == ledger["delivered"] >= 1


def test_diff_compares_exact_counts_only(pmuprobe, measure, tmp_path):
    def log(name, events, source, *more):
        measure("--cpu", "skylake", "-e", events, "--asm", source, "-o", tmp_path / name, *more)
        return tmp_path / name

    loop = "mov $1000, %ecx; 1: dec %ecx; jnz 1b"
    first = log("first", "instructions,cycles", loop, "-c", 20000, "--noise", 1)
    again = log("again", "cycles,instructions", loop, "-c", 20000, "--noise", 2)
    assert pmuprobe("diff", first, again).returncode == 0
    done = pmuprobe("diff", first, log("longer", "instructions", f"nop; {loop}"))
    assert done.returncode == 1
    assert "count (event=instructions) 2001 2002" in flat(done.stdout)


@pytest.mark.parametrize("source, words", [
    ("nop; ud2", ["faults", "#UD", "offset 0x1: ud2"]),
    ("vaddps %zmm0, %zmm1, %zmm2", ["#UD", "such as AVX-512"]),
    ("rdmsr", ["#GP", "--ring 0"]),
    ("1: call 1b", ["#PF", "stack of 64 KiB overflowed"]),
    ("movb $1, scratch+0x100000(%rip)", ["scratch+0x100000 is beyond"]),
    ("incl scratch(%rip); cmpl $500, scratch(%rip); jb 1f; ud2; 1:", ["#UD"]),
    ("nop; 1: jmp 1b", ["did not end in time", "--limit", "offset 0x1: jmp 0x1"]),
    ("int $0x80", ["no system calls"]),
])
def test_a_snippet_that_goes_wrong(pmuprobe, source, words):
    done = pmuprobe("measure", "--cpu", "zen2", *BOTH, "--asm", source)
    text = flat(done.stdout)
    assert done.returncode == 1 and "instructions:u" not in text
    assert all(word in text for word in words), text


@pytest.mark.parametrize("arguments, reason", [
    (["-e", "instructions@general7"], "no such counter"),
    (["-e", "r1000000000c0"], "raises #GP"),
    (["-e", "instructions:k", "-c", 1000], "no PMI is due"),
    (["-e", "instructions", "-c", 128, "--asm", "mov $9000000, %ecx; 1: loop 1b", "--repeats", 1],
     "use a period of"),
])
def test_what_this_cpu_cannot_answer(measure, arguments, reason):
    assert reason in measure("--cpu", "skylake", *arguments, status=1)["reason"]


def test_a_written_question_is_answered_on_any_cpu(pmuprobe, boot, tmp_path):
    config = tmp_path / "pmuprobe.cfg"
    assert pmuprobe("measure", *BOTH, "-c", 5000, "--asm", "nop; jmp 1f; 1: nop",
                    "--write", config).returncode == 0
    settings = [word for option in config.read_text().split() for word in ("--set", option)]
    for cpu in ("opteron23xx", "haswell"):
        done = boot("--cpu", cpu, *settings)
        assert list(done.run.results) == ["core_works", "measure"]
        shown = flat(pmuprobe("show", done.log).stdout)
        for words in ("nop; jmp 1f; 1: nop", "instructions:u 3 none", "branches:u 1 none",
                      "lost=0", "0x1 jmp 0x3"):
            assert words in shown


def test_names_from_another_cpus_table_are_called_out(boot):
    done = boot("--cpu", "zen2", "--set", "measure.events=rc0", "--set", "measure.table=skl")
    assert "table skl, which is not that of this CPU" in flat(done.output)


def test_the_largest_question_boots_from_a_stick(pmuprobe, tmp_path):
    """Plain QEMU has no PMU, so the log shows only that the question arrived whole."""
    stick = tmp_path / "stick.img"
    source = ".fill 16384, 1, 0x90; .data; .fill 8192, 1, 1"
    assert pmuprobe("measure", *BOTH, "--asm", source, "--set", "end=poweroff",
                    "--write", stick).returncode == 0
    assert stick.stat().st_size == artifact("pmuprobe-usb.img").stat().st_size
    assert b"measure.events=instructions:u,branches:u\n" in images.read_file(stick, images.CONFIG)
    log = subprocess.run(
        ["qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
         "-drive", f"file={stick},format=raw"], capture_output=True, timeout=120).stdout
    assert b" bytes=16384 " in log and b"ok 2 measure # SKIP" in log


@pytest.mark.parametrize("option, message", [
    ("measure.event=cycles", "measure.event: unknown"), ("measure.code=90", "needs measure.events"),
    ("measure.events=cycle", "measure.events=cycle: expected")])
def test_bad_boot_options(boot, option, message):
    done = boot("--cpu", "zen2", "--set", option)
    assert done.status == 2 and message in done.output
