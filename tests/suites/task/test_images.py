"""Tasks' images, built by the real buildah on a base of BusyBox and Bash."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.metadata import read_metadata
from skilljudge.suites.task.images import Recipe
from skilljudge.tasks import retrieve_task
from tests.support.agents import put, put_skill
from tests.support.engine import small_image
from tests.support.engine_disk import disk_is_made
from tests.support.environment import leave_out_of_quick, missing, need
from tests.support.tasks import answer_of, new_task, only_trial, script_agent

BASE = "localhost/small:1"
SKILL_TEXT = "Ties go to the even cent."


def buildah(*arguments):
    done = subprocess.run(["buildah", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def builder(tmp_path, monkeypatch):
    """Its settings and its images are the test's own."""
    leave_out_of_quick("buildah")
    need("buildah")
    if not disk_is_made():
        missing("the engine's disk (python -m tests.support.engine_disk)")
    folder = tmp_path / "buildah"
    settings = {
        "CONTAINERS_CONF": '[containers]\nnetns = "none"\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]',
        "CONTAINERS_STORAGE_CONF": f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"',
        "CONTAINERS_REGISTRIES_CONF": '[[registry]]\nlocation = "docker.io"\nblocked = true',
    }
    for name, text in settings.items():
        monkeypatch.setenv(name, str(put(folder / name, text)))
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    monkeypatch.setenv("SKILLJUDGE_BUILDER", "buildah")
    monkeypatch.setenv("SKILLJUDGE_DATA", str(tmp_path / "data"))
    put(folder / "base" / "Dockerfile", "FROM scratch\nADD files.tar /\nENV PATH=/tools:/bin\n")
    (folder / "base" / "files.tar").write_bytes(small_image())
    buildah("bud", f"--tag={BASE}", folder / "base")


def task_with(steps, name="plain", **parts):
    task = new_task(name, **parts)
    put(task / "environment" / "Dockerfile", f"FROM {BASE}\n{steps}\n")
    put(task / "environment" / "draft", "first")
    put_skill(task / "environment" / "skills", "rounding", body=SKILL_TEXT)
    return task


def layers_of(image, folder):
    buildah("push", "--disable-compression", image, f"dir:{folder}")
    for layer in json.loads((folder / "manifest.json").read_text())["layers"]:
        with tarfile.open(folder / layer["digest"].partition(":")[2]) as archive:
            yield {one.name: archive.extractfile(one).read() for one in archive if one.isfile()}


def test_an_image_is_built_once_and_no_layer_holds_a_skill(builder, cli, tmp_path):
    copies = "COPY . /all\nCOPY skills /root/.claude/skills\nCOPY skills/rounding/SKILL.md \\\n  /notes.md"
    task = task_with(f"{copies}\nRUN cp -r /all /copy")
    put(Path("manifest.json"), {"tasks": {"plain": {"cwd": "/work"}, "other": {"image": "theirs:1"}}})

    def images():
        done = cli("images", "--registry=registry.example/team", "--output=manifest.json", "--json")
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout)["images"][0]

    first = images()
    assert first["status"] == "built" and "RUN cp -r" in Path(first["log"]).read_text()
    listed = {"plain": {"cwd": "/work", "image": first["image"]}, "other": {"image": "theirs:1"}}
    assert json.loads(Path("manifest.json").read_text()) == {"tasks": listed}
    files = [
        (name, content) for layer in layers_of(first["image"], tmp_path / "out") for name, content in layer.items()
    ]
    assert ("copy/draft", b"first") in files
    assert [name for name, content in files if SKILL_TEXT.encode() in content] == []

    put_skill(task / "environment" / "skills", "rounding", body="Ties go up.")
    assert (images()["status"], images()["image"]) == ("present", first["image"])
    put(task / "environment" / "draft", "second")
    assert images()["status"] == "built"


def test_run_builds_what_it_lacks_and_only_the_skilled_arm_has_the_skills(builder, sandbox):
    steps = "WORKDIR /app\nCOPY draft .\nRUN mv draft built\nCOPY skills /opt/skills\nENV PATH=/more:$PATH"
    task_with(steps)
    script_agent("echo $PATH; ls; ls /opt/skills")
    skilled = only_trial(judge="none", tiers="machine")
    assert (skilled.status, answer_of(skilled).split()) == ("pass", ["/more:/tools:/bin", "built", "rounding"])
    assert "approximate" not in read_metadata(Path(skilled.transcript)).settings
    assert answer_of(only_trial(judge="none", dataset="default")).split() == ["/more:/tools:/bin", "built"]
    assert len(list(Path(".skilljudge/images").iterdir())) == 1


def test_a_baseline_without_the_run_steps_is_stale_once_they_are_applied(builder, sandbox, cli, monkeypatch):
    task_with("RUN true")
    script_agent("echo done")
    with monkeypatch.context() as before:
        before.setenv("SKILLJUDGE_BUILDER", "none")
        cli("baseline", "--judge=none", "--trials=1")
        assert cli("check").stdout.count("changed since") == 0
    assert "the image or container changed since" in " ".join(cli("check").stdout.split())


def test_a_failed_build_is_that_tasks_error_with_the_end_of_its_log(builder, sandbox, cli):
    task_with("RUN echo $((6 * 7)) went wrong; exit 1", "broken")
    task_with("RUN true", "sound")
    done = cli("run", "--agent=nop", "--json")
    trials = {trial["scenario"]: trial for trial in json.loads(done.stdout)["trials"]}
    assert (done.returncode, trials["broken"]["status"], trials["sound"]["status"]) == (3, "error", "pass")
    assert "42 went wrong" in json.dumps(trials["broken"])
    done = cli("images", "broken", "--output=manifest.json")
    assert done.returncode == 3 and "42 went wrong" in done.stdout and not Path("manifest.json").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--push"], "--push needs --registry"),
        (["--registry=https://registry.example"], "no scheme"),
        (["--platform=linux/amd64,linux/arm64"], "one platform"),
        (["--output=tasks/plain/instruction.md"], "instruction.md"),
        ([], "SKILLJUDGE_BUILDER is none"),
    ],
)
def test_what_cannot_work_is_refused_before_any_build(arguments, said, cli):
    task_with("RUN true")
    done = cli("images", *arguments)
    assert done.returncode == 2 and said in done.stderr


def test_the_tag_follows_all_that_goes_in_and_nothing_else():
    task = task_with("COPY . /app")

    def tag(platform=None):
        return Recipe.of(retrieve_task(task), platform).image()

    put(task / "environment" / ".dockerignore", "*.log")
    seen = [tag(), tag("linux/arm64")]
    put(task / "environment" / "old.log", "ignored")
    put(task / "tests" / "test.sh", "exit 1")
    os.utime(task / "environment" / "draft", (0, 0))
    assert tag() == seen[0]
    (task / "environment" / "draft").chmod(0o755)
    seen.append(tag())
    (task / "environment" / "draft").rename(task / "environment" / "final")
    assert len({*seen, tag()}) == 4


def test_a_copy_of_a_skills_file_among_others_is_refused_with_its_line():
    task = task_with("COPY draft skills/rounding/SKILL.md /app/")
    with pytest.raises(InputError, match="Dockerfile:2: this COPY names a skill's file"):
        Recipe.of(retrieve_task(task))
