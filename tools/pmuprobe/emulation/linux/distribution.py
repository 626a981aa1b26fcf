"""The distribution's kernel, downloaded by apt and never installed."""
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ...errors import UserError

# These are Debian's and Ubuntu's kernels for virtual machines: they have KVM, and few drivers.
METAPACKAGES = ("linux-image-cloud-amd64", "linux-image-virtual")
_KERNEL_PACKAGE = re.compile(r"^linux-(?:image|modules|binary)-[0-9]\S*$", re.M)
_DEPENDS_ONLY = [f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks",
                                             "replaces", "enhances")]
_OTHERWISE = "or name a kernel with --kernel, such as this machine's own in /boot"


def _packages(metapackage: str, apt_options: Sequence[str]) -> list[str]:
    listing = subprocess.run(["apt-cache", *apt_options, "depends", "--recurse", *_DEPENDS_ONLY,
                              metapackage], capture_output=True, text=True).stdout
    return sorted({name for name in _KERNEL_PACKAGE.findall(listing) if "unsigned" not in name})


def download(folder: Path, apt_options: Sequence[str] = ()) -> list[Path]:
    if not shutil.which("apt-get"):
        raise UserError("there is no apt here to download a kernel with: name one with --kernel, "
                        "such as this machine's own in /boot")
    packages = next(filter(None, (_packages(name, apt_options) for name in METAPACKAGES)), None)
    if not packages:
        raise UserError(f"apt knows no package {METAPACKAGES[0]}: run `apt-get update`, "
                        f"{_OTHERWISE}")
    print(f"Downloading {' and '.join(packages)}; nothing is installed.", file=sys.stderr)
    done = subprocess.run(["apt-get", *apt_options, "download", *packages], cwd=folder,
                          capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise UserError(f"{done.stderr.strip()}\nThe download failed: run `apt-get update`, "
                        f"{_OTHERWISE}")
    return sorted(folder.glob("*.deb"))
