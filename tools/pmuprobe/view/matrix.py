"""A Comparison, side by side: the most important first, and nothing that is equal."""
import re
from dataclasses import dataclass
from string import ascii_uppercase

from ..compare import rules
from ..compare.comparison import OUTCOME, SUBJECTS, Comparison, Row
from ..compare.models import MOST_COLUMNS
from ..compare.profile import UNIFORM
from ..text import abridged, plural
from .document import Block, Cell, Section, Span, Table, shortened, table
from .export import VERDICTS
from .verdict import TONES

MOST_GROUPS_LISTED = 20
LONGEST_HEADING = 16
PARTS = ("Identity", "Failures and errata", "Findings", "Behaviour", "Units",
         "Checks that run", "Measurements")
PARTS_OF_TOPICS = {"identity": "Identity", "finding": "Findings", "unit": "Units"}
OVERALL_NAMES = {OUTCOME: "the whole run", SUBJECTS: "nothing in common"}


@dataclass(frozen=True)
class Side:
    heading: str
    members: list[int]


def group_name(number: int) -> str:
    rounds, letter = divmod(number, len(ascii_uppercase))
    return f"{ascii_uppercase[letter]}{rounds or ''}"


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


def _name(row: Row, labels: list[str], hybrid: bool) -> str:
    key = row.key
    where = labels[0] if len(labels) == 1 else f"{len(labels)} rows"
    if row.method == "distribution" and rules.title(key.subject, key.figure):
        where = ""
    notes = ", ".join(filter(None, [where, key.core_type * hybrid]))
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
        return Span(f"{re.sub(' (of|for each of) .*', '', texts[0])} to {texts[-1]}")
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


def _lines(rows: list[Row], sides: list[Side], hybrid: bool) -> list[list[Cell]]:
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
        name = OVERALL_NAMES.get(same[0].key) or (
            abridged([row.key.subject for row in same], 3) if same[0].key.topic == "verdict"
            else _name(same[0], [row.key.labels for row in same], hybrid))
        lines.append([name, *cells] if len(sides) <= MOST_COLUMNS else
                     [name, _by_value(cells, sides)])
    return lines


def _side_by_side(title: str, comparison: Comparison, parts: dict[str, list[Row]],
                  sides: list[Side]) -> Section:
    headings = [side.heading for side in sides] if len(sides) <= MOST_COLUMNS else ["value: groups"]
    types = {name for member in comparison.members for name in member.core_types}
    hybrid = len(types - {UNIFORM}) > 1
    lines: list[list[Cell]] = []
    for part, rows in parts.items():
        if rows and part:
            lines.append([Span(part.upper(), "strong"), *[""] * len(headings)])
        lines += _lines(rows, sides, hybrid)
    return Section(title, table(lines, ["", *headings]))


def _group_table(comparison: Comparison, names: list[str], sides: list[Side],
                 machines: bool) -> list[Block]:
    rows: list[list[Cell]] = []
    for number, group in enumerate(comparison.groups[:MOST_GROUPS_LISTED]):
        members = [comparison.members[index] for index in group]
        kinds = dict.fromkeys(f"{member.cpu} ({member.platform})" for member in members)
        verdict = VERDICTS[members[0].status]
        logs = [names[index] if len(names) > MOST_COLUMNS or sides[index].heading == names[index]
                else f"{sides[index].heading}: {names[index]}" for index in group]
        rows.append([group_name(number), Span(verdict, TONES.get(verdict, "bad")),
                     abridged(logs, 3), *[abridged(list(kinds), 2)] * machines])
    blocks: list[Block] = [Table(rows, ["group", "verdict", "logs", *["machine"] * machines])]
    if (rest := len(comparison.groups) - MOST_GROUPS_LISTED) > 0:
        blocks.append(f"and {plural(rest, 'more group')}, which --json lists")
    return blocks


def differences(title: str, comparison: Comparison, sides: list[Side]) -> Section:
    parts: dict[str, list[Row]] = {part: [] for part in PARTS}
    for row in comparison.differences:
        parts[_part(row)].append(row)
    parts["Behaviour"].sort(key=lambda row: list(rules.titles()).index(row.key.subject))
    return _side_by_side(title, comparison, parts, sides)


def sections(comparison: Comparison, names: list[str], everything: bool,
             model: str = "") -> list[Section]:
    """`model` is the title when all logs are of one CPU model."""
    sides = _sides(comparison, names)
    return [Section(model, _group_table(comparison, names, sides, machines=not model)),
            differences("Differences", comparison, sides),
            _side_by_side("Unequal, but no difference in behaviour", comparison,
                          {"": comparison.shown_remarks(everything)}, sides)]
