import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from skilljudge.authoring.init import write_workflows
from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from tests.support.environment import need
from tests.support.suite import BAD
from tests.support.versions import git, start_repository, write_skill

TRIGGERS = True  # YAML reads the key `on` so


def steps_of(path):
    (job,) = yaml.safe_load(path.read_text())["jobs"].values()
    return {step.get("name", step.get("run")): step for step in job["steps"] if "run" in step}


def run_step(step, **variables):
    """As GitHub's runner does."""
    command = ["bash", "-e", "-c", step["run"]]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


@pytest.mark.parametrize("folder", [".", "my evals: [v2]"])
def test_all_pass_actionlint(folder, project, monkeypatch):
    Path(".git").mkdir()
    Path(folder).mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    written = write_workflows(load_config(agent="codex:gpt-5.5"))
    assert [path.parent for path in written] == [project / ".github" / "workflows"] * 3
    done = subprocess.run([need("actionlint"), *written], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_check_watches_the_suite_and_the_paid_run_starts_only_by_hand():
    Path("evals/scenarios").mkdir(parents=True)
    check, run, _ = (yaml.safe_load(path.read_text()) for path in write_workflows(load_config()))
    watched = check[TRIGGERS]["pull_request"]["paths"]
    assert watched[:4] == ["skills/**", "evals/scenarios/**", "evals/baselines/**", "skilljudge.toml"]
    assert "secrets" not in str(check)
    assert list(run[TRIGGERS]) == ["workflow_dispatch"]


def test_no_expression_reaches_a_shell_and_nothing_is_installed_by_a_name_that_is_not_ours():
    for path in write_workflows(load_config()):
        steps = steps_of(path)
        assert not [name for name, step in steps.items() if "${{" in step["run"]]
        done = run_step(steps["Install skilljudge"], SKILLJUDGE_SOURCE="")
        assert done.returncode == 2
        assert "Set the repository variable SKILLJUDGE_SOURCE" in done.stdout


@pytest.mark.slow
def test_the_run_and_report_steps_work_and_take_their_inputs_as_text(agent, tmp_path):
    agent.plays(skilled="bad", baseline="bad")
    steps = steps_of(write_workflows(load_config())[1])
    inputs = {"AGENT": "replay", "JUDGE": "openai:judge", "TRIALS": "1", "MAX_COST": "5", "RUNNER_TEMP": str(tmp_path)}
    assert run_step(steps["Run the scenarios"], **inputs, SCENARIOS="$(touch hit); touch hit").returncode == 2
    assert not Path("hit").exists()
    assert run_step(steps["Run the scenarios"], **inputs, SCENARIOS="").returncode == 1
    assert run_step(steps["Write the reports"], **inputs, GITHUB_STEP_SUMMARY="summary.md").returncode == 0
    assert "skill never loaded" in Path("summary.md").read_text()
    assert BAD in (tmp_path / "run" / "report.html").read_text()


def test_a_workflow_that_exists_is_kept():
    check, run, _ = write_workflows(load_config())
    check.write_text("mine")
    run.unlink()
    assert write_workflows(load_config()) == [run]
    assert check.read_text() == "mine"


def test_a_setting_cannot_become_an_expression():
    with pytest.raises(InputError, match="expression"):
        write_workflows(load_config(agent="${{ github.token }}"))
    assert not Path(".github").exists()


class Comments(BaseHTTPRequestHandler):
    """As much of GitHub's API as a pull request's comments take."""

    def answer(self):
        comments, body = self.server.comments, self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.command == "POST":
            comments.append({"id": len(comments), "user": {"type": "Bot"}, **json.loads(body)})
        elif self.command == "PATCH":
            comments[int(self.path.rpartition("/")[2])] |= json.loads(body)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(comments if self.path.endswith("&page=1") else []).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


def test_a_fork_gets_no_secrets_and_the_agent_no_token():
    workflow = yaml.safe_load(write_workflows(load_config())[2].read_text())
    job = workflow["jobs"]["compare"]
    assert list(workflow[TRIGGERS]) == ["pull_request"] and "head.repo.full_name == github.repository" in job["if"]
    assert [step["name"] for step in job["steps"] if "github.token" in str(step)] == ["Write or update the comment"]


@pytest.mark.slow
def test_a_pull_request_is_compared_with_its_base_and_keeps_one_comment(tmp_path):
    start_repository()
    steps = steps_of(write_workflows(load_config())[2])
    with HTTPServer(("127.0.0.1", 0), Comments) as github:
        github.comments = [{"id": 0, "user": {"type": "User"}, "body": "<!-- skilljudge compare --> mine"}]
        threading.Thread(target=github.serve_forever, daemon=True).start()
        for push, (body, code, headline) in enumerate(
            [("Use float", 1, "Worse than"), ("Do use Decimal", 0, "No change")]
        ):
            write_skill("money", f"Say {body}.")
            git("commit", "-am", "Edit", *["--amend"] * push)
            (temp := tmp_path / str(push)).mkdir()
            env = {"AGENT": "mine", "JUDGE": "none", "MAX_COST": "5", "RUNNER_TEMP": str(temp), "NUMBER": "7"}
            env |= {"GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}", "GITHUB_REPOSITORY": "a/b"}
            assert run_step(steps["Compare with the base branch"], **env).returncode == code
            assert run_step(steps["Write the reports"], **env).returncode == 0
            assert run_step(steps["Write or update the comment"], **env, GITHUB_TOKEN="dummy").returncode == 0
            mine, ours = github.comments
            assert mine["body"].endswith("mine") and headline in ours["body"]
        github.shutdown()
