"""`emulate --gdb`, with the real GDB."""
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from guests import link_32_bit, link_64_bit
from pmuprobe.paths import ROOT, artifact

# It counts cycles and branches beside the sampler, pauses, and has a debug register of its own.
SAMPLER = """
    handle 2, nmi; write_apic 0x340, 0x400; mov $0x1234, %eax; mov %rax, %dr0
    write_msr 0xc0010202, 0x430076; write_msr 0xc0010204, 0x4300c2
    write_msr 0xc0010201, -700; write_msr 0xc0010200, 0x5300c0; user work
    report_msr 0xc0010203; report_msr 0xc0010205; mov %dr0, %rax; report %rax; ret
    work: mov $1000, %ebx
    1: pause; dec %ebx; jnz 1b
    int $0x80
    nmi: push %rax; push %rcx; push %rdx; push %rdi
    fill: mov $scratch, %edi; mov $500, %ecx; rep stosb
    report_msr 0xc0010203
    reload: write_msr 0xc0010201, -700
    pop %rdi; pop %rdx; pop %rcx; pop %rax; iretq"""


@contextmanager
def waiting(kernel, *more):
    with subprocess.Popen([ROOT / "pmuprobe", "emulate", kernel, "--gdb", "0", "--timeout", "120",
                           *more], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process, int(re.search(rb"remote 127\.0\.0\.1:(\d+)",
                                         process.stderr.readline())[1])
        finally:
            process.terminate()


def gdb(kernel, port, commands):
    words = [word for command in [f"target remote 127.0.0.1:{port}", *commands.split("; ")]
             for word in ("-ex", command)]
    return subprocess.run(["gdb", "-q", "-nx", "-batch", kernel, *words], text=True, timeout=120,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def debugged_like_plain(tmp_path, kernel, commands, *more):
    """Returns what GDB said."""
    plain = subprocess.run([ROOT / "pmuprobe", "emulate", kernel, "--trace", tmp_path / "plain",
                            *more], stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    with waiting(kernel, "--trace", tmp_path / "debugged", *more) as (process, port):
        said = gdb(kernel, port, commands)
        assert process.communicate() == (plain.stdout, plain.stderr), said
    assert (tmp_path / "debugged").read_text() == (tmp_path / "plain").read_text()
    assert process.returncode == plain.returncode == 0
    return said


def test_breakpoints_and_steps_in_a_64_bit_handler_change_no_count(tmp_path):
    said = debugged_like_plain(
        tmp_path, link_64_bit(tmp_path, SAMPLER),
        "break nmi; continue; print $cs; print $rbx; stepi 7; info symbol $pc; stepi 150; "
        "hbreak reload; continue; continue; break fill; break send; break leave_user; continue; "
        "delete 2-5; continue; detach", "--cpu", "zen2", "--smp", "2", "--noise", "1")
    assert said.count("Breakpoint 1, ") >= 2 and "$1 = 8" in said and "fill + 12 in" in said
    assert "more than 4 breakpoints" in said


def test_a_32_bit_kernel_stops_on_its_handlers_first_instruction(tmp_path):
    said = debugged_like_plain(
        tmp_path, link_32_bit(tmp_path),
        "break pmi_handler; continue; info symbol $eip; stepi 30; ignore 1 7; continue; "
        "print (int)samples; continue; continue")
    assert "pmi_handler in" in said and "$1 = 8" in said and "exited normally" in said


@pytest.mark.slow
def test_our_own_kernel_can_be_debugged(tmp_path):
    said = debugged_like_plain(
        tmp_path, artifact("pmuprobe.elf"), "break sampler_start; continue; stepi 400; "
        "continue; delete; continue", "--smp", "2", "--append", "only=pmi_every_n effort=quick")
    assert said.count("Breakpoint 1, ") == 2


def test_gdb_can_leave_come_back_change_the_guest_and_see_it_crash(tmp_path):
    kernel = link_64_bit(tmp_path, "1: cmp scratch, %rbx; jne out; jmp 1b; out: ud2")
    with waiting(kernel) as (process, port):
        gdb(kernel, port, "break body; continue; set $rbx = 7; set {long}&scratch = 7; detach")
        said = gdb(kernel, port, "print $rbx; x/x 0xfee00020; set $rbx = 8; continue; continue")
        assert b"TRIPLE FAULT" in process.communicate()[1] and process.returncode == 2
    assert "$1 = 7" in said and "Cannot access memory" in said and "exited with code 02" in said
    assert re.search(r"SIGSEGV.*\n.* in out ", said)


def test_it_listens_on_loopback_alone_and_ctrl_c_ends_the_wait(tmp_path, tool):
    with waiting(link_32_bit(tmp_path)) as (process, port):
        listening = re.findall(rf": (\w+):{port:04X} \S+ 0A", "".join(
            path.read_text() for path in ROOT.joinpath("/proc/net").glob("tcp*")))
        taken = tool("emulate", tmp_path / "kernel", "--gdb", port)
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n$m0,4#00")
            assert client.recv(1) == b"-"
        process.send_signal(signal.SIGTERM)
        assert process.communicate()[1].endswith(b"interrupted\n")
    assert listening == ["0100007F"]
    assert taken.returncode == 2 and f"--gdb {port}: Address already in use" in taken.stderr
    assert tool("emulate", tmp_path / "kernel", "--gdb", "0.0.0.0:1234").returncode == 2
