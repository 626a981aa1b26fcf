"""A cause and its remedy fit the figures beside them, and the hypervisor that the log names."""
import json
import re

import pytest

from made_logs import check, flat, make_log, read
from pmuprobe import knowledge
from pmuprobe.knowledge import findings
from pmuprobe.launch.host import pmu_label

HIDDEN = "finding id=named-model-hides-pmu version=0"
SETTINGS = {"kvm": "pmu=on to a named", "xen": "vpmu=on", "vmware": "vpmc.enable",
            "hyperv": "Set-VMProcessor", "virtualbox": "VirtualBox offers no PMU",
            "bhyve": "bhyve offers no PMU", "tcg": "-accel kvm"}
# What only the owner of that hypervisor can act on.
PARTICULAR = {"kvm": r"QEMU|-cpu host|kernel\.\w+|host's kernel|commit", "vmware": r"\.vmx",
              "xen": "vpmu="}


@pytest.fixture
def show(tool):
    return lambda *changes, **settings: flat(
        tool("show", "a.log", a_log=make_log(*changes, **settings)).stdout)


def broken_core(state, *records):
    return check("core_works", f"unit name=core state={state}", *records, verdict="fail")


@pytest.mark.parametrize("hypervisor", SETTINGS)
@pytest.mark.parametrize("state, word, finding", [
    ("absent", "hidden", HIDDEN),
    ("stuck", "stuck", "finding id=counters-read-zero holds_value=0"),
    ("faulting", "faulting", "finding id=advertised-pmu-faults msr=0x186")])
def test_a_vm_without_events_gets_its_own_hypervisors_setting_alone(show, hypervisor, state, word,
                                                                    finding):
    text = show(broken_core(state, finding), state=state, hypervisor=hypervisor)
    assert f"its PMU is {word}" in text
    assert [name for name, setting in SETTINGS.items() if setting in text] == [hypervisor]
    assert ("Opteron" in text) == (hypervisor in ("kvm", "tcg") and state != "faulting")


def test_under_kvm_the_managers_are_listed_and_the_look_alike_takes_a_line(show):
    text = show(state="absent", hypervisor="kvm")
    assert all(part in text for part in ("<pmu state='on'/>", "oVirt", "VirtualBox can show KVM's"))


def test_a_nameless_hypervisor_gets_every_setting(show):
    text = show(state="absent", hypervisor="unknown")
    assert all(SETTINGS[name] in text for name in ("kvm", "xen", "vmware", "hyperv"))


def test_virtualbox_is_known_by_its_board_behind_kvms_signature(show):
    text = show(broken_core("absent", HIDDEN), state="absent", hypervisor="kvm",
                head=['# board vendor="innotek GmbH" product="VirtualBox"'])
    assert "guest of VirtualBox" in text and "QEMU" not in text


@pytest.mark.parametrize("fact, cause", [("enable_pmu=0", "enable_pmu=0, so no guest"),
                                         ("enable_pmu=0 hybrid=1", "host has a hybrid CPU")])
def test_a_cause_that_the_log_proves_stands_alone(show, fact, cause):
    def shown(host):
        return show(broken_core("absent", HIDDEN), state="absent", hypervisor="kvm",
                    head=[f'# host cpu="H" {host}'])

    assert re.search(f"Cause [^.]*{cause}", shown(fact)) and "pmu=on" not in shown(fact)
    assert cause not in shown("enable_pmu=1")


def test_turning_e_cores_off_is_not_promised_to_help(show):
    text = show(state="absent", hypervisor="kvm", head=["# host hybrid=1"])
    assert "helps only if hybrid_cpu then leaves" in text


def test_the_hosts_watchdog(show):
    assert "kernel.nmi_watchdog=0" in show(hypervisor="kvm", head=["# host nmi_watchdog=1"])
    assert "kernel.nmi_watchdog=0" not in show(hypervisor="kvm", head=["# host nmi_watchdog=0"])


def core_with(interface):
    return check("core_works", f"unit name=core state=working counters=6 interface={interface}")


@pytest.mark.parametrize("finding", ["host-holds-counters", "vpmu-drops-events", "dead-counters"])
@pytest.mark.parametrize("mediated", [0, 1])
def test_a_mediated_vpmu_shares_no_counter_with_the_host(show, finding, mediated):
    text = show(core_with("intel"), check("count_together", "data stuck=1", f"finding id={finding}",
                                          verdict="fail"),
                hypervisor="kvm", head=[f"# host nmi_watchdog=1 mediated_pmu={mediated}"])
    assert bool(re.search("nmi_watchdog|[Ss]top (perf|whatever)", text)) != mediated
    assert ("CPU, mediated vPMU" in text) == ("no guest PEBS or LBR" in text) == mediated


