"""Plugins, installed whole. The CLIs are real, and only the model is scripted."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.skills.model import skills_version
from skilljudge.suites.project import select_to_launch
from skilljudge.suites.versions import with_versions
from tests.agents.conftest import shell_agent
from tests.support.agents import CLIS, launch_once, load_step, mcp_step, point_at, put, put_skill, shell_step
from tests.support.environment import REPO
from tests.support.governed import calls, point_api_at, run_json, statuses

SKILL = "currency-conversion"
FROM_HOOK = "ties go to the even cent"
FROM_SUBAGENT = "Multiply the amount by the rate yourself"
# The path is taken from the skill's text, as the agent got it.
CONVERT = "python3 {{re:python3 (/[^ ]+/convert.py) AMOUNT}} 250 0.9125"
LIST_PLUGINS = 'cd "$HOME/.agents/plugins" && find . -type f | sort'


@pytest.fixture
def plugin(project):
    shutil.copytree(REPO / "examples" / "plugin", project, dirs_exist_ok=True)
    return project


def commit(folder):
    for words in (["init", "-q"], ["add", "-A"], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "v"]):
        subprocess.run(["git", *words], cwd=folder, check=True)


def installed_files(project, **settings):
    _, transcript = launch_once(shell_agent(project, LIST_PLUGINS), settings=settings)
    return transcript.read_text().replace("./", "").split()


def test_every_part_works_in_the_skilled_arm_and_none_reaches_the_baseline(
    plugin, bubblewrap, cli, model, monkeypatch, home
):
    audit = {"subagent_type": "bookkeeping:auditor", "description": "Check", "prompt": "SUBTASK"}
    steps = [
        load_step("claude", f"bookkeeping:{SKILL}"),
        mcp_step("claude", "plugin_bookkeeping_rates", "booking_rate", currency="USD"),
        shell_step("claude", CONVERT),
        {"tools": [{"name": "Agent", "input": audit | {"run_in_background": False}}]},
        {"text": "Enter 228.12.", "repeat": True},
    ]
    model.play([{"match": "SUBTASK", "steps": [{"text": "Audited and right."}]}, {"steps": steps}])
    flags = ("--sandbox", bubblewrap, "--agent", point_at(model, "claude", monkeypatch, home))
    code, run = run_json(cli, "run", *flags)
    assert (code, set(statuses(run["trials"][0]).values())) == (0, {"pass"}), run["trials"][0]
    traces = [FROM_HOOK, FROM_SUBAGENT, "228.12 EUR", "accounts department", "bookkeeping:rate", "Audited and right"]
    assert [trace for trace in traces if trace not in model.sent] == []

    search = f'grep -rh "" {plugin} "$HOME/.agents"; echo looked-$((6*7))'
    model.play([{"steps": [shell_step("claude", search), {"text": "About 230."}]}])
    _, run = run_json(cli, "baseline", "--trials", 1, *flags)
    assert statuses(run["trials"][0])["r2"] == "fail"
    assert "looked-42" in model.sent
    traces += ["bookkeeping", "booking_rate", "auditor", SKILL, "convert.py", "0.9125"]
    assert [trace for trace in traces if trace in model.sent] == []


@pytest.mark.parametrize("agent", CLIS[1:])
def test_other_cli_gets_the_script_and_the_server_and_is_told_what_it_lacks(
    agent, plugin, cli, model, monkeypatch, home
):
    put(plugin / "bin" / "house-tool", "#!/bin/sh\necho house-$((6*7))\n").chmod(0o755)
    hook = {"type": "command", "command": 'echo hook-ran > "$HOME/from-hook"'}
    put(plugin / "hooks" / "hooks.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    rate = mcp_step(agent, "rates", "booking_rate", currency="USD")
    convert = shell_step(agent, f"house-tool; cat ~/from-hook; {CONVERT}")
    model.play([{"steps": [load_step(agent, SKILL), rate, convert, {"text": "Enter 228.12."}]}])
    done = cli("run", "--judge", "none", "--agent", point_at(model, agent, monkeypatch, home))
    assert [text for text in ("228.12 EUR", "1 USD =", "house-42") if text not in model.sent] == []
    assert done.returncode == 0, done.stdout
    lacks = f"{agent} runs without these parts of the plugin bookkeeping: hooks, subagents, commands."
    assert (lacks in " ".join(done.stderr.split())) == (agent != "copilot")
    assert ("bookkeeping:auditor" in model.sent) == (agent == "copilot")
    assert ("booking rate for a currency" in model.sent) == (agent == "copilot")
    assert ("hook-ran" in model.sent) == (agent == "copilot")


def test_dry_run_says_what_an_agent_will_lack(plugin, cli):
    done = cli("run", "--dry-run", "--agent", shell_agent(plugin, "true"))
    assert "runs without these parts" in " ".join(done.stderr.split())


def test_plugin_that_claude_cannot_load_is_an_error(plugin, model, monkeypatch, home):
    put(plugin / "hooks" / "hooks.json", "{broken")
    model.play([{"steps": [{"text": "About 230."}]}])
    launched, _ = launch_once(point_at(model, "claude", monkeypatch, home))
    assert launched.metadata.ending == "error"
    assert "could not load the plugin bookkeeping" in launched.metadata.ending_reason


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        (".claude-plugin/plugin.json", '{"name": ', "plugin.json:1"),
        (".claude-plugin/plugin.json", {"name": "../up"}, 'needs a "name"'),
        (".mcp.json", {"mcpServers": {"rates": {}}}, 'it needs a "command" or a "url"'),
        (".mcp.json", {"mcpServers": []}, "under its name"),
    ],
)
def test_bad_manifest_is_refused_before_the_launch(file, content, said, plugin, cli):
    put(plugin / file, content)
    done = cli("run", "--judge", "none", "--agent", shell_agent(plugin, "true"))
    assert done.returncode == 2
    assert said in " ".join(done.stderr.split())


def test_evals_and_what_git_ignores_are_not_installed(plugin):
    for name in ("skills/currency-conversion/evals/a.txt", "checks/b.txt", "report.html", ".env", "transcripts/c.txt"):
        put(plugin / name, "an answer")
    put(plugin / ".gitignore", "report.html\nagent.sh\nout/\n")
    put(plugin / ".claude-plugin/plugin.json", {"name": "books", "experimental": {"evals": "checks"}})
    (plugin / ".mcp.json").unlink()
    commit(plugin)
    assert installed_files(plugin) == [
        f"books/{name}"
        for name in sorted(
            ".claude-plugin/plugin.json .gitignore agents/auditor.md commands/rate.md hooks/hooks.json "
            f"hooks/house-rules.md scripts/convert.py servers/rates.py skills/{SKILL}/SKILL.md".split()
        )
    ]


def test_marketplace_installs_each_plugin_and_finds_its_evals(project, cli):
    entries = [{"name": name, "source": f"./plugins/{name}"} for name in ("tax", "pay")]
    entries.append({"name": "far", "source": {"source": "github", "repo": "a/b"}})
    put(project / ".claude-plugin/marketplace.json", {"name": "shop", "plugins": entries})
    put(project / "plugins/tax/.claude-plugin/plugin.json", {"name": "tax"})
    for name in ("tax", "pay"):
        put_skill(project / "plugins" / name / "skills", f"{name}-rules")
        put(project / "plugins" / name / "evals/one.json", {"query": "Hello", "skills": [f"{name}-rules"]})
    listed = json.loads(cli("list", "--json").stdout)["scenarios"]
    assert [scenario["id"] for scenario in listed] == ["pay/one", "tax/one"]
    parts = (".claude-plugin/plugin.json", "skills/{}-rules/SKILL.md")
    assert installed_files(project) == [f"{name}/{part.format(name)}" for name in ("pay", "tax") for part in parts]


def test_plugins_that_share_a_folder_each_have_their_own_skills(project, model, monkeypatch, home):
    entries = [{"name": name, "source": "./", "strict": False, "skills": [f"./skills/{name}-rules"]} for name in "ab"]
    put(project / ".claude-plugin/marketplace.json", {"name": "shop", "plugins": entries})
    for name in "abc":
        put_skill(project / "skills", f"{name}-rules")
    model.play([{"steps": [{"text": "Hello."}]}])
    _, transcript = launch_once(point_at(model, "claude", monkeypatch, home))
    offered = next(row["skills"] for row in map(json.loads, transcript.open()) if row.get("subtype") == "init")
    assert sorted(name for name in offered if name.endswith("-rules")) == ["a:a-rules", "b:b-rules", "c-rules"]


def test_plugin_that_is_one_skill_is_offered(project, model, monkeypatch, home):
    put(project / ".claude-plugin/plugin.json", {"name": "solo"})
    put(project / "SKILL.md", "---\nname: solo\ndescription: The only skill here.\n---\nBody\n")
    model.play([{"steps": [{"text": "Hello."}]}])
    launch_once(point_at(model, "claude", monkeypatch, home))
    assert json.dumps(model.requests[-1]["body"]).count("The only skill here.") == 1


def test_against_sees_a_change_outside_the_skills(plugin, cli):
    agent = shell_agent(plugin, 'python3 "$HOME/.agents/plugins/bookkeeping/scripts/convert.py" 250 0.9125')
    (plugin / ".mcp.json").unlink()
    put(plugin / "evals/dollar-invoice.yaml", 'query: Convert.\nchecks: [{type: contains, value: "228.12"}]\n')
    commit(plugin)
    assert "Nothing has changed" in cli("run", "--against", "HEAD", "--agent", agent, "--judge", "none").stderr
    script = plugin / "scripts/convert.py"
    script.write_text(script.read_text().replace("HALF_EVEN", "HALF_UP"))
    code, run = run_json(cli, "run", "--against", "HEAD", "--agent", agent)
    assert (code, [change["verdict"] for change in run["changes"]]) == (1, ["worse"])
    assert "b/bookkeeping/scripts/convert.py" in Path(run["run"], "run.json").read_text()


def test_variant_of_one_skill_takes_its_place_in_the_plugin(plugin, cli, tmp_path):
    agent = shell_agent(plugin, f'cd "$HOME/.agents/plugins/bookkeeping"; cat skills/{SKILL}/SKILL.md hooks/*.md')
    (plugin / ".mcp.json").unlink()
    checks = [{"type": "contains", "value": text} for text in (FROM_HOOK, "from memory")]
    put(plugin / "evals/dollar-invoice.yaml", {"query": "Convert.", "checks": checks})
    variant = put_skill(tmp_path / "short", SKILL, body="Guess.").parent
    _, run = run_json(cli, "run", "--variant", f"short={variant}", "--max-trials", 1, "--trials", 1, "--agent", agent)
    found = {trial["arm"]: list(statuses(trial).values()) for trial in run["trials"]}
    assert found == {"skilled": ["pass", "pass"], "short": ["pass", "fail"]}


@pytest.mark.parametrize(
    ("tool", "servers", "skilled_only", "warned"),
    [
        ("rates__booking_rate", {}, True, False),
        ("mcp__plugin_bookkeeping_rates__booking_rate", {}, True, False),
        ("rates__booking_rate", {"rates": {"tools": {"booking_rate": {}}}}, False, False),
        ("booking_rate", {}, False, True),
        ("Bash", {}, False, False),
    ],
)
def test_baseline_is_not_held_to_a_plugins_tool(tool, servers, skilled_only, warned, plugin, caplog):
    case = {"query": "Convert.", "mcp_servers": servers, "checks": [{"type": "called", "tool": tool}]}
    put(plugin / "evals/dollar-invoice.yaml", case)
    (scenario,) = select_to_launch(load_config()).scenarios
    assert [check.skilled_only for check in scenario.checks] == [skilled_only]
    assert ('write "rates__booking_rate"' in caplog.text) == warned


@pytest.mark.slow
def test_scenarios_server_stands_in_for_the_plugins(plugin, cli, model, monkeypatch):
    (plugin / "servers" / "rates.py").unlink()
    servers = {"rates": {"tools": {"booking_rate": {"mocks": [{"result": "1 USD = 2 EUR"}]}}}}
    checks = [{"type": "called", "tool": "booking_rate"}]
    put(plugin / "evals/dollar-invoice.yaml", {"query": "Convert.", "mcp_servers": servers, "checks": checks})
    model.play([{"steps": [calls("rates__booking_rate", currency="USD"), {"text": "500."}]}])
    code, run = run_json(cli, "run", "--agent", point_api_at(model, "openai", monkeypatch))
    assert (code, run["trials"][0]["settings"]["mcp_servers"]) == (0, "rates (mocked)")
    assert "1 USD = 2 EUR" in model.sent


@pytest.mark.parametrize(
    ("file", "is_removed", "selected"),
    [("hooks/house-rules.md", False, 3), ("agents/auditor.md", True, 3), ("evals/a.json", False, 1)],
)
def test_changed_takes_in_the_whole_plugin(file, is_removed, selected, plugin):
    for name in "abc":
        put(plugin / "evals" / f"{name}.json", {"query": "Hello."})
    commit(plugin)
    (plugin / "evals" / "c.json").unlink()
    if is_removed:
        (plugin / file).unlink()
    else:
        put(plugin / file, {"query": "Changed."})
    assert len(select_to_launch(load_config(), changed="HEAD").scenarios) == selected


@pytest.mark.slow
def test_runs_and_reports_in_its_folder_are_neither_installed_nor_a_new_version(plugin, cli):
    (plugin / ".mcp.json").unlink()
    put(plugin / "evals/dollar-invoice.yaml", "query: Convert.\nchecks: [{type: contains, value: convert.py}]\n")
    put(plugin / "rates.json", {"run": "daily"})
    agent = shell_agent(plugin, LIST_PLUGINS)
    put(plugin / "result.json", "")
    _, first = run_json(cli, "run", "--agent", agent, "--out", "runs/first")
    put(plugin / "result.json", json.dumps(first, indent=2))
    for kind, name in (("html", "a.html"), ("markdown", "a.md"), ("junit", "a.xml"), ("csv", "a.csv")):
        assert cli("report", "runs/first", "--format", kind, "-o", name).returncode == 0
    _, second = run_json(cli, "run", "--agent", agent, "--out", "runs/second")
    before, after = (Path(run["trials"][0]["transcript"]).read_text() for run in (first, second))
    assert "rates.json" in before
    assert after == before
    assert second["trials"][0]["launch_digest"] == first["trials"][0]["launch_digest"]


def test_making_a_script_executable_is_a_change(plugin):
    script = plugin / "scripts/convert.py"
    script.chmod(0o644)
    commit(plugin)
    script.chmod(0o755)
    selection, (previous,) = with_versions(select_to_launch(load_config()), "HEAD", [])
    assert list(previous.diffs.values()) == ["bookkeeping/scripts/convert.py is now executable"]
    assert selection.scenarios
    assert previous.version != skills_version(selection.skills)


@pytest.mark.parametrize(
    ("chosen", "ids"), [(None, ["drafted", "books/one", "diary/one"]), ("plugins/books/evals", ["one"])]
)
def test_a_scenario_folder_does_not_displace_the_plugins_evals(chosen, ids, project):
    names = ("books", "diary")
    put(
        project / ".claude-plugin/marketplace.json", {"plugins": [{"name": n, "source": f"plugins/{n}"} for n in names]}
    )
    for name in names:
        put_skill(project / "plugins" / name / "skills", f"{name}-skill", "Helps.")
        put(project / "plugins" / name / "evals/one.json", {"query": "Go."})
    put(project / "evals/scenarios/drafted.json", {"query": "Go."})
    assert [one.id for one in select_to_launch(load_config(scenarios=chosen)).scenarios] == ids


def test_skill_that_an_unreadable_marketplace_may_list_is_not_run_without_its_plugin(plugin, cli):
    (plugin / ".claude-plugin/plugin.json").unlink()
    put(plugin / ".claude-plugin/marketplace.json", '{"plugins": [')
    done = cli("run", "--judge", "none", "--agent", shell_agent(plugin, "true"))
    assert done.returncode == 2
    assert "marketplace.json:1" in done.stderr.splitlines()[-1]
