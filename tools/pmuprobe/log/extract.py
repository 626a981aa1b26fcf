"""Finds the boots in a capture that has other programs' text around them and between their lines.

A line that may be either ours or another's is left out, unless the checksum needs it.
"""
import zlib
from dataclasses import dataclass
from itertools import chain, combinations, islice

from . import wrapping
from .lines import BEGIN, END, HEADER, META, Line, classify_all, split

# Guessing which lines are the log's stops once the guesses have covered this many lines.
MOST_LINES_GUESSED = 50_000


@dataclass(frozen=True)
class Extract:
    """One boot's lines, up to `# end`. It is `headless` if its first line is lost."""

    lines: list[str]
    headless: bool = False
    cut_at_column: int | None = None


@dataclass(frozen=True)
class Boot:
    """One boot as it was found. extract() is costly, so it runs only for a boot that is wanted."""

    lines: list[Line]
    capture: list[str]
    headless: bool = False

    def extract(self) -> Extract:
        return Extract(_own_lines(self.lines), True) if self.headless else \
            _extract(self.lines, self.capture)


def checksum(lines: list[str]) -> str:
    text = "\n".join(lines) + "\n"
    return f"{zlib.crc32(text.encode()):08x}"


def _is_sealed(lines: list[str]) -> bool:
    return lines[-1].startswith(END) and lines[-1].endswith(f" crc32={checksum(lines[:-1])}")


def _name(result: Line) -> str:
    return result.text.removeprefix("not ").split()[2]


def _doubts(body: list[Line]) -> list[str | None]:
    """Returns, for each line, None if it is surely the log's, or else the kind of doubt."""
    begun = {line.text.removeprefix(BEGIN) for line in body if line.text.startswith(BEGIN)}
    return [None if line.sort == "own" or line.sort == "result" and _name(line) in begun else
            f"# {line.text.split()[1]}" if line.sort == "record" else line.sort for line in body]


def _own_lines(boot: list[Line]) -> list[str]:
    start = next((place for place, line in enumerate(boot) if line.sort == "own"), len(boot))
    body = [line for line in boot if line.sort not in ("header", "plan")]
    doubts = _doubts(body)
    plans = [line.text for line in boot[:start] if line.sort == "plan"]
    right_plan = f"1..{sum(line.text.startswith(BEGIN) for line in body)}"
    head = [HEADER, *([plan for plan in plans if plan == right_plan] or plans[-1:])]

    def with_also(chosen: tuple[str, ...]) -> list[str]:
        wanted = {None, *chosen}
        return head + [line.text for line, doubt in zip(body, doubts) if doubt in wanted]

    kinds = tuple(dict.fromkeys(filter(None, doubts)))
    likely = tuple(kind for kind in kinds if kind == "bail" or kind.startswith("# "))
    subsets = chain.from_iterable(combinations(kinds, size) for size in range(len(kinds)))
    more = islice(subsets, MOST_LINES_GUESSED // (len(body) + 1))
    guesses = map(with_also, chain([likely, kinds], more))
    ended = body and body[-1].text.startswith(END)
    for guess in guesses if ended else ():
        if _is_sealed(guess):
            return guess
    return with_also(likely)


def _extract(boot: list[Line], capture: list[str]) -> Extract:
    lines = _own_lines(boot)
    if _is_sealed(lines):
        return Extract(lines)
    own = [line.number for line in boot if line.sort == "own"]
    for rejoined in wrapping.rejoined(capture, own, boot[0].number):
        attempt = _own_lines(_up_to_the_end(classify_all(split("\n".join(rejoined))))[0])
        if _is_sealed(attempt):
            return Extract(attempt)
    return Extract(lines, cut_at_column=wrapping.margin(capture, own))


def _up_to_the_end(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    stop = next((place + 1 for place, line in enumerate(lines) if line.text.startswith(END)),
                len(lines))
    return lines[:stop], lines[stop:]


def _is_another_suite(section: list[Line]) -> bool:
    return any(line.sort == "result" or line.text.split()[0] == "1..0" for line in section)


def _is_a_boot(rest: list[Line], before: list[Line]) -> bool:
    """Whether lines outside any log are the remains of a boot, or only quote the log `before`."""
    if not (before and ">" in before[0].prefix):
        rest = [line for line in rest if not line.prefix.lstrip().startswith(">")]
    own = [line.text for line in rest if line.sort == "own"]
    if not own:
        return any(line.sort == "bail" for line in rest) and not _is_another_suite(rest)
    new = set(own) - {line.text for line in before}
    began = any(text.startswith(BEGIN) for text in own)
    return (any(line.sort == "bail" for line in rest) or began and bool(new)
            or any(text.startswith((META, END)) for text in new)
            or [line.text for line in rest if line.sort in ("own", "result")][-1].startswith(BEGIN))


def _boots(lines: list[Line]) -> list[tuple[list[Line], list[Line]]]:
    """Returns each boot with the lines that follow it. The first boot is empty, and is followed by
    whatever comes before any real one."""
    sections: list[list[Line]] = [[]]
    for line in lines:
        if line.sort == "header":
            sections.append([])
        sections[-1].append(line)
    first_own = [next((line.text for line in section if line.sort == "own"), None)
                 for section in sections]
    next_own = [*first_own, None]
    for place in reversed(range(len(sections))):
        next_own[place] = next_own[place] or next_own[place + 1]

    boots: list[tuple[list[Line], list[Line]]] = [([], sections[0])]
    stray_plans: dict[str, Line] = {}
    for place, section in enumerate(sections[1:], 1):
        boot, rest = boots[-1]
        coming = next_own[place]
        if coming and not coming.startswith(META) and boot and not boot[-1].text.startswith(END):
            # Another program's header came in mid-log.
            more, after = _up_to_the_end(section)
            boot += more
            rest += after
        elif (first_own[place] or "").startswith(META):
            # Another program's header may stand between our plan and our first record.
            own_plans = {line.text for line in section if line.sort == "plan"}
            plans = [line for text, line in stray_plans.items() if text not in own_plans]
            boots.append(_up_to_the_end([section[0], *plans, *section[1:]]))
        elif _is_a_boot(section, boot) or not (coming or _is_another_suite(section)):
            boots.append(_up_to_the_end(section))
        if first_own[place]:
            stray_plans.clear()
        else:
            stray_plans.update((line.text, line) for line in section if line.sort == "plan")
    return boots


def boots(text: str) -> list[Boot]:
    capture = split(text)
    found = []
    for boot, rest in _boots(classify_all(capture)):
        if boot:
            found.append(Boot(boot, capture))
        if rest and _is_a_boot(rest, boot) and (boot or any(line.sort == "own" for line in rest)):
            found.append(Boot(rest, capture, headless=True))
    return found
