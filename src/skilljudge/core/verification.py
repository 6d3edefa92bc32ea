"""What a task's verifier made of the state that an agent left."""

import math
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from skilljudge.core.errors import Fault


class Evaluation(BaseModel):
    """A reward from 0 to 1, or else an error. It is never both."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    reward: float | None = None
    error: str | None = None
    output: str = ""  # what the verifier printed
    rewards: dict[str, float] = {}  # every number that it gave, by name


class Verification(Evaluation):
    """An evaluation as it is saved with a transcript."""

    fault: Fault = "toolchain"
    version: str | None = None  # of the verifier, where we ran it

    @property
    def text(self) -> str:
        """As an event has it."""
        last = f"no reward: {self.error}" if self.reward is None else f"reward: {self.reward:g}"
        return f"{self.output.rstrip()}\n{last}".lstrip("\n")


def evaluation_of(given: object, output: str) -> Evaluation:
    """From a number, or from numbers by name. Of several, the one named `reward` counts, or else their mean."""
    named = given if isinstance(given, Mapping) else {"reward": given}
    numbers = {str(name): number for name, value in named.items() if (number := _number(value)) is not None}
    counted = {"reward": named["reward"]} if "reward" in named else named
    if not counted:
        return Evaluation(error="the reward holds no number", output=output)
    for name, value in counted.items():
        if not 0 <= numbers.get(str(name), -1) <= 1:
            what = "the reward" if name == "reward" else f'the reward "{name}"'
            return Evaluation(error=f"{what} should be a number from 0 to 1, not {repr(value)[:60]}", output=output)
    reward = math.fsum(numbers[str(name)] for name in counted) / len(counted)
    return Evaluation(reward=reward, output=output, rewards=numbers)


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None
