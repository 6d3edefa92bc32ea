from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.suites import load, read, refusal, write_skill


def placed(files):
    (scenario,) = read({"query": "Q", "files": files}, "evals/scenarios/a/one.json")
    return {
        one.target: one.content if one.source is None else str(one.source.relative_to(Path.cwd()))
        for one in scenario.environment.files
    }


def test_files_are_sought_beside_the_scenario_and_then_above_it():
    for name in (
        "evals/scenarios/a/near.txt",
        "near.txt",
        "evals/data/mid.txt",
        "src/far.txt",
        "evals/scenarios/up.txt",
    ):
        put(Path(name), "x")
    assert placed(["near.txt", "data\\mid.txt", "src/", "../up.txt", "missing.txt"]) == {
        "near.txt": "evals/scenarios/a/near.txt",
        "data/mid.txt": "evals/data/mid.txt",
        "src": "src",
        "up.txt": "evals/scenarios/up.txt",
        "missing.txt": "evals/scenarios/a/missing.txt",
    }


def test_file_may_have_a_place_or_a_content_of_its_own():
    put(Path("app/a.py"), "x")
    files = [{"path": ".", "source": "app"}, {"path": "empty", "content": ""}, {"notes.md": "Hello"}]
    assert placed(files) == {".": "app", "empty": "", "notes.md": "Hello"}


@pytest.mark.parametrize(
    "path", ["../../secret.txt", "{outside}", "~/secret.txt", "link", "linked/secret.txt", "C:\\x"]
)
def test_file_outside_the_project_is_refused(path, tmp_path):
    outside = put(tmp_path / "secret.txt", "x")
    Path("scenarios").mkdir()
    Path("scenarios/link").symlink_to(outside)
    Path("scenarios/linked").symlink_to(tmp_path)
    assert "outside the project" in refusal({"query": "Q", "files": [path.format(outside=outside)]})


def test_link_above_the_scenario_or_deep_in_a_folder_is_refused(tmp_path):
    outside = put(tmp_path / "secret.txt", "x")
    Path("data/deep").mkdir(parents=True)
    Path("more").mkdir()
    Path("data/loop").symlink_to(".")
    Path("data/deep/more").symlink_to("../../more")
    Path("more/link").symlink_to(outside)
    assert 'the link "data/deep/more/link" leads outside' in refusal({"query": "Q", "files": ["data"]})
    assert "outside the project" in refusal({"query": "Q", "files": ["more/link"]})


def test_other_dialects_cannot_reach_outside_either(tmp_path):
    outside = put(tmp_path / "secret.txt", "x")
    assert "outside the project" in refusal({"evals": [{"prompt": "Q", "files": [str(outside)]}]})


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x"])
def test_place_outside_the_workspace_is_refused(path):
    assert "inside the workspace" in refusal({"query": "Q", "files": [{"path": path, "content": "x"}]})


def test_suite_in_another_folder_is_its_own_project(tmp_path):
    put(tmp_path / "other/data.txt", "x")
    put(tmp_path / "other/evals/scenarios/one.json", {"query": "Q", "files": ["data.txt"]})
    (scenario,) = load(scenarios=tmp_path / "other/evals/scenarios").scenarios
    assert scenario.environment.files[0].source == tmp_path / "other/data.txt"


def test_evals_json_file_lies_where_the_query_says():
    write_skill("skills/a")
    source = put(Path("skills/a/evals/files/sales.csv"), "x").absolute()
    cases = [{"prompt": prompt, "files": ["evals/files/sales.csv"]} for prompt in ("Sum data/sales.csv.", "Sum it.")]
    files = [scenario.environment.files[0] for scenario in read({"evals": cases}, "skills/a/evals/evals.json")]
    assert [(one.target, one.source) for one in files] == [
        ("data/sales.csv", source),
        ("evals/files/sales.csv", source),
    ]