@pytest.mark.parametrize("finding, answer", [
    ("host-holds-counters", "Cause unknown"),
    ("vpmu-drops-events", "the log does not show the cause"),
    ("dead-counters", "the log does not show the cause"),
    ("pebs-not-recorded", "the log does not show the cause"),
    ("pebs-records-lost", "Try another --kernel"),
    ("lbr-not-recorded", "the log does not show the cause")])
def test_an_emulated_host_has_no_other_user_of_its_counters(show, finding, answer):
    failed = check("count_together", f"finding id={finding}", verdict="fail")
    text = show(core_with("intel"), failed, hypervisor="kvm", platform="emulated-kvm")
    assert answer in text and not re.search("[Ss]top (perf|whatever)|host-holds", text)


@pytest.mark.parametrize("state, finding", [
    ("absent", "named-model-hides-pmu"), ("stuck", "counters-read-zero"),
    ("faulting", "advertised-pmu-faults")])
@pytest.mark.parametrize("asked", [0, 1])
def test_a_pmu_that_was_asked_for_is_not_called_off(show, state, finding, asked):
    text = show(check("core_works", f"unit name=core state={state}", f"finding id={finding}",
                      verdict="fail"), hypervisor="kvm", vendor="amd",
                head=["# host qemu=7.2.19 enable_pmu=1" + " pmu_asked=1" * asked])
    assert ("pmu=on" in text, "no setting of the VM is missing" in text) == (not asked, asked)


@pytest.mark.parametrize("model, arguments, asked", [
    ("host,migratable=no", (), True), ("max", (), True), ("EPYC,pmu=on", (), True),
    ("EPYC", (), False), ("host,pmu=off", (), False), ("host,-pmu", (), False),
    ("host,pmu=on,pmu=off", (), False), ("host", ("-cpu", "qemu64"), False)])
def test_the_log_says_whether_qemu_was_asked_for_a_pmu(model, arguments, asked):
    assert pmu_label(model, arguments) == ["host.pmu_asked=1"] * asked


@pytest.mark.parametrize("interface, host, reasons", [
    ("amd-core", "perfmon_v2=1 kernel=6.12.1 qemu=7.2.19", ["QEMU passes"]),
    ("amd-core", "perfmon_v2=1 kernel=6.1.0 qemu=10.0.2", ["KVM passes"]),
    ("amd-core", "perfmon_v2=1 kernel=6.4.0 qemu=9.1.0", ["KVM passes", "QEMU passes"]),
    ("amd-legacy", "perfmon_v2=1 kernel=6.5.0 qemu=9.2.0", ["perfmon-v2=on"]),
    ("amd-v2", "perfmon_v2=1 kernel=7.3.8 qemu=11.1.4", []),
    ("amd-core", "kernel=6.1.0 qemu=7.2.19", [])])
def test_a_run_that_leaves_out_perfmon_v2_says_why(show, interface, host, reasons):
    text = show(core_with(interface), hypervisor="kvm", head=[f"# host {host}"])
    assert re.findall("KVM passes|QEMU passes|perfmon-v2=on", text) == reasons
    assert ("PerfMonV2" in text) == bool(reasons)


@pytest.mark.parametrize("finding, qemu, vendor, cure", [
    ("advertised-pmu-faults", "11.1.4", "amd", "Give QEMU -cpu host, or add ,pmu=on"),
    ("amd-pmu-survives-vm-reset", "10.0.2", "amd", "Update to QEMU 11.1"),
    ("amd-pmu-survives-vm-reset", "11.1.4", "amd", "Add ,pmu=on"),
    ("pmu-lost-in-migration", "7.2.19", "amd", "Use QEMU 11.1 on both hosts, with four counters"),
    ("pmu-lost-in-migration", "11.1.4", "amd", "Add ,pmu=on"),
    ("qemu-amd-counters-shuffled", "11.1.4", "amd", "Add ,perfctr-core=off"),
    ("kvm-write-does-not-rearm", "7.2.19", "amd", "Update the host's kernel to 5.18 (commit 75189"),
    ("kvm-write-does-not-rearm", "7.2.19", "intel", "Update the host's kernel to one with that")])
