"""Files that a release wrote must open whole in every later one. Never regenerate them."""
import re

import pytest

from healthy import QUICK
from pmuprobe import catalog
from pmuprobe.log.model import QUESTIONS
from pmuprobe.log.parser import load
from pmuprobe.paths import ROOT

RELEASED = ROOT / "selftest/released"
LOGS = sorted(RELEASED.glob("*/*.log"))


@pytest.mark.parametrize("log", LOGS, ids=lambda log: f"{log.parent.name}-{log.stem}")
def test_released_log_and_expectations_still_hold(pmuprobe, log):
    run = load(str(log))
    assert run.damage is None
    assert [record.kind for record in run.records if "steady" not in record] == re.findall(
        r"^# (\w+)", log.read_text(), re.M)
    of_linux = run.platform.endswith("linux")
    assert run.results.keys() <= {*QUESTIONS,
                                  *(check.name for check in catalog.checks(of_linux=of_linux))}
    checked = pmuprobe("check", log, "--expect", log.with_suffix(".toml"))
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("steps", sorted(RELEASED.glob("*/*.steps")), ids=lambda path: path.stem)
def test_released_steps_still_replay_to_their_log(tool, steps):
    def rows(log):
        return [(row["does"], row.text("read")) for row in load(str(log)).data("replay")
                if "does" in row]

    assert tool("replay", steps, "-o", "a.log").returncode == 0
    assert rows("a.log") == rows(steps.with_name("replay.log")) != []


def steady_figures(run):
    """Each row of figures, without those that its check calls noisy."""
    noisy = {row.check: row.text("noisy").split(",") for row in run.select("keys")}
    return [{key: value for key, value in row.fields.items()
             if key.removesuffix("_min").removesuffix("_max") not in noisy[row.check]}
            for row in run.select("data")]


@pytest.mark.parametrize("name, cpu", [("emulated", "icelake"), ("emulated-zen5", "zen5")])
def test_a_released_figure_keeps_its_name_and_meaning(boot, name, cpu):
    today = steady_figures(boot("--cpu", cpu, "--smp", 2, "--noise", 1, *QUICK).run)
    released = steady_figures(load(str(RELEASED / f"0.2.0/{name}.log")))
    assert len(released) > 150
    assert [row for row in released
            if not any(row.items() <= other.items() for other in today)] == []
