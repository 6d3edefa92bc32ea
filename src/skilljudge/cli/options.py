"""The flags that commands share. Each has a key in `skilljudge.toml`, so None means that it was not given."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Selection = Annotated[
    list[str] | None, Argument(metavar="[SCENARIO]...", help="An id, a glob of ids, or a path. Default: all.")
]
Run = Annotated[str | None, Argument(metavar="[RUN]", help="A run's folder or name. Default: the latest.")]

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
        help="local (default), anthropic:MODEL, openai:MODEL, claude[:MODEL], codex[:MODEL] or none. Repeat to vote.",
    ),
]
Votes = Annotated[int | None, Option("--votes", metavar="N", help="Ask each judge up to N times; the majority wins.")]
Tiers = Annotated[
    list[str] | None, Option("--tiers", metavar="LIST", help="Any of trigger,machine,behavior. Default: all.")
]
Trials = Annotated[int | None, Option("--trials", metavar="N", help="Trials for each scenario, agent and arm.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", help="How many to work on at once.")]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="The run folder. Name it again to carry on.")]
Cache = Annotated[bool | None, Option("--cache/--no-cache", help="Reuse verdicts and compiler results.")]
Json = Annotated[bool | None, Option("--json", help="Print one JSON document and nothing else.")]
Strict = Annotated[bool | None, Option("--strict", help="Make a missing tool an error, not a skipped check.")]
Sandbox = Annotated[
    str | None, Option("--sandbox", metavar="MODE", help="auto (default), bubblewrap, or none for no confinement.")
]
