import json
import re
import shlex
from pathlib import Path

import skilljudge
from skilljudge.authoring.init import OUR_SKILL
from tests.support.agents import put_skill
from tests.support.streams import call, claude_stream, load, say
from tests.support.versions import start_repository, write_skill

PAGE = (OUR_SKILL / "SKILL.md").read_text()


def test_it_is_installed_without_its_scenarios_and_is_no_skill_under_test(cli):
    put_skill(Path(".claude/skills"), "money")
    for _ in range(2):
        started = json.loads(cli("init", "--agent", "claude", "--with-skill", "--json").stdout)
        assert started["skills"] == ["money"]
    assert [file.read_text() for file in Path(".claude/skills/skilljudge").iterdir()] == [PAGE]


def test_its_own_suite_is_clean_and_grades_a_run(cli):
    assert json.loads(cli("check", "--skills", OUR_SKILL, "--strict", "--json").stdout)["scenarios"] == 4
    assert cli("check", "--skills", OUR_SKILL, "--strict").returncode == 0
    command = call("Bash", {"command": "skilljudge run --ablate invoices --dry-run --json"}, "{}")
    claude_stream("run.jsonl", load("skilljudge"), command, say("That would cost about $2. Shall I?"))
    assert skilljudge.grade("run.jsonl", scenario="*what-to-cut", skills=OUR_SKILL, judge="none").exit_code == 0


def test_its_commands_run_and_give_the_keys_and_values_that_it_names(cli):
    start_repository()
    write_skill("money", "# Money\nSay Use Decimal.\n## Aside\nNothing.")
    lines = re.findall(r"^skilljudge (run .*)", PAGE.replace("NAME", "money"), re.M)
    runs = [cli(*shlex.split(line)) for line in lines]
    assert [run.returncode for run in runs] == [0, 0, 0]
    unseen_here = {"better", "harmful", "undecided"}
    words = set(re.findall(r"`([a-z_]+)`", PAGE)) - unseen_here
    assert [word for word in words if f'"{word}"' not in "".join(run.stdout for run in runs)] == []
