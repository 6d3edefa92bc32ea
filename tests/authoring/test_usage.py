import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

from skilljudge.authoring.usage import workers
from skilljudge.authoring.usage.report import usage_document
from skilljudge.authoring.usage.survey import survey_logs
from tests.support.agents import load_step, point_at, put, put_skill
from tests.support.environment import need
from tests.support.streams import CWD, call, load, say
from tests.transcripts.samples import SAMPLES, save

ROUND = "Round these ledger amounts to cents."
RULES = f"{CWD}/.claude/skills/ledger-rounding/references/rules.md"


def ask(text):
    return lambda key: [{"type": "user", "message": {"role": "user", "content": text}}]


def offer(*names):
    return lambda key: [{"type": "attachment", "attachment": {"type": "skill_listing", "names": names}}]


def session(path, *steps, month=1):
    """A log of Claude Code's, with a step a day."""
    rows = []
    for day, step in enumerate([*steps, say("Done.")], 1):
        rows += [row | {"timestamp": f"2026-{month:02}-{day:02}T10:00:00Z"} for row in step(day)]
    rows[-1]["message"]["usage"] = {"input_tokens": 900, "output_tokens": 100}
    return save(Path(path), [row | {"sessionId": "s", "cwd": CWD, "uuid": str(n)} for n, row in enumerate(rows)])


@pytest.fixture
def usage(cli):
    def run(*arguments):
        done = cli("usage", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def loads(document):
    return {skill["name"]: (skill["loads"], skill["sessions"]) for skill in document["skills"]}


def test_each_skill_is_added_up_over_the_sessions(usage):
    read_rules = call("Read", {"file_path": RULES}, "r" * 400)
    own_file = call("Read", {"file_path": f"{CWD}/src/ledger-rounding/main.py"}, "x" * 9000)
    session("logs/a.jsonl", ask(ROUND), load("ledger-rounding", "b" * 400), read_rules, own_file, month=3)
    session("logs/b.jsonl", ask(ROUND), load("money:ledger-rounding", ""), load("ledger-rounding", ""))
    session("logs/c.jsonl", offer("pdf"), ask("Hello"), call("Skill", {"skill": "gone"}, "Unknown skill", error=True))
    put_skill(Path("skills"), "tax-forms", "Fill in tax forms.")

    document = usage("logs")

    assert loads(document) == {"ledger-rounding": (3, 2), "gone": (0, 0), "tax-forms": (0, 0)}
    rounding, gone, _ = document["skills"]
    assert rounding["last_used"] == "2026-03-02T10:00:00+00:00"
    assert rounding["companion_files"] == {"references/rules.md": 1}
    assert 200 < rounding["text_tokens"] < 300
    assert rounding["session_tokens"] == 2000
    assert (gone["failed_loads"], gone["last_used"], gone["session_tokens"]) == (1, None, None)
    assert (document["sessions"], document["never_loaded"]) == (3, ["pdf", "tax-forms"])


def test_companion_files_are_followed_through_the_shell(usage):
    text = "---\nname: ledger-rounding\ndescription: Round.\n---\nEven."
    commands = {"cd guides/money": "", "cat SKILL.md": text, "head ties.md": "# Ties", "cat ../other.md": "# Other"}
    session("a.jsonl", ask(ROUND), *(call("Bash", {"command": line}, output) for line, output in commands.items()))
    assert usage("a.jsonl")["skills"][0]["companion_files"] == {"ties.md": 1}


def test_a_skill_is_one_row_under_its_folders_name_and_its_own(usage):
    put(Path("skills/rounding/SKILL.md"), "---\nname: ledger-rounding\ndescription: Round.\n---\nEven.")
    session("a.jsonl", offer("rounding"), ask(ROUND), load("rounding"), load("ledger-rounding"))
    document = usage("a.jsonl")
    assert (loads(document), document["never_loaded"]) == ({"ledger-rounding": (2, 1)}, [])


def test_with_no_path_it_reads_the_clis_own_folders(usage, home, monkeypatch, tmp_path):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "moved"))
    save(home / ".claude/projects/-w/a.jsonl", SAMPLES["claude log"][1])
    save(tmp_path / "moved/sessions/2026/01/01/rollout-1.jsonl", SAMPLES["codex log"][1])
    save(home / ".gemini/tmp/w/chats/session-1.jsonl", SAMPLES["gemini log"][1])
    save(home / ".copilot/session-state/1/events.jsonl", SAMPLES["copilot"][1])
    put(home / ".claude/projects/-w/memory/notes.md", "Not a session.")
    put_skill(home / ".agents/skills", "idle")
    assert loads(usage()) == {"pay": (4, 4), "idle": (0, 0)}


def test_a_subagents_load_belongs_to_its_parents_session(usage):
    parent = session("logs/a.jsonl", ask(ROUND), call("Agent", {"prompt": "Round."}, "Rounded."))
    rows = [row | {"sessionId": "s", "isSidechain": True, "agentId": "x"} for row in load("ledger-rounding")("sub")]
    child = save(Path("logs/a/subagents/agent-x.jsonl"), rows)
    for paths in (["logs"], [parent, child, "logs"]):
        document = usage(*paths)
        assert (document["sessions"], loads(document)) == (1, {"ledger-rounding": (1, 1)})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.jsonl", b'{"type":"user","sessionId":"s","message":{}}\n{"type": oops}\n{"type":"user"}\n'),
        ("b.jsonl", bytes(range(128, 256))),
        ("b.jsonl", b'{"type":"us'),
        ("b.jsonl.gz", b"\x1f\x8b\x08not packed at all"),
        ("opencode.db", b"no database" * 100),
    ],
)
def test_one_bad_file_is_one_warning(cli, name, content):
    session("logs/a.jsonl", ask(ROUND), load("ledger-rounding"))
    put(Path("logs/notes.md"), "Not a session.")
    Path("logs", name).write_bytes(content)
    done = cli("usage", "logs", "--json")
    (warning,) = done.stderr.splitlines()
    assert warning.startswith(f"warning: logs/{name}")
    document = json.loads(done.stdout)
    assert (done.returncode, document["sessions"], document["unreadable"]) == (0, 1, 1)


