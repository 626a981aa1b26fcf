"""`run` against a mock QEMU and mock hosts. No test here, or anywhere, uses a real KVM."""
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import ROOT
from made_logs import check, flat, make_log, read
from pmuprobe import images
from pmuprobe.emulation.machine import Outcome
from pmuprobe.launch import host, platforms, session
from pmuprobe.launch.request import BootRequest

LOG = make_log()
CUT = LOG[:LOG.index("# data check=pmi_rearm")]
MOCK_QEMU = """#!/bin/sh
[ "$1" = --version ] && echo "QEMU emulator version 9.9.9 (mock)" && exit
cd "${0%/*}"
printf '%s\\n' "$@" >arguments
printf 'SeaBIOS\\r\\n\\033[0m'
cat serial
echo $$ >pid
"""
INTEL = "vmx arch_perfmon"


@pytest.fixture
def qemu(tmp_path):
    def write(serial=LOG, ending="exit 1"):
        (tmp_path / "serial").write_text(serial.replace("\n", "\r\n"))
        (tmp_path / "qemu").write_text(MOCK_QEMU + ending)
        (tmp_path / "qemu").chmod(0o755)
        return tmp_path / "qemu"
    return write


@pytest.fixture
def mock_host(tmp_path, monkeypatch):
    def write(flags, files=None):
        cpuinfo = f"model name\t: Mock(R) CPU @ 3.0GHz\nflags\t\t: fpu {flags}\n\n"
        for name, text in {"proc/cpuinfo": cpuinfo, **(files or {})}.items():
            (tmp_path / "host" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "host" / name).write_text(text)
        monkeypatch.setattr(host, "ROOT", tmp_path / "host")
    return write


@pytest.fixture
def boot_options(monkeypatch):
    """The options that go onto the ISO."""
    seen = []
    monkeypatch.setattr(images, "with_options", lambda _image, options, _out: seen.extend(options))
    return seen


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(pid_file):
    try:
        return Path(f"/proc/{int(pid_file.read_text())}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("flags, request_, platform, why", [
    (INTEL, {}, "kvm", "has hardware virtualisation and a PMU"),
    ("svm", {}, "kvm", "and a PMU"),
    ("svm hypervisor perfctr_core", {}, "kvm", "and a PMU"),
    (INTEL, {"cpu": "Haswell"}, "kvm", "and a PMU"),
    ("arch_perfmon", {}, "emulated", "no hardware virtualisation"),
    ("vmx hypervisor", {}, "emulated", "no PMU"),
    ("svm hypervisor", {}, "emulated", "no PMU"),
    (f"{INTEL} hybrid_cpu", {}, "emulated", "hybrid"),
    (INTEL, {"cpu": "haswell"}, "emulated", "--cpu haswell"),
    (INTEL, {"cpu": __file__}, "emulated", "--cpu"),
    (INTEL, {"noise": 0}, "emulated", "--noise"),
    (INTEL, {"faults": ("amd-late-pmi",)}, "emulated", "--fault")])
def test_the_choice_of_platform(mock_host, flags, request_, platform, why):
    mock_host(flags)
    plan = platforms.plan(BootRequest(**request_))
    assert plan.platform == platform and why in plan.why


def test_the_default_timeout_grows_with_cpus_and_effort():
    def timeout(smp, effort):
        request = BootRequest("emulated", smp=smp, options=(f"effort={effort}",))
        return platforms.plan(request).timeout

    assert timeout(1, "quick") < timeout(1, "thorough") < timeout(64, "thorough")


def test_the_kvm_command_line_and_the_hosts_facts(tool, qemu, mock_host, boot_options, tmp_path):
    mock_host(INTEL, {"sys/module/kvm/parameters/enable_pmu": "N\n",
                      "proc/sys/kernel/nmi_watchdog": "1\n"})
    done = tool("run", "--qemu", qemu(), "--smp", 3, "--set", "period=5000", "--only", "pmi_*",
                "-o", "out.log", "--", "-name", "mine")
    assert done.returncode == 0 and "Using KVM" in done.stderr and "pmi_skid" in done.stderr
    assert (tmp_path / "out.log").read_text() == LOG
    arguments = flat((tmp_path / "arguments").read_text())
    assert "-accel kvm -cpu host -smp 3" in arguments and arguments.endswith("-name mine")
    assert "pmuprobe.iso" in arguments
    assert set(boot_options) == {
        "period=5000", "only=pmi_*", "end=exit", "platform=kvm", "host.enable_pmu=0",
        "host.nmi_watchdog=1", "host.hybrid=0", "host.tsx=0",
        "host.cpu=Mock%28R%29%20CPU%20%40%203.0GHz",
        "host.qemu=9.9.9%20%28mock%29", f"host.kernel={os.uname().release.replace('+', '%2B')}",
        "host.mediated_pmu=0"}


