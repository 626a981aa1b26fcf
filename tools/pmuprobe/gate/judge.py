"""Turns a log and the expectations of it into one case for each check and each expectation."""
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED, did_you_mean
from ..knowledge import findings, symptoms
from ..knowledge.headline import host_warned
from ..log.failures import explanation
from ..log.model import DISTURB_CHECKS, Result, Run, Verdict
from ..text import abridged
from . import bounds
from .expectations import Bound, Expectations

# "invalid" is a case that could not be judged: a damaged log, or an expectation of nothing.
Outcome = Literal["passed", "skipped", "failed", "error", "invalid"]


@dataclass(frozen=True)
class Case:
    group: Literal["check", "expectation", "log"]
    name: str
    outcome: Outcome
    message: str = ""

    @property
    def bad(self) -> bool:
        return self.outcome not in ("passed", "skipped")


@dataclass(frozen=True)
class Judged:
    """`run` is None when there was no log to read."""

    source: str
    run: Run | None
    cases: list[Case]


def unreadable(source: str, problem: str) -> Judged:
    return Judged(source, None, [Case("log", "readable input", "invalid", problem)])


def status(cases: list[Case]) -> int:
    if any(case.outcome == "invalid" for case in cases):
        return EXIT_NO_VERDICT
    return EXIT_FAILED if any(case.bad for case in cases) else EXIT_PASSED


def _wanted(name: str, expected: Expectations) -> list[Verdict] | None:
    """A check's own entry wins over globs, and a later glob over an earlier one."""
    matching = [wanted for glob, wanted in expected.verdicts.items() if fnmatchcase(name, glob)]
    return expected.verdicts.get(name, matching[-1] if matching else None)


def _objection(result: Result, named: list[str], expected: Expectations,
               strict: bool) -> str | None:
    verdict = result.verdict
    wanted = _wanted(result.name, expected)
    if strict and (verdict is Verdict.KNOWN or result.inconclusive):
        return f"{verdict.value}, which --strict does not allow"
    if strict and not result.not_ok and any(map(findings.is_deviation, named)):
        return "a deviation, which --strict does not allow"
    must_run = any(fnmatchcase(result.name, glob) for glob in expected.must_run)
    if verdict is Verdict.SKIP and must_run:
        return "skipped, but must run"
    if wanted is None:
        return verdict.value if result.not_ok else None
    if verdict in wanted:
        return None
    return f"{verdict.value}, but {' or '.join(item.value for item in wanted)} was expected"


def _check_case(run: Run, result: Result, expected: Expectations, strict: bool) -> Case:
    named = list(dict.fromkeys(record.text("id") for record in findings.borne_out(run)
                               if record.check == result.name))
    objection = _objection(result, named, expected, strict)
    if objection is None:
        skipped = result.verdict is Verdict.SKIP
        note = f"{result.verdict.value}, as expected" if result.not_ok else result.reason
        return Case("check", result.name, "skipped" if skipped else "passed", note)
    lines = [objection, *map(symptoms.seen, run.select("failed", result.name)[:1]),
             *explanation(run, result),
             *(f"{name}: {findings.explained(run, name).remedy}" for name in named)]
    return Case("check", result.name, "error" if result.verdict is Verdict.ERROR else "failed",
                "\n".join(lines))


def _expectation(name: str, complaint: str | None) -> Case:
    return Case("expectation", name, "failed" if complaint else "passed", complaint or "")


def _bound_case(run: Run, bound: Bound) -> Case:
    name = bounds.describe(bound)
    candidates = bounds.candidates(run, bound)
    if records := [record for record in candidates if bound.figure in record]:
        return _expectation(name, abridged(bounds.breaches(bound, records)))
    result = run.results.get(bound.check or "")
    if result and result.verdict in (Verdict.SKIP, Verdict.ERROR):
        return _expectation(name, f"not measured ({result.verdict.value}: {result.reason})")
    keys = sorted({key for record in candidates for key in record.payload})
    there = f"the figures there are {', '.join(keys)}" if keys else "the log has no such record"
    return Case("expectation", name, "invalid", f"matches nothing: {there}")


def _looked_for(run: Run, finding: str) -> bool:
    """A check that skipped for want of the hardware has looked: the fault cannot be there."""
    checks = findings.checks_for(finding)
    results = [run.results[name] for name in checks if name in run.results]
    return any(result.verdict is not Verdict.ERROR and not result.says_nothing
               for result in results) if checks else not run.partial


def _needs_a_disturbance(finding: str) -> bool:
    """No ordinary run looks for such a finding, so a glob does not insist that this run did."""
    checks = findings.checks_for(finding)
    return bool(checks) and set(checks) <= set(DISTURB_CHECKS)


def _forbidden_case(run: Run, glob: str) -> Case:
    name = f"no finding {glob}"
    if found := sorted(finding for finding in findings.told(run) if fnmatchcase(finding, glob)):
        return _expectation(name, f"found {', '.join(found)}")
    unsought = [finding for finding in findings.names()
                if fnmatchcase(finding, glob) and not _looked_for(run, finding)
                and (finding == glob or not _needs_a_disturbance(finding))]
    checks = dict.fromkeys(check for finding in unsought
                           for check in findings.checks_for(finding) or ["every check"])
    return _expectation(name, f"not measured: {abridged(unsought, 3)} needs a result of "
                              f"{abridged(list(checks), 3)}" if unsought else None)


def _unmatched(key: str, globs: list[str], names: list[str], what: str) -> Iterator[Case]:
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in names):
            yield Case("expectation", f"{key}: {glob}", "invalid",
                       f"matches no {what}{did_you_mean(glob, names)}")


def _expectation_cases(run: Run, expected: Expectations) -> Iterator[Case]:
    if expected.platform is not None:
        yield _expectation(f"platform = {expected.platform}",
                           None if run.platform.lower() == expected.platform.lower() else
                           f"the log's platform is {run.platform}")
    for key, globs in (("verdicts", list(expected.verdicts)), ("must_run", expected.must_run)):
        yield from _unmatched(key, globs, list(run.results), "check in this log")
    yield from _unmatched("forbidden_findings", expected.forbidden_findings,
                          [*findings.names(), *run.finding_ids], "finding that pmuprobe knows")
    for glob in expected.forbidden_findings:
        yield _forbidden_case(run, glob)
    for bound in expected.bounds:
        yield _bound_case(run, bound)


def judge(run: Run, expected: Expectations, strict: bool) -> list[Case]:
    cases = [_check_case(run, result, expected, strict) for result in run.results.values()]
    if run.host_warning:
        cases.append(Case("log", "host's kernel", "failed", host_warned(run)))
        if run.damage:
            return cases
    if run.damage:
        running = f"; {run.running} was running" if run.running else ""
        return [*cases, Case("log", "whole log", "invalid", run.damage + running)]
    if run.nothing_measured:
        cases.append(Case("log", "something measured", "failed",
                          "every check that was asked for skipped"))
    elif unshown := [result.name for result in run.unshown
                     if Verdict.SKIP not in (_wanted(result.name, expected) or ())]:
        cases.append(Case("log", "PMU shown to work", "failed", f"{abridged(unshown)} skipped"))
    return [*cases, *_expectation_cases(run, expected)]
