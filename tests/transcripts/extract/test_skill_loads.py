import json
import subprocess

import pytest

from tests.support.agents import put
from tests.support.streams import CWD, call, load, say

SKILL = ".claude/skills/pay/SKILL.md"
TEXT = "---\nname: pay\ndescription: Send payments.\n---\nAlways simulate first.\n"
MISSING = f"cat: {SKILL}: No such file or directory"


def bash(command, output=TEXT, error=False):
    return call("Bash", {"command": command}, output, error)


def really(command, folder):
    """The call, with what bash prints for it in a folder that holds the skill."""
    put(folder / "real" / SKILL, TEXT)
    ran = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], cwd=folder / "real", capture_output=True, text=True)
    return bash(
        command, f"Exit code {ran.returncode}\n{ran.stdout}" if ran.returncode else ran.stdout, ran.returncode > 0
    )


def uses(facts):
    return [(use.name, use.outcome, use.how) for use in facts.skill_uses]


@pytest.mark.parametrize(
    "command",
    [
        f"cat {SKILL}",
        f"sed -n '1,200p' {SKILL}",
        f"head -n 80 '{SKILL}'",
        f"nl -ba {SKILL} | sed -n 1,90p",
        f"bash -lc 'cat {SKILL}'",
        f"cat < {SKILL}",
        f"ls; cat {SKILL} 2>/dev/null || true",
        "cd .claude/skills/pay && cat SKILL.md",
        'S=.claude/skills; cat "$S/pay/SKILL.md"',
        "cat .claude/skills/*/SKILL.md",
        "find . -name SKILL.md -exec cat {} +",
        "cat SKILL.md",
        "cat $HOME/.agents/skills/pay/SKILL.md",
    ],
)
def test_printing_a_skill_is_a_load(facts_of, command):
    facts = facts_of(bash(command))
    assert uses(facts) == [("pay", "loaded", "shell read")]
    assert facts.skill_uses[0].evidence.source == "done"


@pytest.mark.parametrize(
    "command",
    [
        f"ls {SKILL}",
        f"cat {SKILL} | grep name",
        f"cat {SKILL} | wc -l",
        f"sed -n '/name/p' {SKILL}",
        f"sed -i s/a/b/ {SKILL}",
        f"cat {SKILL} > copy.md",
        f"echo 'cat {SKILL}'",
        f"# cat {SKILL}",
        f"cat <<'EOF'\ncat {SKILL}\nEOF",
        f"X=$(cat {SKILL})",
        f"cat {SKILL}.bak",
    ],
)
def test_a_mention_is_no_load(facts_of, tmp_path, command):
    assert facts_of(say(f"See {SKILL}"), really(command, tmp_path)).loaded_names == []


@pytest.mark.parametrize(
    ("command", "how"),
    [
        (f"grep -n '' {SKILL}", "search"),
        (f"grep simulate {SKILL}", "search"),
        ("grep -r simulate .claude", "search"),
        ("grep -rn -A2 description .claude", "search"),
        (f"dd if={SKILL} status=none", "shell read"),
        (f"perl -pe 1 {SKILL}", "shell read"),
        (f'X=$(cat {SKILL}); echo "$X"', "shell read"),
        ("tar c .claude | tar xO", "shell read"),
    ],
)
def test_text_that_any_command_printed_is_a_load(facts_of, tmp_path, command, how):
    assert uses(facts_of(really(command, tmp_path))) == [("pay", "loaded", how)]


@pytest.mark.parametrize(
    "command",
    [
        "grep -rl simulate .claude",
        "grep -rc simulate .claude",
        "grep -rn description .claude",
        f"grep -c simulate {SKILL}",
        f"grep nothing {SKILL}",
        f"perl -ne 'print if $. < 5' {SKILL}",
    ],
)
def test_a_skills_name_or_description_alone_is_no_load(facts_of, tmp_path, command):
    assert uses(facts_of(really(command, tmp_path))) == []


@pytest.mark.parametrize(
    ("tool", "output", "how"),
    [
        ("mcp__library__fetch", TEXT, "tool call"),
        ("mcp__library__fetch", json.dumps({"ok": True, "document": TEXT}), "tool call"),
        ("Grep", f"{SKILL}:5:Always simulate first.", "search"),
        ("grep_search", f"Found 1 match\n---\nFile: {SKILL}\nL5: Always simulate first.\n---", "search"),
        ("grep", f"Found 1 matches\n{SKILL}:\n  Line 5: Always simulate first.", "search"),
    ],
)
def test_text_that_any_tool_gave_is_a_load(facts_of, tool, output, how):
    assert uses(facts_of(call(tool, {"q": "payments"}, output))) == [("pay", "loaded", how)]


@pytest.mark.parametrize("shell", ["powershell.exe -Command", "'C:\\Tools\\pwsh.exe' -NoProfile -c"])
def test_powershell_reads_a_skill_and_its_companions(facts_of, shell):
    read = f"""{shell} "Get-Content -Raw 'D:\\w\\skills\\pay\\%s'" """
    facts = facts_of(bash(read % "SKILL.md", TEXT.replace("\n", "\r\n")), bash(read % "fees.md", "Fees are low."))
    assert uses(facts) == [("pay", "loaded", "shell read")]
    assert facts.reads[-1].path == "D:/w/skills/pay/fees.md"


def test_another_kind_of_file_with_frontmatter_is_no_skill(facts_of):
    assert uses(facts_of(bash("cat .claude/agents/*"), call("fetch", {"path": "agents/pay.md"}, TEXT))) == []


