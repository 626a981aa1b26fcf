"""Any program's failure to open or map a perf event, read by its error number."""
import errno
import os
import re

# Error chains, as Rust and Go print them, give the reason in one of the next lines.
LINES_OF_REASON = 3

_WORTH_READING = re.compile(r"perf|pmu|count|event|mmap|profil|leader")
_SUBJECT = r"(?:perf|pmu|performance|hardware|hw)[ _-]?(?:event|count|fd|buffer|ring|mmap)"
_VERB = r"(?:open|creat|attach|set(?:ting)? ?up|initiali[sz]|map|invalid)"
_MISSING = r"not (?:available|supported)|unavailable"
_CALL = re.compile(
    rf"perf_?event_?open|{_VERB}.{{0,40}}{_SUBJECT}|{_SUBJECT}.{{0,30}}(?:{_VERB}|{_MISSING})"
    r"|failed to mmap with|failed to start profiling|linux perf: error|setup of event .* failed"
    r"|start_counter\(\) errno|(?:open|opening|initialize) (?:counter|leader)")
_MAP = re.compile(r"(?<![a-z])(?:mmap|map|mapping)\b(?!=)")
_OTHER_COUNTERS = re.compile(r"gpu|drm\b|i915|nouveau")
_FAILED = re.compile(
    rf"fail|error|fatal|unable|invalid|(?:can|could)(?: ?no|n?')t|returned with|{_MISSING}")
# A call that returns -1 has not said why.
_NUMBER = re.compile(r"(?:\b(?:errno|error|err|code)\b[ :=(]*-?|(?:returned|failed|mmap) with "
                     r"|[ (]-(?!1\b))([0-9]{1,3})\b(?![.,][0-9])")
_NAME = re.compile(r"\bE[A-Z0-9]{2,12}\b")
# The longest come first, since "no such device or address" holds "no such device".
_WORDS = sorted([(os.strerror(number).lower(), number) for number in errno.errorcode]
                + [("resource busy", errno.EBUSY)], key=lambda pair: -len(pair[0]))


def _errors(line: str) -> list[int]:
    lower = line.lower()
    return [*(getattr(errno, name, 0) for name in _NAME.findall(line)),
            *(number for words, number in _WORDS if words in lower)]


def find(lines: list[str]) -> dict[int, str]:
    """Maps line numbers to the call and the error, such as "open ENOENT", or "open ?"."""
    failures = {}
    for number, line in enumerate(map(str.lower, lines)):
        is_traced = "mmap(" in line and "perf_event_open(" in lines[number - 1]
        if (not (is_traced or _WORTH_READING.search(line) and _CALL.search(line))
                or _OTHER_COUNTERS.search(line)):
            continue
        errors, has_failed = _errors(lines[number]), _FAILED.search(line)
        if has_failed:
            errors += map(int, _NUMBER.findall(line))
            errors += _errors(" ".join(lines[number + 1:number + 1 + LINES_OF_REASON]))
        name = next((errno.errorcode[error] for error in errors if error in errno.errorcode), "?")
        if has_failed or name != "?":
            call = "mmap" if _MAP.search(line) and "perf_event_open" not in line else "open"
            failures[number] = f"{call} {name.replace('ENOTSUP', 'EOPNOTSUPP')}"
    return failures
