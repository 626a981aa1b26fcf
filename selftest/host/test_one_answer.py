"""The screen and pmuprobe-linux answer as `show` does. test_faults.py holds that for each fault."""
import json
import shutil
import subprocess
import sys

import pytest

from answers import assert_one_answer
from conftest import ROOT
from made_logs import check, flat, make_log, read
from pmuprobe.knowledge import findings, hypervisors
from pmuprobe.log.parser import load
from pmuprobe.paths import artifact

LINUX = '# linux kernel="{}" paranoid=2 seccomp=0'
# What a guest of each product has in its log. The others show by their signature alone.
PRODUCTS = {
    "virtualbox": ("kvm", '# board vendor="innotek GmbH" product="VirtualBox"'),
    "firecracker": ("kvm", '# board acpi_oem="FIRECK"'),
    "cloud-hypervisor": ("kvm", '# board vendor="Cloud Hypervisor" product="cloud-hypervisor"'),
    "proxmox": ("kvm", '# board vendor="QEMU" firmware_vendor="Proxmox distribution of EDK II"'),
    "aws": ("kvm", '# board vendor="Amazon EC2" product="m5.large"'),
    "google": ("kvm", '# board vendor="Google" product="Google Compute Engine"'),
    "azure": ("hyperv", LINUX.format("6.11.0-1018-azure")),
    "wsl": ("hyperv", LINUX.format("6.6.87.2-microsoft-standard-WSL2")),
}
# The other entries show in pasted text alone.
IN_LOGS = [key for key, entry in hypervisors.entries().items()
           if entry.signatures or entry.shown_by]
HOSTS = ["", "hybrid=1", "enable_pmu=0", "mediated_pmu=1 kernel=7.3.8 qemu=11.1.4",
         "kernel=5.4.0-100 qemu=7.2.19", "kernel=6.10.1 nmi_watchdog=0", "kernel=custom"]
HIDDEN = check("core_works", "unit name=core state=absent", "finding id=named-model-hides-pmu",
               verdict="fail")


def log_under(product, *changes, host="", **settings):
    hypervisor, *head = PRODUCTS.get(product, [product])
    head.append(f"# host cpu=H {host}".strip())
    return make_log(*changes, hypervisor=hypervisor, head=head, **settings)


@pytest.mark.parametrize("product, host", [
    *((product, "") for product in [*IN_LOGS, "unknown", "none", "brand-new"]),
    *(("kvm", host) for host in HOSTS)])
def test_every_finding_under_every_hypervisor(product, host):
    names = findings.names()
    for vendor, verdict in (("amd", "fail"), ("intel", "pass")):
        for start in range(0, len(names), 12):
            named = {}
            for name in names[start:start + 12]:
                named.setdefault(findings.checks_for(name)[0], []).append(f"finding id={name}")
            assert_one_answer(read(log_under(
                product, *(check(name, *records[:3], verdict=verdict)
                           for name, records in named.items()), host=host, vendor=vendor)))


@pytest.mark.parametrize("log", [
    make_log(options="skip=pmi_*,count_*"), make_log(options="only=pmi_* skip=pmi_skid"),
    make_log(check("x", verdict="skip", reason="why"), options="only=x"),
    make_log(check("pmi_every_n", verdict="skip", reason="inconclusive: it was noisy")),
    make_log(check("x", verdict="error", reason="it hung")),
    make_log(check("disturb_pause"), check("x", verdict="known", reason="AMD erratum 1215")),
    make_log(check("measure", 'failed what="novel" expected=1 observed=2', verdict="fail")),
    make_log(check("x", verdict="fail"), platform="emulated", head=[LINUX.format("10.1")]),
    make_log(check("core_works", "unit cpus=0-1 name=core state=working",
                   "unit cpus=2-3 name=core state=stuck", verdict="fail")),
], ids=range(9))
def test_each_kind_of_headline(log):
    assert_one_answer(read(log))


