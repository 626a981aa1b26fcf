"""Assembles a snippet for the addresses at which the kernel runs it, and disassembles it again."""
import os
import re
import resource
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
from ..text import MIB

# As in arch/x86/window.h and measure/snippet.h.
WINDOW = 0x7F80_0000_0000
CODE, DATA, STACK_TOP, SCRATCH = (WINDOW + at for at in (0x10000, 0x20000, 0x100000, 0x200000))
CODE_SIZE, DATA_SIZE, STACK_SIZE = 0x4000, 0x10000, 0x10000
MOST_INITIAL_DATA = 0x2000

# A .rept or .fill can ask for any amount of time, memory and disk.
MOST_SECONDS = 10
MOST_MEMORY = 512 * MIB
MOST_FILE_SIZE = 16 * MIB
MOST_MESSAGES = 8

SCRIPT = f"""
SECTIONS {{
    .text {CODE:#x} : {{ *(.text) }}
    /DISCARD/ : {{ *(.note.* .comment .eh_frame .debug_*) }}
    .data {DATA:#x} : {{ *(.text.* .rodata* .data*) *(*) }}
    .never_empty : {{ BYTE(0) }}
    PROVIDE(scratch = {SCRATCH:#x});
    ASSERT(SIZEOF(.text) <= {CODE_SIZE}, "its code is over the limit of 16 KiB")
    ASSERT(SIZEOF(.data) <= {DATA_SIZE}, "its data is over the limit of 64 KiB; use `scratch`")
}}
"""
RELATIVE_HINT = ("The snippet runs above 4 GiB, where an absolute address of 32 bits cannot reach: "
                 "write name(%rip), or use movabs.")

# Each piece to disassemble is padded with NOPs, which brings the decoder back into step.
SLOT = 32
NOP = b"\x90"


@dataclass(frozen=True)
class Snippet:
    code: bytes
    data: bytes
    warnings: list[str]


def _set_limits() -> None:
    for kind, most in ((resource.RLIMIT_AS, MOST_MEMORY), (resource.RLIMIT_FSIZE, MOST_FILE_SIZE),
                       (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if hard < 0 else min(most, hard), hard))


def _tool(command: Sequence[str | Path], failure: str, source: str = "") -> list[str]:
    """Runs one of binutils, and returns what it printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            status = subprocess.run(
                command, input=source.encode(errors="replace"), stdout=output, stderr=output,
                timeout=MOST_SECONDS, preexec_fn=_set_limits,
                env={**os.environ, "LC_ALL": "C"}).returncode
        except FileNotFoundError as error:
            raise UserError(f"GNU {command[0]} is missing; `make deps` installs it") from error
        except subprocess.TimeoutExpired as error:
            raise UserError(f"{failure}: {command[0]} took over {MOST_SECONDS} s") from error
        output.seek(0)
        lines = output.read(MIB).splitlines()
    if status:
        raise UserError("\n  ".join([f"{failure}:", *(
            _messages(lines) or ["it grows far beyond the limit of 16 KiB"])]))
    return lines


def _messages(lines: list[str]) -> list[str]:
    """Returns the tools' messages, without the names of temporary files."""
    lines = [re.sub(r"^(ld: )?(\S*snippet\.o: ?)?", "", line).replace("{standard input}:", "line ")
             for line in lines if line and not line.endswith(":")
             and "against undefined symbol" not in line and "RWX permissions" not in line]
    hint = [RELATIVE_HINT] if any("relocation truncated" in line for line in lines) else []
    return [*list(dict.fromkeys(lines))[:MOST_MESSAGES], *hint]


def assemble(source: str, intel_syntax: bool = False) -> Snippet:
    syntax = ["-msyntax=intel", "-mnaked-reg", "-mmnemonic=intel"] if intel_syntax else []
    with tempfile.TemporaryDirectory(prefix="pmuprobe-") as folder:
        script, unlinked, linked, code, data = (
            Path(folder, f"snippet.{kind}") for kind in ("ld", "o", "elf", "code", "data"))
        script.write_text(SCRIPT)
        warnings = _tool(["as", "--64", *syntax, "-o", unlinked],
                         "the snippet does not assemble", source + "\n")
        _tool(["ld", "-m", "elf_x86_64", "-e", "0", "-T", script, "-o", linked, unlinked],
              "the snippet does not link")
        for section, path in ((".text", code), (".data", data)):
            _tool(["objcopy", "-O", "binary", "-j", section, linked, path],
                  "the snippet does not link")
        snippet = Snippet(code.read_bytes(), data.read_bytes().rstrip(b"\0"), _messages(warnings))
    if len(snippet.data) > MOST_INITIAL_DATA:
        raise UserError("the snippet does not link: it has over 8 KiB of data that is not zero; "
                        "put buffers in .bss, or use `scratch`")
    if snippet.data and not snippet.code:
        raise UserError("the snippet has nothing in .text, which is the section that runs")
    return snippet


def disassemble(pieces: Sequence[tuple[int, bytes]]) -> list[str]:
    """The first instruction of each piece of code, given with its offset in the snippet."""
    with tempfile.NamedTemporaryFile(prefix="pmuprobe-") as file:
        file.write(b"".join(code[:SLOT // 2].ljust(SLOT, NOP) for _, code in pieces))
        file.flush()
        lines = _tool(["objdump", "-D", "-z", "-b", "binary", "-m", "i386:x86-64",
                       "--no-show-raw-insn", file.name], "objdump failed")
    rows = (re.fullmatch(r" *([0-9a-f]+):\t([^#]*).*", line) for line in lines)
    texts = {int(row[1], 16): " ".join(row[2].split()) for row in rows if row}
    return [_retargeted(texts.get(number * SLOT, "?"), offset - number * SLOT)
            for number, (offset, _) in enumerate(pieces)]


def _retargeted(instruction: str, shift: int) -> str:
    """Gives a branch's target as an offset in the snippet."""
    found = re.fullmatch(r"((?:\w+ )?(?:j|call|loop|xbegin)\S* )(0x[0-9a-f]+)", instruction)
    return f"{found[1]}{(int(found[2], 16) + shift) % (1 << 64):#x}" if found else instruction
