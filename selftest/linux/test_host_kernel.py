"""What the emulated host's kernel says during a run, and what the log keeps of that host."""
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from made_logs import check, flat, make_log, read
from pmuprobe.emulation.linux import kernel_warnings
from pmuprobe.emulation.linux.saved import SAVED_MARK
from pmuprobe.launch import emulated_kvm, platforms

LOG = make_log(platform="emulated-kvm", hypervisor="kvm")
RUN = ("run", "--platform", "emulated-kvm", "-q", "-o", "a.log")
WARNING = "WARNING: CPU: 0 PID: 71 at arch/x86/kvm/x86.c:1184 kvm_emulate_rdpmc+0x9a/0xb0 [kvm]"
OOPS = "BUG: kernel NULL pointer dereference, address: 0000000000000228"
ELSEWHERE = "WARNING: CPU: 0 PID: 0 at arch/x86/kernel/apic/apic.c:2480 hard_smp_processor_id"


def stamped(*lines):
    return "".join(f"[    1.{number:06}] {line}\n" for number, line in enumerate(lines))


@pytest.mark.parametrize("line", [
    WARNING, OOPS, "WARNING: arch/x86/kvm/pmu.c:99 at reprogram_counter+0x10/0x20 [kvm], CPU#1",
    "kernel BUG at arch/x86/kvm/x86.c:1184!", "WARNING: suspicious RCU usage",
    "Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP",
    "UBSAN: shift-out-of-bounds in arch/x86/kvm/pmu.c:470:20",
    "watchdog: BUG: soft lockup - CPU#0 stuck for 22s!"])
def test_the_first_line_of_a_report_is_found(line):
    for lines in (stamped("------------[ cut here ]------------", line, OOPS + "0"),
                  f"[    1.000000] [   T71] {line}\n", line):
        assert kernel_warnings.after_booting(lines) == line


@pytest.mark.parametrize("line", [
    "RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable to RETBleed attacks",
    "[Firmware Bug]: TSC doesn't count with P0 frequency!", "kvm pmu: pin control bit is ignored",
    "perf: interrupt took too long (2503 > 2500), lowering kernel.perf_event_max_sample_rate",
    "Kernel command line: oops=panic WARNING: "])
def test_a_notice_is_no_report(line):
    assert kernel_warnings.after_booting(stamped(line)) is None


def test_of_the_boots_reports_only_kvms_count():
    others = stamped(ELSEWHERE, "Modules linked in: kvm_amd kvm", "RIP: 0010:hard_smp+0x1/0x2")
    assert kernel_warnings.while_booting(others) is None
    assert kernel_warnings.while_booting(others + stamped(WARNING)) == WARNING
    in_kvm = stamped(OOPS, "RIP: 0010:svm_init+0x1/0x2 [kvm_amd]")
    assert kernel_warnings.while_booting(others + in_kvm) == OOPS


@pytest.fixture
def host_says(monkeypatch, tmp_path):
    """The machine is prepared as ever, but a shell prints its log and its kernel's messages."""
    real = platforms.launch
    monkeypatch.setattr(emulated_kvm, "files", lambda *_: ())

    def arrange(messages, log=LOG, from_qemu=""):
        def launch(request, chosen, workdir, stack):
            made = real(request, chosen, workdir, stack)
            made.linux.saved.boot_messages = stamped(ELSEWHERE).encode() + SAVED_MARK
            (tmp_path / "serial").write_text(log)
            (workdir / "linux-console").write_text(messages)
            made.linux.kept_output.write_text(from_qemu)
            return replace(made, command=["cat", str(tmp_path / "serial")])

        monkeypatch.setattr(platforms, "launch", launch)

    return arrange


