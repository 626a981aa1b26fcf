"""pmuprobe-linux: on this machine as it is, and in a real Linux on the emulated PMU."""
import getpass
import json
import os
import pty
import re
import resource
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from conftest import ROOT, run_pmuprobe
from healthy import QUICK, SWEEPING, false_alarms
from made_logs import flat, read
from pmuprobe import catalog
from pmuprobe.cpu.builtin import cpu_names
from pmuprobe.knowledge import tools
from pmuprobe.log.parser import load
from pmuprobe.paths import artifact

SCRIPTS = ROOT / "selftest/data/linux"
NOBODY = 65534
HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("cpu*"))


def here(*arguments, **options):
    return subprocess.run([artifact("pmuprobe-linux"), *arguments], capture_output=True, text=True,
                          timeout=120, **options)


def helper(name):
    subprocess.run(["make", "-s", f"build/linux-tests/{name}"], cwd=ROOT, check=True)
    return artifact(f"linux-tests/{name}")


def in_linux(folder, machine, script, helper_name):
    done = run_pmuprobe("exec", *machine, "--allow-unmodelled", "--fetch", folder, "--",
                        SCRIPTS / script, artifact("pmuprobe-linux"), helper(helper_name), folder)
    assert done.returncode == 0, done.stderr
    return folder


def answers_in(verdict):
    """The tools' answers on standard error."""
    rows = re.sub(r"\n {20,}", " ", verdict)
    return {tool: tools.Answer(*re.search(rf"^  {title} +(\w+) +(.*)", rows, re.M).groups())
            for tool, title in tools.titles().items()}


def test_it_is_one_small_static_file():
    program = artifact("pmuprobe-linux").read_bytes()
    assert len(program) < 2_000_000 and b"ld-linux-x86-64" not in program[:4096]


def test_its_log_is_whole_and_names_nobody():
    done = here("effort=quick", "host.rack=a%201")
    run = read(done.stdout)
    assert (run.damage, run.status, run.platform) == (None, done.returncode, "linux")
    assert run.first("linux").text("kernel") == os.uname().release
    assert run.first("cpu").cpus[0] == min(os.sched_getaffinity(0))
    assert run.first("host").text("rack") == "a 1"
    assert answers_in(done.stderr) == tools.answers(run)
    assert max(map(len, done.stderr.splitlines())) <= 80
    values = {text for record in run.records for text in record.fields.values()}
    assert not values & {socket.gethostname(), getpass.getuser()}


def test_it_keeps_to_the_cpus_that_it_may_use():
    last = max(os.sched_getaffinity(0))
    done = here("only=core_works", preexec_fn=lambda: os.sched_setaffinity(0, {last}))
    run = read(done.stdout)
    assert ("Not tested: " in done.stderr) == ("cpus_found" in run.meta.fields)
    assert (run.meta["cpus"], run.unit("core").cpus) == (1, (last,))


@pytest.mark.skipif(HAS_PMU, reason="this machine has a PMU")
def test_with_no_pmu_every_way_of_asking_says_so(pmuprobe):
    done = here()
    assert done.returncode == 1 and done.stderr.startswith("FAIL: this machine has no PMU")
    (cause,) = read(done.stdout).select("finding", "core_works")
    assert cause.text("id") in done.stderr
    done = pmuprobe("run", "-q", "--platform", "linux")
    assert (done.returncode, done.stderr) == (1, "") and cause.text("id") in done.stdout
    done = pmuprobe("run", "-q", "--only", "core_works")
    assert "PASS (emulated)" in done.stdout and "itself has no PMU" in flat(done.stdout)


@pytest.mark.parametrize("argument, words", [
    ("efort=quick", "bad option efort"), ("only=pmi_masked", "no check matches"),
    ("disturb=pause", "bootable kernel only"),
    ("serial=com2", "bootable kernel only"), ("--quick", "bad option --quick"),
    ("pmu.log", "is no option"), ("quiet", "is no option"), ("perf.rate=1", "is no option"),
    ("#", "is no option"), ("provoke=yes", "none or nmis"),
    ("only=provoke_nmis", "only with provoke=nmis"),
    ("perod=5000", "KEY one of period only skip")])
