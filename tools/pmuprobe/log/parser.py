"""The one parser. Whatever it is given, it returns a Run or raises UserError."""
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ..errors import UserError
from ..text import STANDARD_INPUT, plural, read_text
from .extract import Boot, Extract, boots, checksum
from .lines import BAIL_OUT, HEADER
from .migration import migrated
from .model import FORMAT, Record, Result, Run, Unreadable, Verdict

MOST_LOGS = 1000

_PLAN = re.compile(r"1\.\.([0-9]{1,9})")
_RESULT = re.compile(r"(not )?ok ([0-9]{1,9}) (\S+)(?: # (SKIP|XFAIL|ERROR)\b ?(.*))?")
_FIELD = re.compile(r' ([a-z0-9_.]+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))')
_ESCAPED = re.compile(r"\\(.)")
_VERDICTS = {
    (True, "SKIP"): Verdict.SKIP,
    (True, "XFAIL"): Verdict.KNOWN,
    (False, "ERROR"): Verdict.ERROR,
}


# The logs of a fleet have most of their lines in common, and so share those records.
@lru_cache(maxsize=1 << 14)
def parse_line(line: str) -> Record | Result | None:
    if line.startswith("# "):
        return Record(sys.intern(line[2:].partition(" ")[0]), {
            sys.intern(key): sys.intern(bare) if not quoted else _ESCAPED.sub(r"\1", quoted)
            for key, quoted, bare in _FIELD.findall(line)})
    if match := _RESULT.match(line):
        ok = not match[1]
        verdict = _VERDICTS.get((ok, match[4]), Verdict.PASS if ok else Verdict.FAIL)
        return Result(int(match[2]), match[3], verdict, match[5] or "")
    return None


def _find_damage(extract: Extract, planned: int | None, results: list[Result]) -> str | None:
    lines = extract.lines
    if extract.headless:
        return "the log is cut: this boot has lost its first line"
    for line in lines:
        if line.startswith(BAIL_OUT):
            return f"the kernel stopped: {line.removeprefix(BAIL_OUT).strip()}"
    if extract.cut_at_column:
        return (f"the log is damaged: its lines are wrapped or cut at {extract.cut_at_column} "
                "columns. Save it to a file, and do not copy it from a screen")
    end = parse_line(lines[-1])
    if not isinstance(end, Record) or end.kind != "end":
        total = "" if planned is None else f" of {planned}"
        return f"the log is cut: it ends after {len(results)}{total} checks"
    if end.text("crc32") != checksum(lines[:-1]):
        return "the log is corrupt: its checksum does not match, so a line was lost or changed"
    # The checksum does not cover its own line.
    counts = Counter(result.verdict for result in results)
    if any(end.text(verdict.value) != str(counts[verdict]) for verdict in Verdict):
        return "the log is corrupt: the totals in its last line do not match its results"
    numbers = [result.number for result in results]
    if planned != len(results) or numbers != list(range(1, len(results) + 1)):
        return f"the log is corrupt: its {plural(len(results), 'result')} do not follow its plan"
    if len({result.name for result in results}) != len(results):
        return "the log is corrupt: a check has two results"
    return None


def _run(extract: Extract, source: str) -> Run:
    lines = extract.lines
    parsed = [parse_line(line) for line in lines]
    results = [item for item in parsed if isinstance(item, Result)]
    records = migrated([item for item in parsed if isinstance(item, Record)])
    plan = _PLAN.fullmatch(lines[1]) if len(lines) > 1 else None
    planned = int(plan[1]) if plan else None

    damage = _find_damage(extract, planned, results)
    log_format = next((item.number("format") for item in records if item.kind == "meta"), None)
    if log_format is not None and log_format > FORMAT:
        raise UserError(f"{source} has log format {log_format}, and this pmuprobe reads format "
                        f"{FORMAT}: use a newer one")
    if not damage and log_format != FORMAT:
        damage = "the log is corrupt: it does not say which format it has"
    return Run(source, tuple(lines), planned, {result.name: result for result in results},
               records, damage, ())


def _boots(text: str, source: str) -> list[Boot]:
    found = boots(text)
    if all(boot.headless for boot in found):
        raise UserError(f"{source} holds no pmuprobe log: " + (
            f"it has pmuprobe's records, but not the first line, `{HEADER}`. Save all of the log; "
            "if the capture began late, boot again" if found else
            f"it has no line `{HEADER}` followed by pmuprobe's records"))
    return found


def parse(text: str, source: str = "log") -> Run:
    """Returns the last boot in `text`, which must have been through text.clean()."""
    found = _boots(text, source)
    headed = [boot for boot in found if not boot.headless]
    run = _run(headed[-1].extract(), source)
    if found[-1].headless and not run.damage:
        stop = next((line.text for line in found[-1].lines if line.sort == "bail"), None)
        run = replace(run, damage="the log is cut: a later boot follows this one, and has lost its "
                      "first line" + (f". It ends in: {stop}" if stop else ""))
    if len(headed) > 1:
        run = replace(run, notes=(f"{source} holds {len(headed)} boots; the last one counts.",))
    return run


def _source(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name


def load(name: str) -> Run:
    """Reads and parses a file, or standard input for `-`."""
    return parse(read_text(name), _source(name))


def load_every_boot(name: str) -> list[Run]:
    source = _source(name)
    found = _boots(read_text(name), source)
    if len(found) > MOST_LOGS:
        raise UserError(f"{source} holds more than the limit of {MOST_LOGS:,} boots")
    return [_run(boot.extract(), f"{source}, boot {number}" if len(found) > 1 else source)
            for number, boot in enumerate(found, 1)]


def load_each(names: list[str], every_boot: bool = False) -> Iterator[Run | Unreadable]:
    """Yields the logs one at a time, so that a thousand fit in memory."""
    if len(names) > MOST_LOGS:
        raise UserError(f"{len(names):,} logs are more than the limit of {MOST_LOGS:,}")
    for name in names:
        try:
            yield from load_every_boot(name) if every_boot else [load(name)]
        except UserError as error:
            yield Unreadable(_source(name), str(error))
