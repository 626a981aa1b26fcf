"""Builds a bootable image, without root and the same every time.

    mkimage.py KERNEL.elf KERNEL.efi GRUB.CFG PMUPROBE.CFG OUTPUT.iso|OUTPUT.img

Both kinds have a FAT volume with every file. The ISO also has those that a CD or a BIOS needs.
"""
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

SECTOR = 512
MIB = 1 << 20
USB_VOLUME_START = MIB
USB_VOLUME_SIZE = 15 * MIB
ISO_VOLUME_SIZE = 4 * MIB
HEADS, SECTORS_PER_TRACK = 64, 32
LABEL = "PMUPROBE"
VOLUME_ID = 0x504D5531
DEFAULT_DATE = "1700000000"

PARTITION_TABLE = 446
DISK_SIGNATURE = 440
PARTITION_ACTIVE = 0x80
PARTITION_FAT16_LBA = 0x0E  # Desktops would not mount an EFI system partition.
GRUB_DRIVE_CHECK = 0x66
X86_NOP = b"\x90"

GRUB_MODULES = "part_msdos part_gpt fat iso9660 normal test echo sleep cpuid multiboot2".split()
# With all_video, GRUB may pick a planar mode or a worse one than the firmware's.
BIOS_MODULES = ["biosdisk", "vbe"]
UEFI_MODULES = ["efi_gop", "chain"]


def run(*command: str | Path | int) -> None:
    environment = {"SOURCE_DATE_EPOCH": DEFAULT_DATE, **os.environ, "TZ": "UTC"}
    try:
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True,
                              text=True)
    except FileNotFoundError:
        sys.exit(f"{command[0]} is missing: run `make deps`")
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def grub_folder(platform: str) -> Path:
    for parent in ("/usr/lib/grub", "/usr/share/grub2"):
        if (folder := Path(parent, platform)).is_dir():
            return folder
    sys.exit(f"GRUB's modules for {platform} are missing: run `make deps`")


def make_grub(target: str, prefix: str, modules: list[str], output: Path) -> Path:
    run(shutil.which("grub2-mkimage") or "grub-mkimage", "--format", target, "--prefix", prefix,
        "--directory", grub_folder(target.removesuffix("-eltorito")), "--output", output,
        *GRUB_MODULES, *modules)
    return output


def make_fat(files: dict[str, Path], size: int, first_sector: int, output: Path) -> Path:
    run("mformat", "-i", output, "-C", "-T", size // SECTOR, "-h", HEADS, "-s", SECTORS_PER_TRACK,
        "-H", first_sector, "-c", 4, "-N", f"{VOLUME_ID:x}", "-v", LABEL, "::")
    folders = {str(folder) for name in files for folder in Path(name).parents[:-1]}
    run("mmd", "-i", output, *(f"::/{folder}" for folder in sorted(folders)))
    for name, source in files.items():
        run("mcopy", "-i", output, source, f"::/{name}")
    return output


def chs(sector: int) -> bytes:
    track, within = divmod(sector, SECTORS_PER_TRACK)
    cylinder, head = divmod(track, HEADS)
    return bytes([head, within + 1, cylinder])


def make_usb(files: dict[str, Path], work: Path, output: Path) -> None:
    first, count = USB_VOLUME_START // SECTOR, USB_VOLUME_SIZE // SECTOR
    volume = make_fat(files, USB_VOLUME_SIZE, first, work / "fat")
    core = make_grub("i386-pc", "(,msdos1)/boot/grub", BIOS_MODULES, work / "core")

    mbr = bytearray((grub_folder("i386-pc") / "boot.img").read_bytes())
    # As grub-install does for a hard disk: do not trust a BIOS that calls it a floppy.
    mbr[GRUB_DRIVE_CHECK:GRUB_DRIVE_CHECK + 2] = 2 * X86_NOP
    struct.pack_into("<I", mbr, DISK_SIGNATURE, VOLUME_ID)
    struct.pack_into("<B3sB3sII48x", mbr, PARTITION_TABLE, PARTITION_ACTIVE, chs(first),
                     PARTITION_FAT16_LBA, chs(first + count - 1), first, count)
    output.write_bytes((mbr + core.read_bytes()).ljust(USB_VOLUME_START, b"\0")
                       + volume.read_bytes())


def make_iso(files: dict[str, Path], work: Path, output: Path) -> None:
    volume = make_fat(files, ISO_VOLUME_SIZE, 0, work / "fat")
    loader = make_grub("i386-pc-eltorito", "/boot/grub", BIOS_MODULES, work / "eltorito")
    tree = {name: source for name, source in files.items() if not name.lower().endswith(".efi")}
    for name, source in {**tree, "boot/eltorito.img": loader}.items():
        (work / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, work / "tree" / name)
    run("xorriso", "-as", "mkisofs", "-r", "-V", LABEL, "-o", output,
        "--set_all_file_dates", "=" + os.environ.get("SOURCE_DATE_EPOCH", DEFAULT_DATE),
        "-b", "boot/eltorito.img", "-no-emul-boot", "-boot-load-size", 4, "-boot-info-table",
        "--grub2-boot-info", "--grub2-mbr", grub_folder("i386-pc") / "boot_hybrid.img",
        "--mbr-force-bootable", "-partition_offset", 16, "-append_partition", 2, "0xef", volume,
        # Without a GPT, UEFI boots a stick through El Torito, and GRUB misses the FAT volume.
        "-appended_part_as_gpt", "-no-pad",
        "-eltorito-alt-boot", "-e", "--interval:appended_partition_2:all::", "-no-emul-boot",
        work / "tree")


def main(elf: Path, efi: Path, menu: Path, options: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        # With no device in its prefix, GRUB reads the volume that it was itself loaded from.
        grub = make_grub("x86_64-efi", "/boot/grub", UEFI_MODULES, work / "grub.efi")
        # Old versions of Notepad need CRLF.
        (work / "options").write_text(options.read_text(), newline="\r\n")
        files = {"EFI/BOOT/BOOTX64.EFI": grub, "boot/grub/grub.cfg": menu, "boot/pmuprobe.elf": elf,
                 "boot/pmuprobe.efi": efi, "pmuprobe.cfg": work / "options"}
        (make_iso if output.suffix == ".iso" else make_usb)(files, work, output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