def test_a_cure_fits_the_hosts_qemu(tool, finding, qemu, vendor, cure):
    log = make_log(check("boot_state", f"finding id={finding}", verdict="fail"), vendor=vendor,
                   hypervisor="kvm", head=[f"# host qemu={qemu}"])
    (told,) = json.loads(tool("show", "--json", "a.log", a_log=log).stdout)["findings"]
    assert told["remedy"].startswith(cure)


def test_a_failure_under_a_real_kvm_is_not_laid_on_pmuprobe(show):
    text = show(check("disturb_migrate", verdict="fail"), platform="emulated-kvm", hypervisor="kvm")
    assert "suspect the KVM or the QEMU" in text and "the bug is in pmuprobe" not in text


@pytest.mark.parametrize("state, record", [
    ("stuck", "finding id=counters-read-zero holds_value=1 counted=0"),
    ("no_interrupt", "data holds_value=1 counted=200000 interrupts=0")])
def test_nobody_is_told_to_turn_on_what_is_on(show, state, record):
    text = show(broken_core(state, record), state=state, hypervisor="kvm")
    assert "pmu=on" not in text and "drops" not in text
    assert ("kernel-irqchip=off" in text) == (state == "no_interrupt")


def test_no_option_is_blamed_that_qemu_was_not_given(show):
    text = show(broken_core("no_interrupt", "data holds_value=1 counted=200000 interrupts=0"),
                state="no_interrupt", hypervisor="kvm",
                head=["# host qemu=7.2.19 enable_pmu=1 pmu_asked=1"])
    assert "kernel-irqchip" not in text and "no setting of the VM is missing" in text


@pytest.mark.parametrize("finding", ["firmware-owns-counters", "amd-pmu-survives-vm-reset"])
@pytest.mark.parametrize("verdict", ["fail", "skip"])
def test_no_earlier_boot_is_blamed_in_a_new_vm(show, finding, verdict):
    text = show(check("boot_state", f"finding id={finding} enabled=1"),
                check("new_vm_is_clear", verdict=verdict), hypervisor="kvm", vendor="amd")
    assert (finding in text) == (verdict == "skip")


@pytest.mark.parametrize("name, finding", [("count_listed_events", "guest-lacks-listed-event"),
                                           ("count_conditional", "guest-lacks-branch-event")])
def test_no_event_filter_is_blamed_under_our_own_qemu(show, name, finding):
    text = show(check(name, f"finding id={finding}"), hypervisor="kvm", head=["# host qemu=7.2.19"])
    assert "QEMU sets no event filter" in text and not re.search("[Aa]llow (the|all) event", text)


@pytest.mark.parametrize("hypervisor", [*SETTINGS, "none"])
def test_no_remedy_is_for_another_hypervisor(hypervisor):
    foreign = "|".join(words for owner, words in PARTICULAR.items()
                       if owner != {"tcg": "kvm"}.get(hypervisor, hypervisor))
    # The kernel names these in guests only.
    names = [name for name, entry in knowledge.load("findings").items()
             if hypervisor != "none" or not any("not-" in key for key in entry.get("when", ()))]
    # The sysctls in these are not a KVM host's, but those of the Linux that was tested.
    names = [name for name in names if not any(
        check.startswith("perf_") for check in knowledge.load("findings")[name].get("checks", ()))]
    run = read(make_log(hypervisor=hypervisor))
    assert [name for name in names
            if re.search(foreign, findings.explained(run, name).remedy)] == []


@pytest.mark.parametrize("hypervisor, vendor, culprit", [
    ("kvm", "intel", "QEMU writes 0"), ("kvm", "amd", "KVM before Linux 6.9"),
    ("xen", "intel", "Xen starts it at 0"), ("none", "intel", "firmware")])
def test_who_cleared_the_global_control(tool, hypervisor, vendor, culprit):
    log = make_log(check("boot_state", "finding id=global-ctrl-zero-at-boot value=0x0"),
                   hypervisor=hypervisor, vendor=vendor)
    (finding,) = json.loads(tool("show", "--json", "a.log", a_log=log).stdout)["findings"]
    assert culprit in finding["cause"] and "6.0" not in finding["cause"]


