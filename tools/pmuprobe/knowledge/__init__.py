"""What the host knows about faults and hypervisors. The TOML files beside this one hold it."""
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Fault:
    title: str
    cause: str
    remedy: str
    look_alike: str = ""


@dataclass(frozen=True)
class Product:
    """Something that runs virtual machines; `hypervisors` are the names that its guests see."""

    name: str
    hypervisors: list[str]
    setting: str
    always: bool = True


@dataclass(frozen=True)
class HandlerStep:
    duty: str
    symptom: str
    anyway: str = ""


UNKNOWN_FAULT = Fault("A finding that this version does not know",
                      "The log comes from a newer kernel.", "Read it with a newer pmuprobe.")


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text())


@cache
def faults() -> dict[str, Fault]:
    return {name: Fault(**entry) for name, entry in load("findings").items()}


def fault(name: str) -> Fault:
    return faults().get(name, UNKNOWN_FAULT)


def products() -> list[Product]:
    return [Product(name, **entry) for name, entry in load("hypervisors").items()]


def handler_steps() -> dict[str, HandlerStep]:
    return {name: HandlerStep(**entry) for name, entry in load("handler").items()}
