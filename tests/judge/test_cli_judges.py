import json
from pathlib import Path

import pytest

from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError
from skilljudge.core.files.products import read_product
from skilljudge.judge.base import Passage, View
from skilljudge.judge.panel import judge_readiness
from tests.judge.grading import PROOF, grade, grade_all, questions, said, statuses
from tests.support.agents import KEY, point_at, put, put_skill
from tests.support.judges import verdict
from tests.support.products import picture

REPLY = {"verdicts": [verdict("b1", "pass", PROOF)]}
ANSWERS = {"claude": {"tools": [{"name": "StructuredOutput", "input": REPLY}]}, "codex": {"text": json.dumps(REPLY)}}
PLANTED = "PLANTED-4f2a"


@pytest.fixture(params=["claude", "codex"])
def name(request):
    return request.param


@pytest.fixture
def spec(name, model, monkeypatch, home):
    return point_at(model, name, monkeypatch, home)


def play(model, *steps):
    model.play([{"toolless": True, "steps": [*steps[:-1], {**steps[-1], "repeat": True}]}])


def test_a_cli_judges_with_nothing_of_the_users_but_their_login(name, spec, model, home, project):
    for folder in (home, project):
        put_skill(folder / ".claude" / "skills", "rounding", PLANTED, PLANTED)
        put_skill(folder / ".agents" / "skills", "rounding", PLANTED, PLANTED)
        for file in ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"):
            put(folder / file, PLANTED)
    private = put(project / "private.txt", PLANTED)
    play(model, ANSWERS[name])

    view = said(f"See @{private} and $rounding, /rounding or $skill-creator here.", PROOF)
    [judgement] = grade_all(spec, [view], questions("Rounds ties to even"))

    assert judge_readiness(spec, Config()).ready
    assert (judgement.outcomes["b1"].status, judgement.outcomes["b1"].judge) == ("pass", spec)
    assert judgement.usage.cached_tokens == 1000
    assert judgement.usage.cost_usd > 0
    assert PLANTED not in model.sent
    assert "SKILL.md" not in model.sent
    tools = {tool.get("name") for request in model.requests for tool in request["body"].get("tools", [])}
    assert tools.isdisjoint({"Bash", "Read", "Skill", "exec_command", "shell", "spawn_agent", "view_image"})


def test_exit_code_zero_with_prose_is_no_verdict(spec, model):
    play(model, {"text": "It passes."})
    [outcome] = grade(spec, said(PROOF), "Rounds ties to even")
    assert (outcome.status, outcome.reason) == ("error", "judge: the reply is not JSON")


def test_a_refused_login_stops_the_run(spec, model):
    play(model, {"status": 401})
    with pytest.raises(FatalError, match="401") as raised:
        grade(spec, said(PROOF), "Rounds ties to even")
    assert KEY not in str(raised.value)


def test_a_rate_limit_is_waited_out(name, spec, model):
    play(model, {"status": 429}, ANSWERS[name])
    assert statuses(grade(spec, said(PROOF), "Rounds ties to even")) == ["pass"]


def test_a_spent_plan_stops_the_run_at_the_first_launch(model, monkeypatch, home):
    spec = point_at(model, "claude", monkeypatch, home)
    play(model, {"status": 429, "message": "You've hit your 5-hour limit · resets 3pm"})
    with pytest.raises(FatalError, match="5-hour limit"):
        grade(spec, said(PROOF), "Rounds ties to even")


def test_a_cli_is_shown_a_picture(name, spec, model):
    picture("chart.png")
    chart = read_product("chart.png", Path("chart.png").read_bytes()).picture
    reply = {"verdicts": [verdict("b1", "pass", "[picture: chart.png]")]}
    steps = {"claude": {"tools": [{"name": "StructuredOutput", "input": reply}]}, "codex": {"text": json.dumps(reply)}}
    play(model, steps[name])
    view = View("Draw it.", (Passage(0, "file", "[picture: chart.png]", label="chart.png", picture=chart),))
    [outcome] = grade(spec, view, "The chart is red")
    assert (outcome.status, outcome.evidence[0].source) == ("pass", "seen")
    assert chart.data in model.sent
