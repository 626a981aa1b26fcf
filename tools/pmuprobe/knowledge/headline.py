"""The answer in one line. harness/answer/headline.c gives the same, but for a damaged log."""
from itertools import takewhile

from ..log import cpulist
from ..log.model import DISTURB_CHECKS, Run, Verdict
from . import findings, load, signs, symptoms

DISTURBANCES = dict(zip(DISTURB_CHECKS, ("a pause", "a migration", "a reset")))
MOST_OTHERS = 3


def broken_core(run: Run) -> str | None:
    for unit in run.select("unit", name="core"):
        if entry := load("diagnoses")["core"].get(unit.text("state")):
            some_work = run.select("unit", name="core", state="working")
            where = f" ({cpulist.phrase(unit.cpu_mask)})" if some_work else ""
            return f"{entry['verdict']}{where}"
    return None


def host_warned(run: Run) -> str:
    if not run.first("host_linux").text("warning"):
        return f'KVM refused what QEMU asked of it: "{run.host_warning}"'
    what = "warned" if run.host_warning.startswith("WARNING") else "reported a bug"
    return f'the host\'s kernel {what}: "{run.host_warning}"'


def why_failed(run: Run) -> str:
    """The checks run from the most basic, so the first to fail is the one to tell."""
    if broken := broken_core(run):
        return broken
    failed, errors = ([name for name, result in run.results.items() if result.verdict is verdict]
                      for verdict in (Verdict.FAIL, Verdict.ERROR))
    if failed:
        records = run.select("failed", failed[0])
        return f"{symptoms.seen(records[0]) if records else 'a check failed'} ({failed[0]})"
    if errors:
        return f"pmuprobe could not finish {errors[0]}"
    if run.nothing_measured:
        return "nothing was measured: every check that was asked for skipped"
    return f"the PMU was not shown to work: {run.unshown[0].name} skipped ({run.unshown[0].reason})"


def first_figures(run: Run) -> str | None:
    """Gives the figures of the headline's failure, and names the other checks that failed."""
    failed = [name for name, result in run.results.items() if result.verdict is Verdict.FAIL]
    if not failed or broken_core(run) or not (records := run.select("failed", failed[0])):
        return None
    first, others = records[0], failed[1:]
    labels = [f" {key}={first.text(key)}" for key in takewhile("what".__ne__, first.payload)]
    also = ", ".join(others[:MOST_OTHERS]) + " and more" * (len(others) > MOST_OTHERS)
    return (f"CPU {first.text('cpus')}{''.join(labels)}: expected {first.text('expected')}, "
            f"observed {first.text('observed')}." + (also and f" Also failed: {also}."))


def deviations(run: Run) -> list[str]:
    """What a machine that passes does against its manual."""
    errata = [result.reason for result in run.results.values() if result.verdict is Verdict.KNOWN]
    named = filter(findings.is_deviation, (record.text("id") for record in run.findings))
    return list(dict.fromkeys(
        [*errata, *(name for name in named if signs.hold(run, findings.deviation(name)))]))


def what_passed(run: Run) -> str:
    if "measure" in run.results:
        return "the snippet was measured; this is no test of the PMU"
    apart = " and ".join(deviations(run))
    across = "".join(f", across {what}" for name, what in DISTURBANCES.items()
                     if name in run.results)
    if run.question:
        start = "the steps did what the architecture requires"
    elif run.selection:
        start = f"nothing is wrong {'in' if 'only' in run.options else 'with'} {run.selection}"
    else:
        start = "the PMU works" if apart else "the PMU counts and interrupts as it should"
    return start + across + (apart and f", apart from {apart}")
