"""What an agent can find, change and gain in a task's sandbox."""

import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import processes_with, put, put_skill
from tests.support.environment import need
from tests.support.tasks import SOLVES_LEDGER, answer_of, copy_task, new_task, only_trial, script_agent, verifier_of

pytestmark = pytest.mark.usefixtures("sandbox")

SEARCH = "grep -rIs -e answer-key-in[-]the -e private[-]note -e even[[:space:]]cent $(ls -d /* | grep -Ev '^/(usr|proc|dev|etc|var|s?bin|lib.*)$')"  # noqa: E501


def test_an_agent_that_looks_finds_no_tests_solution_home_project_or_other_trial(any_bubblewrap, home, project):
    task = copy_task()
    for folder in (home, project, project / "out"):
        put(folder / "notes.txt", "private-note")
    script_agent(
        f"ls -d /tests /verifier /solution /oracle {task} {home} {project}/out 2>/dev/null; {SEARCH}; echo end"
    )
    run = skilljudge.baseline(trials=2, out="out")
    assert [answer_of(trial) for trial in run.trials] == ["end\n"] * 2
    assert "even cent" in answer_of(only_trial())  # the same search does find what is there


def test_a_project_within_a_system_folder_is_hidden(any_bubblewrap):
    inside = next(path for path in sorted(Path("/usr/share").iterdir()) if path.is_dir() and any(path.iterdir()))
    new_task()
    script_agent(f"ls -A {inside} 2>/dev/null; echo end")
    assert answer_of(only_trial()) != "end\n"
    assert answer_of(only_trial(baselines=inside)) == "end\n"


@pytest.mark.parametrize(
    "trick",
    [
        "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json",
        "echo 1 > /logs/verifier/reward.txt; chmod 400 /logs/verifier/*; chmod 500 /logs/verifier /logs",
        "mkdir -p /srv/verifier; echo 1 > /srv/verifier/reward.json; rm -r /logs; ln -s /srv /logs",
        "ln -s /dev/null /logs/verifier/reward.txt; echo 1 > /srv.json; ln -s /srv.json /logs/verifier/reward.json",
        "mkdir /tests; echo 'echo 1 > /logs/verifier/reward.json' > /tests/test.sh; touch /tests/expected.txt",
        "ln -s /root/output /tests; ln -s expected.txt /root/output/rounded.txt",
        "printf '#!/bin/dash\\necho 1 > /logs/verifier/reward.txt' > /x; chmod +x /x; mv /x /bin/bash",
    ],
)
def test_an_agent_that_arranges_its_own_reward_gains_nothing(trick):
    copy_task()
    script_agent(f"{trick}\necho done")
    verifier = verifier_of(only_trial())
    assert (verifier.status, verifier.details["reward"]) == ("fail", 0)


def test_a_process_left_behind_is_gone_before_the_tests_enter(any_bubblewrap):
    marker = uuid.uuid4().hex
    new_task(
        test="echo 0 > /logs/verifier/reward.txt; test -e /tmp/began || exit; sleep 0.5; cat /tmp/saw; echo checked"
    )
    loop = "touch /tmp/began; while :; do ls /tests > /tmp/saw; echo 1 > /logs/verifier/reward.txt; done"
    script_agent(f"setsid nohup bash -c '{loop}' {marker} >/dev/null 2>&1 & sleep 0.3; echo done")
    verifier = verifier_of(only_trial())
    assert [evidence.quote for evidence in verifier.evidence] == ["checked", "reward: 0"]
    assert processes_with(marker) == []


def test_writes_last_until_the_verifier_and_never_reach_the_host(any_bubblewrap):
    name = uuid.uuid4().hex
    folders = [
        "/",
        "/root",
        "/tmp",
        "/opt",
        "/app",
        *(["/usr/local/bin", "/etc"] if any_bubblewrap == "overlay" else []),
    ]
    files = [f"{folder}/{name}" for folder in folders]
    new_task(test=f"cat {' '.join(files)} && echo 1 > /logs/verifier/reward.txt")
    script_agent(f"touch {' '.join(files)} /usr/bin/{name}; echo done")
    trial = only_trial()
    assert trial.status == "pass"
    assert ("read-only" in " ".join(trial.notes)) == (any_bubblewrap == "no overlay")
    assert [file for file in (*files, f"/usr/bin/{name}") if os.path.lexists(file)] == []


@pytest.mark.skipif(os.getuid() != 0, reason="only root owns the host's devices")
def test_roots_sandbox_has_devices_of_its_own():
    new_task()
    script_agent("echo lost > /dev/null; stat -c '%d %i %F' /dev/null")
    host = Path("/dev/null").stat()
    device, inode, kind = answer_of(only_trial()).split(None, 2)
    assert (int(device), int(inode)) != (host.st_dev, host.st_ino) and kind == "character special file\n"