@pytest.mark.parametrize("module", ("kvm_amd", "kvm_intel"))
@pytest.mark.parametrize("value, label", [("Y", 1), ("N", 0)])
def test_which_vpmu_the_host_has(tool, qemu, mock_host, boot_options, module, value, label):
    mock_host("svm perfmon_v2", {f"sys/module/{module}/parameters/enable_mediated_pmu": value})
    assert tool("run", "--qemu", qemu()).returncode == 0
    assert {f"host.mediated_pmu={label}", "host.perfmon_v2=1"} <= set(boot_options)


@pytest.mark.parametrize("mediated, error, cured", [
    ("Y", "kvm_init_vcpu: kvm_create_vcpu failed (0): Device or resource busy", True),
    ("N", "kvm_init_vcpu: kvm_create_vcpu failed (0): Device or resource busy", False),
    ("Y", "ioctl(KVM_CREATE_VM) failed: 16 Device or resource busy", False)])
def test_a_busy_mediated_vpmu_has_its_cure(tool, qemu, mock_host, boot_options, mediated, error,
                                           cured):
    mock_host(INTEL, {"sys/module/kvm_intel/parameters/enable_mediated_pmu": mediated})
    done = tool("run", "--qemu", qemu("", f"echo '{error}' >&2; exit 1"))
    assert done.returncode == 2 and ("kernel.nmi_watchdog=0" in done.stderr) == cured


def test_the_hosts_facts_reach_the_log_and_the_advice(tool, mock_host, tmp_path):
    """The real ISO in the real QEMU, with TCG standing in for a KVM that has no PMU to give."""
    mock_host(INTEL, {"sys/module/kvm/parameters/enable_pmu": "N"})
    (tmp_path / "qemu").write_text(
        '#!/bin/sh\nfor word; do shift; [ "$word" = kvm ] && word=tcg; set -- "$@" "$word"; done\n'
        'exec qemu-system-x86_64 "$@"\n')
    (tmp_path / "qemu").chmod(0o755)
    done = tool("run", "--qemu", tmp_path / "qemu", "--cpu", "Westmere", "--smp", 1)
    assert done.returncode == 1
    for part in ("Host Mock(R) CPU @ 3.0GHz, kernel", "PMU is hidden", "runs with enable_pmu=0"):
        assert part in flat(done.stdout)


@pytest.mark.parametrize("flags, warned", [("", True), (INTEL, False)])
def test_kvm_without_the_hardware_is_tried_with_a_warning(tool, qemu, mock_host, boot_options,
                                                          flags, warned):
    mock_host(flags)
    done = tool("run", "--platform", "kvm", "--qemu", qemu())
    assert done.returncode == 0 and ("has no vmx or svm" in done.stderr) == warned


def test_a_broken_kvm_is_an_error_and_never_an_emulated_run(tool, qemu, mock_host, boot_options):
    mock_host(INTEL)
    done = tool("run", "--qemu", qemu("", "echo 'failed to initialize kvm' >&2; exit 1"))
    assert done.returncode == 2
    assert "failed to initialize kvm" in done.stderr and "/dev/kvm is missing" in done.stderr


@pytest.mark.parametrize("files", platforms.OVMF_FILES)
def test_ovmf_is_found_where_each_system_keeps_it(mock_host, tmp_path, files):
    mock_host("", dict.fromkeys(files, "firmware"))
    assert files[0] in " ".join(platforms.uefi_arguments(tmp_path))


@pytest.mark.parametrize("arguments, words", [
    ("--qemu /no/such/qemu", "--qemu /no/such/qemu"),
    ("--smp 0", "--smp"), ("--smp 1025", "--smp"), ("--smp two", "--smp"),
    ("--timeout nan", "--timeout"), ("--noise -1", "--noise"),
    ("--only pmi_evry_n", "did you mean pmi_every_n"), ("--only pmi_*,none", "'none'"),
    ("--set period", "--set period"), ("--set period=1 --set period=2", "twice"),
    ("--set platform=kvm", "--platform"), ("--set serial=off", "COM1"),
    ("--smp 2 --set smp=4", "--set smp=4"), ("-o -", "-o needs the name"),
    ("--cpu zen9", "zen9"), ("--cpu Haswell-noTSX", "--platform"), ("--fault none", "none"),
    ("--platform tcg --noise 1", "--noise"), ("--cpu zen2 --firmware uefi", "--firmware uefi"),
    ("--platform tcg --firmware uefi", "OVMF"), ("-o no/folder.log", "no/folder.log")])
def test_bad_requests_name_their_cause_and_touch_nothing(tool, mock_host, tmp_path, arguments,
                                                         words, boot_options):
    mock_host("")
    done = tool("run", "-o", "old.log", *arguments.split(), old_log=LOG)
    assert done.returncode == 2 and words in done.stderr
    assert (tmp_path / "old.log").read_text() == LOG


