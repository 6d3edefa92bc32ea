"""The flags that commands share. Each has a key in `skilljudge.toml`, so None means that it was not given."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from skilljudge.core.config import Config

Selection = Annotated[
    list[str] | None, Argument(metavar="SCENARIO", help="An id, a glob of ids, or a path. Default: all.")
]
Run = Annotated[str | None, Argument(metavar="RUN", help="A run's folder or name. Default: the latest.")]

Scenarios = Annotated[Path | None, Option("--scenarios", metavar="PATH", help="The scenario folder or file.")]
Skills = Annotated[Path | None, Option("--skills", metavar="DIR", help="The skills folder.")]
Baselines = Annotated[Path | None, Option("--baselines", metavar="DIR", help="Where baselines are recorded.")]
Agent = Annotated[
    list[str] | None, Option("--agent", metavar="NAME[:MODEL]", help="The agent. Repeat it to compare several.")
]
Judge = Annotated[
    list[str] | None,
    Option(
        "--judge",
        metavar="SPEC",
        help="claude[:MODEL], codex[:MODEL], anthropic:MODEL, openai:MODEL, local or none. Repeat to vote. "
        "Default: your answer, if asked; else local.",
    ),
]
Votes = Annotated[int | None, Option("--votes", metavar="N", help="Ask each judge up to N times; the majority wins.")]
Tiers = Annotated[
    list[str] | None, Option("--tiers", metavar="LIST", help="Any of trigger,machine,behavior. Default: all.")
]
Trials = Annotated[int | None, Option("--trials", metavar="N", help="Trials for each scenario, agent and arm.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", help="How many to work on at once.")]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="The run folder. Name it again to carry on.")]
Batch = Annotated[bool | None, Option("--batch", help="Use the provider's batch API: half price, and slow.")]
Cache = Annotated[bool | None, Option("--cache/--no-cache", help="Reuse verdicts and compiler results.")]
Json = Annotated[bool | None, Option("--json", help="Print one JSON document and nothing else.")]
Strict = Annotated[bool | None, Option("--strict", help="Make a missing tool an error, not a skipped check.")]
Sandbox = Annotated[
    str | None, Option("--sandbox", metavar="MODE", help="auto (default), bubblewrap, docker, or none.")
]
Timeout = Annotated[float | None, Option("--timeout", metavar="SECONDS", help="The most that a trial may take.")]
IdleTimeout = Annotated[
    float | None, Option("--idle-timeout", metavar="SECONDS", help="The longest that an agent may stay silent.")
]
MaxTurns = Annotated[int | None, Option("--max-turns", metavar="N", help="A turn limit, where the agent has one.")]
MaxCost = Annotated[float | None, Option("--max-cost", metavar="USD", help="Launch nothing more once this is spent.")]
UntilSettled = Annotated[bool | None, Option("--until-settled", help="Go on until passes or failures lead by three.")]
StopEarly = Annotated[
    bool | None, Option("--stop-early", help="With --tiers trigger: end each trial once that is decided.")
]
MaxTrials = Annotated[
    int | None, Option("--max-trials", metavar="N", help="Where --until-settled or a comparison gives up.")
]
FailUnder = Annotated[
    float | None,
    Option("--fail-under", metavar="RATE", help="Fail on a pass rate under this (0 to 1), not on any failure."),
]
Live = Annotated[
    bool | None,
    Option("--live", help='Really run the tools of scenarios that say "mock: false", and record MCP servers.'),
]
Executor = Annotated[
    str | None, Option("--executor", metavar="NAME", help="local (default), or ray for an existing cluster.")
]
Dataset = Annotated[
    str | None,
    Option(
        "--dataset", metavar="NAME", help="Tasks: default or extra (without skills), with-skills, extra-with-skills."
    ),
]
TaskManifest = Annotated[Path | None, Option("--task-manifest", metavar="FILE", help="Says what each task runs in.")]
Rootfs = Annotated[
    Path | None, Option("--rootfs", metavar="DIR", help="An unpacked image to run tasks in, in place of this system.")
]

# These say what to do this once, so they have no key.
Changed = Annotated[
    str | None, Option("--changed", metavar="GIT_REF", help="Only scenarios that the changes since this ref touch.")
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Print every check with its proof, and every figure.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and launch nothing.")]
Regrade = Annotated[bool, Option("--regrade", help="With an earlier --out: grade it again, and launch nothing.")]
RetryErrors = Annotated[bool, Option("--retry-errors", help="With an earlier --out: redo what broke.")]


LAUNCHING = """scenarios skills baselines agent judge votes tiers trials until_settled max_trials changed timeout
    idle_timeout max_turns max_cost live dry_run regrade"""
TASKS = "dataset task_manifest rootfs"
RUNNING = "sandbox strict jobs executor out retry_errors cache verbose json"


def with_flags(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds these shared flags to a command, which takes them as `**flags`."""

    def add(command: Callable[..., None]) -> Callable[..., None]:
        own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
        for name in " ".join(names).split():
            flag = globals()[name.title().replace("_", "")]
            own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag))
        vars(command)["__signature__"] = inspect.Signature(own)
        return command

    return add


def config_from(context: Context) -> "Config":
    """The settings in force, overridden by each of the command's flags that is named after a key."""
    from skilljudge.core.config import Config, load_config

    keys = {field.alias or name for name, field in Config.model_fields.items()}
    return load_config(**{name: value for name, value in context.params.items() if name in keys})
