"""Run by Harbor's own Python: passes job folders and tasks through Harbor's models, and prints what those say."""

import json
import sys
from pathlib import Path

from harbor.agents.installed import base as agent_errors
from harbor.models.job.lock import AgentSkillLock, TrialLock
from harbor.models.task.task import Task
from harbor.models.trajectories import Trajectory
from harbor.models.trial.paths import TrialPaths
from harbor.models.trial.result import TrialResult
from harbor.trial import errors
from harbor.verifier import verifier

jobs, task = Path(sys.argv[1]), Task(sys.argv[2])
said = {}
for folder in sorted(jobs.glob("*/*__*")):
    paths = TrialPaths(folder)
    result = TrialResult.model_validate_json(paths.result_path.read_text())
    paths.result_path.write_text(result.model_dump_json(indent=4))
    paths.config_path.write_text(result.config.model_dump_json(indent=4))
    trajectory = paths.agent_dir / "trajectory.json"
    trajectory.write_text(json.dumps(Trajectory.model_validate_json(trajectory.read_text()).to_json_dict()))
    locked = json.loads(paths.lock_path.read_text())["skills"]
    skills = [AgentSkillLock(**skill, source=Path("/s"), digest="sha256:" + "0" * 64) for skill in locked]
    paths.lock_path.write_text(TrialLock.model_construct(skills=skills).model_dump_json(include={"skills"}))
    assert paths.log_path.exists() and paths.test_stdout_path.exists()
    if raised := result.exception_info:
        assert any(hasattr(module, raised.exception_type) for module in (errors, verifier, agent_errors))
    said[str(paths.result_path)] = {
        "task": result.task_name,
        "skilled": bool(result.config.agent.skills),
        "totals": result.compute_token_cost_totals(),
    }
config = task.config
asked = [task.instruction.strip(), config.agent.timeout_sec, config.environment.cpus, config.environment.memory_mb]
print(json.dumps({"trials": said, "task": asked}))
