"""Slips on the command line that are the same for several commands."""
import os

import pytest

from made_logs import make_log
from pmuprobe.paths import artifact

WRITERS = [("report", "a.log", "-o"), ("check", "a.log", "--junit"),
           ("check", "a.log", "--accept", "--expect"), ("capture", ".", "-o"),
           ("measure", "-e", "cycles", "--write"), ("run", "-o")]


@pytest.mark.parametrize("name", ["-", ""])
@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_an_output_needs_a_name(tool, command, name):
    done = tool(*command, name, a_log=make_log())
    assert done.returncode == 2 and f"{command[-1]} needs the name of a file" in done.stderr
    assert os.listdir() == ["a.log"]


@pytest.mark.parametrize("command", [
    ("check", "a.log", "--junit"), ("run", "--cpu", "zen2", "--only", "core_works", "-o")],
    ids=" ".join)
def test_a_full_disk_names_the_file(tool, command):
    done = tool(*command, "/dev/full", a_log=make_log())
    assert done.returncode == 2 and "cannot write /dev/full: No space" in done.stderr


@pytest.mark.parametrize("command", [("diff", "-", "-"), ("show", "-", "--linux", "-"),
                                     ("check", "-", "--expect", "-")], ids=" ".join)
def test_standard_input_is_read_once(pmuprobe, command):
    done = pmuprobe(*command, input=make_log())
    assert done.returncode == 2 and "more than once" in done.stderr


def test_a_closed_standard_output_is_named(pmuprobe):
    done = pmuprobe("list", "cpus", preexec_fn=lambda: os.close(1))
    assert done.returncode == 2 and "standard output is closed" in done.stderr


@pytest.mark.parametrize("flag, value", [
    ("--timeout", "nan"), ("--timeout", "inf"), ("--timeout", "-1"), ("--noise", "-1"),
    ("--noise", 1 << 64), ("--append", "platform=kvm")])
def test_emulate_refuses_what_it_cannot_honour(tool, flag, value):
    done = tool("emulate", artifact("pmuprobe.elf"), flag, value)
    assert done.returncode == 2 and flag in done.stderr.splitlines()[-1] and not done.stdout


@pytest.mark.parametrize("faults, status", [((), 0), (("--fault", "pmi-dropped"), 1)])
def test_emulate_gives_the_verdict_of_pmuprobes_own_kernel(pmuprobe, faults, status):
    done = pmuprobe("emulate", artifact("pmuprobe.elf"), *faults,
                    "--append", "only=pmi_every_n effort=quick")
    assert done.returncode == status and "# end " in done.stdout
