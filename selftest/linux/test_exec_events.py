"""Under `exec` a count is exact, simulated or refused."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT, run_pmuprobe
from pmuprobe.cpu.builtin import cpu_names
from pmuprobe.cpu.cpuid import FEATURES
from pmuprobe.cpu.identity import identity
from pmuprobe.cpu.spec import Has, spec_of
from pmuprobe.emulation import machine as emulator
from pmuprobe.emulation.linux.used_events import used_events
from pmuprobe.emulation.machine import invented
from pmuprobe.emulation.machine.outcome import Event, Outcome
from test_emulator_machine import CONTROL, build
from test_exec import counts, program, shell

__all__ = ["build", "program"]

MISSES = 100_000
ROWS = ("cycles", "instructions", "branches", "branch-misses", "L1-dcache-load-misses", "LLC-loads")
RECORD = "perf record -q --no-bpf-event --no-buildid --synth=no -d"


def samples_in(function, path, script):
    """How many of the addresses that `perf script -F ip` lists lie there, and how many do not."""
    symbols = subprocess.run(["nm", "-S", path], check=True, capture_output=True, text=True).stdout
    start, size = (int(word, 16)
                   for word in re.search(rf"(\w+) (\w+) t {function}", symbols).groups())
    inside = [0 <= int(word, 16) - start < size for word in script.split()]
    return sum(inside), len(inside) - sum(inside)


def labels(path):
    symbols = subprocess.run(["nm", path], check=True, capture_output=True, text=True).stdout
    return {name: int(address, 16) for address, name in re.findall(r"(\w+) t (\w+)", symbols)}


@pytest.fixture
def misses(tmp_path):
    subprocess.run(["gcc", "-O1", "-static", "-o", tmp_path / "misses",
                    ROOT / "selftest/data/exec/misses.c"], check=True)
    return tmp_path / "misses"


@pytest.mark.parametrize("cpu, rows", [
    ("skylake", ROWS), pytest.param("zen2", ROWS[:-1], marks=pytest.mark.slow)])
def test_every_row_has_an_answer_and_samples_find_the_function(misses, cpu, rows):
    """The last run must find none of the earlier ones' lines. Linux has no LLC events on Zen."""
    done = shell(f"""perf stat -d -x, sh -c './misses; ./misses; ./misses' 2>&1; echo ==
        {RECORD} -e cache-misses:u -c 997 {misses} && perf script -F ip; echo ==
        ls /sys/bus/event_source/devices /sys/devices/cpu/events; echo ==
        cat /sys/devices/system/cpu/cpu0/cache/index?/size; getconf LEVEL1_DCACHE_SIZE""",
                 "--cpu", cpu, cwd=misses.parent, stdin=subprocess.DEVNULL)
    table, script, offered, caches = done.stdout.split("==")
    assert caches.split() == ["32K", "32K", "8192K", "32768"]
    answers = re.findall(r"^[1-9]\d*,,(?:cpu-)?([\w-]+),", table, re.M)
    assert set(rows) <= set(answers), done.stdout + done.stderr
    assert "not counted" not in table and "stalled" not in table
    assert "not supported" not in table or cpu == "zen2"
    inside, outside = samples_in("stride", misses, script)
    assert inside >= 0.97 * MISSES / 997 and outside <= 3
    assert "cache-misses" in offered
    assert not re.search("power|topdown-|amd_df|amd_l3", offered)
    assert done.returncode == 0
    simulated = re.fullmatch("pmuprobe: simulated .*: (.*); cycles are the model's clock.*\n",
                             done.stderr)[1].split(", ")
    assert {"cache-misses", *rows[3:]} <= set(simulated)


def test_by_default_even_the_shortest_program_has_a_whole_count_in_every_row():
    done = shell("perf stat -d -x, true")
    if "insn_per_cycle" in done.stderr:
        pytest.skip("this perf opens more events than there are counters, and multiplexes them")
    whole = re.findall(r"^[1-9]\d*,,(?:cpu-)?([\w-]+),\d+,100.00,", done.stderr, re.M)
    assert set(ROWS) - {"instructions"} <= set(whole) and "<not" not in done.stderr, done.stderr


@pytest.mark.parametrize("cpu", ("zen2", pytest.param("westmere", marks=pytest.mark.slow)))
def test_linux_itself_refuses_stalled_cycles(cpu):
    """The newest perf opens them unasked."""
    done = shell("perf stat -x, -e stalled-cycles-frontend,stalled-cycles-backend,branches true",
                 "--cpu", cpu)
    assert done.stderr.count("<not supported>") == 2 and counts(done.stderr)[0] > 0
    assert done.returncode == 0


