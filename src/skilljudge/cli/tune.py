"""`skilljudge tune`."""

from typing import Annotated, Any

from typer import Context, Option

from skilljudge.cli import options
from skilljudge.cli.conclude import print_json
from skilljudge.cli.draft import Skill
from skilljudge.core.errors import FatalError


@options.with_flags(
    "scenarios skills agent judge trials max_trials timeout max_turns max_cost sandbox jobs out cache json"
)
def command(
    context: Context,
    skill: Skill,
    write: Annotated[bool, Option("--write", help="Put the better description, if any, in SKILL.md.")] = False,
    **flags: Any,
) -> None:
    """Look for a description with which a skill loads when it should."""
    from skilljudge.authoring.target import find_skill
    from skilljudge.authoring.tune.report import print_tuning, tuning_document
    from skilljudge.authoring.tune.tuning import Tuning
    from skilljudge.core.concurrency import run_sync

    tuning = Tuning(*find_skill(options.config_from(context), skill))
    run_sync(tuning.carry_out())
    is_written = False
    try:
        if write and tuning.search.better:
            tuning.file.write(tuning.search.better)
            is_written = True
    finally:  # what was found is shown even if it cannot be written
        if tuning.config.json_output:
            print_json(tuning_document(tuning, is_written))
        else:
            print_tuning(tuning, is_written)
    if tuning.stopped:
        raise FatalError(f"{tuning.stopped}\nThe trials so far are saved, and the same command carries on from them.")
