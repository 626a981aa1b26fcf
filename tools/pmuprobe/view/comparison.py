"""A Comparison, side by side: the most important first, and nothing that is equal."""
import os
from dataclasses import dataclass
from string import ascii_uppercase

from ..compare import rules
from ..compare.comparison import Comparison, Row
from ..compare.profile import UNIFORM
from ..text import abridged, plural
from .document import Block, Cell, Section, Span, Table, shortened, table
from .export import VERDICTS
from .verdict import EMULATED, TONES, emulation_mark

MOST_COLUMNS = 4
MOST_GROUPS_LISTED = 20
LONGEST_HEADING = 16
PARTS = ("Identity", "Failures and errata", "Findings", "Behaviour", "Units",
         "Checks that run", "Measurements")
PARTS_OF_TOPICS = {"identity": "Identity", "finding": "Findings", "unit": "Units"}
GAP_WORDS = {"cores": "cores of type", "checks": "the checks", "figures": "some rows of"}


@dataclass(frozen=True)
class Side:
    heading: str
    members: list[int]


def group_name(number: int) -> str:
    rounds, letter = divmod(number, len(ascii_uppercase))
    return f"{ascii_uppercase[letter]}{rounds or ''}"


def short_names(sources: list[str]) -> list[str]:
    """Without the folder that they have in common."""
    common = os.path.commonprefix(sources)
    return [source[common.rfind("/") + 1:] for source in sources]


def _sides(comparison: Comparison, names: list[str]) -> list[Side]:
    if len(names) > MOST_COLUMNS:
        return [Side(group_name(number), group) for number, group in enumerate(comparison.groups)]
    readable = len(set(names)) == len(names) and max(map(len, names)) <= LONGEST_HEADING
    return [Side(name if readable else f"log {index + 1}", [index])
            for index, name in enumerate(names)]


def _part(row: Row) -> str:
    if row.key.topic == "verdict":
        plain = all(value.text in ("pass", "skip") for value in row.values if value)
        return "Checks that run" if plain else "Failures and errata"
    if row.key.topic == "measurement":
        return "Behaviour" if rules.title(row.key.subject, row.key.figure) else "Measurements"
    return PARTS_OF_TOPICS[row.key.topic]


def _name(row: Row, labels: list[str]) -> str:
    key = row.key
    where = labels[0] if len(labels) == 1 else f"{len(labels)} rows"
    if row.method == "distribution" and rules.title(key.subject, key.figure):
        where = ""
    notes = ", ".join(filter(None, [where, "" if key.core_type == UNIFORM else key.core_type]))
    subject = "" if key.subject in ("cpu", "meta") else key.subject
    name = rules.title(key.subject, key.figure) or " ".join(filter(None, [subject, key.figure]))
    return f"{name} ({notes})" if notes else name


def _cell(row: Row, side: Side) -> Span:
    values = [value for index in side.members if (value := row.values[index])]
    if not values:
        return Span("-", "dim")
    ordered = sorted(values, key=lambda value: (value.number or 0, value.text))
    texts = list(dict.fromkeys(value.text for value in ordered))
    if values[0].number is not None and len(texts) > 1:
        return Span(f"{texts[0]} to {texts[-1]}")
    if row.method == "exact" and rules.title(row.key.subject, row.key.figure):
        texts = [{"0": "no", "1": "yes"}.get(text, text) for text in texts]
    text = abridged(texts, 2)
    return Span(text, TONES.get(text, "plain") if row.key.topic == "verdict" else "plain")


def _by_value(cells: tuple[Span, ...], sides: list[Side]) -> str:
    headings: dict[str, list[str]] = {}
    for cell, side in zip(cells, sides):
        headings.setdefault(cell.text, []).append(side.heading)
    *rare, usual = sorted(headings, key=lambda text: len(headings[text]))
    lines = [f"{text}: {abridged(headings[text])}" for text in rare]
    rest = "the others" if len(headings[usual]) > 1 else headings[usual][0]
    return shortened([*lines, f"{usual}: {rest if rare else 'all'}"], "--json")