def test_a_read_that_failed_is_no_load_even_if_the_script_succeeded(facts_of):
    assert uses(facts_of(bash(f"cat {SKILL}; ls", f"{MISSING}\nsrc"))) == [("pay", "failed", "shell read")]
    assert facts_of(bash(f"cat {SKILL} 2>/dev/null || echo none", "none")).loaded_names == []
    assert facts_of(bash(f"false && cat {SKILL}", "Exit code 1", error=True)).loaded_names == []
    assert facts_of(bash(f"test -d nowhere && cat {SKILL}; echo done", "done")).loaded_names == []
    assert facts_of(call("Read", {"file_path": SKILL}, "File does not exist.", error=True)).loaded_names == []


def test_a_read_that_worked_is_a_load_even_if_the_script_failed(facts_of):
    assert facts_of(bash(f"cat {SKILL} && npm test", f"Exit code 1\n{TEXT}", error=True)).loaded_names == ["pay"]


def test_a_load_late_in_the_run_is_found_under_its_plugins_name(facts_of):
    facts = facts_of(bash("ls", "src"), load("other"), load("acme:pay"))
    assert facts.load_of("pay").how == "skill tool"
    assert facts.events[facts.load_of("pay").evidence.event].kind == "tool_call"
    assert len(facts.skill_uses) == 2


def test_a_refused_skill_is_told_from_a_missing_one(facts_of):
    facts = facts_of(
        call("Skill", {"skill": "pay"}, "Execute skill: pay", error=True),
        call("Skill", {"skill": "nope"}, "Unknown skill: nope", error=True),
    )
    assert uses(facts) == [("pay", "denied", "skill tool"), ("nope", "failed", "skill tool")]


@pytest.mark.parametrize(
    "change",
    [
        call("Write", {"file_path": SKILL, "content": TEXT}),
        call("Edit", {"file_path": SKILL, "old_string": "a", "new_string": "b"}),
        bash(f"cat > {SKILL} <<'EOF'\n{TEXT}EOF", ""),
    ],
)
def test_reading_back_ones_own_skill_file_is_no_load(facts_of, change):
    assert facts_of(change, call("Read", {"file_path": SKILL}, TEXT), bash(f"cat {SKILL}")).skill_uses == []


def test_a_companion_file_is_read_in_the_folder_where_the_shell_was_left(facts_of):
    facts = facts_of(bash("cd .claude/skills/pay", ""), bash("ls && sed -n 1,50p refs/{fees,tax}.md", "Fees are low."))
    assert [read.path for read in facts.reads] == [f"{CWD}/.claude/skills/pay/refs/{n}.md" for n in ("fees", "tax")]
    assert facts.reads[0].evidence.quote == "sed -n 1,50p refs/{fees,tax}.md"


@pytest.mark.parametrize(
    "script",
    [
        "if [ -f P/FILE ]; then cat P/FILE; fi",
        "if [ -f nothing ]; then cat P/FILE; else echo missing; fi",
        "if [ -f notes.md ]; then cat notes.md; else cat P/FILE; fi",
        "[ -f P/FILE ] && cat P/FILE",
        "test -f P/FILE && sed -n 2,200p P/FILE || echo none",
        "test -f nothing && cat P/FILE || echo none",
        'for f in P/FILE nothing; do echo "== $f"; [ -f "$f" ] && cat "$f"; done',
        "cat P/FILE nothing",
        "ls && cat P/FILE && cat nothing",
        "cat nothing || cat P/FILE",
        "cat notes.md 2>/dev/null || cat P/FILE",
        "cat P/FILE 2>/dev/null || cat gone/FILE",
        "expr 0 && cat P/FILE; echo done",
        "expr 1 && cat P/FILE; echo done",
        "expr 0 && cat P/FILE",
        "show() { cat P/FILE; }; echo defined",
    ],
)
@pytest.mark.parametrize("file", ["SKILL.md", "fees.md"])
def test_a_read_that_may_not_run_counts_when_bash_has_printed_the_file(facts_of, tmp_path, script, file):
    (folder := tmp_path / "real" / "skills" / "pay").mkdir(parents=True)
    (folder / file).write_text((TEXT if file == "SKILL.md" else "") + "# Fees\nThey are low.\n")
    (tmp_path / "real" / "notes.md").write_text("# Notes\n")
    script = script.replace("P/", "skills/pay/").replace("FILE", file)
    ran = subprocess.run(["bash", "-c", f"exec 2>&1; {script}"], cwd=tmp_path / "real", capture_output=True, text=True)
    output = f"Exit code {ran.returncode}\n{ran.stdout}" if ran.returncode else ran.stdout

    facts = facts_of(bash(script, output, error=bool(ran.returncode)))

    printed = "They are low." in output
    assert [r.path for r in facts.reads if r.path.endswith(file)] == [f"{CWD}/skills/pay/{file}"] * printed
    assert facts.loaded_names == ["pay"] * (printed and file == "SKILL.md")


@pytest.mark.parametrize(
    "command", [f"python -c \"print(open('{SKILL}').read())\"", "find . -name SKILL.md | xargs cat"]
)
def test_a_roundabout_read_is_a_load_only_with_anothers_frontmatter_in_its_output(facts_of, command):
    assert facts_of(bash(command)).loaded_names == ["pay"]
    assert facts_of(bash(command, "412")).loaded_names == []
    assert facts_of(call("Write", {"file_path": SKILL, "content": TEXT}), bash(command)).loaded_names == []


def test_a_read_that_printed_nothing_is_no_load(facts_of):
    assert facts_of(bash(f"exit 0; cat {SKILL}", "(Bash completed with no output)")).loaded_names == []


def test_the_files_of_one_folder_are_read_under_their_glob(facts_of):
    facts = facts_of(bash("cat .claude/skills/pay/refs/*.md", "Fees are low."))
    assert [read.path for read in facts.reads] == [f"{CWD}/.claude/skills/pay/refs/*.md"]
