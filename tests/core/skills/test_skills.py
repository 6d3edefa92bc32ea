import os
from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.core.skills import model as stage
from skilljudge.core.skills.model import find_skills, load_skills, skills_version, stage_skills
from tests.support.agents import put
from tests.support.suites import write_skill


@pytest.fixture
def staged(tmp_path):
    def files(**flags):
        into = tmp_path / "staged"
        stage_skills(load_skills(load_config(**flags)), into)
        assert not any(path.is_symlink() for path in into.rglob("*"))
        return sorted(path.relative_to(into).as_posix() for path in into.rglob("*") if path.is_file())

    return files


def test_skills_are_found_in_nested_folders_and_by_their_own_folder():
    for folder in ("skills/a", "skills/group/b", "skills/a/evals/files/fixture", "skills/node_modules/c"):
        write_skill(folder)
    assert [skill.name for skill in find_skills(Path("skills"))] == ["a", "b"]
    assert [skill.name for skill in find_skills(Path("skills/group/b"))] == ["b"]


def test_missing_folder_is_an_error():
    with pytest.raises(InputError, match="no such folder"):
        find_skills(Path("nowhere"))


def test_unquoted_colon_keeps_the_description_and_hopeless_yaml_keeps_the_skill(caplog):
    write_skill("skills/a", "name: a\ndescription: Use when: it rains")
    write_skill("skills/b", "name: [b")
    assert [(s.name, s.description) for s in find_skills(Path("skills"))] == [("a", "Use when: it rains"), ("b", "")]
    assert "skills/b/SKILL.md" in caplog.text


def test_copy_has_no_evals_and_no_git(staged):
    write_skill("skills/a")
    for name in (
        "evals/evals.json",
        "evals/files/x.txt",
        ".git/config",
        ".env",
        "evals.json",
        "tests/eval.yaml",
        "run/x.py",
    ):
        put(Path("skills/a", name), "x")
    assert staged() == ["a/SKILL.md", "a/run/x.py"]


def test_configured_scenarios_and_baselines_stay_out_wherever_they_lie(staged):
    write_skill("skills/a")
    for name in ("qa/cases/one.json", "qa/past/one.md", "qa/notes.md"):
        put(Path("skills/a", name), "x")
    flags = {"scenarios": Path("skills/a/qa/cases"), "baselines": Path("skills/a/qa/past")}
    assert staged(**flags) == ["a/SKILL.md", "a/qa/notes.md"]


def test_scenarios_that_lie_beside_the_skill_file_stay_out(staged):
    write_skill("skills/a")
    put(Path("skills/a/one.json"), {"query": "Q", "expected_behavior": ["A"]})
    put(Path("skills/a/rates.json"), {"eur": 1})
    assert staged(scenarios=Path("skills/a")) == ["a/SKILL.md", "a/rates.json"]


def test_linked_skill_folder_and_shared_files_are_followed(staged, tmp_path):
    write_skill(tmp_path / "elsewhere/a")
    write_skill("skills/b")
    put(Path("shared/guide.md"), "x")
    Path("skills/a").symlink_to(tmp_path / "elsewhere/a")
    Path("skills/b/references").symlink_to("../../shared")
    Path("skills/loop").symlink_to("..")
    assert staged() == ["a/SKILL.md", "b/SKILL.md", "b/references/guide.md"]


def test_links_bring_in_no_loop_no_answers_and_nothing_from_outside(staged, tmp_path, caplog):
    write_skill("skills/a")
    put(Path("scenarios/one.json"), "{}")
    put(Path("skills/a/evals/key.txt"), "x")
    put(tmp_path / "private/notes.txt", "x")
    links = {
        "up": "../..",
        "self": "self",
        "cases": "../../scenarios",
        "key": "evals/key.txt",
        "out": "../../../private",
    }
    for name, target in links.items():
        Path("skills/a", name).symlink_to(target)
    os.mkfifo("skills/a/pipe")
    assert staged() == ["a/SKILL.md"]
    assert "skills/a/out is left out of the staged skill: the link leads outside the project" in caplog.text


def test_scripts_stay_executable(staged, tmp_path):
    write_skill("skills/a")
    put(Path("skills/a/run.sh"), "true").chmod(0o755)
    staged()
    assert os.access(tmp_path / "staged/a/run.sh", os.X_OK)


def test_two_skills_with_one_folder_name_are_refused(staged):
    write_skill("skills/x/a")
    write_skill("skills/y/a")
    with pytest.raises(InputError, match="same name as skills/x/a"):
        staged()


def test_skill_past_the_limit_is_refused(staged, monkeypatch):
    monkeypatch.setattr(stage, "MAX_SKILL_FILES", 2)
    write_skill("skills/a")
    put(Path("skills/a/b/c"), "x")
    with pytest.raises(InputError, match="limit of 2 files"):
        staged()


def test_version_follows_the_skill_and_not_its_evals():
    write_skill("skills/a")
    skills = find_skills(Path("skills"))
    before = skills_version(skills)
    put(Path("skills/a/evals/evals.json"), "[]")
    assert skills_version(skills) == before
    put(Path("skills/a/more.md"), "x")
    assert skills_version(skills) != before
