"""What the real CLIs' streams hide is taken from the workspace and from their logs."""

import pytest

import skilljudge
from tests.agents.conftest import SCENARIO, SKILL, stand_in
from tests.support.agents import launch_once, load_step, point_at, put


def test_codex_files_come_from_the_workspace(suite, model, home, monkeypatch):
    agent = point_at(model, "codex", monkeypatch, home)
    patch = "*** Begin Patch\n*** Add File: round.py\n+print(2.66)\n*** End Patch\n"
    model.play([{"steps": [{"tools": [{"name": "apply_patch", "input": patch}]}, {"text": "Done."}]}])
    _, transcript = launch_once(agent, settings={"sandbox": "none"})
    assert "2.66" not in transcript.read_text()
    assert list(skilljudge.show(transcript)["files"].values()) == ["print(2.66)\n"]


@pytest.mark.parametrize(("name", "sign"), [("claude", "/"), ("codex", "$")])
def test_a_load_that_the_prompt_forces_is_seen(name, sign, suite, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    loaded = {}
    for arm in ("skilled", "baseline"):
        model.play([{"steps": [{"text": "Done."}]}])
        _, transcript = launch_once(agent, arm, query=f"{sign}{SKILL} Round the amounts.")
        loaded[arm] = skilljudge.show(transcript)["skills_loaded"]
    assert loaded == {"skilled": [SKILL], "baseline": []}


@pytest.mark.parametrize(
    ("name", "tool", "arguments"),
    [
        ("claude", "Agent", {"description": "Look", "prompt": "SUBTASK", "subagent_type": "general-purpose"}),
        ("gemini", "invoke_agent", {"agent_name": "generalist", "prompt": "SUBTASK"}),
        ("opencode", "task", {"description": "Look", "prompt": "SUBTASK", "subagent_type": "general"}),
    ],
)
def test_a_subagents_read_of_a_skill_is_seen(name, tool, arguments, suite, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    theirs = [load_step(name, SKILL), {"text": "Even."}]
    if name == "gemini":
        read = {"name": "read_file", "input": {"file_path": f".gemini/skills/{SKILL}/SKILL.md"}}
        theirs = [{"tools": [read]}, {"tools": [{"name": "complete_task", "input": {"result": {"response": "Even."}}}]}]
    ours = [{"tools": [{"name": tool, "input": arguments}]}, {"text": "Done.", "repeat": True}]
    model.play([{"match": "Round the amounts.", "steps": ours}, {"match": "SUBTASK", "steps": theirs}])
    launched, transcript = launch_once(agent)
    assert (launched.metadata.ending, skilljudge.show(transcript)["skills_loaded"]) == ("completed", [SKILL])


@pytest.mark.parametrize(("switch", "recorded"), [("false", "default"), ("true", "on")])
def test_codex_shows_descriptions_only_when_asked(switch, recorded, suite, model, home, monkeypatch):
    agent = point_at(model, "codex", monkeypatch, home)
    put(suite / "skilljudge.toml", f"[agents.codex]\nskill_descriptions = {switch}\n")
    model.play([{"steps": [{"text": "Done."}]}])
    launched, _ = launch_once(agent)
    assert SKILL in model.sent
    assert ("Round ledger amounts to cents." in model.sent) == (switch == "true")
    assert launched.metadata.settings["skill_descriptions"] == recorded


def test_a_skill_that_asks_for_tools_is_not_refused(suite, model, home, monkeypatch):
    point_at(model, "claude", monkeypatch, home)
    put(
        suite / "skills" / SKILL / "SKILL.md",
        f"---\nname: {SKILL}\ndescription: Round.\nallowed-tools: Bash\n---\nEven.",
    )
    model.play([{"steps": [load_step("claude", SKILL), {"text": "Use half-even."}]}])
    assert skilljudge.run(judge="none").exit_code == 0


def test_a_refused_skill_is_reported_as_refused(suite, model, home, monkeypatch, cli):
    point_at(model, "claude", monkeypatch, home)
    put(suite / "scenarios" / "round.json", SCENARIO | {"checks": []})
    put(suite / "skilljudge.toml", f'[agents.claude]\nargs = ["--disallowedTools", "Skill({SKILL})"]\n')
    model.play([{"steps": [load_step("claude", SKILL), {"text": "Use half-even."}]}])
    done = cli("run", "--judge", "none")
    assert done.returncode != 0
    assert "refused" in done.stdout, done.stdout


@pytest.mark.parametrize(("name", "model_name"), [("codex", "gpt-5.5"), ("gemini", "gemini-")])
def test_a_trial_has_a_model_and_a_cost_where_the_stream_names_none(name, model_name, suite, model, home, monkeypatch):
    agent = point_at(model, name, monkeypatch, home)
    model.play([{"steps": [{"text": "Use half-even."}]}])
    [trial] = skilljudge.run(agent=agent if name == "codex" else name, judge="none").trials
    assert trial.model.startswith(model_name)
    assert trial.usage.cost_usd > 0


def test_each_model_that_gemini_chose_is_paid_at_its_own_price(suite):
    models = {
        "router": {"input_tokens": 1_000_000, "output_tokens": 0},
        "main": {"input_tokens": 2_000_000, "output_tokens": 0},
    }
    script = "emit(type='init', model='auto'); emit(type='message', role='assistant', content='Use half-even.')\n"
    stand_in(suite, "gemini", script + f"emit(type='result', status='success', stats={{'models': {models}}})")
    prices = "[prices]\nrouter = {input = 1, output = 1}\nmain = {input = 10, output = 10}\n"
    put(suite / "skilljudge.toml", (suite / "skilljudge.toml").read_text() + prices)
    [trial] = skilljudge.run(agent="gemini", judge="none").trials
    assert (trial.model, trial.usage.cost_usd) == ("main", 21)
