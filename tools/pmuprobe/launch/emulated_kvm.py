"""The command line of `--platform kvm`, run inside an emulated Linux."""
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..cpu.identity import identity
from ..cpu.spec import AMD_VENDORS
from ..emulation.linux.host_files import is_the_guests_own
from ..emulation.linux.initramfs import OWN_FOLDER, is_elf
from ..emulation.linux.kernel import Kernel
from ..errors import UserError
from ..qemu import VERSION_TIMEOUT
from . import host
from .disturb import Disturber

# This comment among the ISO's boot options holds room for labels that only the running Linux knows.
PLACEHOLDER = "#" + "@" * 63
# The first lets the guest have any instruction emulated. The second keeps a user's `quiet` from
# hiding a warning.
LINUX_OPTIONS = "kvm.force_emulation_prefix=1 ignore_loglevel"
# The script below and the one in disturb.py call these programs.
PROGRAMS = ("/bin/sh", "dd", "ln", "mv", "cat")
FIRMWARE = ("bios-256k.bin", "bios.bin", "bios-microvm.bin", "kvmvapic.bin", "pvh.bin",
            "linuxboot_dma.bin", "multiboot.bin", "multiboot_dma.bin", "vgabios-stdvga.bin")

_SCRIPT = """\
labels=
label() {{
  key=$1 value=$2
  shift 2
  for file; do test ! -e $file || read value <$file; done
  case $value in Y) value=1;; N) value=0;; "") return;; esac
  labels="$labels
host.$key=$value"
}}
{labelling}
for offset in {offsets}; do
  printf %-{size}s "$labels" | dd of={image} bs=1 seek=$offset conv=notrunc status=none
done
exec "$@"
"""


def check_host(cpu: str) -> None:
    cpuid = identity(cpu)[0]
    if not cpuid.has("svm") and not cpuid.has("vmx"):
        raise UserError(f"--cpu {cpu} has no hardware virtualisation, so KVM cannot run on it")


def default_guest_cpu(disturbance: str | None) -> str:
    """Only migratable=no passes PEBS and LBR on. Of all that it adds, QEMU refuses to migrate just
    the invariant TSC."""
    return "host,migratable=no" + ",invtsc=off" * (disturbance == "migrate")


def hardest_disturbance(cpu: str) -> str:
    """Every QEMU loses or shuffles AMD's counters in a migration, whatever KVM does."""
    return "pause" if identity(cpu)[0].vendor in AMD_VENDORS else "migrate"


def host_labels(cpu: str, kernel: Kernel, qemu_version: str) -> list[str]:
    types = identity(cpu)
    facts = host.Host(cpu=types[0].brand, kernel=kernel.release, virtualisation=True, pmu=True,
                      hybrid=len(types) > 1, perfmon_v2=types[0].has("perfmon_v2"),
                      tsx=types[0].has("hle") or types[0].has("rtm"), settings={})
    return facts.boot_options(qemu_version)


def _named_in(argument: str) -> Iterator[Path]:
    """Yields the paths that an argument names, by QEMU's syntax. A folder comes with its files, and
    a file that is yet to be made is stood for by its folder."""
    if os.path.isdir(argument):
        yield from filter(Path.is_file, sorted(Path(argument).iterdir()))
    for value in re.split("(?<!,),(?!,)", argument):
        for name in (argument, *re.split("[=:]", value.replace(",,", ","), maxsplit=1)):
            yield from map(Path, filter(os.path.exists, (name, os.path.dirname(name))))


def files(program: str, arguments: Sequence[str], workdir: Path) -> tuple[Path, ...] | None:
    """Returns the files that this QEMU needs in the emulated Linux, or None if it is a script,
    which may need anything."""
    if not is_elf(Path(program)):
        return None
    folders = subprocess.run([program, "-L", "help"], capture_output=True, stdin=subprocess.DEVNULL,
                             timeout=VERSION_TIMEOUT).stdout.splitlines()
    wanted = [Path(program), *(Path(path) for name in PROGRAMS if (path := shutil.which(name))),
              *(Path(os.fsdecode(folder), name) for folder in folders for name in FIRMWARE),
              *(path for argument in arguments for path in _named_in(argument))]
    return tuple(path for path in wanted if os.access(path, os.R_OK)
                 and not path.is_relative_to(workdir)
                 and not is_the_guests_own(bytes(path.resolve())))


def with_qmp_on_standard_streams(qemu: Sequence[str], disturber: Disturber) -> list[str]:
    """Only the standard streams reach into the emulated Linux. The guest's log leaves by COM1."""
    return ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh",
            *disturber.wrapped(qemu, commands=3, replies=4)]


def with_settings_labelled(qemu: Sequence[str], image: Path,
                           given: Sequence[str]) -> tuple[str, ...]:
    """Returns a command that writes Linux's settings into the ISO, except those `given`, and then
    runs QEMU."""
    data, offsets = image.read_bytes(), [-1]
    while (offset := data.find(PLACEHOLDER.encode(), offsets[-1] + 1)) >= 0:
        offsets.append(offset)
    calls = [shlex.join(["label", key, setting.default, *(f"/{file}" for file in setting.files)])
             for key, setting in host.SETTINGS.items() if f"host.{key}" not in given]
    script = _SCRIPT.format(labelling="\n".join(calls), offsets=" ".join(map(str, offsets[1:])),
                            size=len(PLACEHOLDER), image=f"{OWN_FOLDER}/{image.name}")
    return ("/bin/sh", "-c", script, "sh", *qemu)
