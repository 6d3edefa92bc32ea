import json
import tomllib

import pytest

import skilljudge
from tests.support.agents import load_step, point_at, put, put_skill


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_init_writes_runs_as_it_is(cli, project, model, home, monkeypatch):
    put_skill(project / "skills", "rounding", "Rounds money. Use when the user asks to round amounts. Not for dates.")
    assert "skilljudge run rounding/01-first" in cli("init").stdout
    point_at(model, "claude", monkeypatch, home)
    model.play([{"steps": [load_step("claude", "rounding"), {"text": "Done."}]}])
    assert cli("run", "rounding/01-first", "--judge", "none").returncode == 0
    assert "I need help with this: round amounts. Show" in model.sent


@pytest.mark.parametrize("folder", [".claude/skills", ".github/skills", 'plugin/"odd" skills'])
def test_skills_are_found_where_they_are(folder, cli, project):
    put_skill(project / folder, "rounding")
    assert cli("init", "--agent", "codex:gpt-5.5").returncode == 0
    config = tomllib.loads((project / "skilljudge.toml").read_text())
    assert (config["skills"], config["agent"]) == (folder, "codex:gpt-5.5")
    assert [scenario["skills"] for scenario in skilljudge.list_scenarios()] == [["rounding"]]


@pytest.mark.parametrize("place", ["scenarios/mine.json", "evals/mine.json", "skills/covered/evals/mine.json"])
def test_existing_scenarios_stay_in_the_suite_and_nothing_is_overwritten(place, cli, project):
    for name in ("covered", "bare"):
        put_skill(project / "skills", name)
    put(project / place, {"query": "Mine", "skills": ["covered"], "expected_behavior": ["Answers"]})
    put(project / "skilljudge.toml", "trials = 2\n")
    before = contents(project)
    assert len(json.loads(cli("init", "--json").stdout)["written"]) == 1
    after = contents(project)
    assert before.items() < after.items()
    assert sorted(scenario["skills"] for scenario in skilljudge.list_scenarios()) == [["bare"], ["covered"]]
    assert cli("init").returncode == 0 and contents(project) == after


def test_with_no_skills_it_says_where_to_put_them(cli, project):
    assert "skills/NAME/SKILL.md" in cli("init").stdout
    put_skill(project / "skills", "rounding")
    cli("init")
    assert len(skilljudge.list_scenarios()) == 1


def test_github_adds_workflows(cli, project):
    put_skill(project / "skills", "rounding")
    done = cli("init", "--github")
    workflows = list(project.glob(".github/workflows/*.yml"))
    assert workflows and all(file.name in done.stdout for file in workflows)


def test_check_flags_a_stub_until_it_is_edited(cli, project):
    def codes():
        return [finding["code"] for finding in json.loads(cli("check", "--json").stdout)["findings"]]

    put_skill(project / "skills", "rounding")
    cli("init")
    assert "untouched-stub" in codes()
    (stub,) = project.rglob("01-first.json")
    put(stub, json.loads(stub.read_text()) | {"expected_behavior": ["Rounds ties to the even cent"]})
    assert "untouched-stub" not in codes()