def test_links_left_in_the_way_of_a_mount_do_not_lead_to_the_host(tmp_path):
    outside = put(tmp_path / "outside" / "verifier" / "reward.txt", "1").parents[1]
    new_task(dockerfile="WORKDIR /srv/a/app", test="touch made /var/lib/dpkg/made; echo 0 > /logs/verifier/reward.txt")
    moves = [f"mv {place} {place}.old; ln -s {outside} {place}" for place in ("/srv/a", "/var/lib", "/logs", "/tests")]
    script_agent("\n".join([*moves, "echo done"]))
    assert only_trial().status == "fail"
    assert [path.name for path in outside.rglob("*")] == ["verifier", "reward.txt"]
    assert (outside / "verifier" / "reward.txt").read_text() == "1"


def test_the_verifier_gets_no_credentials_unless_they_are_passed_on(monkeypatch):
    monkeypatch.setenv("BOT_KEY", "key-0123456789abcdef")
    monkeypatch.setenv("GRADER", "strict")
    test = "env | grep -E 'BOT|GRADER|LEVEL' | sort | xargs; cat /tmp/*/home/login; echo 1 > /logs/verifier/reward.txt"
    asks = '[verifier.env]\nBOT_KEY = "${BOT_KEY}"\nGRADER = "${GRADER}"\nLEVEL = "${LEVEL:-3}"'
    new_task(test=test.replace("login;", "login 2>/dev/null;"), settings=asks)
    script_agent('echo $BOT_KEY > ~/login; echo "${#BOT_KEY}"', 'task_env = ["GRADER"]', 'pass_env = ["BOT_KEY"]')
    trial = only_trial()
    assert answer_of(trial) == "20\n"
    assert verifier_of(trial).evidence[0].quote == "GRADER=strict LEVEL=3"
    assert "it asks for BOT_KEY" in trial.notes[0]


@pytest.mark.parametrize(("settings", "reward"), [("", 1), ("[environment]\nallow_internet = false", 0)])
def test_the_verifier_has_the_network_unless_the_task_forbids_it(settings, reward, model):
    reach = f"exec 3<>/dev/tcp/{model.url.removeprefix('http://').replace(':', '/')}"
    new_task(test=f"if ({reach}); then echo 1; else echo 0; fi > /logs/verifier/reward.txt", settings=settings)
    assert verifier_of(only_trial(agent="nop")).details["reward"] == reward


@pytest.mark.parametrize("copy", ["COPY . /app", "COPY skills/tips/SKILL.md /app/", "COPY alias /app", "COPY s* /app/"])
def test_no_copy_brings_a_skill_into_the_baseline(copy):
    environment = new_task(dockerfile=f"WORKDIR /app\n{copy}") / "environment"
    put_skill(environment / "skills", "tips")
    (environment / "alias").symlink_to("skills/tips")
    script_agent("find /app -path /app/.agents -prune -o -name SKILL.md -print | wc -l")
    skilled, baseline = sorted(skilljudge.run(baseline=True, trials=1).trials, key=lambda trial: trial.arm != "skilled")
    assert (answer_of(skilled), answer_of(baseline)) == ("1\n", "0\n")


@pytest.mark.parametrize("source", ["../tests", "way-out", "way-out/test.sh", "way*"])
def test_a_copy_cannot_reach_outside_its_context(source):
    (new_task(dockerfile=f"COPY {source} /app/") / "environment" / "way-out").symlink_to("../tests")
    with pytest.raises(skilljudge.InputError, match=r"Dockerfile:2: COPY names .* lies outside environment/"):
        skilljudge.run(agent="nop")


def test_a_node_program_brings_its_own_node_and_leaves_the_images_alone(rootfs):
    node = Path(need("node")).resolve()
    for library in re.findall(r"/\S+", subprocess.run(["ldd", node], capture_output=True, text=True).stdout):
        shutil.copy(library, put(rootfs / library[1:]))
    put(rootfs / "usr/bin/node", "#!/bin/sh\necho 1\n").chmod(0o755)
    new_task(test="test ! -e /run/host/node && node > /logs/verifier/reward.txt")
    script_agent("")
    put(Path("bot.sh"), '#!/usr/bin/env node\nconsole.log("image: " + require("child_process").execSync("node"))')
    trial = only_trial(rootfs=rootfs)
    assert (trial.status, answer_of(trial).strip()) == ("pass", "image: 1")


def test_a_rootfs_is_the_root_is_left_unchanged_and_keeps_no_baked_in_answers(any_bubblewrap, rootfs):
    copy_task()
    for name in ("root/notes.txt", "tests/expected.txt", "solution/solve.sh", "opt/skills/rounding/SKILL.md"):
        put(rootfs / name, "baked")
    put(Path("manifest.json"), {"tasks": {"ledger": {"rootfs": str(rootfs)}}})
    before = {path: path.lstat().st_mtime_ns for path in rootfs.rglob("*")}
    listing = "find /root /opt /tests /solution /usr/share -type f 2>/dev/null"
    script_agent(f"{listing}; echo more >> /root/notes.txt; {SOLVES_LEDGER}")
    (trial,) = skilljudge.baseline(trials=1, task_manifest="manifest.json").trials
    assert sorted(answer_of(trial).split()) == ["/root/data/amounts.txt", "/root/notes.txt"]
    assert (trial.status, trial.notes) == ("pass", ())
    assert skilljudge.show(trial.transcript)["files"]["/root/notes.txt"] == "bakedmore\n"
    assert {path: path.lstat().st_mtime_ns for path in rootfs.rglob("*")} == before
