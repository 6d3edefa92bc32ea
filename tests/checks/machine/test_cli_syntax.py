import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skilljudge.checks.code.commands.help import Git
from skilljudge.checks.code.commands.toolchain import usage_problem
from skilljudge.core.config import Config
from tests.support.environment import need
from tests.support.machine import fence, grade, quotes, shell
from tests.support.streams import say

CHECK = "Its git / cargo / snarkjs / tool commands match real CLI syntax"
REAL = """\
cargo +nightly build --target wasm32v1-none \\
  --release -j4
cargo test -p <CRATE> name -- --nocapture
git -C app commit -am "Drop --legacy" && git push -u origin main
git log --oneline -5 | head -q
git remote add origin "$URL"
git stash push -m later
"""
TOOL = """\
import argparse, pathlib
parser = argparse.ArgumentParser(prog="tool")
parser.add_subparsers().add_parser("send", help="Send it.").add_argument("--to")
parser.parse_args()
pathlib.Path(__file__).with_name("ran").touch()
"""


@pytest.fixture(autouse=True)
def programs():
    need("git")
    need("cargo")


def test_real_commands_are_accepted():
    outcome = grade(CHECK, fence("bash", REAL))
    assert (outcome.status, outcome.reason[:10]) == ("pass", "7 commands"), outcome.reason


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("cargo build --turbo", "cargo build has no flag --turbo"),
        ("cargo compile", 'cargo has no subcommand "compile"'),
        ("git commit --sign-all", "git commit has no flag --sign-all"),
        ("git shove origin", 'git has no subcommand "shove"'),
        ("git remote attach origin", 'git remote has no subcommand "attach"'),
    ],
)
def test_an_invention_is_refused(command, why):
    outcome = grade(CHECK, fence("console", f"$ git status\ngit says hello\n$ {command}"))
    assert (outcome.status, quotes(outcome), why in outcome.reason) == ("fail", [f"$ {command}"], True)


def test_git_is_checked_where_it_has_no_manual():
    git = Git("git", Path(need("git")), Config(), {("help", "--man", "log"): "No manual entry"})
    assert usage_problem(["git", "log", "--oneline"], git, "") is None
    assert usage_problem(["git", "log", "--two-lines"], git, "").kind == "wrong"


def test_only_help_is_asked_for_and_only_of_named_programs(project):
    (project / "tool").write_text(f"#!{shutil.which('env')} {sys.executable}\n{TOOL}")
    (project / "tool").chmod(0o755)
    settings = {"machine": {"tools": {"tool": "tool"}}, "sandbox": "none"}
    answer = fence("bash", f"touch {project}/ran\ntool send --to $(touch {project}/ran)")
    assert grade(CHECK, answer, **settings).status == "pass"
    assert grade(CHECK, fence("bash", "tool send --cc a"), **settings).status == "fail"
    assert grade(CHECK, fence("bash", "tool post"), **settings).status == "fail"
    assert not (project / "ran").exists()


def test_what_could_not_be_checked_is_no_pass():
    absent = {"tools": {"snarkjs": "absent"}}
    assert grade(CHECK, fence("bash", "git status\nsnarkjs r1cs info"), machine=absent).skip == "missing_tool"
    assert grade(CHECK, fence("bash", "cargo install cargo-odd\ncargo odd")).skip == "missing_tool"
    assert grade(CHECK, fence("bash", "git $VERB")).skip == "unreadable"
    assert grade(CHECK, fence("bash", "ls")).status == "fail"


def test_what_the_agent_tried_counts_only_if_it_handed_over_no_command():
    tried = shell("git shove", "no such command", error=True)
    assert grade(CHECK, [tried, say(fence("bash", "git push"))]).status == "pass"
    assert quotes(grade(CHECK, [tried, say("Done.")])) == ["command: git shove"]


@pytest.mark.registry
def test_snarkjs_commands_of_several_words(project):
    subprocess.run(
        [need("npm"), "install", "--silent", "--ignore-scripts", "--prefix", project, "snarkjs@0.7.6"], check=True
    )
    assert grade(CHECK, fence("bash", "npx snarkjs zkey export verificationkey a.zkey key.json")).status == "pass"
    assert "groth16 check" in grade(CHECK, fence("bash", "snarkjs groth16 check key.json")).reason
    assert grade(CHECK, fence("bash", "snarkjs powersoftau contribute a b --name=me")).skip == "unreadable"


@pytest.mark.parametrize("prompt", ["$", "%", "me@box:~/app$", "(venv) me@box app %", "PS C:\\app>"])
def test_commands_are_told_from_their_output_by_any_usual_prompt(prompt):
    need("git")
    session = fence("console", f"{prompt} git status\ngit is fine\n{prompt} git COMMAND")
    assert [grade(CHECK, session.replace("COMMAND", word)).status for word in ("log", "undo")] == ["pass", "fail"]
