"""Nothing is reused once anything that it depends on has changed."""

import json
import random
import sys
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.errors import InputError
from tests.support.agents import put, put_skill

# Its answer has a word from each thing that a launch depends on.
AGENT = """
import os, pathlib, sys
skills = [file.read_text().split()[-1] for file in pathlib.Path(os.environ["AGENT_SKILLS"]).glob("*/SKILL.md")]
print(sys.stdin.read(), *skills, pathlib.Path("given.txt").read_text(), os.environ["MODE"], *sys.argv[1:], "script-{}")
pathlib.Path("work.py").write_text("pass")
with open(pathlib.Path(__file__).with_name("launches"), "a") as log:
    log.write("launch ")
"""
CHECKER = 'import sys; sys.exit(({} + int(open("given.txt").read()[-1])) % 2)'
KNOBS = ("query", "skill", "fixture", "env", "argument", "script", "rule", "checker", "neighbour", "trials")


def write_project(**knobs):
    """Each knob is 0 or 1, and changes some check's verdict, or which trials there are."""
    now = dict.fromkeys(KNOBS, 0) | knobs
    put_skill(Path("skills"), "money")
    with Path("skills/money/SKILL.md").open("a") as file:
        file.write(f"\nskill-{now['skill']}\n")
    Path("skills/money/ties.md").unlink(missing_ok=True)
    if now["neighbour"]:
        put(Path("skills/money/ties.md"), "Ties go to even.")
    put(Path("agent/agent.py"), AGENT.format(now["script"]))
    put(Path("tools/check.py"), CHECKER.format(now["checker"]))
    put(Path("scenarios/files/given.txt"), f"fixture-{now['fixture']}")
    words = [f"{knob}-0" for knob in KNOBS[:6]] + [f"query-{now['rule']}"]
    scenario = {
        "skills": ["money"],
        "query": f"query-{now['query']}",
        "files": [{"path": "given.txt", "source": "files/given.txt"}],
        "checks": [{"type": "contains", "value": word} for word in words],
        "machine_checkable": ["parity holds"],
        "expected_behavior": ["Reads the ties companion file"],
    }
    put(Path("scenarios/a.json"), scenario)
    python = json.dumps(sys.executable)
    put(
        Path("skilljudge.toml"),
        f'agent = "mine"\njudge = "none"\nsandbox = "none"\ntrials = {1 + now["trials"]}\n'
        f'[agents.mine]\nprogram = {python}\nargs = ["-S", "agent/agent.py", "argument-{now["argument"]}"]\n'
        f'env = {{ MODE = "env-{now["env"]}" }}\n'
        f'[toolchains.parity]\ncommand = [{python}, "-S", "./tools/check.py"]\nfiles = ["*.py"]\n',
    )


def verdicts(run):
    return [(t.arm, t.trial, t.status, [(c.id, c.tier, c.status) for c in t.checks]) for t in run.trials]


def launches():
    return len(Path("agent/launches").read_text().split())


@pytest.mark.parametrize("seed", [0])
def test_carrying_on_after_any_edits_gives_what_a_fresh_folder_gives(seed):
    dice, knobs = random.Random(seed), dict.fromkeys(KNOBS, 0)
    write_project()
    before = verdicts(skilljudge.run(out="kept"))
    skilljudge.grade("kept/transcripts", out="graded")
    for step, knob in enumerate(dice.sample(KNOBS, len(KNOBS))):
        knobs[knob] ^= 1
        write_project(**knobs)
        regraded = skilljudge.grade("kept/transcripts", out="graded")
        assert verdicts(regraded) == verdicts(skilljudge.grade("kept/transcripts", cache=False)), knob
        carried_on = verdicts(skilljudge.run(out="kept"))
        assert carried_on == verdicts(skilljudge.run(out=f"fresh-{step}", cache=False)), knob
        assert carried_on != before, f"{knob} changes nothing, so this tests nothing"
        before = carried_on


@pytest.mark.parametrize("knob", ["rule", "checker"])
def test_new_criteria_launch_nothing(knob):
    write_project()
    skilljudge.run(out="kept")
    write_project(**{knob: 1})
    skilljudge.run(out="kept")
    assert launches() == 1


@pytest.mark.parametrize("knob", ["env", "script"])
def test_a_baseline_of_another_program_is_stale(knob, cli):
    write_project()
    skilljudge.baseline()
    write_project(**{knob: 1})
    assert "the agent's program or environment changed" in cli("check", "--no-snippets").stdout
    assert not any(trial.reused for trial in skilljudge.baseline(reuse=True).trials)


def test_a_baseline_of_the_first_release_is_reused_and_from_then_on_held_to_its_program():
    write_project()
    skilljudge.baseline()
    file = Path("baselines/a/mine/record.json")
    record = json.loads(file.read_text())
    del record["launch_inputs"]["the agent's program or environment"]
    put(file, record)
    assert skilljudge.baseline(reuse=True).trials[0].reused
    write_project(env=1)
    assert not skilljudge.baseline(reuse=True).trials[0].reused


def test_a_launched_transcript_of_another_query_is_an_error():
    write_project()
    skilljudge.run(out="kept")
    write_project(query=1)
    (trial,) = skilljudge.grade("kept/transcripts").trials
    assert trial.status == "error" and 'it answers "query-0"' in trial.reason


@pytest.mark.parametrize(
    ("asked", "named", "status", "noted"),
    [
        ("Round  it.", None, "pass", False),
        ("Please round.", None, "pass", True),
        ("Rhyme.", None, "error", False),
        ("Rhyme.", "a", "pass", True),
    ],
)
def test_a_session_is_refused_only_for_the_query_of_another_scenario(asked, named, status, noted):
    for name, query in (("a", "Round it."), ("b", "Rhyme.")):
        put(Path(f"scenarios/{name}.json"), {"query": query, "checks": [{"type": "lacks", "value": "float"}]})
    put(Path("runs/a.json"), [{"role": "user", "content": asked}, {"role": "assistant", "content": "Done."}])
    (trial,) = skilljudge.grade("runs", scenario=named, judge="none").trials
    assert (trial.status, any("scenario's words" in note for note in trial.notes)) == (status, noted)


def test_baselines_that_cannot_be_recorded_are_refused_before_any_launch(agent):
    put(Path("baselines"), "a file")
    with pytest.raises(InputError, match="baselines cannot be recorded here"):
        skilljudge.run(baseline=True)
    assert not agent.launches


def test_no_baseline_is_launched_for_tiers_in_which_it_measures_nothing(agent, cli):
    plan = json.loads(cli("run", "--tiers", "trigger", "--baseline", "--dry-run", "--json").stdout)
    run = skilljudge.run(baseline=True, tiers="trigger")
    assert (plan["launches"], plan["exempt"], agent.launches) == (3, ["money/round"], ["skilled"] * 3)
    assert (run.exit_code, len(run.trials), run.as_json()["scenarios"][0]["baseline"]) == (0, 3, "exempt")


def test_a_report_leaves_out_the_trials_of_an_earlier_launch(cli):
    write_project(trials=1)
    skilljudge.run(out="kept")
    write_project(env=1)
    skilljudge.run(out="kept")
    assert json.loads(cli("report", "kept", "--json").stdout)["outdated_trials"] == 1