def test_a_log_that_is_packed_or_still_being_written_counts(usage):
    whole = session("logs/a.jsonl", ask(ROUND), load("ledger-rounding")).read_bytes()
    Path("logs/b.jsonl").write_bytes(whole[:-30])
    Path("logs/c.jsonl.gz").write_bytes(gzip.compress(whole))
    assert loads(usage("logs")) == {"ledger-rounding": (3, 3)}


@pytest.mark.parametrize(("arguments", "said"), [((), ".claude/projects"), (("lgos",), "lgos: no such file")])
def test_no_logs_is_an_error_and_not_a_list_of_unused_skills(cli, arguments, said):
    done = cli("usage", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_miss_is_a_fitting_prompt_with_no_load_of_a_skill_on_offer(usage):
    put_skill(Path("skills"), "ledger-rounding")
    session("logs/missed.jsonl", ask("Hello"), say("Hi."), ask(f"{ROUND} Now."))
    session("logs/late.jsonl", ask(ROUND), say("No."), ask("Use the skill."), load("ledger-rounding"))
    session("logs/loaded.jsonl", ask(f"{ROUND} One."), load("ledger-rounding"), ask(f"{ROUND} Two."))
    session("logs/not-offered.jsonl", offer("pdf"), ask(f"{ROUND} Three."))
    session("logs/stopped.jsonl", ask(f"{ROUND} Four."), ask("Never mind."))
    session("logs/blind.jsonl", ask(f"{ROUND} Five."), call("Agent", {"prompt": "Round."}, "Rounded."))
    session("logs/unrelated.jsonl", ask("Give the button round corners."))

    document = usage("logs")

    found = [(Path(miss["log"]).stem, miss["turn"], miss["loaded_later"]) for miss in document["possible_misses"]]
    assert found == [("late", 1, True), ("missed", 2, False)]
    assert document["partial_sessions"] == 1


def test_a_logs_text_stays_text_and_its_keys_are_not_shown(cli):
    put_skill(Path("skills"), "ledger-rounding")
    key = "ghp_" + "a1B2" * 9
    session("logs/a.jsonl", ask(f"{ROUND} \x1b[2J [red] {key}"), load("\x1b[31m[bold]x"))
    session("logs/b.jsonl", ask(f"{ROUND.ljust(580)}{key} and more"))
    text, document = cli("usage", "logs").stdout, cli("usage", "logs", "--json").stdout
    assert "\x1b" not in text and "[red]" in text and "[redacted]" in text and "[bold]x" in text
    assert "ghp_" not in text + document
    assert len(json.loads(document)["possible_misses"]) == 2


@pytest.mark.slow
def test_workers_give_what_one_process_gives(monkeypatch, caplog):
    for number in range(12):
        session(f"logs/{number}.jsonl", ask(ROUND), *[load(f"skill-{number % 3}")] * number, month=number + 1)
    put(Path("logs/bad.jsonl"), "no JSON")
    alone = usage_document(survey_logs([Path("logs")], ()))
    for limit, value in {"_WORTH_WORKERS": 0, "_BATCH": 3000, "_AT_ONCE": 8000}.items():
        monkeypatch.setattr(workers, limit, value)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    caplog.clear()
    assert usage_document(survey_logs([Path("logs")], ())) == alone
    assert (alone["sessions"], len(caplog.records)) == (12, 1)


@pytest.mark.parametrize(
    ("name", "folder", "arguments"),
    [
        ("claude", ".claude", "--allowedTools Skill -p"),
        ("codex", ".agents", "exec --skip-git-repo-check -s danger-full-access -m gpt-5.5"),
        ("gemini", ".gemini", "--yolo --skip-trust -m gemini-2.5-pro -p"),
        ("opencode", ".agents", "run --title Task -m mock/mock-model"),
        ("copilot", ".github", "--allow-all-tools --model mock-model -p"),
    ],
)
def test_it_finds_the_log_that_the_real_cli_left(name, folder, arguments, usage, model, home, project, monkeypatch):
    point_at(model, name, monkeypatch, home)
    if name == "gemini":
        settings = {"privacy": {"usageStatisticsEnabled": False}}
        put(home / ".gemini/settings.json", settings | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    put_skill(project / folder / "skills", "ledger-rounding")
    model.play([{"match": ROUND, "steps": [load_step(name, "ledger-rounding"), {"text": "Even.", "repeat": True}]}])
    subprocess.run([need(name), *arguments.split(), ROUND], stdin=subprocess.DEVNULL, check=True, timeout=240)
    document = usage()
    assert (document["sessions"], loads(document)) == (1, {"ledger-rounding": (1, 1)})
    assert document["skills"][0]["last_used"] and document["skills"][0]["text_tokens"]
