"""Finds the lines about a PMU that nothing explains, so that none is dropped in silence."""
import re

from .messages import is_known

_ABOUT_A_PMU = re.compile(
    r"(?i:\bv?pmu\b|\bperfctr|\bperfmon\b|\bperf[ _]?events?\b"
    r"|performance (?:event|counter|monit))"
    r"|\b(?:PEBS|IBS|LBR|PMI|PMCs?)\b|^perf(?:/\w+)?: |uncore: |NMI watchdog|PerfCounters")
# These are statements of fact, and later lines of messages that are known by their first.
_ROUTINE = re.compile("|".join([
    r"^(?:core: )?(?:cpu_\w+|\w+) PMU driver[.:]", r"^RAPL PMU: (?:API unit|hw unit)",
    r"counters detected", r"AMD IBS detected", r"LVT offset [0-9]+ assigned", r"Detected AMD IOMMU",
    r"IOMMU performance counters supported", r"AMD Power PMU detected", r"Welcome to zhaoxin pmu",
    r"^#", r"^(?:Kernel c|C)ommand line:", r"^Modules linked in:", r"^\S*[$#] ", r"^[Ff]lags ?:",
    r"Performance counter stats for", r"NMI watchdog: BUG: soft lockup", r"^CPU#[0-9]+: ",
    r"performance monitoring and observability", r"Perf events and tool security",
    r"perf_event access control", r"performance events system", r"CAP_PERFMON",
    r"Failure to open event", r"^PERFMON ", r"disable NMI watchdog",
    r"^rr\(", r"PerfCounters[^]]*\]$", r"[Cc]heck that .*performance", r"virtualization supported",
    r"hardware performance counter (?:seems|available)", r"one hardware performance counter",
    r"performance counters (?:are working|seem to be working)", r"the IN_TXCP PMU flag",
    r"^(?:Number of )?[Cc]ore PMU ", r"Performance Counter Monitor", r"^Name: perf_event",
    r"(?:Disabling|Re-enabling) NMI watchdog", r"(?:Zeroed|Resetting) PMU", r"PMU units detected"]))
_BANNER = re.compile(r"Performance (?:Events|Counters):(.*)")
_ROUTINE_CLAUSE = re.compile(
    r"(?:Fam\w+\+? ?)?(?:(?:no )?PEBS fmt[0-9]+[+-]?(?:-\w+)?|PEBS-via-PT|[\w/ +-]+ events"
    r"|[0-9]+-deep (?:LBR|BRS)|(?:XSAVE )?Architectural (?:LBR|PEBS)|AnyThread deprecated"
    r"|full-width counters|core perfctr|\w+ PMU driver|(?:using )?software events only"
    r"|complain to your hardware vendor|)")


def _is_routine(line: str, is_explained: bool) -> bool:
    if banner := _BANNER.search(line):
        # The banner lists features, and an unknown one must not hide behind the known ones.
        return all(_ROUTINE_CLAUSE.fullmatch(clause.strip(" .")) or is_known(clause)
                   for clause in banner[1].split(","))
    return is_explained or bool(_ROUTINE.search(line))


def unknown_lines(lines: list[str], explained: set[int]) -> list[str]:
    """Returns one unexplained line for each wording, whatever its numbers."""
    wordings: dict[str, str] = {}
    for line, number in {line: number for number, line in enumerate(lines)}.items():
        if _ABOUT_A_PMU.search(line) and not _is_routine(line, number in explained):
            wordings.setdefault(re.sub(r"[0-9]+", "0", line), line)
    return list(wordings.values())
