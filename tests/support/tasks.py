"""Task folders, scripted agents for them, and job folders as Harbor writes them."""

import json
import shutil
from pathlib import Path

import skilljudge
from skilljudge.sandbox.task_sandbox import task_sandbox_readiness
from tests.support.agents import put
from tests.support.environment import REPO, missing, need

TASKS = REPO / "tests" / "data" / "tasks"
SOLVES_LEDGER = r"printf '2.34\n2.36\n' > /root/output/rounded.txt"


def need_sandbox():
    need("bwrap")
    if not task_sandbox_readiness().ready:
        missing("a working bubblewrap")


def copy_task(name="ledger", to="tasks"):
    return Path(shutil.copytree(TASKS / name, Path(to, name).absolute()))


def new_task(name="plain", *, test="echo 1 > /logs/verifier/reward.txt", dockerfile="WORKDIR /app", settings=""):
    folder = Path("tasks", name).absolute()
    put(folder / "task.toml", settings)
    put(folder / "instruction.md", "Do the work.")
    put(folder / "environment" / "Dockerfile", f"FROM scratch\n{dockerfile}\n")
    put(folder / "tests" / "test.sh", f"#!/bin/bash\n{test}\n")
    return folder


def script_agent(script, settings="", table=""):
    """Makes `bot`, a shell script whose output is its answer, the project's agent."""
    put(Path("bot.sh"), f"#!/bin/bash\n{script}\n").chmod(0o755)
    put(Path("skilljudge.toml"), f'agent = "bot"\n{settings}\n[agents.bot]\nprogram = "./bot.sh"\n{table}')


def only_trial(**settings):
    (trial,) = skilljudge.run(**settings).trials
    return trial


def verifier_of(trial):
    return next(check for check in trial.checks if check.id == "verifier")


def answer_of(trial):
    return Path(trial.transcript).read_text()


def harbor_trial(job, task, reward=1, *, number=1, skills=(), loads=(), exception=None, trajectory=True):
    """One trial's folder. `reward` is a number, numbers by name, or None."""
    folder = Path(job, f"{task}__{number:07}").absolute()
    when = "2026-01-05T10:00:{:02}Z".format
    config = {
        "task": {"path": f"tasks/{task}"},
        "trial_name": folder.name,
        "agent": {"name": "claude-code", "model_name": "anthropic/scripted", "skills": [f"/s/{s}" for s in skills]},
    }
    raised = {"exception_type": exception, "exception_message": "it broke", "exception_traceback": ""}
    result = {
        "task_name": task,
        "trial_name": folder.name,
        "trial_uri": folder.as_uri(),
        "task_id": {"path": f"tasks/{task}"},
        "task_checksum": "0" * 64,
        "config": config,
        "agent_info": {"name": "claude-code", "version": "2.0", "model_info": {"name": "scripted"}},
        "agent_result": {"n_input_tokens": 900, "n_cache_tokens": 100, "n_output_tokens": 50, "cost_usd": 0.25},
        "agent_execution": {"started_at": when(0), "finished_at": when(42)},
        "verifier_result": reward is not None and {"rewards": reward if type(reward) is dict else {"reward": reward}},
        "exception_info": exception and {**raised, "occurred_at": when(42)},
    }
    put(folder / "result.json", {key: value for key, value in result.items() if value})
    put(folder / "config.json", config)
    put(folder / "lock.json", {"skills": [{"name": name} for name in skills]})
    put(folder / "trial.log")
    put(folder / "verifier" / "test-stdout.txt", "2 tests ran\n")
    for name, content in {"job.log": "started", "config.json": "{}", "result.json": "{}"}.items():
        put(Path(job, name), content)
    if trajectory:
        put(folder / "agent" / "trajectory.json", json.dumps(_trajectory(loads)))
    return folder


def _trajectory(loads):
    steps = [{"source": "user", "message": "Round the amounts."}]
    for name in loads:
        call = {"tool_call_id": name, "function_name": "Skill", "arguments": {"skill": name}}
        results = [{"source_call_id": name, "content": f"Launching skill: {name}"}]
        steps.append({"source": "agent", "message": "", "tool_calls": [call], "observation": {"results": results}})
    steps.append({"source": "agent", "message": "I rounded each tie to the even cent."})
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "scripted",
        "agent": {"name": "claude-code", "version": "2.0"},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
    }
