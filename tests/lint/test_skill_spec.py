from dataclasses import replace
from pathlib import Path

import pytest

from skilljudge.core.skills.model import find_skills
from skilljudge.lint.skill_spec import check_links, check_skills
from tests.support.agents import put
from tests.support.suites import write_skill

GOOD = "name: a\ndescription: Works."


def found(linter=check_skills):
    return [(one.level, one.code, one.line) for one in linter(find_skills(Path("skills")))]


@pytest.mark.parametrize("name", ["pdf-2", "données"])
def test_good_skill_has_no_findings(name):
    write_skill(f"skills/{name}", f"name: {name}\ndescription: If a < b\nuser-invocable: true\nmetadata: {{v: '1'}}")
    assert found() == []


@pytest.mark.parametrize(
    ("header", "finding"),
    [
        ("description: Works.", ("error", "skill-name", None)),
        ("description: Works.\nname: b", ("error", "skill-name", 3)),
        ("name: a", ("error", "skill-description", None)),
        ("name: a\ndescription: [x]", ("error", "skill-description", 3)),
        ("name: a\ndescription: " + "x" * 1025, ("error", "skill-description", 3)),
        ("name: a\ndescription: For <file>", ("warning", "skill-description", 3)),
        ("name: a\ndescription: Use when: it rains", ("warning", "frontmatter", None)),
        (f"{GOOD}\ncompatibility: " + "x" * 501, ("error", "skill-compatibility", 4)),
        (f"{GOOD}\nallowed_tools: Read", ("warning", "skill-key", 4)),
        (f"{GOOD}\nmetadata: {{v: 1}}", ("warning", "skill-metadata", 4)),
        (f"{GOOD}\nname: b", ("error", "frontmatter", 4)),
        ("", ("error", "frontmatter", 1)),
    ],
)
def test_each_break_of_the_specification_is_found_on_its_line(header, finding):
    write_skill("skills/a", header)
    assert found() == [finding]


@pytest.mark.parametrize("name", ["Pdf", "a--b", "a-", "a_b", "a" * 65])
def test_malformed_name_is_an_error(name):
    write_skill(f"skills/{name}")
    assert found() == [("error", "skill-name", 2)]


def test_long_skill_with_a_byte_order_mark_gets_only_notes():
    put(Path("skills/a/SKILL.md"), f"\ufeff---\r\n{GOOD}\r\n---\r\n" + "Line.\r\n" * 500)
    assert found() == [("note", "skill-file", None), ("note", "skill-body", None)]


def test_claude_codes_own_keys_are_known():
    write_skill("skills/a", f"{GOOD}\ndisallowed-tools: Bash\nbackground: true")
    assert found() == []


def test_a_misspelt_prohibition_is_not_corrected_to_its_opposite():
    write_skill("skills/a", f"{GOOD}\ndisalowed-tools: Bash")
    (finding,) = check_skills(find_skills(Path("skills")))
    assert 'Did you mean "disallowed-tools"' in finding.message


def test_a_repository_that_is_a_skill_may_be_cloned_under_any_name():
    write_skill("skills/a-main", GOOD)
    Path("skills/a-main/.git").mkdir()
    assert found() == [("note", "skill-name", 2)]


@pytest.mark.parametrize(("folder", "level"), [("downloads/a-main", "note"), ("skills/b", "error")])
def test_a_project_that_is_a_skill_may_be_unpacked_under_any_name(folder, level):
    write_skill(folder, GOOD)
    skills = [replace(skill, project=Path(folder)) for skill in find_skills(Path(folder))]
    assert [finding.level for finding in check_skills(skills)] == [level]


def test_two_skills_with_one_name():
    write_skill("skills/x/a")
    write_skill("skills/y/a")
    assert found() == [("error", "duplicate-skill", None)]


def test_links_that_an_agent_can_follow_are_left_alone():
    body = """# Set-up & `run`
[a](refs/my%20notes.md#part-1) [b](../b/SKILL.md) [c](#set-up--run) [d](refs/) [e](https://example.com/x.md)
[f](URL) [g]({name}.md) `[h](gone.md)`
```
[i](gone.md)
```
"""
    write_skill("skills/a", body=body)
    write_skill("skills/b")
    put(Path("skills/a/refs/my notes.md"), "# Part\n# Part\n[from the top](refs/my%20notes.md)")
    put(Path("skills/a/assets/page.md"), "![logo](logo.png)")
    assert found(check_links) == []


def test_links_that_it_cannot_are_found_on_their_lines():
    write_skill("skills/a", body="One\n[a](gone.md)\n[b](#nowhere)\n\n| x |\n|-|\n| [c](evals/notes.md) |\n")
    put(Path("skills/a/evals/notes.md"))
    assert found(check_links) == [
        ("error", "dead-link", 6),
        ("warning", "dead-anchor", 7),
        ("warning", "outside-link", 11),
    ]
