"""Which of a log's findings its evidence bears out, and what findings.toml says of them there."""
import re
from dataclasses import dataclass, fields
from functools import cache

from ..log.model import Record, Run
from . import first_sentence, hypervisors, load, signs


@dataclass(frozen=True)
class Fault:
    title: str
    cause: str
    remedy: str
    look_alike: str = ""


@dataclass(frozen=True)
class Wording:
    """Each text of a Fault comes from the first wording that has that text and whose signs hold."""

    when: tuple[str, ...]
    texts: dict[str, str]


UNKNOWN_FAULT = Fault("A finding that this version does not know",
                      "The log comes from a newer kernel.", "Read it with a newer pmuprobe.")


def names() -> list[str]:
    return list(load("findings"))


def checks_for(name: str) -> list[str]:
    return list(load("findings")[name].get("checks", ()))


def is_deviation(name: str) -> bool:
    return bool(load("findings").get(name, {}).get("deviation"))


def _in_full(name: str, sign: str) -> str:
    return f"finding id={name} {sign}" if "=" in sign.split()[0] else sign


def evidence(name: str) -> list[str]:
    """The signs that must hold for a log's finding to be told."""
    entry = load("findings").get(name, {})
    return [*(_in_full(name, sign) for sign in entry.get("needs", ())),
            *(f"!{_in_full(name, sign)}" for sign in entry.get("refuted_by", ()))]


def deviation(name: str) -> list[str]:
    """The signs on which the headline names a deviation. A known erratum is worded separately."""
    return [*evidence(name), f"!result check={','.join(checks_for(name))} verdict=known"]


def harmless_if(name: str) -> list[str] | None:
    """The signs on which a finding fails no check, or None if there are no such."""
    found = load("findings").get(name, {}).get("harmless_if")
    return None if found is None else [_in_full(name, sign) for sign in found]


def is_harmless(run: Run, finding: Record) -> bool:
    when = harmless_if(finding.text("id"))
    return when is not None and signs.hold(run, when)


def borne_out(run: Run) -> list[Record]:
    return [record for record in run.findings if signs.hold(run, evidence(record.text("id")))]


def causes(run: Run) -> list[Record]:
    """The findings that can be why their check failed."""
    return [record for record in borne_out(run) if not is_harmless(run, record)]


def told(run: Run) -> set[str]:
    return {record.text("id") for record in borne_out(run)}


def _signs_of(name: str, situation: str) -> tuple[str, ...]:
    if situation == "unlisted":
        return (f"result check={','.join(checks_for(name))} verdict=fail,pass",)
    return tuple(_in_full(name, sign) for sign in situation.split("+"))


def _rank(situation: str) -> tuple[int, int]:
    order = list(load("signs")["situations"])
    parts = situation.split("+")
    return (min(order.index(part) if part in order else -1 for part in parts), -len(parts))


def _despite_its_fix(wording: Wording, mended_in: str) -> Wording:
    words, texts = load("diagnoses")["mended"], dict(wording.texts)
    if remedy := texts.get("remedy"):
        texts["remedy"] = words["remedy"] + remedy.removeprefix(first_sentence(remedy))
    if "cause" in texts:
        texts["cause"] += words["cause"].replace("{mended_in}", mended_in)
    return Wording((*wording.when, "kvm", f"host kernel>={mended_in}"), texts)


def _in_a_cloud(wording: Wording) -> list[Wording]:
    words = load("diagnoses")["cloud"]
    steps = re.split(r"(?<=\.) |(?<=\{turn_on\}) ", wording.texts.get("remedy", ""))
    left = [step for step in steps if not re.search(words["out_of_reach"], step)]
    remedy = " ".join([words["remedy"], *(left or [words["still_works"]])])
    return [] if left == steps else [Wording((*wording.when, "cloud"), {"remedy": remedy})]


@cache
def wordings(name: str) -> list[Wording]:
    entry = load("findings")[name]
    variants = {situation: load("findings")[texts]["when"][situation] if isinstance(texts, str)
                else texts for situation, texts in entry.get("when", {}).items()}
    usual = {text.name: entry.get(text.name, "") for text in fields(Fault)}
    listed = [*(Wording(_signs_of(name, situation), variants[situation])
                for situation in sorted(variants, key=_rank)), Wording((), usual)]
    mended_in = entry.get("mended_in")
    return [*(_despite_its_fix(wording, mended_in) for wording in listed if mended_in),
            *(each for wording in listed for each in (*_in_a_cloud(wording), wording))]


def explained(run: Run, name: str) -> Fault:
    """A finding's cause and remedy, as they fit this log."""
    if name not in load("findings"):
        return UNKNOWN_FAULT
    texts: dict[str, str] = {}
    for wording in wordings(name):
        if signs.hold(run, wording.when):
            texts = wording.texts | texts
    under = hypervisors.product(run) or hypervisors.entries()[hypervisors.UNKNOWN]
    words = {"hypervisor": hypervisors.spoken_name(run), "turn_on": first_sentence(under.turn_on),
             "kernel": run.first("host").text("kernel")}
    return Fault(**{key: text.format_map(words) for key, text in texts.items()})