@pytest.mark.slow
def test_pebs_records_the_load_that_missed(misses):
    done = shell(f"""{RECORD} -e mem_load_retired.l3_miss:upp -c 997 {misses} &&
        perf script -F addr,ip""", cwd=misses.parent, stdin=subprocess.DEVNULL)
    data, code = (done.stdout.split()[at::2] for at in (0, 1))
    assert samples_in("stride", misses, " ".join(code))[0] >= 0.97 * MISSES / 997, done.stderr
    assert len(set(code[2:-2])) == 1
    assert {int(later, 16) - int(earlier, 16)
            for earlier, later in zip(data[2:-2], data[3:-2])} == {998 * 64}


@pytest.mark.slow
@pytest.mark.parametrize("cpu, event, hit, miss", [
    ("zen2", "ibs_op//", "L1 hit", "RAM hit"), ("skylake", "mem-stores:upp", "L1 hit", "L1 miss")])
def test_samples_tell_the_simulated_hits_from_the_misses(program, cpu, event, hit, miss):
    path = program("hits.s")
    done = shell(f"{RECORD} -a -W -o /tmp/data -e {event} -c 40002 {path} && "
                 "perf script -i /tmp/data -F ip,data_src,weight", "--cpu", cpu)
    at = labels(path)
    told = {name: re.findall(rf"\|LVL ([^|]*)\|.*\|TLB ([^|]*)\|.* (\d+) +{at[name]:x}$",
                             done.stdout, re.M) for name in at}
    near, far = (told[f"{place}_{'load' if cpu == 'zen2' else 'store'}"]
                 for place in ("near", "far"))
    assert len(near) > 5 and len(far) > 5, done.stderr
    assert all(hit in level and "miss" not in tlb for level, tlb, _ in near), near
    assert all(miss in level and (cpu != "zen2" or "miss" in tlb) for level, tlb, _ in far), far
    assert {latency for *_, latency in near + far} <= {"0", "1"}
    assert done.returncode == 0 and "the hits and misses in samples; cycles" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ("skylake", "zen4"))
def test_branch_records_tell_the_simulated_mispredictions(program, cpu):
    path = program("hits.s")
    done = shell(f"{RECORD} -b -o /tmp/data -e branches:u -c 40009 {path} && "
                 "perf script -i /tmp/data -F brstack", "--cpu", cpu)
    erratic, steady = (re.findall(rf"{labels(path)[name]:#x}/\w+/([MP])/", done.stdout)
                       for name in ("erratic", "steady"))
    assert 0.3 * len(erratic) < erratic.count("M") < 0.7 * len(erratic), done.stdout + done.stderr
    assert steady.count("P") > 0.98 * len(steady) > 0
    assert done.returncode == 0 and "the hits and misses in samples; cycles" in done.stderr


@pytest.mark.parametrize("options, script, status", [
    ((), "", 125), pytest.param(("--allow-unmodelled",), "; exit 3", 3, marks=pytest.mark.slow),
    pytest.param(("--timeout", 40), "; while :; do :; done", 125, marks=pytest.mark.slow)])
def test_an_unmodelled_event_is_refused_by_name(options, script, status):
    """A newer perf makes top-down of other events, which are then refused."""
    done = shell("perf stat -e cycles,dTLB-load-misses,uops_issued.any true; "
                 f"perf stat -a --topdown true{script}", *options)
    assert re.search("does not support topdown|mean nothing: .*idq_uops_not_delivered", done.stderr)
    assert done.returncode == status
    assert "pmuprobe: cycles are the model's clock" in done.stderr
    assert "mean nothing: dTLB-load-misses, uops_issued.any (r10e)" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("cpu", cpu_names())
def test_perfs_defaults_are_never_refused(cpu):
    done = shell("perf stat -d true && perf record -o /tmp/data true", "--cpu", cpu, "--smp", 2)
    assert done.returncode == 0, done.stderr


