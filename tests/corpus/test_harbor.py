"""The readers of jobs and tasks, against the models of the `harbor` package. It needs a newer Python than we do."""

import json
import subprocess
from pathlib import Path

import skilljudge
from skilljudge.tasks import retrieve_task
from tests.support.environment import TOOLS, missing
from tests.support.tasks import TASKS, harbor_trial, verifier_of

PYTHON = TOOLS / "harbor" / "bin" / "python"
CASES = {
    "solved": (1, None, "pass"),
    "partial": (0.5, None, "fail"),
    "late": (1, "AgentTimeoutError", "pass"),
    "crashed": (0, "NonZeroAgentExitCodeError", "error"),
    "refused": (0, "AgentAuthenticationError", "error"),
    "slow-verifier": (None, "VerifierTimeoutError", "error"),
    "no-reward": (None, "RewardFileNotFoundError", "error"),
}


def test_what_harbors_models_write_is_read_as_they_read_it():
    if not PYTHON.exists():
        missing("harbor, in .tools/harbor,")
    for task, (reward, exception, _) in CASES.items():
        harbor_trial("jobs/a", task, reward, exception=exception, skills=["rounding"], loads=["rounding"])
        harbor_trial("jobs/b", task, reward, exception=exception)
    script = Path(__file__).with_name("harbor_models.py")
    done = subprocess.run([PYTHON, "-I", script, Path("jobs").absolute(), TASKS / "ledger"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    theirs = json.loads(done.stdout)

    trials = skilljudge.grade("jobs").trials
    assert theirs["trials"] == {
        t.transcript: {
            "task": t.scenario,
            "skilled": t.arm == "skilled",
            "totals": [t.usage.input_tokens, t.usage.cached_tokens, t.usage.output_tokens, t.usage.cost_usd],
        }
        for t in trials
    }
    for trial in trials:
        reward, _, status = CASES[trial.scenario]
        assert trial.status == status and trial.skills_loaded == (("rounding",) if trial.arm == "skilled" else ())
        assert verifier_of(trial).details.get("reward") == (None if status == "error" else reward)
    task = retrieve_task(TASKS / "ledger")
    assert theirs["task"] == [task.instruction, task.timeout, task.resources.cpus, task.resources.memory_mb]