def test_a_bad_argument_gives_no_verdict(argument, words):
    done = here(argument)
    assert done.returncode == 2 and words in done.stderr and words in read(done.stdout).damage


@pytest.mark.skipif(HAS_PMU, reason="this machine may have IBS")
def test_provoking_nmis_needs_ibs():
    done = here("provoke=nmis")
    assert done.returncode == 2 and "provoke=nmis was not tried: it needs AMD's IBS" in done.stderr


def on_a_terminal(folder, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        done = subprocess.run([artifact("pmuprobe-linux"), *arguments], stdout=terminal,
                              stderr=terminal, cwd=folder, timeout=120)
        os.write(theirs, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += screen.read(4096)
    return done.returncode, shown.decode()


def test_on_a_terminal_the_log_goes_to_a_new_file(tmp_path):
    (tmp_path / "pmuprobe-1.log").write_text("mine")
    (tmp_path / "pmuprobe-2.log").symlink_to("nowhere")
    status, shown = on_a_terminal(tmp_path, "only=core_works")
    assert "Your tools" in shown and "in pmuprobe-3.log" in shown and "TAP version" not in shown
    run = load(str(tmp_path / "pmuprobe-3.log"))
    assert (run.damage, run.status) == (None, status)
    status, shown = on_a_terminal(tmp_path, "pmu.log")
    assert status == 2 and "add >FILE" in shown and "TAP version" not in shown
    assert (tmp_path / "pmuprobe-1.log").read_text() == "mine" and len(os.listdir(tmp_path)) == 3
    status, shown = on_a_terminal("/proc", "only=core_works")
    assert status == 2 and "cannot create pmuprobe-1.log" in shown


def limited(kind, most, *arguments):
    """Root has no limit on threads, so another user runs a copy."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        return subprocess.run([shutil.copy(artifact("pmuprobe-linux"), folder), *arguments],
                              capture_output=True, text=True, timeout=120,
                              user=NOBODY if os.getuid() == 0 else None,
                              preexec_fn=lambda: resource.setrlimit(kind, (most, most)))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU needs no thread")
def test_a_lack_of_threads_gives_no_verdict():
    done = limited(resource.RLIMIT_NPROC, 1, "only=core_works")
    assert done.returncode == 2 and "`ulimit -u` (now 1)" in done.stderr


def test_a_lack_of_memory_is_no_fault_of_the_ring_buffer():
    named = 0
    for kib in range(2500, 5000, 125):
        done = limited(resource.RLIMIT_AS, kib * 1024, "only=perf_ring_buffer", "smp=2")
        assert "ring-buffer-refused" not in done.stdout and "ulimit -u" not in done.stderr
        named += done.returncode == 2 and f"`ulimit -v` (now {kib})" in done.stderr
    assert named


def test_a_log_that_cannot_be_written_gives_no_verdict():
    with open("/dev/full", "w") as full:
        done = subprocess.run([artifact("pmuprobe-linux")], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"cannot write the log" in done.stderr


@pytest.mark.parametrize("arguments, words", [
    (("--cpu", "zen2"), "--cpu cannot go"), (("--fault", "pmi-dropped"), "--fault needs"),
    (("--firmware", "uefi"), "uefi cannot go"), (("--kernel", "k"), "--kernel needs"),
    (("--smp", "1024"), "may use"), (("--only", "pmi_masked"), "list linux-checks"),
    (("--set", "apic=xapic"), "bootable kernel only"), (("--", "-S"), "cannot go")])
def test_run_refuses_what_this_machine_cannot_honour(tool, arguments, words):
    done = tool("run", "--platform", "linux", *arguments)
    assert done.returncode == 2 and words in flat(done.stderr)


@pytest.mark.parametrize("cpu", cpu_names() if SWEEPING else ["alderlake"])
def test_healthy_machine_passes_and_is_the_same_without_linux(boot, tool, cpu):
    machine = ("--cpu", cpu, "--smp", 3 if cpu == "alderlake" else 2, "--noise", 1, *QUICK)
    done = boot("--platform", "emulated-linux", *machine)
    assert done.status == 0 and false_alarms(done.run) == [], done.output
    assert done.run.platform == "emulated-linux" and "PASS (emulated)" in done.output
    assert done.run.counts["pass"] >= 25
    assert {row.cpus for row in done.run.select("unit", name="core", state="working")} == {
        row.cpus for row in done.run.select("cpu")}
    compared = json.loads(tool("diff", "--json", boot(*machine).log, done.log).stdout)
    assert (compared["layer"]["name"], compared["differences"]) == ("none", [])


@pytest.mark.parametrize("fault, check, term", [
    ("pmi-dropped", "pmi_every_n", "lost PMIs"),
    ("vpmu-drops-events", "count_instructions", "instructions")])
def test_a_fault_beneath_linux_fails(boot, fault, check, term):
    done = boot("--platform", "emulated-linux", "--cpu", "zen4", "--fault", fault, "--only", check,
                *QUICK)
    assert done.status == 1 and done.run.select("failed", check, what=term), done.output


# Silicon is fast enough to be throttled at the default rate. Where the ring is one page, the
# throttle's record is lost too.
@pytest.mark.parametrize("cpu", ["zen5", "icelake"] if SWEEPING else ["zen5"])
def test_throttling_is_no_fault(tmp_path, cpu):
    folder = in_linux(tmp_path / "out", ("--cpu", cpu), "throttled.sh", "obstruct")
    for name in ("roomy", "cramped"):
        run = load(str(folder / f"{name}.log"))
        assert (name, run.status, run.counts["fail"]) == (name, 0, 0)
        assert run.results["ibs_op_sampling" if cpu == "zen5" else "pebs_every_n"].verdict == "pass"


# What must be named, the status, and the command that cures it.
OBSTACLES = {
    "nothing": (set(), 0, "nothing is wrong"),
    "user": ({"perf-user-ring-only", "watchdog-holds-counter"}, 0, "kernel.nmi_watchdog=0"),
    "paranoid": ({"perf-event-paranoid"}, 1, "sysctl kernel.perf_event_paranoid=1"),
    "container": ({"seccomp-blocks-perf"}, 1, "seccomp=unconfined"),
    "service": ({"seccomp-blocks-perf"}, 1, "SystemCallFilter"),
    "linux-4.19.21": ({"ring-buffer-refused"}, 1, "perf record -m 64"),
    "two-pinned": ({"counters-held-by-others"}, 0, "perf_event*"),
    "all-pinned": ({"counters-held-by-others"}, 1, "perf_event*"),
    "multiplexing": ({"counters-held-by-others"}, 0, "perf_event*"),
    "low-rate": ({"sample-rate-collapsed"}, 0, "perf_event_max_sample_rate=100000"),
    "no-rate": ({"sample-rate-collapsed"}, 1, "perf_event_max_sample_rate=100000"),
    "little-memory": ({"locked-memory-limit"}, 0, "perf_event_mlock_kb="),
    "no-memory": ({"locked-memory-limit"}, 1, "perf_event_mlock_kb="),
}


def test_each_obstacle_is_named_with_its_cure(tool, tmp_path):
    folder = in_linux(tmp_path / "out", ("--cpu", "zen4"), "obstacles.sh", "obstruct")
    for name, (findings, status, cure) in OBSTACLES.items():
        run, verdict = load(str(folder / f"{name}.log")), (folder / f"{name}.txt").read_text()
        assert (name, run.finding_ids, run.status) == (name, findings, status)
        assert int((folder / f"{name}.status").read_text()) == status
        assert cure in flat(verdict) and cure in flat(tool("show", folder / f"{name}.log").stdout)
        assert answers_in(verdict) == tools.answers(run)
    assert load(str(folder / "user.log")).counts["pass"] >= 25
    assert (folder / "settings.before").read_text() == (folder / "settings.after").read_text()
    for name, term in (("low-rate", "in_throttle"), ("little-memory", "unrecorded")):
        assert load(str(folder / f"{name}.log")).first("data", "pmi_every_n")[term] > 0
    assert load(str(folder / "no-signals.log")).results["pmi_signal"].verdict == "fail"
    # Six counters, the event that stays open and the three standard streams take ten files.
    for files in range(3, 12):
        run = load(str(folder / f"files-{files}.log"))
        assert (files, run.status, run.finding_ids) == (files, 0 if files >= 10 else 2, set())
        assert files >= 10 or f"`ulimit -n` (now {files})" in run.damage


# With all but the last counter held, each check meets the faults of that one.
BREAKS = [
    (("ring-filter-ignored",), {"count_system_calls"}),
    (("instructions-overcount", "no-pmi-from-cycles"), {"count_across_switches", "pmi_frequency"}),
    (("counter-too-narrow",), {"perf_multiplexing"}),
    (("rdpmc-truncated",), {"perf_rdpmc"})]


def test_every_requirement_of_its_own_is_shown_to_fail():
    own = {check.name for check in catalog.checks(of_linux=True) if check.kind == "requirement"}
    own -= {check.name for check in catalog.checks()}
    assert own == {"perf_ring_buffer", "pmi_signal", "provoke_nmis"}.union(
        *(checks for _, checks in BREAKS))


@pytest.mark.slow
@pytest.mark.parametrize("faults, checks", BREAKS)
def test_requirement_can_fail(faults, checks):
    done = run_pmuprobe(
        "exec", "--cpu", "zen4", *(f"--fault={fault}" for fault in faults),
        "--append", "sysctl.kernel.perf_event_paranoid=1", "--", helper("obstruct"), "four-pinned",
        artifact("pmuprobe-linux"), f"only={','.join(sorted(checks))}")
    assert {check: read(done.stdout).results[check].verdict for check in checks} == dict.fromkeys(
        checks, "fail")


def what_really_works(folder):
    """Each tool is held to the work of known_work.c: 10,010,000 instructions."""
    said = {tool: (folder / tool).read_text() for tool in tools.titles()}

    def figure(tool, pattern):
        match = re.search(pattern, said[tool], re.M)
        return int(match[1]) if match and said[tool].endswith("status 0\n") else 0

    samples = r"\(([0-9]+) samples\)"
    return {"perf-stat": 10_010_000 <= figure("perf-stat", "^([0-9]+),") <= 10_060_000,
            "perf-record": figure("perf-record", samples) == 100,
            "precise": figure("precise", samples) > 0,
            "branch-stack": figure("branch-stack", samples) > 0,
            "nmi-watchdog": figure("nmi-watchdog", "^([01])$") == 1,
            "rr": said["rr"].endswith("status 0\n") and "not work reliably" not in said["rr"]}


TRIALS = [("zen2", None), ("zen2", "zen-speclockmap-overcount"), ("skylake", None),
          ("skylake", "named-model-hides-pmu"), ("zen2", "counters-read-zero"),
          ("skylake", "pmi-dropped"), ("skylake", "vpmu-drops-events"),
          ("skylake", "xen-pmi-overcount"), ("skylake", "guest-lacks-branch-event"),
          ("zen2", "ibs-lvt-offset-bad"), ("opteron23xx", None)]


@pytest.mark.parametrize("cpu, fault", TRIALS if SWEEPING else TRIALS[:1])
def test_the_real_tools_do_as_we_say(boot, tmp_path, cpu, fault):
    machine = ("--cpu", cpu, *(("--fault", fault) if fault else ()))
    folder = in_linux(tmp_path / "out", machine, "real_tools.sh", "known_work")
    really = what_really_works(folder)
    for run in (load(str(folder / "log")), boot(*machine, *QUICK).run):
        said = {tool: answer.works == "yes" for tool, answer in tools.answers(run).items()
                if answer.works != "unknown"}
        assert len(said) >= 3 and said == {tool: really[tool] for tool in said}, run.platform
