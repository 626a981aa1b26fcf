"""`check --accept`: writes expectations that require all that these runs did."""
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from ..errors import UserError, did_you_mean
from ..log.model import Run, Verdict
from ..outputs import write
from .expectations import Expectations, as_toml


def _known_failures(runs: list[Run], globs: list[str]) -> set[str]:
    failed = sorted({name for run in runs for name, result in run.results.items()
                     if result.verdict is Verdict.FAIL})
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in failed):
            raise UserError(f"--known-failure {glob} matches no check that failed"
                            f"{did_you_mean(glob, failed)}")
    return {name for name in failed if any(fnmatchcase(name, glob) for glob in globs)}


def from_runs(runs: list[Run], earlier: Expectations, known_failures: list[str]) -> Expectations:
    """Keeps what only a person can choose from `earlier`, so a run may still not meet the
    result."""
    known = _known_failures(runs, known_failures)
    verdicts = {}
    for name in runs[0].results:
        if not all(name in run.results for run in runs):
            continue
        seen = {run.results[name].verdict for run in runs}
        chosen = set(earlier.verdicts.get(name, ()))
        if name not in known and Verdict.FAIL not in chosen:
            seen.discard(Verdict.FAIL)
        # An erratum need not show on every run.
        wanted = seen - {Verdict.ERROR} | ({Verdict.PASS} if Verdict.KNOWN in seen else set())
        if wanted - {Verdict.SKIP}:
            wanted = chosen if wanted <= chosen else wanted
            verdicts[name] = [verdict for verdict in Verdict if verdict in wanted]
    return replace(earlier, platform=earlier.platform or runs[0].platform, verdicts=verdicts)


def save(expected: Expectations, path: Path) -> Path | None:
    """Returns where the earlier file is now. No backup replaces another."""
    text = as_toml(expected).encode()
    backup = None
    if path.is_file() and (earlier := path.read_bytes()) != text:
        names = (path.with_name(f"{path.name}.bak{number or ''}") for number in count())
        backup = next(name for name in names if not name.exists() or name.read_bytes() == earlier)
        write(backup, earlier)
    write(path, text)
    return backup
