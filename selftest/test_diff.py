"""`diff` on made-up logs: what is a difference, what is not, and how machines are grouped."""
import json

import pytest

from made_logs import check, flat, ledger, make_log

HYBRID = {"performance": "0-1", "efficiency": "2-3"}


def skid(low, cpus="0-3"):
    return f"histogram cpus={cpus} unit=instructions bins={low}:99,{1 << 20}:1 median={low}"


@pytest.fixture
def diff(tool):
    def run(*logs, flags=()):
        files = {f"m{number}_log": log for number, log in enumerate(logs)}
        return tool("diff", *flags, *(name.replace("_", ".") for name in files), **files)
    return run


def test_only_one_vendor_masks_lvtpc_and_equal_rows_are_hidden(diff):
    done = diff(make_log(), make_log(vendor="intel"))
    assert done.returncode == 1
    assert "masks LVTPC on delivery no yes" in flat(done.stdout)
    assert "pmi_every_n" not in done.stdout


@pytest.mark.parametrize("change", [
    check("pmi_automask", "data masked=0", verdict="fail"),
    check("pmi_automask", verdict="skip", reason="not here"),
    check("pmi_automask", "data masked=0", "finding id=amd-late-pmi"),
    check("pmi_automask", "data cpus=0-2 masked=0", "data cpus=3 masked=1"),
    check("pmi_every_n", ledger(delivered=90, lost=10)),
    check("pmi_skid", skid(4096)),
    check("core_works", "unit name=core state=working counters=4 width=48")], ids=str)
def test_differences(diff, change):
    assert diff(make_log(), make_log(change)).returncode == 1


@pytest.mark.parametrize("other, words", [
    (make_log(check("pmi_every_n", ledger(delivered=97, more="retries=3"), ledger(50000))),
     "incidental"),
    (make_log(check("pmi_skid", skid(16))), "SAME"),
    (make_log(brand="Another name"), "brand Made-up CPU Another name"),
    (make_log(cpus=1), "cpus 4 1"),
    (make_log(check("pmi_skid", verdict="skip", reason="only one CPU")), "the checks pmi_skid"),
    (make_log(check("pmi_skid", verdict="skip", reason="inconclusive: x")), "the checks pmi_skid"),
    (make_log(without=["pmi_skid"]), "Not in m1.log: the checks pmi_skid"),
    (make_log(check("pmi_every_n", ledger(7777))), "some rows of pmi_every_n"),
    (make_log(check("newer", "finding id=brand-new")), "Not in m0.log: the checks newer"),
], ids=lambda value: value[-20:])
def test_what_is_no_difference(diff, other, words):
    done = diff(make_log(), other)
    assert done.returncode == 0 and words in flat(done.stdout)


def test_unknown_keys_are_shown_but_decide_nothing(diff):
    done = diff(*(make_log(check("newer", f"data novel={n} retries={n}")) for n in (1, 900)))
    assert done.returncode == 0 and "newer novel 1 900" in flat(done.stdout)
    assert "retries" not in done.stdout


def test_the_odd_machine_of_a_fleet_stands_out(diff):
    logs = [make_log(check("pmi_skid", skid(8 << number % 2))) for number in range(30)]
    logs[17] = make_log(check("pmi_skid", skid(8192)))
    logs[3] = make_log(without=["pmi_skid"])
    assert "29 logs behave alike, and m17.log does not" in flat(diff(*logs).stdout)
    shown = json.loads(diff(*logs, flags=["--json"]).stdout)
    assert (shown["same"], shown["groups"][1]) == (False, [17])
    assert [row["subject"] for row in shown["differences"]] == ["pmi_skid"]


def test_small_steps_do_not_add_up_to_sameness(diff):
    assert diff(*(make_log(check("pmi_skid", skid(64 << n))) for n in range(8))).returncode == 1


def test_many_groups_fit_80_columns(diff):
    output = diff(*(make_log(check("core_works", f"unit name=core state=working counters={n}"))
                    for n in range(30))).stdout
    assert "30 groups" in output and "and 27 more, which --json lists" in output
    assert max(map(len, output.splitlines())) <= 80


def test_core_types_are_kept_apart(diff):
    def hybrid(performance, efficiency):
        return make_log(check("pmi_skid", skid(performance, "0-1"), skid(efficiency, "2-3")),
                        core_types=HYBRID)

    assert diff(hybrid(8, 4096), hybrid(8, 4096)).returncode == 0
    assert diff(hybrid(8, 4096), hybrid(4096, 8)).returncode == 1
    shown = json.loads(diff(hybrid(8, 4096), make_log(), flags=["--json"]).stdout)
    assert [row["core_type"] for row in shown["differences"]] == ["efficiency"]
    done = diff(hybrid(8, 4096), make_log(cpus=1, core_types={"performance": "0"}))
    assert done.returncode == 0 and "cores of type efficiency" in done.stdout


def test_no_verdict(diff, tool):
    done = diff(make_log(), make_log()[:500], "")
    assert done.returncode == 2 and "m1.log" in done.stderr and "m2.log" in done.stderr
    assert diff(make_log()).returncode == 2
    assert "limit of 1,000" in tool("diff", *["m0.log"] * 1001).stderr
