"""A run of the kernel, as every command sees it. docs/log-format.md describes the records."""
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from ..errors import EXIT_FAILED, EXIT_NO_VERDICT, EXIT_PASSED
from . import cpulist

FORMAT = 1
# The kinds of record in which a check gives its figures.
FIGURE_KINDS = ("data", "histogram", "finding")
# The boot option `disturb` runs one of these, whatever `only` and `skip` say.
DISTURB_CHECKS = ("disturb_pause", "disturb_migrate", "disturb_reset")
# A user's own question takes the place of the suite.
QUESTIONS = ("measure", "replay", "explore")
# A run in which one of these skips has not shown that the PMU works.
ESSENTIAL_CHECKS = ("count_instructions", "pmi_every_n", "provoke_nmis", "replay", "explore",
                    *DISTURB_CHECKS)

_NUMBER = re.compile(r"-?[0-9]{1,20}|0x[0-9a-fA-F]{1,16}")


@lru_cache(maxsize=1 << 12)
def to_number(text: str) -> int | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text, 16 if text.startswith("0x") else 10)


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    KNOWN = "known"
    SKIP = "skip"
    ERROR = "error"


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """One `# kind key=value ...` line. The fields are as printed, with their quoting undone."""

    kind: str
    fields: Mapping[str, str]

    def __getitem__(self, key: str) -> int | str:
        """The value as a number where it is one, else as text."""
        number = self.number(key)
        return self.fields[key] if number is None else number

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def text(self, key: str, default: str = "") -> str:
        return self.fields.get(key, default)

    def number(self, key: str) -> int | None:
        return to_number(self.fields.get(key, ""))

    @property
    def check(self) -> str:
        return self.fields.get("check", "")

    @property
    def cpu_mask(self) -> int:
        return cpulist.parse(self.fields.get("cpus", ""))

    @property
    def cpus(self) -> tuple[int, ...]:
        return cpulist.members(self.cpu_mask)

    @property
    def bins(self) -> dict[int, int]:
        """A histogram's counts by the lower bound of their bin."""
        pairs = re.findall(r"\b([0-9]{1,20}):([0-9]{1,20})\b", self.text("bins"))
        return dict(sorted((int(low), int(count)) for low, count in pairs if int(count)))

    @property
    def payload(self) -> dict[str, str]:
        """The fields, without `check` and `cpus`."""
        return {key: text for key, text in self.fields.items() if key not in ("check", "cpus")}


@dataclass(frozen=True, slots=True)
class Result:
    number: int
    name: str
    verdict: Verdict
    reason: str

    @property
    def not_ok(self) -> bool:
        return self.verdict in (Verdict.FAIL, Verdict.ERROR)

    @property
    def inconclusive(self) -> bool:
        return self.verdict is Verdict.SKIP and self.reason.startswith("inconclusive")

    @property
    def says_nothing(self) -> bool:
        """Whether the check skipped because of this run, and not because of the machine."""
        return self.inconclusive or self.verdict is Verdict.SKIP and self.reason == "only one CPU"


@dataclass(frozen=True, eq=False)
class Run:
    """One boot. It has a verdict only if `damage` is None, or if the host's kernel warned."""

    source: str
    lines: tuple[str, ...]
    planned: int | None
    results: Mapping[str, Result]
    records: tuple[Record, ...]
    damage: str | None
    notes: tuple[str, ...]

    @cached_property
    def _index(self) -> dict[tuple[str, str | None], list[Record]]:
        index: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for record in self.records:
            index[record.kind, None].append(record)
            index[record.kind, record.check].append(record)
        return index

    def select(self, kind: str, check: str | None = None, **labels: int | str) -> list[Record]:
        """The records of a kind, of one check if it is named, that have these values."""
        return [record for record in self._index.get((kind, check), ()) if not labels
                or all(key in record and record[key] == labels[key] for key in labels)]

    def first(self, kind: str, check: str | None = None, **labels: int | str) -> Record:
        """The first such record, or an empty one."""
        return next(iter(self.select(kind, check, **labels)), Record(kind, {}))

    def data(self, check: str, **labels: int | str) -> list[Record]:
        return self.select("data", check, **labels)

    def figures(self, check: str | None = None) -> list[Record]:
        return [record for kind in FIGURE_KINDS for record in self.select(kind, check)]

    def unit(self, name: str) -> Record:
        return self.first("unit", name=name)

    @property
    def meta(self) -> Record:
        return self.first("meta")

    @property
    def findings(self) -> list[Record]:
        return self.select("finding")

    @property
    def finding_ids(self) -> set[str]:
        return {finding.text("id") for finding in self.findings}

    @property
    def platform(self) -> str:
        return self.meta.text("platform", "unknown")

    @property
    def emulated(self) -> bool:
        return self.platform.startswith("emulated")

    @property
    def host_warning(self) -> str:
        """The first line of a warning, BUG or oops in the host's kernel, or else the error that
        KVM gave QEMU, or nothing."""
        record = self.first("host_linux")
        return record.text("warning") or record.text("kvm_error")

    @cached_property
    def through_linux(self) -> bool:
        """Whether pmuprobe-linux wrote the log."""
        return bool(self.select("linux"))

    @cached_property
    def options(self) -> dict[str, str]:
        pairs = (option.partition("=") for option in self.meta.text("options").split())
        return {key: value for key, _, value in pairs}

    @property
    def selection(self) -> str:
        """The options that leave checks out."""
        return " ".join(f"{key}={self.options[key]}" for key in ("only", "skip")
                        if key in self.options)

    @property
    def question(self) -> str | None:
        return next((name for name in QUESTIONS if name in self.results), None)

    @property
    def partial(self) -> bool:
        return bool(self.selection or self.question)

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(result.verdict for result in self.results.values())

    @property
    def running(self) -> str | None:
        """The check that began and never ended."""
        begun = self.select("begin")
        return begun[-1].check if begun and begun[-1].check not in self.results else None

    @cached_property
    def asked(self) -> list[Result]:
        """The results, without the checks that ran although `only` or `skip` left them out."""
        def listed(name: str, option: str, default: bool) -> bool:
            return default if option not in self.options else \
                any(fnmatchcase(name, glob) for glob in self.options[option].split(","))

        return [result for name, result in self.results.items()
                if listed(name, "only", True) and not listed(name, "skip", False)
                or name in (*QUESTIONS, "provoke_nmis", *DISTURB_CHECKS)]

    @property
    def nothing_measured(self) -> bool:
        return all(result.verdict is Verdict.SKIP for result in self.asked)

    @property
    def unshown(self) -> list[Result]:
        """The essential checks that skipped although nothing failed."""
        if any(result.not_ok for result in self.results.values()):
            return []
        return [result for name, result in self.results.items()
                if name in ESSENTIAL_CHECKS and result.verdict is Verdict.SKIP]

    @property
    def status(self) -> int:
        if self.host_warning:
            return EXIT_FAILED
        if self.damage:
            return EXIT_NO_VERDICT
        failed = any(result.not_ok for result in self.results.values())
        return EXIT_FAILED if failed or self.nothing_measured or self.unshown else EXIT_PASSED


@dataclass(frozen=True)
class Unreadable:
    """One of several logs that gave no Run. `problem` names the file too."""

    source: str
    problem: str
