#!/usr/bin/python3
"""Time and memory of `pmuprobe diff` on 100 and 1,000 logs.

Usage: diff_fleet.py [FOLDER]   The logs are kept in FOLDER (build/fleet) for the next time.
Every log is a boot of its own, with its own noise seed, so making them takes many minutes.
"""
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PMUPROBE = ROOT / "pmuprobe"
SIZES = (100, 1000)
CPUS = ("zen2", "zen4", "haswell", "skylake")
REPEATS = 3


def make_log(folder: Path, seed: int) -> Path:
    cpu = CPUS[seed % len(CPUS)]
    log = folder / f"{cpu}-{seed}.log"
    if not log.exists() or "# end " not in log.read_text():
        subprocess.run([PMUPROBE, "run", "-q", "--cpu", cpu, "--noise", str(seed), "-o", log,
                        "--set", "effort=quick"], stdout=subprocess.DEVNULL)
    return log


def measure(logs: list[Path]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB."""
    start = time.monotonic()
    process = subprocess.Popen([PMUPROBE, "diff", *logs], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit("diff gave no verdict")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/fleet"
    folder.mkdir(parents=True, exist_ok=True)
    logs = [make_log(folder, seed) for seed in range(max(SIZES))]
    print("logs  input MB  wall s  CPU s  peak MB")
    for size in SIZES:
        wall, cpu, peak = min(measure(logs[:size]) for _ in range(REPEATS))
        megabytes = sum(log.stat().st_size for log in logs[:size]) / 1e6
        print(f"{size:4}  {megabytes:8.1f}  {wall:6.2f}  {cpu:5.2f}  {peak:7.0f}")


if __name__ == "__main__":
    main()