@pytest.mark.parametrize("ending, cause", [
    ("exit 0", "triple fault"), ("kill -SEGV $$", "signal 11"), ("exit 7", "exit status 7"),
    ("trap '' TERM; sleep 60 & echo $! >pid; wait", "timed out after 2 s")])
def test_a_boot_that_ends_early_keeps_its_log(tool, qemu, tmp_path, boot_options, ending, cause):
    done = tool("run", "--platform", "tcg", "--qemu", qemu(CUT, ending), "--timeout", 2, "-o", "o")
    assert done.returncode == 2 and cause in done.stderr and "running: pmi_rearm" in done.stderr
    assert (tmp_path / "o").read_text() == CUT
    wait_until(lambda: gone(tmp_path / "pid"))


def test_a_partial_log_is_kept_even_without_o(tool, qemu, boot_options):
    kept = Path(tool("run", "--platform", "tcg", "--qemu", qemu(CUT)).stderr.split()[-1])
    assert kept.read_text() == CUT
    kept.unlink()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_qemu_outlives_the_tool_even_behind_a_script(qemu, tmp_path, number):
    script = qemu(CUT, f"sleep 60 & echo $! >{tmp_path}/pid; touch {tmp_path}/started; wait")
    command = [ROOT / "pmuprobe", "run", "--platform", "tcg", "--qemu", script,
               "-o", tmp_path / "o"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": tmp_path},
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as tool:
        wait_until(lambda: (tmp_path / "started").exists() and (tmp_path / "o").read_text() == CUT)
        tool.send_signal(number)
        assert b"Traceback" not in tool.stderr.read()
    assert tool.returncode == (-number if number == signal.SIGKILL else 2)
    wait_until(lambda: gone(tmp_path / "pid"))


@pytest.mark.parametrize("arguments, words", [
    (["--set", "colour=red"], "colour"), (["--set", "period=soon"], "period"),
    (["--platform", "tcg", "--cpu", "NoSuchModel"], "NoSuchModel")])
def test_what_only_qemu_or_the_kernel_can_refuse(boot, arguments, words):
    done = boot("--platform", "emulated", *arguments)
    assert done.status == 2 and words in done.output


def test_list_gives_one_name_a_line(tool):
    for what, name in (("checks", "pmi_every_n"), ("cpus", "zen2"), ("faults", "amd-late-pmi")):
        assert name in [line.split()[0] for line in tool("list", what).stdout.splitlines()]


def test_a_real_log_is_tap_and_json(boot, tool):
    log = boot("--cpu", "zen2", "--set", "effort=quick").log
    proved = subprocess.run(["prove", "--exec", "cat", log], capture_output=True, text=True)
    assert "Result: PASS" in proved.stdout
    assert json.loads(tool("show", "--json", log).stdout)["emulated"] is True


def test_skip_leaves_checks_out(tool, boot):
    done = boot("--cpu", "zen2", "--fault", "kvm-lvtpc-masked-on-amd", "--only", "pmi_*mask*",
                "--skip", "pmi_automask,*_works", "--skip", "pmi_unmask_order")
    assert list(done.run.results) == ["core_works", "pmi_masked"]
    assert done.status == 0 and "skip=pmi_automask,*_works,pmi_unmask_order" in done.output
    assert "did you mean pmi_skid" in tool("run", "--skip", "pmi_skidd").stderr


@pytest.mark.parametrize("arguments, status, words", [
    (["--skip", "*"], 1, "nothing was measured"), (["--skip", "core_works"], 2, "always runs"),
    (["--set", "skip=nothing"], 2, "option skip: no check matches")])
def test_a_skip_that_cannot_be_honoured_or_leaves_nothing(boot, arguments, status, words):
    done = boot("--cpu", "zen2", *arguments)
    assert done.status == status and words in done.output


def test_a_cpu_that_nobody_chose_answers_for_both_vendors(boot):
    text = flat(boot("--platform", "emulated", "--only", "pmi_rearm").output)
    assert "On AMD a handler must: reload the counter, send EOI" in text and "need not" not in text
    assert "On Intel a handler must: reload the counter, unmask LVTPC" in text
    assert "Bit 16 of LVTPC" in text
    assert "--cpu skylake" in boot("--platform", "emulated", "--only", "fixed_works").output


@pytest.mark.parametrize("faults, named", [((), True), (("--fault", "pmi-dropped"), False)])
def test_a_failure_names_what_the_emulator_does_not_model(tool, monkeypatch, faults, named):
    run = read(make_log(check("newer", 'failed msr=0x123 what="faults"', verdict="fail"),
                        platform="emulated"))
    monkeypatch.setattr(session, "boot",
                        lambda *_: session.Boot(run, Outcome(unmodelled=((0xB5, 0), (0x412E, 0)))))
    done = tool("run", "--cpu", "zen2", *faults)
    assert done.returncode == 1 and named == flat(done.stdout).startswith(
        "FAIL (emulated): the emulator does not model event r412e, MSR 0x123, and newer did not")