def test_a_quiet_host_passes_and_is_described(tool, host_says):
    host_says(stamped("kvm: nothing to report"))
    append = 'nmi_watchdog=0 dyndbg="file \\é +p" ' + "x" * 300
    assert tool(*RUN, "--append", append, "--kernel-log", "dmesg.txt").returncode == 0
    assert Path("dmesg.txt").read_text() == stamped(ELSEWHERE) + stamped("kvm: nothing to report")
    shown = tool("show", "--json", "a.log")
    record = json.loads(shown.stdout)["host_linux"]
    assert (shown.returncode, record["append"]) == (0, append.replace("é", "\\xe9"))
    assert "rebuilt" not in record and len(record["kvm_sha256"]) == 12


@pytest.mark.parametrize("line, log", [
    (WARNING, LOG), (OOPS, LOG[:LOG.index("# data check=pmi_rearm")]), (OOPS, "")],
    ids=["whole", "cut", "no log"])
def test_a_report_fails_the_run_and_every_later_look(tool, host_says, line, log):
    host_says(stamped(line), log)
    for command in ((*RUN, "--kernel-log", "dmesg.txt"), ("show", "a.log"), ("check", "a.log")):
        done = tool(*command)
        assert done.returncode == 1 and f'"{line}"' in flat(done.stdout + done.stderr)
    assert line in Path("dmesg.txt").read_text()
    assert tool("report", "a.log", "-o", "a.html").returncode == 1


@pytest.mark.parametrize("error, status", [
    ("failed to get MSR 0x390", 1), ("failed to set MSR 0xc0010200 to 0x0", 1),
    ("kvm run failed Invalid argument", 1), ("failed to set MSR 0x48b to 0x1", 2)])
def test_kvm_fails_if_it_refuses_qemu_a_pmu_register(tool, host_says, error, status):
    host_says("", "", "noise\n" * 300_000 + f"qemu-system-x86_64: error: {error}\nAborted\n")
    done = tool(*RUN)
    assert done.returncode == status and error in done.stderr
    assert (f'KVM refused what QEMU asked of it: "{error}"' in flat(done.stderr)) == (status == 1)
    assert tool("check", "a.log").returncode == status


def test_a_warning_hides_no_failure_and_tells_two_logs_apart(tool):
    warned = [f'# host_linux warning="{WARNING}"']
    failed = make_log(check("pmi_automask", verdict="fail"), head=warned)
    assert "In the guest, a check failed (pmi_automask)" in flat(
        tool("show", "a.log", a_log=failed).stdout)
    done = tool("diff", "a.log", "b.log", a_log=make_log(), b_log=make_log(head=warned))
    assert done.returncode == 1 and "the host's kernel" in flat(done.stdout)


def test_the_record_does_not_mend_a_corrupt_log(tool, host_says):
    host_says("", LOG.replace("Made-up", "Made-op"))
    assert tool(*RUN).returncode == 2 and "corrupt" in read(Path("a.log").read_text()).damage


@pytest.mark.parametrize("options, words", [
    (("--kernel-log", "a.log"), "both name a.log"),
    (("--kernel-log", "old.log"), "overwrite a log"),
    (("--kernel-log", "k", "--platform", "tcg"), "--kernel-log needs --platform emulated-kvm"),
    (("--disturb", "auto", "--platform", "kvm"), "auto needs --platform emulated-kvm")])
def test_slips_are_refused(tool, options, words):
    done = tool(*RUN, *options, old_log=LOG)
    assert done.returncode == 2 and words in flat(done.stderr)


@pytest.mark.slow
def test_a_real_linux_is_heard_to_the_end_despite_quiet(tool):
    """The script is also the QEMU on this machine, where it must do nothing else."""
    qemu = shutil.which("qemu-system-x86_64")
    Path("qemu").write_text(f'#!/bin/sh\ntest -e /.pmuprobe/pmuprobe.iso || exec {qemu} "$@"\n'
                            f'{qemu} "$@"\necho "<4>WARNING: as the VM ended" >/dev/kmsg\n')
    Path("qemu").chmod(0o755)
    done = tool(*RUN, "--qemu", "./qemu", "--only", "core_works", "--smp", 1, "--append", "quiet")
    assert done.returncode == 1 and 'warned: "WARNING: as the VM ended"' in flat(done.stdout)
