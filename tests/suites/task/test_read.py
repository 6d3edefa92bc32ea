from pathlib import Path

import pytest

import skilljudge
from skilljudge.suites.task.dockerfile import USUAL_PATH, items_of, read_dockerfile
from skilljudge.tasks import retrieve_task
from tests.support.agents import put
from tests.support.tasks import TASKS, copy_task, new_task


def stage_of(text):
    return read_dockerfile(put(Path("context/Dockerfile"), text))


def test_both_layouts_are_listed_with_their_own_skills():
    ledger, stock = skilljudge.list_scenarios(scenarios=TASKS)
    assert (ledger["id"], ledger["skills"], ledger["tags"]) == ("ledger", ["currencies", "rounding"], ["money"])
    assert (stock["skills"], stock["query"][:17]) == (["restocking"], "From `stock.csv`,")


@pytest.mark.parametrize("name", ["", "task.toml", "instruction.md"])
def test_a_task_can_be_named_by_its_path(name):
    assert [one["id"] for one in skilljudge.list_scenarios(TASKS / "ledger" / name)] == ["ledger"]


def test_the_canary_and_other_sections_are_not_for_the_agent():
    body = "<!-- canary GUID 1 -->\n## Goal\nDo it.\n\n## role:reviewer\nThe answer is 4."
    put(copy_task("stock") / "task.md", f"---\nagent: {{}}\n---\n{body}")
    assert retrieve_task("tasks/stock").instruction == "## Goal\nDo it."


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("[agent\n", "task.toml:1: not valid TOML"),
        ("\n[agent]\ntimeout_sec = -1", 'task.toml:3: "timeout_sec" should be greater than 0'),
        ("[verifier]\ntimeout_secs = 5", 'Did you mean "timeout_sec"'),
        ('[environment]\nmemory = "lots"', '"memory" should'),
        ('[environment]\nnetwork_mode = "off"', "no-network"),
        ("environment = 3", "should be an object"),
        ('[[steps]]\nname = "a"', "several steps"),
        ('[metadata.skilljudge]\nexpected = ["x"]', 'unknown key "expected"'),
        ('[metadata.skilljudge]\nexpected_behavior = [{id = "verifier", text = "x"}]', 'the id "verifier"'),
    ],
)
def test_bad_settings_are_named(settings, said):
    new_task(settings=settings)
    with pytest.raises(skilljudge.InputError) as raised:
        skilljudge.list_scenarios()
    assert said in str(raised.value)


def test_a_task_without_a_verifier_is_not_passed_over():
    (new_task() / "tests" / "test.sh").unlink()
    with pytest.raises(skilljudge.InputError, match="has no verifier"):
        skilljudge.list_scenarios()


def test_what_is_not_honoured_is_said():
    task = new_task(settings='[environment]\ngpus = 1\nnetwork_mode = "allowlist"\n[agent]\nuser = "dev"')
    said = "; ".join(retrieve_task(task).approximations)
    assert "GPU" in said and "allowed hosts" in said and "as root" in said


def test_env_and_workdir_are_read_as_docker_reads_them():
    stage = stage_of(
        "ARG TAG=3\nfrom python:$TAG AS base\nENV OLD a b\nENV A=\"x y\" B='$A' \\\n  # why\n  C=${NONE:-d}\\ e\n"
        "WORKDIR /srv\nFROM other AS aside\nENV LOST=1\nFROM base\nENV PATH=/opt/$TAG:${PATH}\nWORKDIR app\n"
    )
    assert stage.env == {"OLD": "a b", "A": "x y", "B": "$A", "C": "d e", "PATH": f"/opt/3:{USUAL_PATH}"}
    assert (stage.base, stage.workdir) == ("python:3", "/srv/app")


def test_only_steps_that_need_a_build_count_as_unapplied():
    stage = stage_of(
        "FROM a\nRUN mkdir -p /a b\nRUN <<EOF\nWORKDIR /no\nEOF\nRUN mkdir /c && make\n"
        "COPY --from=x /y /z\nADD https://example.com/f /f\n"
    )
    assert (stage.folders, stage.workdir) == (["/a", "/b", "/c"], "/")
    assert stage.unapplied == ["RUN", "RUN", "COPY", "ADD"]


def test_copy_takes_lists_globs_modes_and_documents_and_obeys_dockerignore():
    for name in ("a b.txt", "x.py", "y.py", "data/in.csv", "data/answers.csv", "data/keep.csv"):
        put(Path("context", name))
    put(Path("context/.dockerignore"), "**/*.csv\n!data/in.csv\n!data/keep.csv\ny.py\n")
    stage = stage_of(
        'FROM a\nWORKDIR /w\nCOPY ["a b.txt", "c d"]\nCOPY --chmod=755 *.py bin/\nCOPY data /d\nCOPY <<E /e\nhi\nE\n'
    )
    items = [(getattr(i.source, "name", i.source), i.target, i.mode) for i in items_of(stage, Path("context"))]
    assert items == [
        ("a b.txt", "/w/c d", None),
        ("x.py", "/w/bin/", 0o755),
        ("data", "/d", None),
        ("in.csv", "/d/in.csv", None),
        ("keep.csv", "/d/keep.csv", None),
        ("hi\n", "/e", None),
    ]


@pytest.mark.parametrize("line", ["COPY alone", "ENV NOTHING", "FROM"])
def test_an_unreadable_instruction_names_its_line(line):
    with pytest.raises(skilljudge.InputError, match=r"Dockerfile:2: this \w+ cannot be read"):
        stage_of(f"FROM a\n{line}\n")
