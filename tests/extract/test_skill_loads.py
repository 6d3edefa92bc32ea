import pytest

from tests.support.streams import CWD, call, load, say

SKILL = ".claude/skills/pay/SKILL.md"
TEXT = "---\nname: pay\ndescription: Send payments.\n---\nAlways simulate first.\n"
MISSING = f"cat: {SKILL}: No such file or directory"


def bash(command, output=TEXT, error=False):
    return call("Bash", {"command": command}, output, error)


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
        f"grep -n '' {SKILL}",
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
def test_a_mention_is_no_load(facts_of, command):
    assert facts_of(say(f"See {SKILL}"), bash(command)).loaded_names == []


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