@pytest.mark.parametrize("verdict", ["known", "fail"])
def test_an_erratum_is_the_cause_only_on_its_own_models(show, verdict):
    text = show(check("irperf_counts", "finding id=zen1-irperf-inaccurate", verdict=verdict))
    assert ("only describes the symptom" in text) == (verdict == "fail")
    assert "Global C-state Control" in text


@pytest.mark.parametrize("brand, vendor, borrowed", [
    ("Intel Core Processor (Haswell, no TSX)", "amd", "AuthenticAMD"),
    ("AMD EPYC-Rome Processor", "intel", "GenuineIntel"),
    ("AMD EPYC-Rome Processor", "amd", None)])
def test_a_named_model_with_the_hosts_vendor(show, brand, vendor, borrowed):
    text = show(brand=brand, vendor=vendor, hypervisor="kvm")
    named = re.search(r"Vendor (\w+), the host's: KVM gives it", text)
    assert (named and named[1]) == borrowed


@pytest.mark.parametrize("hypervisor", ["kvm", "hyperv"])
def test_only_a_linux_host_gets_a_sysctl(show, hypervisor):
    text = show(check("count_together", "data counters=6 stuck=1"), hypervisor=hypervisor)
    assert "1 stood still" in text and ("kernel.nmi_watchdog" in text) == (hypervisor == "kvm")


def test_a_machine_with_no_hypervisor_has_no_host(show):
    text = show(check("global_status", "data needing_int=0x3"))
    assert "INT bit" in text and "On the host" not in text


def test_a_storm_that_a_write_does_not_end_is_not_blamed_on_the_zero(show):
    text = show(check("pmi_at_zero", "finding id=pmi-loop-at-zero ended_by_write=0",
                      verdict="fail"))
    assert "does not end them" in text and "exactly 0" not in text


@pytest.mark.parametrize("kernel, has_the_fix", [
    ("6.8.12-1-amd64", False), ("6.9", True), ("6.12.0-rc1", True), ("custom", False)])
def test_a_host_is_not_told_to_update_to_what_it_has(show, kernel, has_the_fix):
    text = show(check("pmi_automask", "finding id=kvm-lvtpc-masked-on-amd", verdict="fail"),
                hypervisor="kvm", head=[f"# host kernel={kernel}"])
    assert (f"the host runs {kernel}, and 6.9 was free of it" in text) == has_the_fix
    assert ("Update the host's kernel" in text) != has_the_fix
    assert "Until then, unmask on AMD too" in text


@pytest.mark.parametrize("finding, verdict, machine, fits, contradicts", [
    ("zen4-reserved-status-bits", "known", {}, "Early Zen 4", "not known of this model"),
    ("zen4-reserved-status-bits", "pass", {}, "not known of this model", "Early Zen 4"),
    ("pmi-loop-at-zero", "pass", {"vendor": "amd"}, "known only of", "Nehalem"),
    ("board-sends-nmis", "pass", {"hypervisor": "kvm"}, "KVM sent them", "BMC"),
    ("firmware-owns-counters restarted=1", "pass", {}, "in use", "earlier kernel"),
    ("firmware-owns-counters restarted=1", "pass", {"hypervisor": "kvm"}, "in use", "reset"),
])
def test_a_cause_fits_the_machine_and_the_evidence(tool, finding, verdict, machine, fits,
                                                   contradicts):
    log = make_log(check(findings.checks_for(finding.split()[0])[0], f"finding id={finding}",
                         verdict=verdict), **machine)
    (told,) = json.loads(tool("show", "--json", "a.log", a_log=log).stdout)["findings"]
    assert fits in told["cause"] and contradicts not in told["cause"] + told["remedy"]


def test_a_counter_that_starts_again_is_not_left_from_a_reset(boot):
    run = boot("--cpu", "zen1", "--fault", "amd-vmrun-counted", "--fault",
               "firmware-reclaims-counters", "--only", "boot_state").run
    assert run.finding_ids == {"firmware-owns-counters"} and run.select("finding", restarted=1)


@pytest.mark.parametrize("failed, heading", [("general0", "Fault"), ("fixed0", "Finding")])
def test_a_finding_on_one_counter_is_not_blamed_for_another(show, failed, heading):
    text = show(check("pmi_after_write", "finding id=kvm-write-moves-overflow counter=general0",
                      f'failed counter={failed} what="lost PMIs" expected=0 observed=1',
                      verdict="fail"), hypervisor="xen")
    assert f"{heading}: kvm-write-moves-overflow" in text
