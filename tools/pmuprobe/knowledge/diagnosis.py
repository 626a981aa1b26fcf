"""Chooses the texts of diagnoses.toml that a log's figures call for."""
from dataclasses import dataclass
from typing import Any

from ..log.machine import vendor_of_brand
from ..log.model import QUESTIONS, Result, Run, Verdict
from . import findings, handler_steps, hypervisors, load, signs
from .hypervisors import hypervisor, hypervisor_name


@dataclass(frozen=True)
class MissingPmu:
    cause: str
    settings: dict[str, str]
    remarks: list[str]


def texts(topic: str) -> dict[str, Any]:
    return dict(load("diagnoses")[topic])


def _broken_state(run: Run) -> str | None:
    return next((unit.text("state") for unit in run.select("unit", name="core")
                 if "meaning" in texts("core").get(unit.text("state"), ())), None)


def is_mediated(run: Run) -> bool:
    return signs.is_seen(run, "host-mediated")


def _told(run: Run, topic: str, key: str) -> list[str]:
    return [text for when, text in texts(topic)[key] if signs.hold(run, when)]


def missing_pmu(run: Run) -> MissingPmu | None:
    """The cause that the log proves, or else the settings of the hypervisor that it names."""
    state, under = _broken_state(run), hypervisors.product(run)
    if not state:
        return None
    meaning, words = texts("core")[state]["meaning"], texts("missing_pmu")
    remarks = [] if signs.is_seen(run, "call_refused") else [words["still_works"]]
    if not under:
        return MissingPmu(words["no_hypervisor"].format(meaning=meaning), {}, remarks)
    lead = words["guest"].format(hypervisor=under.name, meaning=meaning)
    if causes := _told(run, "missing_pmu", "causes"):
        return MissingPmu(f"{lead} {causes[0]}", {}, remarks)
    if under.look_alike and not run.select("host"):
        remarks.append(under.look_alike)
    if (signs.is_seen(run, "machine product=kvm,tcg") and state in ("absent", "stuck")
            and not borrowed_vendor(run)):
        remarks.append(words["models_differ"])
    return MissingPmu(f"{lead} {words['turn_on']}", hypervisors.settings(under), remarks)


def borrowed_vendor(run: Run) -> str | None:
    """Why a guest with an Intel model has AMD's PMU, or the other way round."""
    named, vendor = vendor_of_brand(run), run.first("cpu").text("vendor")
    if not hypervisor(run) or not named or not vendor or named == vendor:
        return None
    return str(texts("host")["borrowed_vendor"]).format(hypervisor=hypervisor_name(run),
                                                        vendor=vendor)


def signs_of_the_host(run: Run) -> list[str]:
    return _told(run, "host", "remarks")


def handler_duties(run: Run) -> dict[str, list[str]]:
    """For each step that was left out, the deliveries that turned out to need it."""
    duties: dict[str, list[str]] = {}
    # If even the complete handler got only one PMI, no omitted step can be blamed.
    if run.data("pmi_rearm", omitted="nothing", delivered=1):
        return duties
    for record in run.data("pmi_rearm"):
        if record.text("omitted", "nothing") != "nothing":
            deliveries = duties.setdefault(record.text("omitted"), [])
            if record.number("needed") and record.text("delivery") not in deliveries:
                deliveries.append(record.text("delivery"))
    return duties


def handler_mistakes(run: Run) -> list[str]:
    """What someone whose own PMI fires once or never should look for, on this CPU."""
    duties = handler_duties(run)
    symptoms = [step.symptom for name, step in handler_steps().items() if duties.get(name)]
    if any(record.number("counted") == 0 for record in run.data("pmi_rearm", ring=0)):
        symptoms.append(texts("handler")["ring_3_only"])
    return symptoms


def _unexplained(run: Run) -> list[Result]:
    """The checks that did not pass, where no finding says what to do."""
    if _broken_state(run) or signs.is_seen(run, "denied"):
        return []
    explained = {record.check for record in findings.causes(run)} | {*QUESTIONS}
    return [result for result in run.results.values()
            if result.not_ok and result.name not in explained]


def unknown_cause(run: Run) -> str | None:
    """Says where to look if the log's first failure has no finding."""
    first = next((result for result in run.results.values() if result.verdict is Verdict.FAIL),
                 None)
    if not first or first not in _unexplained(run):
        return None
    for record in findings.causes(run):
        if (result := run.results.get(record.check or "")) and result.verdict is Verdict.FAIL:
            return str(texts("unexplained")["clue"]).format(id=record.text("id"), check=result.name)
    layer = _told(run, "unexplained", "layers")[0].format(hypervisor=hypervisors.spoken_name(run))
    return str(texts("unexplained")["lead"]).format(layer=layer, check=first.name)


def next_steps(run: Run) -> list[str]:
    if not (lost := _unexplained(run)):
        return []
    steps = ["manual"]
    if any(result.verdict is Verdict.FAIL for result in lost):
        steps.append("emulated_kvm" if run.platform == "emulated-kvm" else
                     "emulated" if run.emulated else "cloud" if signs.is_seen(run, "cloud") else
                     "linux" if run.through_linux else "guest" if hypervisor(run) else "bare")
    return [texts("next")[step] for step in [*steps, "report"]]
