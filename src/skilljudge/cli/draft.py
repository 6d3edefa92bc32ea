"""`skilljudge draft`."""

import logging
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json
from skilljudge.core.errors import FatalError, InputError, display_path

if TYPE_CHECKING:
    from skilljudge.authoring.draft.confirm import Confirmed
    from skilljudge.authoring.draft.write import Drafted, Drafting

log = logging.getLogger(__name__)

Skill = Annotated[str, Argument(metavar="SKILL", help="A skill's name, or its folder.")]


@options.with_flags(
    "scenarios skills baselines agent judge trials until_settled max_trials timeout max_turns max_cost",
    "sandbox strict jobs out retry_errors cache json",
)
def command(
    context: Context,
    skill: Skill,
    confirm: Annotated[
        bool, Option("--confirm", help="Run the drafts with and without the skill, and keep those that need it.")
    ] = False,
    session: Annotated[
        Path | None, Option("--from", metavar="SESSION", help="Make one scenario of a request in this session log.")
    ] = None,
    turn: Annotated[
        int | None, Option("--turn", metavar="N", help="With --from: which request. Default: the nearest to the skill.")
    ] = None,
    **flags: Any,
) -> None:
    """Have a model write scenarios for a skill."""
    from skilljudge.authoring.draft.report import draft_document, print_confirmed, print_drafted, setup_lines
    from skilljudge.authoring.draft.write import Drafted, Drafting
    from skilljudge.authoring.target import find_skill
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.finished import BROKEN

    if turn is not None and session is None:
        raise InputError("--turn chooses a request in a session log. Name the log with --from")
    drafting = Drafting(*find_skill(options.config_from(context), skill))
    config, name = drafting.config, drafting.skill.name
    prose = sys.stderr if config.json_output else sys.stdout

    if confirm and not session and (waiting := _waiting(drafting)):
        log.info("Confirming the scenarios that were drafted earlier. No new ones are written.")
        drafted, held = Drafted(), []
    else:
        if session:  # a log is private, so a judge that only the config names is not asked
            drafted = run_sync(drafting.from_session(session, turn, asks_model=bool(flags["judge"])))
        else:
            drafted = run_sync(drafting.ask())
        if not config.json_output:
            print_drafted(drafted)
        waiting = {path: draft.setup for path, draft in drafted.files.items()}
        held = [path for path, setup in waiting.items() if setup and confirm]
    if lines := setup_lines({path: setup for path, setup in waiting.items() if setup}):
        print("", *lines, sep="\n", file=prose)
    sys.stdout.flush()

    confirmed = None
    if confirm and (files := [path for path in waiting if path not in held]):
        confirmed = _confirm(context, files, drafted)
    if config.json_output:
        print_json(draft_document(name, drafted, held, confirmed))
    elif confirmed:
        print()
        print_confirmed(confirmed, skill)
    if confirmed and confirmed.run.info.incomplete:
        log.info("stopped early: %s", confirmed.run.info.incomplete)
        log.info("To carry on: %s", _confirming(context, "--out", display_path(confirmed.run.folder.path)))
    if held:
        print("\nScenarios with a setup were not run. Read the commands above, and then:", file=prose)
        print(f"  {_confirming(context)}", file=prose)
    elif drafted.rules and drafted.files and not confirm:
        print("\nRead them. Then see which of them the agent fails without the skill:", file=prose)
        print(f"  {_confirming(context)}", file=prose)
    raise Exit(BROKEN if held else confirmed.exit_code if confirmed else 0)


def _waiting(drafting: "Drafting") -> dict[Path, list[str]]:
    """The earlier drafts that are yet to be confirmed, or all of them where a run is carried on, with their setups."""
    from skilljudge.authoring.draft.confirm import unconfirmed

    earlier = drafting.drafted_earlier()
    if not drafting.config.out:
        earlier = unconfirmed(drafting.config, earlier)
    setups: dict[Path, list[str]] = {}
    for scenario in earlier:
        if scenario.source:
            setups.setdefault(scenario.source, []).extend(filter(None, [scenario.environment.setup]))
    return setups


def _confirm(context: Context, files: list[Path], drafted: "Drafted") -> "Confirmed":
    from skilljudge.authoring.draft.confirm import confirm
    from skilljudge.authoring.target import find_skill
    from skilljudge.core.concurrency import run_sync
    from skilljudge.pipeline.budget import Budget

    # Read again, since the usual folders are found by being there, and the scenarios' may be new.
    config, _ = find_skill(options.config_from(context), context.params["skill"])
    budget = Budget(config.max_cost)
    budget.charge(drafted.usage)
    if not budget.has_money():
        raise FatalError(f"{budget.refusal}. The drafts are written, and none was run.")
    return run_sync(confirm(config, files, budget, bool(context.params["retry_errors"])))


def _confirming(context: Context, *more: str) -> str:
    """The command that confirms the drafts, with the flags of this one that say where and by whom."""
    from skilljudge.reports.console import printable

    words = ["skilljudge", "draft", context.params["skill"], "--confirm"]
    for name in ("scenarios", "skills", "baselines", "agent", "judge", "trials", "max_cost"):
        given = context.params[name]
        for value in given if isinstance(given, list | tuple) else filter(None, [given]):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return printable(shlex.join([*words, *more]))
