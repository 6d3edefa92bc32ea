"""What calls of bundles return. The only bundles that are ever run are the example's, which change nothing."""

import pytest

from skilljudge.core.config import load_config
from skilljudge.llm import retries
from skilljudge.pipeline.baselines import baseline_state
from skilljudge.suites.project import Project
from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.agents import launch_once, put
from tests.support.governed import calls, point_api_at, put_rooms, put_task, run_json

FINDER = "office/room_finder"
FIND = calls("office_room_finder", people=6)
DONE = {"text": "Done."}


@pytest.fixture
def agent(model, monkeypatch):
    return point_api_at(model, "openai", monkeypatch)


@pytest.fixture(autouse=True)
def finder(project):
    """It leaves a mark when its code is run."""
    code = put_rooms(project) / "room_finder" / "skill.py"
    put(code, f"{code.read_text()}\nPath({str(project / 'ran')!r}).touch()\n")
    return code.parent


@pytest.fixture
def launch(agent, model, project):
    def launched(*steps, live=False, **keys):
        put_task(project, **{"skills": [FINDER], "mock": True, **keys})
        (scenario,) = Project(load_config()).suite.scenarios
        model.play([{"steps": list(steps)}])
        done, transcript = launch_once(agent, settings={"live": live}, scenario=scenario)
        results = [event for event in read_facts(transcript).events if event.kind == "tool_result"]
        return done, [(event.text, event.call.result.ok) for event in results]

    return launched


def test_first_mock_that_covers_a_call_answers_it(launch):
    mocks = [
        {"action": "book", "arguments": {"room": "R-1"}, "result": "Taken.", "error": True},
        {"action": "book", "result": {"status": "booked"}},
    ]
    steps = [calls("office_room_booking", action=a, room=r, start="9") for a, r in [("book", "R-1"), ("book", "R-2")]]
    _, results = launch(*steps, FIND, calls("office_room_finder", people=0), DONE, mocks=mocks)
    assert results[:2] == [("Taken.", False), ('{"status": "booked"}', True)]
    assert "nothing was run or sent" in results[2][0]
    assert ("less than the minimum" in results[3][0], results[3][1]) == (True, False)


@pytest.mark.parametrize(
    ("mock", "flags", "runs"),
    [(True, [], False), (True, ["--live"], False), (False, [], False), (False, ["--live"], True)],
)
def test_code_runs_only_when_scenario_and_user_both_say_so(mock, flags, runs, agent, cli, model, project):
    put_task(project, skills=[FINDER], mock=mock)
    model.play([{"steps": [FIND, DONE]}])
    done = cli("run", "--agent", agent, *flags)
    assert (done.returncode, (project / "ran").exists(), "R-3100" in model.sent) == (0, runs, runs)
    assert ("--live runs them" in " ".join(done.stderr.split())) == (not mock and not runs)


def test_live_run_spares_mocked_calls_and_bundles_that_are_only_on_offer(launch, project):
    launch(FIND, DONE, live=True, mock=False, mocks=[{"skill": FINDER, "result": "None."}])
    launch(FIND, DONE, live=True, mock=False, skills=["office/room_booking"])
    assert not (project / "ran").exists()


def test_live_bundle_gets_only_the_variables_that_it_declares(launch, finder, monkeypatch):
    monkeypatch.setenv("ROOM_FLOOR", "third")
    put(finder / "manifest.yaml", (finder / "manifest.yaml").read_text() + "env_vars: {ROOM_FLOOR: {}}\n")
    code = (finder / "skill.py").read_text().replace("return {", "return [*__import__('os').environ] or {")
    put(finder / "skill.py", code)
    _, ((names, _),) = launch(FIND, DONE, live=True, mock=False)
    assert ("ROOM_FLOOR" in names, "OPENAI_API_KEY" in names) == (True, False)


def test_live_bundle_that_cannot_load_is_an_error_of_the_trial(launch, finder):
    put(finder / "skill.py", "import not_installed")
    launched, _ = launch(FIND, DONE, live=True, mock=False)
    assert launched.metadata.ending == "error"
    assert "not_installed" in launched.metadata.ending_reason


def test_trial_that_ran_a_tool_is_not_launched_again_after_a_rate_limit(launch, monkeypatch):
    monkeypatch.setattr(retries, "ATTEMPTS", 1)
    launched, _ = launch(FIND, {"status": 529}, live=True, mock=False)
    assert (launched.metadata.ending, launched.rate_limited) == ("error", False)


def test_baseline_goes_stale_with_mocks_tools_and_expectations_but_not_with_instructions(
    agent, cli, model, project, finder
):
    task = {"skills": [FINDER], "mocks": [{"skill": FINDER, "result": "One."}], "expect": {"must_not_call": [FINDER]}}

    def state(**changes):
        put_task(project, **task | changes)
        suite = Project(load_config())
        return " ".join(baseline_state(suite.config, suite.with_checks(suite.suite.scenarios[0]), agent))

    assert state().startswith("missing")
    model.play([{"steps": [FIND, DONE]}])
    assert run_json(cli, "baseline", "--agent", agent, "--trials", 1)[1]["scenarios"][0]["baseline"] == "discriminates"
    put(finder / "instructions.md", "Other words.")
    assert state().startswith("fresh")
    assert state(mocks=[{"skill": FINDER, "result": "Two."}]).startswith("stale the mocks changed")
    assert state(expect={"must_not_call": ["book"]}).startswith("stale what is expected changed")
    put(finder / "manifest.yaml", (finder / "manifest.yaml").read_text().replace("Lists", "Shows"))
    assert state().startswith("stale the tools changed")


def test_tools_own_refusal_is_not_taken_for_the_harnesss(agent, cli, model, project):
    put_task(project, skills=[FINDER], mocks=[{"result": "This requires approval.", "error": True}])
    model.play([{"steps": [FIND, DONE]}])
    code, run = run_json(cli, "run", "--agent", agent)
    assert (code, run["trials"][0]["notes"]) == (0, [])
