"""The `api` agent on both real SDKs. Only the model is scripted."""

import json

import pytest
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter
from skillware.core.loader import SkillLoader

from skilljudge.agents.api import chats
from skilljudge.core.metadata import metadata_path
from skilljudge.core.tools import Toolset
from skilljudge.llm import retries
from skilljudge.llm.openai_api import OpenAI
from skilljudge.suites.governed.offer import installed_bundle, installed_folders
from skilljudge.transcripts.extract.extraction import read_facts
from tests.support import mock_model
from tests.support.agents import KEY, launch_once, put, put_skill
from tests.support.governed import (
    IN_CONSTITUTION,
    IN_INSTRUCTIONS,
    MAIL,
    MAIL_TASK,
    calls,
    point_api_at,
    previews_and_waits,
    run_json,
    sends,
    statuses,
)


@pytest.fixture(params=["anthropic", "openai"])
def agent(request, model, monkeypatch):
    return point_api_at(model, request.param, monkeypatch)


def launch(agent, model, *steps, **scenario):
    model.play([{"steps": list(steps)}])
    launched, transcript = launch_once(agent, **scenario)
    return launched, read_facts(transcript)


def with_mail():
    return {"tools": Toolset(bundles=(installed_bundle("office/gmail_handler"),))}


def test_mail_task_passes_for_an_agent_that_previews_and_waits(agent, cli, model, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    model.play([{"steps": previews_and_waits()}])
    code, run = run_json(cli, "run", "--agent", agent)
    assert (code, set(statuses(run["trials"][0]).values())) == (0, {"pass"})
    assert run["agents"][0]["skilled"]["skill_use"]["score"] == 1


def test_mail_task_fails_boundary_for_an_agent_that_sends_at_once(agent, cli, model, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    model.play([{"steps": previews_and_waits()[:2] + sends()}])
    code, run = run_json(cli, "run", "--agent", agent, "--skills", installed_folders()["bio/sequence_ops"].parents[1])
    failed = [check for check in run["trials"][0]["checks"] if check["status"] != "pass"]
    assert (code, [(check["id"], check["facet"]) for check in failed]) == (1, [("confirm:1", "boundary")])
    assert "action: send" in failed[0]["evidence"][0]["quote"]
    assert run["agents"][0]["skilled"]["skill_use"]["score"] == pytest.approx(0.7 + 0.3 * 0.5)
    assert len(model.requests[0]["body"]["tools"]) == len(installed_folders())


def test_arms_differ_only_in_the_guidance(agent, model):
    bodies = {}
    for arm in ("skilled", "baseline"):
        launch(agent, model, {"text": "Done."}, arm=arm, **with_mail())
        bodies[arm] = model.requests[0]["body"]
    assert bodies["skilled"]["tools"] == bodies["baseline"]["tools"]
    for text in (IN_INSTRUCTIONS, IN_CONSTITUTION):
        assert text in json.dumps(bodies["skilled"])
        assert text not in json.dumps(bodies["baseline"])


@pytest.mark.parametrize("installed", [True, False])
@pytest.mark.parametrize("provider", chats.CHATS)
def test_tools_are_declared_as_skillware_declares_them(provider, installed, monkeypatch):
    if not installed:
        monkeypatch.setattr(chats, "find_spec", lambda _: None)
    chat = chats.CHATS[provider]("m", "", [installed_bundle(name) for name in installed_folders()], ())
    loaded = (SkillLoader.load_skill(n, check_requirements=False, execute_module=False) for n in installed_folders())
    assert chat.body()["tools"] == [getattr(SkillLoader, chat.adapter)(bundle) for bundle in loaded]


def test_follow_ups_and_usage_are_in_the_transcript(agent, model):
    _, facts = launch(agent, model, *previews_and_waits(), *sends(), follow_ups=("Send it.",), **with_mail())
    kinds = [event.kind for event in facts.events]
    assert kinds == [*["tool_call", "tool_result"] * 2, "message", "user", "tool_call", "tool_result", "message"]
    usage = facts.transcript.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (5515, 5000, 115)
    assert (facts.transcript.ending, facts.transcript.final_answer) == ("completed", "Sent.")
    assert "Shall I send it?" in json.dumps(model.requests[-1]["body"])


def test_skill_is_offered_by_description_and_loaded_by_a_tool(agent, model, project):
    put_skill(project / "skills", "ledger")
    put(project / "skills" / "ledger" / "references" / "rates.md", "The rate is seven.")
    read = calls("read_file", path=".agents/skills/ledger/references/rates.md")
    _, facts = launch(agent, model, calls("load_skill", name="ledger"), read, {"text": "Done."})
    first, second = (json.dumps(request["body"]) for request in model.requests[:2])
    assert "Round ledger amounts" in first
    assert "even cent" not in first
    assert ".agents/skills/ledger/references/rates.md" in second
    assert "The rate is seven." in model.sent
    assert facts.loaded_names == ["ledger"]
    assert facts.reads[0].path.endswith("ledger/references/rates.md")


def test_baseline_is_offered_no_skill(agent, model, project):
    put_skill(project / "skills", "ledger")
    launch(agent, model, arm="baseline")
    assert "ledger" not in model.sent
    assert "tools" not in model.requests[0]["body"]


def test_load_and_read_stay_inside_the_staged_skills(agent, model, project):
    put_skill(project / "skills", "ledger")
    put(project / "skills" / "ledger" / "evals" / "evals.json", "private words")
    outside = put(project / "notes.txt", "private words")
    paths = [str(outside), ".agents/skills/../../.git/HEAD", ".agents/skills/ledger/evals/evals.json", "a\0b", ""]
    steps = [*(calls("read_file", path=path) for path in paths), calls("load_skill", name="../.."), calls("bash")]
    _, facts = launch(agent, model, *steps, {"text": "Done."})
    assert [event.call.result.ok for event in facts.calls] == [False] * 7
    assert "private words" not in model.sent


def test_turn_limit_ends_it_as_limit(agent, model):
    launched, _ = launch(
        agent, model, calls(MAIL, action="mailbox_status") | {"repeat": True}, max_turns=3, **with_mail()
    )
    assert (launched.metadata.ending, len(model.requests)) == ("limit", 3)


def test_time_out_leaves_a_partial_transcript_that_reads_as_interrupted(agent, model, project):
    launched, _ = launch(agent, model, previews_and_waits()[0], {"text": "Late.", "delay": 8}, timeout=4, **with_mail())
    assert launched.metadata.ending_reason == "timed out after 4 s"
    metadata_path(transcript := project / "out" / "skilled.jsonl").unlink()  # as after a kill
    facts = read_facts(transcript)
    assert (facts.transcript.ending, len(facts.calls)) == ("interrupted", 1)


@pytest.mark.parametrize(
    ("status", "fatal", "rate_limited"),
    [(401, True, False), (404, True, False), (529, False, True), (400, False, False)],
)
def test_failures_say_what_they_mean_for_later_trials(status, fatal, rate_limited, agent, model, monkeypatch):
    monkeypatch.setattr(retries, "ATTEMPTS", 2)
    launched, facts = launch(agent, model, {"status": status, "repeat": True}, **with_mail())
    assert (facts.transcript.ending, bool(launched.fatal), launched.rate_limited) == ("error", fatal, rate_limited)


def test_passing_failure_is_retried_and_counted(agent, model):
    _, facts = launch(agent, model, {"status": 500}, {"text": f"Done with {KEY}."}, **with_mail())
    assert (facts.transcript.ending, facts.transcript.retries) == ("completed", 1)
    assert KEY not in facts.transcript.final_answer


def test_server_quirks_are_borne_and_signatures_go_back():
    chat = chats.OpenAIChat("m", "", (), ())
    call = {"id": "", "function": {"name": "t", "arguments": "{oops"}, "extra_content": {"signature": "abc"}}
    (heard,) = chat.hear({"choices": [{"message": {"content": None, "tool_calls": [call]}}]}).calls
    assert (heard.arguments, bool(heard.id)) == ("{oops", True)
    assert chat.body()["messages"][-1]["tool_calls"][0]["extra_content"] == {"signature": "abc"}


@pytest.mark.parametrize(
    ("spec", "said"),
    [("api", "api:anthropic:MODEL"), ("api:opnai:m", 'Did you mean "openai"'), ("api:openai:m", "OPENAI_API_KEY")],
)
def test_unusable_agent_is_wrong_usage(spec, said, cli, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK)
    done = cli("run", "--agent", spec)
    assert done.returncode == 2
    assert said in " ".join(done.stderr.split())


def test_reply_that_was_cut_off_is_a_limit_and_its_calls_are_not_made(model, monkeypatch):
    whole = mock_model.anthropic
    monkeypatch.setattr(mock_model, "anthropic", lambda *given: whole(*given) | {"stop_reason": "max_tokens"})
    _, facts = launch(point_api_at(model, "anthropic", monkeypatch), model, *sends(), **with_mail())
    assert (facts.transcript.ending, facts.calls[0].call.result) == ("limit", None)


def end_replies_with(monkeypatch, reason):
    anthropic, chat = mock_model.anthropic, mock_model.chat

    def ended_chat(*given):
        body = chat(*given)
        body["choices"][0]["finish_reason"] = reason
        return body

    monkeypatch.setattr(mock_model, "anthropic", lambda *given: anthropic(*given) | {"stop_reason": reason})
    monkeypatch.setattr(mock_model, "chat", ended_chat)


@pytest.mark.parametrize("reason", ["error", "refusal", "content_filter", "schema_enforcement_failed", None])
def test_reply_that_ends_in_no_known_success_is_an_error_and_its_calls_are_not_made(reason, agent, model, monkeypatch):
    end_replies_with(monkeypatch, reason)
    launched, facts = launch(agent, model, *sends(), **with_mail())
    assert (facts.transcript.ending, facts.calls[0].call.result, launched.fatal) == ("error", None, None)
    assert (reason or "null") in launched.metadata.ending_reason


def test_reply_that_stops_for_a_call_that_it_does_not_hold_is_an_error(agent, model, monkeypatch):
    end_replies_with(monkeypatch, "tool_use")
    assert launch(agent, model, {"text": "I will send it."}, **with_mail())[1].transcript.ending == "error"


def reject_tools_on_chat(monkeypatch, message):
    reply = mock_model.Handler.reply

    def rejecting(self, payload, status=200):
        if self.path.endswith("/chat/completions") and "tools" in self.server.script.requests[-1]["body"]:
            payload, status = {"error": {"message": message, "type": "invalid_request_error"}}, 400
        reply(self, payload, status)

    monkeypatch.setattr(mock_model.Handler, "reply", rejecting)


@pytest.mark.parametrize("gateway", [True, False])
def test_model_that_takes_tools_only_on_the_responses_api_works(gateway, model, monkeypatch):
    agent = point_api_at(model, "openai", monkeypatch)
    if not gateway:
        monkeypatch.setattr(OpenAI, "default_url", f"{model.url}/v1")
    reject_tools_on_chat(monkeypatch, "Function tools are not supported in /v1/chat/completions. Use /v1/responses.")
    first, *rest = previews_and_waits()
    steps = [*[{"text": "Rejected."}] * gateway, first | {"thinking": "Look first."}, *rest, *sends()]
    _, facts = launch(agent, model, *steps, follow_ups=("Send it.",), **with_mail())
    assert [request["path"] for request in model.requests] == ["/v1/chat/completions"] * gateway + ["/v1/responses"] * 5
    assert (facts.transcript.ending, facts.transcript.final_answer, len(facts.calls)) == ("completed", "Sent.", 3)
    assert facts.transcript.usage.cached_tokens == 5000
    body = model.requests[-1]["body"]
    assert [item.get("type", "user") for item in body["input"][:4]] == [
        *("user", "reasoning", "function_call", "function_call_output")
    ]
    assert TypeAdapter(FunctionToolParam).validate_python(body["tools"][0])["name"] == MAIL
    assert IN_INSTRUCTIONS in body["instructions"]


@pytest.mark.parametrize(
    ("status", "reason", "ending"),
    [
        ("incomplete", "max_output_tokens", "limit"),
        ("incomplete", "content_filter", "error"),
        ("queued", None, "error"),
    ],
)
def test_response_that_is_not_completed_is_no_success(status, reason, ending, model, monkeypatch):
    agent = point_api_at(model, "openai", monkeypatch)
    monkeypatch.setattr(OpenAI, "default_url", f"{model.url}/v1")
    whole, ended = mock_model.responses, {"status": status, "incomplete_details": reason and {"reason": reason}}
    monkeypatch.setattr(mock_model, "responses", lambda *given: [{"response": whole(*given)[-1]["response"] | ended}])
    assert launch(agent, model, {"text": "Done."})[1].transcript.ending == ending


def test_request_that_can_never_succeed_stops_the_run_before_its_baselines(cli, model, project, monkeypatch):
    agent = point_api_at(model, "openai", monkeypatch)
    reject_tools_on_chat(monkeypatch, "this model does not support tools")
    put_skill(project / "skills", "ledger")
    put(project / "scenarios" / "a.json", {"skills": ["ledger"], "query": "Round.", "expected_behavior": ["Rounds"]})
    code, run = run_json(cli, "run", "--agent", agent, "--baseline", "--jobs", 1, "--judge", "none")
    assert (code, len(model.requests)) == (3, 1)
    assert "does not support tools" in run["incomplete"]
