"""Writes a question to a boot medium, for a machine that is not this one."""
import argparse
import os
from dataclasses import replace
from pathlib import Path

from .. import images
from ..errors import UserError
from ..launch import request
from ..outputs import Kind, guard, replacing
from ..paths import artifact

IMAGES = {".iso": "pmuprobe.iso", ".img": "pmuprobe-usb.img"}
NEXT_STEPS = {
    ".iso": "Boot it, keep the serial output, and give that to `pmuprobe show`.",
    ".img": "Copy it onto a stick with dd and boot that. `pmuprobe capture` fetches the log, and "
            "`pmuprobe show` gives the answer.",
    ".cfg": "Put it on a pmuprobe stick as pmuprobe.cfg and boot that. `pmuprobe capture` fetches "
            "the log, and `pmuprobe show` gives the answer.",
}


def guard_output(args: argparse.Namespace, source: str | None) -> None:
    """Refuses a --write that would overwrite an input, or a file of another kind."""
    is_image = Path(args.write or "").suffix.lower() in IMAGES
    guard({"--write": args.write}, [source, args.cpu], {"--write": Kind.IMAGE} if is_image else {})


def machine_options(args: argparse.Namespace) -> list[str]:
    """Those options of `run` that mean something on another machine. The rest are refused."""
    # Only a boot in QEMU has reason to restrict serial= and platform=.
    free = [item for item in args.set if item.startswith(("serial=", "platform="))
            and item.isascii() and len(item.split()) == 1]
    rest = [item for item in args.set if item not in free]
    wanted = request.from_arguments(argparse.Namespace(**{**vars(args), "set": rest}))
    if replace(wanted, cpu=None, smp=None, options=()) != request.BootRequest() \
            or getattr(args, "json", False):
        raise UserError("--write boots nothing, so it cannot go with --platform, --firmware, "
                        "--fault, --noise, -o, --qemu, --timeout, --json or arguments for QEMU")
    return [*free, *wanted.options, *([f"smp={wanted.smp}"] if wanted.smp else [])]


def write(options: list[str], name: str) -> str:
    """Returns what to do next. An older file is replaced only by a whole new one."""
    path = Path(name).resolve()
    suffix = Path(name).suffix.lower()
    if suffix not in NEXT_STEPS or (path.exists() and not path.is_file()):
        raise UserError(f"--write {name}: name a file that ends in .iso, in .img (the image of a "
                        "stick) or in .cfg (the options alone)")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"--write {name}: the folder {path.parent} is missing or read-only")
    if suffix in IMAGES and path == artifact(IMAGES[suffix]):
        raise UserError(f"--write {name} would overwrite the image that it is made from")
    with replacing(name) as draft:
        if suffix in IMAGES:
            images.with_options(artifact(IMAGES[suffix]), options, draft)
        else:
            draft.write_text("".join(f"{option}\n" for option in options))
    return NEXT_STEPS[suffix]
