"""A real repository as the workspace."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.lint.check import check
from skilljudge.sandbox.repository import check_out
from skilljudge.suites import repository
from skilljudge.suites.project import select_to_launch
from tests.support.agents import point_at, put, shell_step
from tests.support.environment import REPO, need
from tests.support.versions import git

SKILL = """---
name: money
description: Rounds amounts of money. Use it for invoices.
---
Round every tie to the even cent, and only once.
Keep each amount as a Decimal from start to end.
"""

pytestmark = pytest.mark.slow


def commit(folder, files):
    for name, text in files.items():
        put(Path(folder, name), text)
    git("-C", str(folder), "init", "-b", "main")
    git("-C", str(folder), "add", "-A")
    git("-C", str(folder), "commit", "-m", f"Write {', '.join(files)}")
    return subprocess.check_output(["git", "-C", folder, "rev-parse", "HEAD"], text=True).strip()


def suite(source, script="true", sandbox="none", **keys):
    put(Path("skills/money/SKILL.md"), SKILL)
    case = {"repository": source, "query": "Mend the rounding of the invoices.", **keys}
    put(Path("scenarios/mend.json"), {"checks": [{"type": "contains", "value": "done"}], **case})
    agent = f'[agents.mine]\nprogram = "sh"\nargs = ["-c", {json.dumps(script + "; echo done")}]\n'
    put(Path("skilljudge.toml"), f'agent = "mine"\njudge = "none"\nsandbox = "{sandbox}"\n{agent}')


def workspace_files(tmp_path_factory):
    selection = select_to_launch(load_config())
    assert not selection.obstacles
    folder = tmp_path_factory.mktemp("workspace")
    check_out(selection.scenarios[0].environment.start, folder)
    places = (path for path in folder.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file()))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in places}


def output(run, trial):
    return (run.folder / trial.transcript).read_text()


def codes():
    return [finding.code for finding in check(load_config(), snippets=False).findings]


@pytest.fixture
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    commit(folder, {"invoice.py": "total = round(1.005, 2)\n", "README.md": "Invoices\n"})
    git("-C", str(folder), "tag", "broken")
    commit(folder, {"invoice.py": "total = THE_LATER_FIX\n"})
    return folder


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_the_agent_finds_the_ref_and_no_later_history(app, prefix):
    script = (
        "git status --short; git remote -v; git log --all --oneline | wc -l; git cat-file --batch-all-objects --batch"
    )
    suite({"source": f"{prefix}{app}", "ref": "broken"}, f"({script}) | tr -cd '[:print:]\\n'")
    run = skilljudge.run(baseline=True, trials=1)
    skilled, baseline = (output(run, trial) for trial in run.trials)
    assert skilled == baseline and "round(1.005, 2)" in skilled
    assert [told for told in ("THE_LATER_FIX", str(app), "??") if told in skilled] == []


def test_the_folder_that_it_came_from_is_hidden(app):
    need("bwrap")
    place = Path.home() / "app"  # the temporary folders are hidden in any case
    shutil.copytree(app, place)
    put(Path.home() / "notes.txt", "READABLE")
    script = f"cat {place}/invoice.py {Path.home()}/notes.txt invoice.py; git -C {place} log -p"
    suite({"source": str(place), "ref": "broken"}, script, "bubblewrap")
    run = skilljudge.run()
    said = output(run, run.trials[0])
    assert "READABLE" in said and "round(1.005, 2)" in said and "THE_LATER_FIX" not in said


def test_rules_see_the_agents_edit_and_the_files_that_it_left_alone(app):
    checks = [
        {"type": "contains", "file": "invoice.py", "value": "Decimal"},
        {"type": "file_exists", "file": "extra.txt"},
        {"type": "contains", "file": "README.md", "value": "Decimal"},
    ]
    suite(str(app), "echo Decimal >> invoice.py", checks=checks, setup="cp README.md extra.txt")
    assert [check.status for check in skilljudge.run().trials[0].checks] == ["pass", "pass", "fail"]


def test_no_copy_of_the_suite_is_left_but_other_skills_stay(tmp_path_factory):
    suite(".")
    other = "---\nname: dates\ndescription: Writes dates.\n---\nWrite each date with its time zone.\n"
    kept = {"invoice.py": "total = 1\n", ".claude/skills/dates/SKILL.md": other, "docs/cents.md": SKILL.split("\n")[4]}
    copies = {
        ".claude/skills/money/SKILL.md": "---\nname: money\n---\nAn older version.\n",
        ".claude/skills/money/scripts/round.py": "pass\n",
        "vendor/renamed/SKILL.md": SKILL.replace("name: money", "name: cash"),
        "docs/pasted.md": f"# Rounding\n\n{SKILL}",
        "old/mend.json": Path("scenarios/mend.json").read_text(),
        "baselines/mend.md": "What the baseline did.\n",
    }
    Path("linked").symlink_to("skills/money")
    commit(".", kept | copies)
    assert workspace_files(tmp_path_factory) == kept


def test_a_baseline_holds_until_the_workspaces_files_change():
    suite(".")
    commit(".", {"invoice.py": "total = 1\n"})
    skilljudge.baseline(trials=1)
    commit(".", {"skills/money/SKILL.md": f"{SKILL}Name the currency beside each amount.\n"})
    assert "stale-baseline" not in codes() and "missing-baseline" not in codes()
    commit(".", {"invoice.py": "total = 2\n"})
    assert "stale-baseline" in codes()


@pytest.mark.parametrize("length", [7, 40])
def test_a_commit_is_fetched_once(app, length, tmp_path_factory, caplog):
    wanted = commit(app, {"invoice.py": "wanted\n"})
    commit(app, {"invoice.py": "later\n"})
    suite({"source": f"file://{app}", "ref": wanted[:length]})
    assert workspace_files(tmp_path_factory)["invoice.py"] == "wanted\n"
    shutil.rmtree(app)
    assert workspace_files(tmp_path_factory)["invoice.py"] == "wanted\n" and "cannot be fetched" not in caplog.text


def test_a_branch_is_followed_and_outlasts_its_server(app, tmp_path_factory, caplog):
    suite({"source": f"file://{app}", "ref": "main"})
    assert "repository-not-fetched" in codes()
    workspace_files(tmp_path_factory)
    commit(app, {"invoice.py": "moved\n"})
    assert workspace_files(tmp_path_factory)["invoice.py"] == "moved\n"
    shutil.rmtree(app)
    assert workspace_files(tmp_path_factory)["invoice.py"] == "moved\n" and "the earlier copy is used" in caplog.text
    assert "repository-not-fetched" not in codes()


@pytest.mark.parametrize(
    ("source", "ref", "cause"),
    [
        ("{app}/nowhere", "HEAD", "there is no such folder"),
        ("{app}/below", "HEAD", "only the folder below/ of a repository"),
        ("{app}", "unknown", "no such branch, tag or commit"),
        ("file://{app}", "unknown", "cannot be fetched: couldn't find remote ref unknown"),
        ("file://me:SECRET@{app}/nowhere", "HEAD", "cannot be fetched"),
        ("{app}", "--all", '"ref" should match'),
        ("{app}", 1.10, '"ref" should be text'),
    ],
)
def test_one_that_cannot_be_had_launches_nothing(app, source, ref, cause):
    (app / "below").mkdir()
    suite({"source": source.format(app=app), "ref": ref})
    with pytest.raises(InputError, match=cause) as raised:
        skilljudge.run()
    assert "mend.json" in str(raised.value) and "SECRET" not in str(raised.value)


def test_too_many_files_are_refused(app, monkeypatch):
    monkeypatch.setattr(repository, "MAX_FILES", 1)
    suite(str(app))
    with pytest.raises(InputError, match="more than the limit of 1 files"):
        skilljudge.run()
    assert "unusable-repository" in codes()


def test_the_example_runs(monkeypatch):
    shutil.copytree(REPO / "examples/repository", "examples/repository", ignore=shutil.ignore_patterns(".skilljudge"))
    commit(".", {"docs/architecture.md": (REPO / "docs/architecture.md").read_text(encoding="utf-8")})
    monkeypatch.chdir("examples/repository")
    with Path("skilljudge.toml").open("a") as config:
        config.write('[agents.reader]\nprogram = "sh"\nargs = ["-c", "git ls-files; git grep -h \'An agent\'"]\n')
    run = skilljudge.run(agent="reader", sandbox="none", tiers=["machine"])
    assert run.exit_code == 0 and "examples/repository" not in output(run, run.trials[0])


def test_claude_code_works_in_it_and_the_baseline_hears_nothing_of_the_skill(model, monkeypatch, home):
    suite(".", checks=[{"type": "contains", "file": "invoice.py", "value": "Decimal"}])
    commit(".", {"invoice.py": "total = 1\n", ".claude/skills/money/SKILL.md": SKILL})
    point_at(model, "claude", monkeypatch, home)
    command = "git grep -h .; git log --oneline; echo Decimal >> invoice.py"
    model.play([{"steps": [shell_step("claude", command), {"text": "Mended."}]}])
    (trial,) = skilljudge.baseline(agent="claude", trials=1).trials
    assert trial.status == "pass" and "total = 1" in model.sent
    assert "even cent" not in model.sent and "Rounds amounts" not in model.sent


def test_a_plugins_parts_recordings_and_drafts_that_were_set_aside_are_left_out(tmp_path_factory):
    suite(".", mcp_servers={"shop": {"recording": "../replies/shop.json"}})
    manifest = json.dumps({"name": "books", "commands": "./extra/round.md"})
    parts = ["hooks/rules.md", "agents/auditor.md", "extra/round.md", "evals/answer.txt", "old/.saturated/01.yaml"]
    files = dict.fromkeys([*parts, "replies/shop.json", "invoice.py"], "{}")
    commit(".", {".claude-plugin/plugin.json": manifest, **files})
    assert list(workspace_files(tmp_path_factory)) == ["invoice.py"]
