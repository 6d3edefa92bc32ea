import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put
from tests.support.versions import git, launches, start_repository, write_skill


@pytest.fixture(autouse=True)
def repository():
    start_repository()


def changes(run):
    return {(one["arm"], one["scenario"], one["check"]): one["verdict"] for one in run.as_json()["changes"]}


def planned(cli, *flags):
    plan = json.loads(cli("run", "--dry-run", "--json", *flags).stdout)
    return {row["scenario"] for row in plan["series"]}


def test_a_break_leads_the_output_and_its_mend_launches_no_previous_arm(cli):
    write_skill("money", "Say Use float.")
    broken = cli("run", "--against", "main")
    lines = [" ".join(line.split()) for line in broken.stdout.splitlines()]
    assert (broken.returncode, launches()) == (1, 8)
    assert re.match(r"Worse than previous \(main at \w{7}\)\.", lines[0]) and lines[2].startswith("WORSE money r1")
    assert "skilljudge review --web" in " ".join(lines)
    assert {'> it answered "Use float."', '> "Decimal"', "-Say Use Decimal.", "+Say Use float."} <= set(lines)

    write_skill("money", "Say Always use Decimal.")
    mended = skilljudge.run(against="main")
    assert (mended.exit_code, launches()) == (0, 2)
    assert {(trial.arm, trial.reused) for trial in mended.trials} == {("skilled", False), ("previous", True)}
    assert changes(mended) == {("previous", "money", "t1"): "same", ("previous", "money", "r1"): "same"}


def test_a_drop_that_the_trials_cannot_settle_exits_3():
    write_skill("money", "Say Use float.")
    run = skilljudge.run(against="main", max_trials=2)
    assert (run.exit_code, changes(run)["previous", "money", "r1"]) == (3, "undecided")


def test_a_scenario_that_was_stopped_before_both_versions_ran_takes_one_row(cli):
    write_skill("money", "Say Use float.")
    stopped = cli("run", "--against", "main", "--max-cost", "0.005")
    assert stopped.returncode == 3 and stopped.stdout.startswith("Not yet known to be as good as previous")
    assert "Not run    money: " in stopped.stdout and "0 of 0" not in stopped.stdout


def test_a_plan_says_why_another_skills_scenarios_run(cli):
    write_skill("dates", "Say Use UTC.\nSee the money skill.")
    git("commit", "-am", "Refer to money")
    write_skill("money", "Say Use float.")
    assert "mention it run too: dates." in cli("run", "--against", "main", "--dry-run").stderr
    assert "run too" not in cli("run", "money", "--against", "main", "--dry-run").stderr


def test_a_skills_folder_taken_for_the_suite_leads_to_the_scenarios(cli, monkeypatch):
    assert "These load it: money" in cli("run", "skills/money").stderr
    Path("skilljudge.toml").unlink()
    monkeypatch.chdir("skills/money")
    assert "cd ../.." in cli("list").stderr


def test_a_check_that_fails_in_both_versions_is_no_worse_and_a_mended_one_is_better():
    write_skill("money", "Say Use float.")
    git("commit", "-am", "Break it")
    write_skill("money", "Say Use a float.")
    assert skilljudge.run(against="HEAD").exit_code == 0
    write_skill("money", "Say Use Decimal.")
    assert changes(skilljudge.run(against="HEAD"))["previous", "money", "r1"] == "better"


def test_new_criteria_grade_the_kept_arm_again_and_a_new_query_buys_it_again():
    write_skill("money", "Say Do use Decimal.")
    skilljudge.run(against="main")
    scenario = {"skills": ["money"], "query": "Help with money.", "checks": [{"type": "contains", "value": "Cents"}]}
    for query, reused in (("Help with money.", True), ("More money.", False)):
        put(Path("scenarios/money.json"), scenario | {"query": query})
        previous = [trial for trial in skilljudge.run(against="main").trials if trial.arm == "previous"]
        assert {(trial.status, trial.reused) for trial in previous} == {("fail", reused)}


def test_a_changed_description_is_tried_on_the_triggers_of_its_neighbours(cli):
    write_skill("money", "Say Use Decimal, please.")
    assert planned(cli, "--against", "main") == {"money"}
    write_skill("money", "Say Use Decimal.", keyword="weather")
    found = changes(skilljudge.run(against="main"))
    assert found["previous", "weather", "t1"] == "worse"
    assert [check for _, scenario, check in found if scenario == "dates"] == ["t1"]


def test_a_skill_that_sends_the_agent_to_a_changed_one_is_touched(cli):
    write_skill("dates", "Say Use UTC.\nFor amounts, see the money skill.")
    git("commit", "-am", "Refer")
    put(Path("skills/money/ties.md"), "Ties go to even.")
    assert planned(cli, "--against", "HEAD") == {"money", "dates"}


def test_a_link_out_of_a_skill_is_followed_at_the_ref_too(cli):
    put(Path("common/ties.md"), "Ties go to even.")
    Path("skills/money/ties.md").symlink_to("../../common/ties.md")
    git("add", ".")
    git("commit", "-m", "Link")
    assert planned(cli, "--against", "HEAD") == set()
    put(Path("common/ties.md"), "Ties go up.")
    assert planned(cli, "--against", "HEAD") == {"money"}
    assert subprocess.check_output(["git", "diff", "--cached"]) == b""


@pytest.mark.parametrize("folder", ["old", "old/skills", "old/skills/money-before"])
def test_a_folder_may_be_a_project_its_skills_or_one_skill(folder, cli):
    shutil.copytree("skills", "old/skills")
    if folder.endswith("before"):
        Path("old/skills/money").rename(folder)
    assert planned(cli, "--against", folder) == set()
    write_skill("money", "Say Use float.")
    assert planned(cli, "--against", folder) == {"money"}


def test_variants_are_compared_and_leave_the_exit_code_to_the_skilled_arm():
    write_skill("money", "Say Use float.", folder="terse")
    run = skilljudge.run("money", variants={"terse": "terse/money"})
    assert (run.exit_code, changes(run)["terse", "money", "r1"]) == (0, "better")


@pytest.mark.parametrize(
    ("flags", "code", "sentence"),
    [
        (["--against", "main"], 0, "Nothing has changed in the skills since main"),
        (["--against", "mian"], 2, 'git knows no "mian"'),
        (["--against=--all"], 2, 'git knows no "--all"'),
        (["--variant", "skilled=skills"], 2, "should be NAME=DIR"),
        (["--variant", "other=nowhere"], 2, "there is no skill here"),
    ],
)
def test_what_cannot_be_compared_gets_a_sentence_before_any_launch(cli, flags, code, sentence):
    done = cli("run", *flags)
    assert (done.returncode, launches(), done.stdout) == (code, 0, "") and sentence in done.stderr


def test_without_git_or_a_previous_version_nothing_is_launched(cli):
    write_skill("units", "Say Use metres.")
    put(Path("scenarios/units.json"), {"skills": ["units"], "query": "Help with units."})
    done = cli("run", "units", "--against", "main")
    assert done.returncode == 0 and "units is new since main" in done.stderr
    shutil.rmtree(".git")
    done = cli("run", "--against", "main")
    assert (done.returncode, launches()) == (2, 0) and "not a git repository" in done.stderr
