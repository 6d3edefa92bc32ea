import json
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.versions import start_repository


@pytest.fixture(autouse=True)
def repository():
    start_repository()


def test_a_large_plan_fits_a_screen_and_says_that_no_price_is_known(cli):
    cases = [{"id": number, "skills": ["money"], "query": f"Sum {number}."} for number in range(300)]
    put(Path("scenarios/many.json"), {"scenarios": cases})
    shown = cli("run", "--dry-run", "--trials", 2).stdout
    assert len(shown.splitlines()) < 20 and "606 to launch" in shown and "not known" in shown


def test_the_price_is_that_of_earlier_trials_by_the_same_kind_of_agent(cli):
    skilljudge.run("money")
    flags = "run", "--dry-run", "--trials", 10
    estimate = json.loads(cli(*flags, "--json").stdout)["estimate"]
    assert (estimate["cost_usd"], estimate["from_trials"]) == (pytest.approx(0.30), 1) and estimate["minutes"] > 0
    assert "about $0.30" in cli(*flags).stdout

    config = Path("skilljudge.toml")
    config.write_text(config.read_text().replace("scripted = true", ""))
    assert json.loads(cli(*flags, "--json").stdout)["estimate"]["cost_usd"] is None


def test_a_plan_leaves_out_what_the_run_folder_holds_until_the_skill_changes(cli):
    def planned():
        plan = json.loads(cli("run", "money", "--out", "out", "--trials", 3, "--dry-run", "--json").stdout)
        return plan["launches"], plan["reused"], plan["estimate"]["cost_usd"]

    skilljudge.run("money", out="out", trials=2)
    assert planned() == (1, 2, pytest.approx(0.01))
    with Path("skills/money/SKILL.md").open("a") as skill:
        skill.write("One more rule.\n")
    assert planned() == (3, 0, pytest.approx(0.03))