def _lines(rows: list[Row], sides: list[Side]) -> list[list[Cell]]:
    """Rows that tell the same story share a line."""
    stories: dict[tuple[object, ...], tuple[tuple[Span, ...], list[Row]]] = {}
    for row in rows:
        cells = tuple(_cell(row, side) for side in sides)
        key = row.key
        labels = key.labels if _part(row) == "Behaviour" else None
        subject = None if _part(row) == "Checks that run" else key.subject
        stories.setdefault((subject, key.figure, key.core_type, labels, cells),
                           (cells, []))[1].append(row)
    lines: list[list[Cell]] = []
    for cells, same in stories.values():
        name = abridged([row.key.subject for row in same], 3) if same[0].key.topic == "verdict" \
            else _name(same[0], [row.key.labels for row in same])
        lines.append([name, *cells] if len(sides) <= MOST_COLUMNS else
                     [name, _by_value(cells, sides)])
    return lines


def _side_by_side(title: str, parts: dict[str, list[Row]], sides: list[Side]) -> Section:
    headings = [side.heading for side in sides] if len(sides) <= MOST_COLUMNS else ["value: groups"]
    lines: list[list[Cell]] = []
    for part, rows in parts.items():
        if rows and part:
            lines.append([Span(part.upper(), "strong"), *[""] * len(headings)])
        lines += _lines(rows, sides)
    return Section(title, table(lines, ["", *headings]))


def _groups(comparison: Comparison, names: list[str], sides: list[Side]) -> Section:
    rows: list[list[Cell]] = []
    for number, group in enumerate(comparison.groups[:MOST_GROUPS_LISTED]):
        members = [comparison.members[index] for index in group]
        machines = dict.fromkeys(f"{member.cpu} ({member.platform})" for member in members)
        verdict = VERDICTS[max(member.status for member in members)]
        logs = [names[index] if len(names) > MOST_COLUMNS or sides[index].heading == names[index]
                else f"{sides[index].heading}: {names[index]}" for index in group]
        rows.append([group_name(number), Span(verdict, TONES.get(verdict, "bad")),
                     abridged(logs, 3), abridged(list(machines), 2)])
    blocks: list[Block] = [Table(rows, ["group", "verdict", "logs", "machine"])]
    if (rest := len(comparison.groups) - MOST_GROUPS_LISTED) > 0:
        blocks.append(f"and {plural(rest, 'more group')}, which --json lists")
    return Section("", blocks)


def _gaps(comparison: Comparison, names: list[str]) -> Section:
    blocks: list[Block] = [
        f"Not in {abridged([names[index] for index in gap.lacking], 2)}: "
        f"{GAP_WORDS[gap.what]} {abridged(gap.subjects, 4)}"
        for gap in comparison.gaps[:MOST_GROUPS_LISTED]]
    return Section("Not compared", blocks)


def headline(comparison: Comparison) -> Span:
    groups, count = comparison.groups, len(comparison.members)
    mark = emulation_mark(any(member.emulated for member in comparison.members))
    if len(groups) == 1:
        return Span(f"SAME{mark}: the {count:,} logs behave alike on the "
                    f"{plural(comparison.shared, 'check')} that they share", "good")
    differences = plural(len(comparison.differences), "difference")
    if count > 2 and 2 * len(groups[0]) > count:
        names = short_names([member.source for member in comparison.members])
        odd = [names[index] for group in groups[1:] for index in group]
        return Span(f"DIFFERENT{mark}: {len(groups[0]):,} logs behave alike, and "
                    f"{abridged(odd, 3)} {'does' if len(odd) == 1 else 'do'} not", "bad")
    return Span(f"DIFFERENT{mark}: {differences} between {len(groups):,} groups", "bad")


def details(comparison: Comparison, everything: bool = False) -> list[Section]:
    names = short_names([member.source for member in comparison.members])
    sides = _sides(comparison, names)
    parts: dict[str, list[Row]] = {part: [] for part in PARTS}
    for row in comparison.differences:
        parts[_part(row)].append(row)
    parts["Behaviour"].sort(key=lambda row: list(rules.titles()).index(row.key.subject))
    remarks = comparison.shown_remarks(everything)
    return [_groups(comparison, names, sides),
            _side_by_side("Differences", parts, sides),
            _side_by_side("Unequal, but no difference in behaviour", {"": remarks}, sides),
            _gaps(comparison, names)]


def conclusion(comparison: Comparison) -> Section:
    notes = [note for member in comparison.members for note in member.notes]
    blocks: list[Block] = ["Equal values are left out. Only --all lists incidental figures."]
    blocks += [Span(note, "warn") for note in notes[:MOST_GROUPS_LISTED]]
    if any(member.emulated for member in comparison.members):
        blocks.append(Span(EMULATED, "warn"))
    return Section(headline(comparison), blocks)
