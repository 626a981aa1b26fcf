"""Where the tool's own files are. An installed copy has the same layout as a checkout."""
from pathlib import Path

from .errors import UserError

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parent.parent


def artifact(name: str) -> Path:
    """A product of the build, such as pmuprobe.elf."""
    path = ROOT / "build" / name
    if not path.is_file():
        remedy = f"run `make` in {ROOT}" if (ROOT / "Makefile").exists() else "reinstall pmuprobe"
        raise UserError(f"{path} is missing: {remedy}")
    return path


def version() -> str:
    return (ROOT / "VERSION").read_text().strip()
