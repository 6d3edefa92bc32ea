import asyncio
import os
import subprocess
import sys
import uuid

import pytest

from skilljudge.sandbox.keeper import TAG, end_tagged
from skilljudge.sandbox.process import run_process, run_process_sync, started
from tests.support.agents import processes_with


def shell(script, project, **options):
    return run_process_sync(["sh", "-c", script], **{"cwd": project, "env": os.environ, "timeout": 60, **options})


def escapee(marker):
    """It leaves its parent, its group and its environment, and ignores a polite signal."""
    code = "import os, signal, time; signal.signal(15, signal.SIG_IGN); os.fork() or (os.setsid(), time.sleep(900))"
    return f"env -i {sys.executable} -c '{code}' {marker}"


def test_input_output_and_exit_code_pass_through(project):
    done = shell("cat; echo no >&2; exit 3", project, stdin=b"caf\xc3\xa9 \xff")
    assert (done.exit_code, done.stdout, done.stderr, done.timed_out) == (3, "café \ufffd", "no\n", False)


def test_the_environment_is_exactly_the_one_given(project):
    done = run_process_sync(["/usr/bin/env"], cwd=project, env={"A": "1"}, timeout=60)
    assert [line for line in done.stdout.split() if not line.startswith(TAG)] == ["A=1"]


def test_input_that_is_never_read_does_no_harm(project):
    assert shell("true", project, stdin=b"x" * 5_000_000).exit_code == 0


def test_a_broken_pipe_ends_its_writer_quietly(project):
    assert shell("yes | head -1", project).stderr == ""


def test_a_missing_program_exits_127(project):
    done = run_process_sync(["no-such-program"], cwd=project, env=os.environ, timeout=60)
    assert (done.exit_code, done.stderr) == (127, "no-such-program: No such file or directory\n")


def test_long_output_keeps_its_start_and_its_end(project):
    output = shell("seq 200000", project, limit=100).stdout
    assert output.startswith("1\n2\n") and output.endswith("200000\n") and "left out" in output and len(output) < 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us adopt orphans")
@pytest.mark.parametrize("then", ["exit 0", "kill -9 0", "sleep 900"])
def test_no_process_outlives_the_program_and_no_other_is_touched(then, project):
    marker = uuid.uuid4().hex
    with subprocess.Popen(["sleep", "900"]) as bystander:
        done = shell(f"{escapee(marker)}; echo left; {then}", project, timeout=3 if "sleep" in then else 60)
        untouched = bystander.poll() is None
        bystander.kill()
    assert (done.stdout, done.timed_out, untouched) == ("left\n", "sleep" in then, True)
    assert not processes_with(marker)


def test_cancelling_ends_the_tree(project):
    marker = uuid.uuid4().hex

    async def cancel():
        script = f"{escapee(marker)}; touch ready; sleep 900"
        task = asyncio.create_task(run_process(["sh", "-c", script], cwd=project, env=os.environ, timeout=None))
        while not (project / "ready").exists():
            await asyncio.sleep(0.02)
        assert processes_with(marker)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and not processes_with(marker)

    asyncio.run(cancel())


def test_where_orphans_cannot_be_adopted_the_tag_finds_them():
    ours, theirs = (uuid.uuid4().hex for _ in range(2))
    tagged, other = (
        subprocess.Popen(["sleep", "900"], env={TAG: tag}, start_new_session=True) for tag in (ours, theirs)
    )
    untagged = subprocess.Popen(["sleep", "900"], env={}, start_new_session=True)
    end_tagged(ours, untagged.pid)
    survived = other.poll() is None
    other.kill()
    other.wait()
    assert (tagged.wait(10), untagged.wait(10), survived) == (-9, -9, True)


def test_a_full_disk_is_raised_and_not_swallowed(project):
    def full(_):
        raise OSError("No space left on device")

    async def run():
        async with started(["echo"], cwd=project, env=os.environ, stdin=b"", stdout=full, stderr=full) as running:
            await running.wait(60)

    with pytest.raises(OSError, match="No space"):
        asyncio.run(run())


def test_the_plain_form_works_inside_an_event_loop(project):
    async def inside():
        return shell("echo yes", project).stdout

    assert asyncio.run(inside()) == "yes\n"
