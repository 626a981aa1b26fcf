#!/usr/bin/python3
"""Time and memory of `pmuprobe diff` on 100 and 1,000 logs, made from a few noisy boots."""
import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PMUPROBE = ROOT / "pmuprobe"
SIZES = (100, 1000)
CPUS = ("zen2", "zen4", "haswell", "skylake")
BOOTS = 12
REPEATS = 3


def boot(folder: Path, seed: int) -> list[str]:
    log = folder / f"boot-{seed}.log"
    subprocess.run([PMUPROBE, "run", "-q", "--cpu", CPUS[seed % len(CPUS)], "--noise", str(seed),
                    "--smp", "2", "--set", "effort=quick", "-o", log],
                   stdout=subprocess.DEVNULL, check=True)
    return log.read_text().splitlines()


def write_copy(lines: list[str], number: int, folder: Path) -> Path:
    """No line of figures is like any other log's, so that the parser's cache is of no help."""
    body = "".join(f"{line} retries={number}\n" if line.startswith(("# data", "# histogram"))
                   else f"{line}\n" for line in lines[:-1])
    totals = lines[-1].partition("crc32=")[0]
    log = folder / f"{number}.log"
    log.write_text(f"{body}{totals}crc32={zlib.crc32(body.encode()):08x}\n")
    return log


def measure(logs: list[Path]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB."""
    start = time.monotonic()
    process = subprocess.Popen([PMUPROBE, "diff", *logs], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit("diff gave no verdict")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main(folder: Path) -> None:
    boots = [boot(folder, seed) for seed in range(BOOTS)]
    logs = [write_copy(boots[number % BOOTS], number, folder) for number in range(max(SIZES))]
    print("logs  input MB  wall s  CPU s  peak MB")
    for size in SIZES:
        wall, cpu, peak = min(measure(logs[:size]) for _ in range(REPEATS))
        megabytes = sum(log.stat().st_size for log in logs[:size]) / 1e6
        print(f"{size:4}  {megabytes:8.1f}  {wall:6.2f}  {cpu:5.2f}  {peak:7.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
