"""Tasks and scenarios in containers of a real engine. Each call of an emulated one is slow, so each test asks much."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import skilljudge
from skilljudge.core.metadata import read_metadata
from tests.support.agents import KEY, put, put_skill
from tests.support.engine import IMAGE, forwarding
from tests.support.environment import need
from tests.support.tasks import answer_of, new_task, only_trial, script_agent, verifier_of

PATIENCE = 900
WAITS = 'echo "started in $(hostname)"; sleep 3000'


def task_in_the_small_image(settings="", **parts):
    return new_task(settings=f'[environment]\ndocker_image = "{IMAGE}"\n{settings}', **parts)


def containers(engine):
    return engine.docker("ps", "--all", "--quiet").split()


@contextmanager
def waiting_agent(*arguments):
    """A command whose agent has started, and will not end. Yields it, and the container's id."""
    task_in_the_small_image()
    script_agent(WAITS, "idle_timeout = 3000")
    command = [sys.executable, "-m", "skilljudge", "run", "--judge=none", "--out=out", "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (said := "".join(file.read_text() for file in Path("out").rglob("skilled-1.jsonl"))):
                assert running.poll() is None, running.communicate()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield running, said.split()[-1]
        finally:
            running.kill()


def test_a_task_is_built_once_and_runs_as_its_user_in_both_arms(engine, monkeypatch):
    task = new_task(test='[ "$(id -u) $(cat answer)" = "1234 even" ] && r=1; echo ${r:-0} > /logs/verifier/reward.txt')
    steps = "COPY . /app\nRUN mv /app/draft /app/built && chown 1234 /app\nWORKDIR /app"
    steps += "\nUSER worker\nENV HTTPS_PROXY=theirs"
    put(task / "environment" / "Dockerfile", f"FROM {IMAGE}\n{steps}\n")
    put(task / "environment" / "draft", str(task))
    put_skill(task / "environment" / "skills", "rounding")
    solves = "grep -rho even .agents/skills > answer"
    script_agent(f'{solves}; hostname; id -un; ls; echo "${{#TOKEN}}$HTTPS_PROXY"', table='pass_env = ["TOKEN"]')
    monkeypatch.setenv("TOKEN", KEY)

    run = skilljudge.run(baseline=True, trials=1, judge="none", tiers="machine")
    trials = {trial.arm: trial for trial in run.trials}
    assert {arm: verifier_of(trial).details.get("reward") for arm, trial in trials.items()} == {
        "skilled": 1,
        "baseline": 0,
    }
    container, *seen = answer_of(trials["baseline"]).split()
    assert seen == ["worker", "Dockerfile", "answer", "built", str(len(KEY))]
    assert container not in containers(engine)

    skilled, baseline = (read_metadata(Path(trials[arm].transcript)) for arm in ("skilled", "baseline"))
    assert skilled.files == {"answer": "even\n"}
    assert skilled.settings == baseline.settings == {"sandbox": "docker", "image": skilled.settings["image"]}
    assert len(list(Path(".skilljudge/images").glob("*.log"))) == 1


def test_a_task_has_its_limits_and_is_graded_after_a_time_out(engine):
    report = "cd /sys/fs/cgroup; cat cpu.max memory.max pids.max; ls /sys/class/net; ps | grep -c 'slee[p]'"
    settings = "cpus = 1\nmemory_mb = 200\nallow_internet = false\n[agent]\ntimeout_sec = 15"
    task_in_the_small_image(settings, test=f"{report}; echo 1 > /logs/verifier/reward.txt")
    script_agent(f"setsid sleep 3000 & {WAITS}", "[container]\nprocesses = 99")
    trial = only_trial(judge="none")
    metadata = read_metadata(Path(trial.transcript))
    assert (metadata.ending, metadata.ending_reason) == ("interrupted", "timed out after 15 s")
    assert metadata.verification.output.split("\n") == ["100000 100000", str(200 << 20), "99", "lo", "0", ""]


def test_ctrl_c_leaves_no_container(engine):
    with waiting_agent() as (running, container):
        assert container in containers(engine)
        running.send_signal(signal.SIGINT)
        running.communicate(timeout=PATIENCE)
    assert running.returncode == 3
    assert container not in containers(engine)


def test_an_engine_that_goes_away_is_an_error(engine, tmp_path_factory, monkeypatch):
    socket = tmp_path_factory.mktemp("line") / "s"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{socket}")
    with forwarding(socket, engine.socket) as cut, waiting_agent() as (running, container):
        assert container in containers(engine)
        cut()
        printed, said = running.communicate(timeout=PATIENCE)
    assert (running.returncode, "Traceback" in said) == (3, False), said
    (trial,) = json.loads(printed)["trials"]
    assert trial["status"] == "error" and "Docker" in json.dumps(trial)
    engine.docker("rm", "--force", container)


def test_after_kill_9_the_container_stops_and_the_next_command_removes_it(engine, cli):
    with waiting_agent() as (running, container):
        running.kill()
    engine.docker("wait", container)
    Path("tasks/plain/environment/Dockerfile").unlink()  # so that there is nothing to build
    assert "Removed what a killed command left" in cli("images", timeout=PATIENCE).stderr
    assert container not in containers(engine)


def test_without_bubblewrap_the_engine_is_offered(engine, cli, tmp_path, monkeypatch):
    put(tmp_path / "bin" / "bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (tmp_path / "bin" / "docker").symlink_to(need("docker"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    put(Path("scenarios/greet.json"), {"query": "Greet me.", "checks": [{"type": "contains", "value": "hello"}]})
    script_agent("echo hello")
    assert "--sandbox docker would confine it" in cli("run", "--judge=none").stderr
    assert "-> pass --sandbox docker" in cli("doctor", "--judge=none").stdout


def test_a_tasks_services_are_reached_by_name_and_removed(engine):
    need("docker-compose")
    task = task_in_the_small_image(
        "allow_internet = false", test='wget -qO- "$SHOP/price" > /logs/verifier/reward.txt; nslookup shop > /dev/null'
    )
    shop = {"image": IMAGE, "command": "httpd -f -h /www", "volumes": ["./www:/www"]}
    services = {"main": {"environment": ["SHOP=http://shop"]}, "shop": shop}
    put(task / "environment" / "docker-compose.yaml", {"services": services})
    put(task / "environment" / "www" / "price", "0.25")
    before = engine.docker("network", "ls", "--quiet")
    trial = only_trial(agent="nop")
    assert verifier_of(trial).details.get("reward") == 0.25, trial
    assert not trial.notes
    assert engine.docker("network", "ls", "--quiet") == before


def test_a_scenario_and_its_generated_code_run_in_containers(engine):
    scenario = {
        "query": "Write the script.",
        "setup": "ls /bin/busybox > from-setup",
        "machine_checkable": ["the script works"],
        "checks": [{"type": "contains", "value": "/bin/busybox"}],
    }
    put(Path("scenarios/script.json"), scenario)
    put_skill(Path("skills"), "rounding")
    code = '[ "$(ls /sys/class/net)" = lo ] && [ -e /bin/busybox ]'
    toolchain = '[toolchains.script]\ncommand = ["bash", "made.sh"]\nmatch = ["script works"]\nfiles = ["*.sh"]'
    script_agent(
        f"echo '{code}' > made.sh; cat from-setup .agents/skills/*/SKILL.md",
        f'[container]\nimage = "{IMAGE}"\n{toolchain}',
    )
    trial = only_trial(sandbox="docker", judge="none")
    assert [check.status for check in trial.checks] == ["pass", "pass"], trial.checks
    assert "Ties go to the even cent" in answer_of(trial)
    assert list(read_metadata(Path(trial.transcript)).files) == ["made.sh"]
