"""Prints the tables of harness/answer/knowledge.h and pmu/hypervisors.h, from the TOML files."""
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import filter as matching

from pmuprobe.knowledge import findings, hypervisors, load, signs, tools
from pmuprobe.knowledge.conditions import Condition, condition
from pmuprobe.paths import ROOT

FOLDERS = ("harness", "kernel", "linux", "measure", "pmu", "sequences", "tests")
SOURCES = "".join(path.read_text() for folder in FOLDERS for path in (ROOT / folder).rglob("*.c"))
CHECKS = re.findall(r"^(?:SELFTEST|REQUIREMENT|OBSERVATION)\(\s*(\w+)", SOURCES, re.M)
KEYS = {*re.findall(r'[" ~](\w+)=(?!=)', SOURCES),
        *re.findall(r'\b(?:report_quoted|append_\w+)\((?:&?\w+, )?"(\w+)"', SOURCES)}
# The kernel only repeats this record, which the launcher passes in.
HOST_KEYS = {"cpu", "kernel", "qemu", "enable_pmu", "nmi_watchdog", "mediated_pmu", "hybrid",
             "perfmon_v2", "pmu_asked"}

numbered: list[tuple[Condition, ...]] = [()]


class Code(str):
    """C that is printed as it stands."""


def literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"{{{', '.join(map(literal, value))}}}"
    if isinstance(value, Code):
        return value
    return "NULL" if value is None else json.dumps(value)


def array(kind: str, items: Iterable[object], end: str = "0") -> Code:
    return Code(f"({kind}[]){literal((*items, Code(end)))}")


def refuse_what_nothing_writes(wanted: Condition) -> None:
    names = {"check": CHECKS, "id": findings.names()}
    for comparison in wanted.comparisons:
        if comparison.key not in (HOST_KEYS if wanted.kind == "host" else KEYS):
            sys.exit(f"a rule asks for {comparison.key}= in `{wanted.kind}`, which nothing writes")
        for item in comparison.value.split(",") if comparison.key in names else ():
            if not matching(names[comparison.key], item):
                sys.exit(f"a rule asks for {comparison.key}={item}, and there is none of that name")


def number(alternatives: Sequence[Condition]) -> int:
    if tuple(alternatives) not in numbered:
        numbered.append(tuple(alternatives))
    return numbered.index(tuple(alternatives))


def sign_list(when: Iterable[str]) -> Code:
    return array("const int16_t", (
        number(signs.conditions(sign.removeprefix("!"))) * (-1 if sign[0] == "!" else 1)
        for sign in when))


def hypervisor_row(entry: hypervisors.Hypervisor) -> tuple[object, ...]:
    others = [f"{name}: {setting}" for name, setting in hypervisors.settings(entry).items()
              if name != entry.name]
    return (entry.key, entry.name, entry.turn_on, array("const char *const", entry.signatures),
            array("const char *const", others), entry.shows_pebs, entry.shows_lbr, entry.is_cloud,
            number(list(map(condition, entry.shown_by))))


def symptom_rows() -> Iterator[tuple[str, ...]]:
    for check, table in sorted(load("symptoms").items(), key=lambda item: item[0] == "any"):
        for what, entry in table.items():
            sides = (entry["low"], entry["high"]) if isinstance(entry, dict) else (entry, entry)
            yield "" if check == "any" else check, what, *sides


def condition_rows() -> Iterator[tuple[object, ...]]:
    for sign, alternatives in enumerate(numbered):
        for wanted in alternatives:
            refuse_what_nothing_writes(wanted)
            yield sign, wanted.kind, array("const struct comparison", (
                (item.key, Code(f"'{item.operator[0]}'"), item.value)
                for item in wanted.comparisons), "{0}")


def print_table(declaration: str, rows: Iterable[tuple[object, ...]]) -> None:
    print(f"const struct {declaration}[] = {{", *(f"\t{literal(row)}," for row in rows),
          "\t{0}\n};", sep="\n")


def main() -> None:
    titles, unexplained = tools.titles(), load("diagnoses")["unexplained"]
    print('#include "harness/answer/knowledge.h"\n#include "pmu/hypervisors.h"')
    print_table("hypervisor hypervisors", map(hypervisor_row, hypervisors.entries().values()))
    print_table("known_finding known_findings", (
        (name, sign_list(findings.evidence(name)),
         sign_list(findings.deviation(name)) if findings.is_deviation(name) else None,
         None if (harmless := findings.harmless_if(name)) is None else sign_list(harmless))
        for name in findings.names()))
    print_table("wording wordings", (
        (name, sign_list(wording.when), wording.texts.get("title"), wording.texts.get("remedy"))
        for name in findings.names() for wording in findings.wordings(name)))
    print_table("symptom symptoms", symptom_rows())
    print_table("core_state core_states", (
        (state, entry["verdict"]) for state, entry in load("diagnoses")["core"].items()))
    print_table("unexplained unexplained", (
        (sign_list(when), unexplained["lead"].replace("{layer}", layer))
        for when, layer in unexplained["layers"]))
    print(f"const char *const clue_to_unexplained = {literal(unexplained['clue'])};")
    print(f"const char *const tool_titles[] = {literal((*titles.values(), None))};")
    print_table("tool_rule tool_rules", (
        (sum(1 << list(titles).index(tool) for tool in rule.tools), sign_list(rule.when),
         rule.answer.works, rule.answer.reason) for rule in tools.rules()))
    print_table("condition conditions", condition_rows())
    print(f'_Static_assert({len(numbered)} <= MAX_SIGNS, "there are too many signs");')


if __name__ == "__main__":
    main()