@pytest.mark.parametrize("log", sorted(ROOT.glob("selftest/released/**/*.log")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_logs(log):
    assert_one_answer(load(str(log)))


def test_pmuprobe_linux_words_its_own_log_as_show_does(tool):
    done = subprocess.run([artifact("pmuprobe-linux"), "effort=quick", "skip=pmi_*,count_*"],
                          capture_output=True, text=True, timeout=120)
    shown = tool("show", "a.log", a_log=done.stdout).stdout
    assert flat(done.stderr).startswith(flat(shown.splitlines()[0]))
    assert "as it should" not in done.stderr


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_product_gets_its_own_remedy_and_no_other(tool, product):
    log = log_under(product, HIDDEN, state="absent")
    text, entry = flat(tool("show", "a.log", a_log=log).stdout), hypervisors.entries()[product]
    assert f"guest of {entry.name}" in text and entry.turn_on in text and "cpu-clock" in text
    assert "Give QEMU" not in text and "Set-VMProcessor" not in text
    assert ("pmu=off" in text) == (product == "proxmox")


def test_every_product_has_a_log_here():
    assert {key for key, entry in hypervisors.entries().items() if entry.shown_by} == set(PRODUCTS)


@pytest.mark.parametrize("name", ["xen-pmi-overcount", "emulated-instructions-not-counted",
                                  "kvm-event-high-bits-dropped", "amd-pmu-survives-vm-reset"])
def test_the_headline_tells_a_deviation_and_strict_fails_it(boot, tool, name):
    done = boot("--cpu", "haswell" if name[0] in "xe" else "zen1", "--fault", name,
                "--set", "effort=quick")
    assert f"PASS (emulated): the PMU works, apart from {name}" in flat(done.output)
    assert tool("check", done.log).returncode == 0
    strict = tool("check", "--strict", done.log)
    assert strict.returncode == 1 and name in strict.stdout


def test_check_says_which_erratum_was_met(tool):
    log = make_log(check("ibs_unknown_nmi", verdict="known", reason="AMD erratum 1215"))
    assert "known erratum (AMD erratum 1215)" in flat(tool("check", "a.log", a_log=log).stdout)


def test_a_failure_with_no_cause_says_what_was_seen_where_and_how_to_repeat_it(tool):
    lost = 'failed counter=general0 what="lost PMIs" expected=0 observed=9'
    text = flat(tool("show", "a.log", a_log=make_log(
        *(check(name, lost, verdict="fail") for name in ("pmi_every_n", "pmi_cycles", "pmi_ring0")),
        hypervisor="xen")).stdout)
    assert text.startswith("FAIL: counter 0 wrapped and no PMI came (pmi_every_n) CPU 0-3 "
                           "counter=general0: expected 0, observed 9. Also failed: pmi_cycles, "
                           "pmi_ring0. Cause unknown. "
                           "It was seen in a guest of Xen")
    assert "only=pmi_every_n" in text
    assert text.count("observed 9") == 2 and "The same in pmi_cycles, pmi_ring0" in text


@pytest.mark.parametrize("kernel, finding, name, words", [
    ("8.1.0", "perf-user-ring-only", "rr", "all but the newest"),
    ("6.9.0", "perf-user-ring-only", "rr", "its slow -n"),
    ("6.9.0", "seccomp-blocks-perf", "perf-record", "even for a timer")])
def test_rules_read_figures(tool, kernel, finding, name, words):
    log = make_log(check("perf_access", f"finding id={finding}"), head=[LINUX.format(kernel)],
                   state="absent" if "seccomp" in finding else "working")
    answers = json.loads(tool("show", "--json", "a.log", a_log=log).stdout)["tools"]
    assert words in answers[name]["reason"]


@pytest.mark.parametrize("sign, complaint", [
    ("data check=pmi_cycles vanished>=1", "vanished="), ("result check=pmi_cycle", "pmi_cycle"),
    ("finding id=dead-counter", "dead-counter")])
def test_a_rule_that_names_what_no_check_writes_does_not_build(tmp_path, sign, complaint):
    shutil.copytree(ROOT / "tools/pmuprobe", tmp_path / "tools/pmuprobe")
    for folder in ("harness", "kernel", "linux", "measure", "pmu", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    rules = tmp_path / "tools/pmuprobe/knowledge/tools.toml"
    rules.write_text(rules.read_text().replace('["ibs_broken"]', f'["{sign}"]'))
    done = subprocess.run([sys.executable, ROOT / "tools/generators/knowledge.py"], text=True,
                          capture_output=True, env={"PYTHONPATH": tmp_path / "tools"})
    assert done.returncode == 1 and "a rule asks for" in done.stderr and complaint in done.stderr


@pytest.mark.parametrize("verdict, words", [
    ("fail", "but pmi_after_reload failed with kvm-write-does-not-rearm: mend that first."),
    ("pass", "Cause unknown. It was seen in a guest of KVM")])
def test_a_failure_with_no_cause_points_to_a_later_one_that_has_one(tool, verdict, words):
    log = make_log(
        check("pmi_every_n", 'failed what="lost PMIs" expected=0 observed=9', verdict="fail"),
        check("pmi_after_reload", "finding id=kvm-write-does-not-rearm delivered=1",
              verdict=verdict), hypervisor="kvm")
    assert words in flat(tool("show", "a.log", a_log=log).stdout)
    assert_one_answer(read(log))


@pytest.mark.parametrize("earlier", [[], ["fixed_works"]])
@pytest.mark.parametrize("name, finding, hypervisor, is_cause", [
    ("pmi_after_write", "kvm-write-moves-overflow", "kvm", False),
    ("pmi_after_write", "kvm-write-moves-overflow", "xen", True),
    ("pmi_at_start", "kvm-first-pmi-lost", "kvm", False),
    ("count_emulated", "amd-vmrun-counted", "kvm", False),
    ("count_emulated", "emulated-instructions-not-counted", "xen", False),
    ("count_listed_events", "guest-lacks-listed-event", "kvm", False)])
def test_a_finding_that_fails_no_check_explains_no_failure(tool, earlier, name, finding,
                                                           hypervisor, is_cause):
    failure = 'failed what="lost PMIs" expected=0 observed=9'
    log = make_log(*(check(other, failure, verdict="fail") for other in earlier),
                   check(name, f"finding id={finding} counter=general0", failure, verdict="fail"),
                   hypervisor=hypervisor)
    text = flat(tool("show", "a.log", a_log=log).stdout)
    assert ("Cause unknown. It was seen" not in text, f"Fault: {finding}" in text) == (
        is_cause, is_cause)
    assert_one_answer(read(log))
