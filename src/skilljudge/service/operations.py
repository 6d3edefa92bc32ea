"""Setting up, evaluating and scoring, with results in the contract's words."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field

from skilljudge.analysis.scores import mean_reward
from skilljudge.service.datasets import ServedTask
from skilljudge.service.providers import Attached
from skilljudge.service.remote import RemoteSandbox
from skilljudge.service.settings import Refusal, Settings
from skilljudge.suites.task.dockerfile import task_skills
from skilljudge.suites.task.read import ALL_AS_ROOT, HOST_STANDS, NO_GPU
from skilljudge.suites.task.steps import evaluate_task, set_up_task, unfilled

_SKILLS = "/skills"
_TAIL_LENGTH = 4000  # every result comes back in one request, for the final score

Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class Result(BaseModel):
    """What is read of an evaluation's result when it comes back."""

    reward: Share | None = None
    score: Share | None = None
    verifier_error: str | None = None

    def measured(self) -> float | None:
        if self.verifier_error:
            return None
        return self.score if self.reward is None else self.reward


async def set_up(served: ServedTask, sandbox: Attached, settings: Settings) -> dict[str, Any]:
    task, skills = served.task, task_skills(served.task.environment)
    skills_at = _SKILLS if served.with_skills and skills else None
    await _become(sandbox, task.agent.user)
    for skill in skills:
        await sandbox.remove(f"{_SKILLS}/{skill.staged_as}")
    await set_up_task(task, sandbox, skills_at=skills_at)
    await sandbox.write(served.problem_path, f"{task.instruction}\n".encode())
    return {"status": "ok", "problem_path": served.problem_path, "cwd": task.cwd, "skills_dir": skills_at}


async def evaluate(served: ServedTask, sandbox: Attached, settings: Settings) -> dict[str, Any]:
    """A broken verifier gives no reward at all, so that it cannot be taken for a failed task."""
    approximate = list(_approximations(served, sandbox, settings))
    await _become(sandbox, served.task.verifier.user)
    found = await evaluate_task(served.task, sandbox, env=settings.task_env)
    return {
        "task_id": served.task.id,
        "score": found.reward,
        "reward": found.reward,
        "resolved": bool(found.reward),
        "verifier_error": found.error,
        "verifier_log_tail": found.output[-_TAIL_LENGTH:],
        "metadata": {"dataset": served.dataset, "rewards": found.rewards, "approximate": approximate},
    }


async def _become(sandbox: Attached, user: str | None) -> None:
    if not isinstance(sandbox, RemoteSandbox):
        await sandbox.become(user)


def _approximations(served: ServedTask, sandbox: Attached, settings: Settings) -> Iterator[str]:
    """How this evaluation differs from what the task asks for."""
    task = served.task
    if not served.is_built:
        yield f"{served.image} is not the task's own image"
    is_remote, mended = isinstance(sandbox, RemoteSandbox), [HOST_STANDS, NO_GPU]
    if served.is_built:
        mended += task.mended_by_image
    if not is_remote:
        mended.append(ALL_AS_ROOT)
    yield from (words for words in task.approximations if not words.startswith(tuple(mended)))
    if is_remote and not task.verifier.network:
        yield "the verifier was not cut off from the network"
    if names := unfilled(task, task.verifier, settings.task_env):
        yield f"it asks for {', '.join(names)}, which `task_env` does not pass on"


def final_score(results: Mapping[str, Result | None]) -> dict[str, Any]:
    rewards = {task_id: result.measured() if result else None for task_id, result in results.items()}
    score = mean_reward(list(rewards.values()))
    if score is None:
        raise Refusal("there are no evaluation_results to score")
    return {
        "tasks_evaluated": list(results),
        "final_score": score.mean_with_errors_as_zero,
        "metadata": {
            "mean_without_errors": score.mean,
            "measured": score.trials,
            "errors": [task_id for task_id, reward in rewards.items() if reward is None],
        },
    }
