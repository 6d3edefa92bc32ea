"""Generated tests that misbehave, against a server and files of these tests' own."""

import asyncio
import socket
import sys
import textwrap

import psutil
import pytest

from skilljudge.checks.interruption import interruptible
from tests.support.environment import need
from tests.support.machine import fence, grade, quotes


def generated(body):
    return {"test_it.py": "import os, socket, subprocess, sys\n\ndef test_it():\n" + textwrap.indent(body, "    ")}


@pytest.fixture(autouse=True)
def bubblewrap():
    need("bwrap")


def test_a_loopback_server_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        work = generated(f"socket.create_connection({server.getsockname()}, 5)")
        assert "ConnectionRefusedError" in grade("pytest", work).reason
        with pytest.raises(BlockingIOError):
            server.accept()
        assert grade("pytest", work, sandbox="none").status == "pass"


def test_planted_secrets_cannot_be_read(home, project, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "secret")
    paths = [str(folder / "planted") for folder in (home, project, tmp_path)]
    for folder in (home, project, tmp_path):
        (folder / "planted").write_text("secret")
    work = generated(f"assert 'PLANTED_KEY' not in os.environ\nassert not any(map(os.path.exists, {paths}))")
    assert grade("pytest", work).status == "pass"
    assert grade("pytest", work, sandbox="none").status == "fail"


def test_a_folder_that_is_neither_home_nor_suite_is_hidden_too():
    assert grade("pytest", generated(f"assert not os.path.exists({__file__!r})")).status == "pass"


def test_a_build_script_cannot_write_outside(project):
    need("cargo")
    script = f'fn main() {{\n    std::fs::write("{project}/written", "").unwrap();\n}}'
    assert grade("cargo build", {"build.rs": script, "src/lib.rs": ""}).status == "fail"
    assert not (project / "written").exists()


def test_an_endless_loop_is_stopped_with_its_children_and_is_no_result(project):
    child = f"subprocess.Popen([sys.executable, '-c', 'while True: pass', {str(project)!r}], start_new_session=True)"
    outcome = grade("pytest", generated(f"{child}\nwhile True: pass"), machine={"timeout": 4})
    assert (outcome.status, outcome.fault) == ("error", "agent")
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(project) in (p.info["cmdline"] or ())]


def test_a_check_that_nobody_waits_for_ends():
    async def abandon():
        with interruptible():
            thread = asyncio.ensure_future(asyncio.to_thread(grade, "pytest", generated("while True: pass")))
            await asyncio.sleep(1)
        return await thread

    assert "interrupted" in asyncio.run(abandon()).reason


def test_memory_is_limited():
    outcome = grade("pytest", generated("bytearray(600 * 2**20)"), machine={"memory_mb": 300})
    assert (outcome.status, "300 MB" in outcome.reason) == ("error", True)


def test_output_is_limited():
    noisy = {"loud": {"command": ["sh", "-c", "yes | head -c 30000000; exit 1"]}}
    outcome = grade("loud", {"a.txt": "a"}, toolchains=noisy)
    assert (outcome.status, len(outcome.reason) < 1000) == ("fail", True)


def test_without_bubblewrap_nothing_runs_unless_asked(monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = grade("pytest", generated("pass"))
    assert (outcome.skip, "--sandbox none" in outcome.reason) == ("missing_tool", True)
    assert grade("pytest", generated("pass"), sandbox="none").status == "pass"
    assert grade("Valid Python", generated("pass")).status == "pass"


def test_a_declared_command_gets_the_files_and_the_suites_own_script(project):
    (project / "lint.py").write_text(
        "import sys\nfor p in sys.argv[1:]:\n    if '*' in open(p).read():\n        sys.exit(f'{p}:2: no stars')"
    )
    toolchains = {"sql": {"command": [sys.executable, "./lint.py", "{files}"], "files": ["*.sql"]}}
    assert grade("The SQL is tidy", {"a.sql": "select\na"}, toolchains=toolchains).status == "pass"
    assert quotes(grade("The SQL is tidy", {"a.sql": "select\n*", "lint.py": ""}, toolchains=toolchains)) == ["*"]
    assert quotes(grade("The SQL is tidy", fence("sql", "select\n*"), toolchains=toolchains)) == ["*"]
    assert "no *.sql found" in grade("The SQL is tidy", {"a.txt": "a"}, toolchains=toolchains).reason


def test_a_declared_command_that_is_not_installed_is_skipped():
    assert grade("lint", {"a.txt": "a"}, toolchains={"lint": {"command": "absent-linter -q"}}).skip == "missing_tool"
