"""`diff` and `show --linux` on logs that the kernel printed on the emulated PMU."""
import json

import pytest

from made_logs import flat
from pmuprobe.compare import rules
from pmuprobe.compare.profile import profile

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


def test_only_haswell_masks_lvtpc(tool, quick):
    assert "masks LVTPC on delivery no yes" in \
        flat(tool("diff", quick("zen2").log, quick("haswell").log).stdout)


def test_other_options_are_no_difference(tool, boot, quick):
    other = boot("--cpu", "haswell", "--smp", 2, "--only", "pmi_*", "--set", "period=7000")
    done = tool("diff", quick("haswell").log, other.log)
    assert done.returncode == 0 and "Not compared" in done.stdout, done.stdout


@pytest.mark.parametrize("cpu", ["zen2", "zen4", "skylake"])
def test_every_figure_that_the_kernel_prints_has_a_rule(quick, cpu):
    """A new one belongs in tools/pmuprobe/knowledge/figures.toml."""
    values = profile(quick(cpu, "--noise", 1).run, everything=True)
    assert {f"{key.subject} {key.figure}" for key, value in values.items()
            if key.topic == "measurement" and value.rule is rules.UNKNOWN} == set()


def test_the_1600x_agrees_with_zen1_until_its_counters_change(tool, quick, shared):
    dmesg = (shared / "linux-logs/ryzen-1600x-linux-4.19.txt").read_text()
    fewer = dmesg.replace("generic registers:      6", "generic registers:      4")
    same, changed = (tool("show", quick("zen1").log, "--linux", "l.txt", l_txt=text)
                     for text in (dmesg, fewer))
    assert same.returncode == 0 and "iommu banks 2 2 agree" in flat(same.stdout)
    assert changed.returncode == 1 and "differ on core counters" in flat(changed.stdout)