def test_an_event_is_reported_although_the_run_never_ends(build, tmp_path):
    kernel = build(f"write_msr {CONTROL}, 0x43f045; report $0; 1: jmp 1b")
    with subprocess.Popen(emulator.prepare(emulator.Request(kernel, "zen2"), tmp_path),
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        qemu.stdout.read(8)
        qemu.kill()
    used = used_events(identity("zen2")[0], emulator.outcome(tmp_path), allowed=False)
    assert used.refused and ": dTLB-load-misses. " in used.remarks[0]


@pytest.mark.parametrize("cpu, event, name", [
    ("skylake", Event(0x1B7, 0x1FC4000001), "node-loads"),
    ("westmere", Event(0x1B7, 0xF00A, 0x10), "LLC-store-misses"),
    ("skylake", Event(0x1B7, 0x123), "cpu/config=0x1b7,offcore_rsp=0x123/"),
    ("skylake", Event(0x40004A3), "cycle_activity.stalls_total (r40004a3)"),
    ("zen2", Event(0x287), "stalled-cycles-frontend"), ("zen2", Event(0x1234), "r1234"),
    ("zen2", Event(0x1_0000_00D0), "ex_ret_fus_brnch_inst (r1000000d0)")])
def test_events_have_perfs_names(cpu, event, name):
    used = used_events(identity(cpu)[0], Outcome(approximated=(event,)), allowed=True)
    assert not used.refused and used.remarks[0].endswith(f": {name}")


def test_what_linux_selects_for_itself_is_not_held_against_the_command():
    used = used_events(identity("westmere")[0], Outcome(unmodelled=(Event(0xB5),)), allowed=False)
    assert (used.refused, used.remarks) == (False, [])


@pytest.mark.parametrize("cpu", cpu_names())
def test_no_cpu_keeps_a_unit_that_is_all_invented(cpu):
    for cpuid in identity(cpu):
        whole = spec_of(cpuid, 1, False)
        spec = invented.hidden_in_spec(spec_of(invented.hidden_in_cpuid(cpuid), 1, False))
        assert not spec.features & (Has.RAPL | Has.DF | Has.L3 | Has.UMC)
        assert spec.general_mask == whole.general_mask
        assert spec.fixed_mask & 0b111 == whole.fixed_mask & 0b111
        # Linux drives the slots counter of Alder Lake's P-cores whatever CPUID says.
        assert spec.fixed_mask < (0b10000 if cpu == "alderlake" else 0b1000)


@pytest.mark.parametrize("signature", (0xA06A4, 0xA06C0))
def test_meteor_lakes_big_cores_keep_the_slots_that_linux_enables_unasked(signature):
    cores = [cpuid.with_leaf(FEATURES, 0, cpuid.read(FEATURES)._replace(eax=signature))
             for cpuid in identity("lunarlake")]
    assert [spec_of(invented.hidden_in_cpuid(cpuid), 1, False).fixed_mask
            for cpuid in cores] == [0b1111, 0b111]


@pytest.mark.slow
def test_a_program_with_cmpxchg16b_can_be_sampled(program):
    done = shell(f"{RECORD} -o /tmp/data -e branches:u -c 101 {program('exchange.s')}")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ("skylake", "zen2"))
def test_a_guest_of_kvm_keeps_its_avx(build, cpu):
    kernel = build("""mov $0x40220, %eax; mov %rax, %cr4; xor %ecx, %ecx; mov $7, %eax; cltd; xsetbv
        cpuid; xor %ecx, %ecx; xgetbv; vxorps %ymm0, %ymm0, %ymm0; out %al, $0xf4""")
    subprocess.run(["objcopy", "-O", "elf32-i386", kernel], check=True)
    done = run_pmuprobe("exec", "--cpu", cpu, "--timeout", 200, "--", "qemu-system-x86_64",
                        "-accel", "kvm", "-cpu", "host", "-nodefaults", "-display", "none",
                        "-device", "isa-debug-exit,iobase=0xf4", "-kernel", kernel)
    assert done.returncode == 7 << 1 | 1, done.stderr


def by_cachegrind(command, folder):
    done = subprocess.run(
        ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64",
         "--D1=32768,8,64", "--LL=8388608,16,64", "--cachegrind-out-file=/dev/null",
         *command.split()], cwd=folder, env={"PATH": "/usr/bin"}, check=True,
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    return [int(re.search(rf"{title}: +([\d,]+)", done.stderr)[1].replace(",", ""))
            for title in ("LL misses", "Mispredicts")]


@pytest.mark.slow
def test_misses_agree_with_cachegrinds(tmp_path):
    library = Path(re.__file__).parent.parent
    text = b"".join(path.read_bytes() for path in sorted(library.glob("*.py")))
    (tmp_path / "text").write_bytes(text[:1_000_000])
    commands = ("gzip -c text", "sort --parallel=1 text", "xz -1 -T1 -c text",
                "objdump -d /usr/bin/gzip", f"{sys.executable} -I -m calendar 2000")
    done = shell("\n".join("env -i PATH=/usr/bin perf stat -x, -e cache-misses:u,branch-misses:u "
                           f"{command} >/dev/null" for command in commands), cwd=tmp_path)
    ours = counts(done.stderr)
    assert len(ours) == 2 * len(commands), done.stderr
    ratios = {}
    for command, cache, branch in zip(commands, ours[::2], ours[1::2]):
        their_cache, their_branch = by_cachegrind(command, tmp_path)
        print(f"{command}: {cache} / {their_cache} misses, {branch} / {their_branch} mispredicted")
        ratios[command] = cache / their_cache, branch / their_branch
    assert all(0.9 <= cache <= 1.1 and 0.5 <= branch <= 2
               for cache, branch in ratios.values()), ratios


@pytest.mark.parametrize("sampled", (False, True))
def test_the_latencies_in_samples_are_called_unmodelled(sampled):
    used = used_events(identity("zen2")[0], Outcome(sampled=sampled, clocked=True), allowed=False)
    assert ("latencies in samples are not modelled" in used.remarks[0]) == sampled
    assert not used.refused
