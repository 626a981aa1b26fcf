"""The one parser. Whatever it is given, it returns a Run or raises UserError."""
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from ..errors import UserError
from ..text import STANDARD_INPUT, plural, read_text
from .extract import BAIL_OUT, HEADER, last_boot
from .model import FORMAT, Record, Result, Run, Verdict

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


def checksum(lines: list[str]) -> str:
    text = "\n".join(lines) + "\n"
    return f"{zlib.crc32(text.encode()):08x}"


def _find_damage(lines: list[str], planned: int | None, results: list[Result]) -> str | None:
    for line in lines:
        if line.startswith(BAIL_OUT):
            return f"the kernel stopped: {line.removeprefix(BAIL_OUT).strip()}"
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


def parse(text: str, source: str = "log") -> Run:
    """Parses text that text.clean() has been over."""
    extract = last_boot(text)
    if extract is None:
        raise UserError(f"{source} holds no pmuprobe log: it has no line `{HEADER}` followed by "
                        "pmuprobe's records. If the capture began late, boot again")
    lines = extract.lines
    parsed = [parse_line(line) for line in lines]
    results = [item for item in parsed if isinstance(item, Result)]
    records = tuple(item for item in parsed if isinstance(item, Record))
    plan = _PLAN.fullmatch(lines[1]) if len(lines) > 1 else None
    planned = int(plan[1]) if plan else None

    damage = _find_damage(lines, planned, results)
    log_format = next((item.number("format") for item in records if item.kind == "meta"), None)
    if log_format is not None and log_format > FORMAT:
        raise UserError(f"{source} has log format {log_format}, and this pmuprobe reads format "
                        f"{FORMAT}: use a newer one")
    if not damage and log_format != FORMAT:
        damage = "the log is corrupt: it does not say which format it has"
    if not damage and extract.headless_boot_follows:
        damage = "the log is cut: a later boot follows this one, and has lost its first line"
    notes = [f"{source} holds {extract.boots} boots; the last one counts."] * (extract.boots > 1)
    return Run(source, tuple(lines), planned, {result.name: result for result in results},
               records, damage, tuple(notes))


def load(name: str) -> Run:
    """Reads and parses a file, or standard input for `-`."""
    return parse(read_text(name), "standard input" if name == STANDARD_INPUT else name)


def load_each(names: list[str], whole: bool) -> Iterator[Run]:
    """One Run at a time. Logs that are unreadable, or not `whole`, share one error at the end."""
    if len(names) > MOST_LOGS:
        raise UserError(f"{len(names):,} logs are more than the limit of {MOST_LOGS:,}")
    problems = []
    for name in names:
        try:
            run = load(name)
        except UserError as error:
            problems.append(str(error))
            continue
        if whole and run.damage:
            problems.append(f"{run.source} has no verdict: {run.damage}")
        else:
            yield run
    if problems:
        raise UserError("\n".join(problems))
