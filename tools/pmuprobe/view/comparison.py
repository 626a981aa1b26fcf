"""What `diff` says: its verdict, the failures, and then how the machines differ."""
import os

from ..compare.comparison import Comparison
from ..compare.models import MOST_COLUMNS, Model, Survey
from ..log.model import Unreadable
from ..text import abridged, plural
from . import matrix
from .document import Block, Cell, Section, Span, sentence, table
from .verdict import EMULATED, emulation_mark

MOST_LISTED = 20
NAMES_IN_A_CELL = 50
GAP_WORDS = {"cores": "cores of type", "checks": "the checks", "figures": "some rows of"}


def short_names(sources: list[str]) -> list[str]:
    """Returns the paths without the folder that they have in common."""
    common = os.path.commonprefix(sources)
    return [source[common.rfind("/") + 1:] for source in sources]


def _names(survey: Survey) -> list[str]:
    return short_names([member.source for member in survey.whole.members])


def _odd_ones(survey: Survey) -> list[int]:
    """The logs that are unlike most of their model. With no majority, none is the odd one."""
    models = survey.models or [Model(list(range(len(survey.whole.members))), survey.whole)]
    return [index for model in models if len(model.logs) < 2 * len(usual := set(model.usual))
            for index in model.logs if index not in usual]


def _how_they_differ(survey: Survey) -> str:
    whole, names = survey.whole, _names(survey)
    failing = [names[index] for index, member in enumerate(whole.members) if member.status]
    odd = [names[index] for index in _odd_ones(survey)]
    if 0 < len(failing) < len(names):
        return (f"{len(failing):,} of {len(names):,} logs fail{'s' * (len(failing) == 1)}: "
                f"{abridged(failing, 3)}")
    if odd and survey.models:
        return (f"{abridged(odd, 3)} "
                f"{'is unlike the rest of its' if len(odd) == 1 else 'are unlike their'} model")
    if odd and len({member.model for member in whole.members}) == 1:
        return (f"{len(names) - len(odd):,} logs behave alike, and {abridged(odd, 3)} "
                f"{'does' if len(odd) == 1 else 'do'} not")
    if survey.models and all(len(model.comparison.groups) == 1 for model in survey.models):
        return f"the {len(survey.models):,} models differ, but each machine is like its model"
    return f"{plural(len(whole.differences), 'difference')} between {len(whole.groups):,} groups"


def headline(survey: Survey) -> Span:
    whole = survey.whole
    mark = emulation_mark(any(member.emulated for member in whole.members))
    if len(whole.groups) > 1:
        return Span(f"DIFFERENT{mark}: {_how_they_differ(survey)}", "bad")
    alike = f"the {len(whole.members):,} logs behave alike on the {plural(whole.shared, 'check')}"
    if whole.members[0].status:
        return Span(f"SAME{mark}: {alike} that they share, and all of them fail", "warn")
    return Span(f"SAME{mark}: {alike} that they share", "good")


def _failures(survey: Survey) -> Section:
    """Every log that fails is named."""
    logs: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for name, member in zip(_names(survey), survey.whole.members):
        if member.status:
            logs.setdefault((member.cpu, member.failures), []).append(name)
    rows: list[list[Cell]] = [
        [Span(", ".join(names[at:at + NAMES_IN_A_CELL]), "bad"), cpu,
         abridged(list(failures), 4) or "something was not measured"]
        for (cpu, failures), names in logs.items() for at in range(0, len(names), NAMES_IN_A_CELL)]
    return Section("Failures", table(rows, ["logs", "machine", "checks"]))


def _gaps(comparison: Comparison, names: list[str]) -> Section:
    blocks: list[Block] = [
        f"Not in {abridged([names[index] for index in gap.lacking], 2)}: "
        f"{GAP_WORDS[gap.what]} {abridged(gap.subjects, 4)}"
        for gap in comparison.gaps[:MOST_LISTED]]
    return Section("Not compared", blocks)


def _by_model(survey: Survey, between: Comparison, everything: bool) -> list[Section]:
    names = _names(survey)
    sections, rows = [], []
    sides = [matrix.Side(f"model {place + 1}", [place]) for place in range(len(survey.models))]
    for side, model in zip(sides, survey.models):
        own, member = [names[index] for index in model.logs], model.comparison.members[0]
        rows.append([side.heading, f"{member.cpu} ({member.platform})",
                     own[0] if len(own) == 1 else f"{len(model.usual):,} of {len(own):,} alike"])
        if len(model.comparison.groups) > 1:
            sections += matrix.sections(model.comparison, own, everything,
                                        f"Within {side.heading}, {member.cpu}")
        sections.append(_gaps(model.comparison, own))
    title = "Between the models, by a usual machine of each"
    if everything or all(len(model.comparison.groups) == 1 for model in survey.models):
        sections.append(matrix.differences(title, between, sides))
    elif between.differences:
        sections.append(Section(title, [
            f"{plural(len(between.differences), 'difference')}, which `diff --all` lists."]))
    return [Section("Models", table(rows)), *sections]


def details(survey: Survey, everything: bool = False) -> list[Section]:
    names = _names(survey)
    failures = [_failures(survey)] if len(names) > MOST_COLUMNS else []
    if survey.between:
        return [*failures, *_by_model(survey, survey.between, everything)]
    # Logs from different depths run different checks, so their gaps are no news.
    gaps = [] if survey.layer and not everything else [_gaps(survey.whole, names)]
    return [*failures, *matrix.sections(survey.whole, names, everything), *gaps]


def conclusion(survey: Survey, left_out: list[Unreadable]) -> Section:
    members, title = survey.whole.members, headline(survey)
    blocks: list[Block] = [Span(log.problem, "bad") for log in left_out]
    if left_out:
        blocks.append(f"Of the others: {sentence(title.text)}")
        title = Span(f"NO VERDICT{emulation_mark(any(member.emulated for member in members))}: "
                     f"{plural(len(left_out), 'log')} could not be compared", "bad")
    if survey.layer:
        blocks.append(Span(survey.layer.explanation, "strong"))
    if any(member.status for member in members):
        blocks.append("`pmuprobe show LOG` gives the causes of a failure, and what to do.")
    blocks.append("Equal values are left out. Only --all lists incidental figures.")
    notes = [note for member in members for note in member.notes]
    blocks += [Span(note, "warn") for note in notes[:MOST_LISTED]]
    if any(member.emulated for member in members):
        blocks.append(Span(EMULATED, "warn"))
    return Section(title, blocks)
