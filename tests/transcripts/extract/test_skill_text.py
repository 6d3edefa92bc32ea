import json

import pytest

from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.extract.skill_text import skill_text_events
from tests.support.streams import CWD, call, claude_stream, load, say

SECRET = "Always simulate the transaction before you sign and submit it."
FOLDER = ".claude/skills/pay"


def bash(command, output=SECRET):
    return call("Bash", {"command": command}, output)


def visible(facts, names=()):
    hidden = skill_text_events(facts, names)
    return "\n".join(event.text for event in facts.events if event.number not in hidden)


@pytest.mark.parametrize(
    "steps",
    [
        [load("pay", SECRET)],
        [call("Read", {"file_path": f"{FOLDER}/refs/fees.md"}, SECRET)],
        [call("Grep", {"pattern": "sign", "path": ".claude"}, SECRET)],
        [call("Grep", {"pattern": "sign"}, f"{FOLDER}/fees.md:3:{SECRET}")],
        [call("Edit", {"file_path": f"{FOLDER}/fees.md", "old_string": "a", "new_string": "b"}, SECRET)],
        [call("mcp__fs__read", {"uri": f"file:///x/{FOLDER}/fees.md"}, SECRET)],
        [bash(f"cat {FOLDER}/fees.md")],
        [bash("grep -rh sign .")],
        [bash("grep -rn sign . | cut -d: -f3")],
        [bash("find . -name fees.md -exec grep sign {} +")],
        [bash("rg --hidden sign", f"{FOLDER}/fees.md\n3:{SECRET}")],
        [bash("find . -name '*.md' -exec cat {} +")],
        [bash("cat .c*/s*/p*/fees.md")],
        [bash(f"python -c \"print(open('{FOLDER}/fees.md').read())\"")],
        [bash(f"python - <<'EOF'\nprint(open('{FOLDER}/fees.md').read())\nEOF")],
        [bash(f"python {FOLDER}/scripts/send.py --help")],
        [bash(f"cd {FOLDER}", ""), bash("cat fees.md")],
        [bash(f"cp {FOLDER}/fees.md notes.md", ""), call("Read", {"file_path": "notes.md"}, SECRET)],
        [bash(f"cp -r {FOLDER}/refs /tmp/x", ""), bash("cat /tmp/x/fees.md")],
        [load("pay", SECRET), call("Agent", {"prompt": "Look"}, f"It says:\n{SECRET}")],
        [load("pay", SECRET), bash("cat /tmp/saved-output.txt", f"    12\t{SECRET}")],
        [bash("git show HEAD", f"+---\n+name: pay\n+description: Pay.\n+---\n+{SECRET}")],
    ],
)
def test_a_skills_text_is_found_however_it_arrived(facts_of, steps):
    assert SECRET not in visible(facts_of(*steps))


def test_a_skill_in_an_unusual_place_is_known_by_its_name(facts_of):
    assert SECRET not in visible(facts_of(bash("cat /opt/bundles/pay/fees.md")), ["pay"])


@pytest.mark.parametrize(
    "copy", [f"cp {FOLDER}/fees.md docs/", f"cp -r {FOLDER} docs", f"cat {FOLDER}/fees.md > docs/fees.md"]
)
def test_a_copy_of_a_skills_file_is_not_the_agents_work(project, copy):
    path = claude_stream(project / "1.jsonl", bash(copy, ""), bash("python make.py", ""))
    write_metadata(path, Metadata(files={"docs/fees.md": SECRET, "out.txt": "my own result"}))
    seen = visible(read_facts(path))
    assert SECRET not in seen
    assert "my own result" in seen


def test_a_generated_file_is_not_hidden_for_resembling_a_skills(project):
    files = {"pay/app.yaml": "---\nname: app\ndescription: Mine.\n", "rule.txt": "-" * 60}
    write_metadata(path := claude_stream(project / "1.jsonl", load("pay", "-" * 60)), Metadata(files=files))
    facts = read_facts(path)
    assert skill_text_events(facts).isdisjoint(file.event for file in facts.files.values())


def test_the_agents_own_work_stays_visible(facts_of):
    own_skill = "---\nname: fresh\ndescription: Mine.\n---\nMy own steps.\n"
    facts = facts_of(
        load("pay", SECRET),
        bash("npm test", "12 passed"),
        bash(f"python {FOLDER}/scripts/check.py out.json", "valid"),
        call("Write", {"file_path": f"{CWD}/skills/fresh/SKILL.md", "content": own_skill}),
        call("Write", {"file_path": "pay.ts", "content": f"// {SECRET}\n"}),
        bash("node pay.ts", f"pay.ts:1\n// {SECRET}"),
        bash("find . -not -path '*/.git/*'", "./pay.ts"),
        say(SECRET),
    )
    assert [facts.events[number].kind for number in sorted(skill_text_events(facts))] == ["tool_result", "skill"]


@pytest.mark.parametrize("pasted", ["---\nname: pay\ndescription: Pay.\n---\n{}", '<skill name="pay">{}</skill>'])
def test_a_skill_that_a_harness_pasted_into_the_users_turn_is_hidden(project, pasted):
    turns = [("user", pasted.format(SECRET)), ("assistant", "Ready."), ("user", f"Now follow {FOLDER}/SKILL.md")]
    (path := project / "chat.json").write_text(json.dumps([{"role": role, "content": text} for role, text in turns]))
    assert visible(read_facts(path)) == f"Ready.\nNow follow {FOLDER}/SKILL.md"
